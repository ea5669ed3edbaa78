package tracefmt

// Info is what is known about a stream besides its events.
type Info struct {
	Sources   []Source
	Recording *Recording // nil unless one is declared
	Filters   []string   // the filters already applied, each as tracecat flags
}

// Recording declares what was recorded.
type Recording struct {
	Name       string
	Start, End Time
	Clients    []string // regular expressions
	Topics     []string // regular expressions
	Types      TypeSet
	State      State
	Lost       int64 // events that the recorder had to drop
}

// State is a recording's stage of life.
type State string

// The states.
const (
	Scheduled State = "scheduled"
	Active    State = "active"
	Completed State = "completed"
	Cancelled State = "cancelled"
)
