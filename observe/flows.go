package observe

import (
	"iter"
	"slices"
	"time"

	"github.com/msgtrace/msgtrace/flow"
	"github.com/msgtrace/msgtrace/internal/base/hint"
	"github.com/msgtrace/msgtrace/internal/base/tabulate"
	"github.com/msgtrace/msgtrace/table"
	"github.com/msgtrace/msgtrace/tracefmt"
)

// GroupBy is a set of the names that split flow statistics, besides direction and QoS.
type GroupBy uint8

// The names. Combine them with |.
const (
	ByClient = GroupBy(hint.FlowClient)
	ByTopic  = GroupBy(hint.FlowTopic)
	ByNode   = GroupBy(hint.FlowNode)

	allNames = ByClient | ByTopic | ByNode
)

// Tally counts flows.
type Tally struct {
	// Started counts the flows whose PUBLISH is in the trace. Above QoS 0, their
	// Outcomes add up to it.
	Started  int64
	Outcomes [flow.InFlight + 1]int64
	// Partial counts the flows whose PUBLISH is not.
	Partial int64
	// Retransmitted counts the flows whose PUBLISH was sent again.
	Retransmitted int64
	// Inferred counts the flows that were paired by order, for lack of packet ids.
	Inferred int64
}

// Add counts one flow.
func (t *Tally) Add(f *flow.Flow) {
	if f.Partial {
		t.Partial++
		return
	}
	t.Started++
	t.Outcomes[f.Outcome]++
	if f.Resends > 0 {
		t.Retransmitted++
	}
	if f.Inferred {
		t.Inferred++
	}
}

// Merge adds the counts of other.
func (t *Tally) Merge(other *Tally) {
	t.Started += other.Started
	t.Partial += other.Partial
	t.Retransmitted += other.Retransmitted
	t.Inferred += other.Inferred
	for o, n := range other.Outcomes {
		t.Outcomes[o] += n
	}
}

// Failed returns how many flows were rejected, stalled or abandoned.
func (t *Tally) Failed() int64 {
	return t.Outcomes[flow.Rejected] + t.Outcomes[flow.Stalled] + t.Outcomes[flow.Abandoned]
}

// Undecided returns how many flows Completeness leaves out, because the trace
// does not show how they end.
func (t *Tally) Undecided() int64 {
	return t.Outcomes[flow.Suspended] + t.Outcomes[flow.InFlight] + t.Outcomes[flow.Unobserved]
}

// Completeness returns the share of complete flows among those that completed or
// failed, and false if there are none.
func (t *Tally) Completeness() (float64, bool) {
	decided := t.Outcomes[flow.Complete] + t.Failed()
	return float64(t.Outcomes[flow.Complete]) / float64(max(decided, 1)), decided > 0
}

// FlowRow is the flows of one group, direction and QoS.
type FlowRow struct {
	Client, Topic, Node string // those that the rows are grouped by
	Dir                 tracefmt.Direction
	QoS                 uint8
	*FlowStats
}

// FlowStats is what is known about a set of flows.
type FlowStats struct {
	Tally
	// Latency runs from the first PUBLISH to the final acknowledgement of complete flows.
	Latency Histogram
	// Steps splits it for QoS 2: the waits for PUBREC, PUBREL and PUBCOMP. It is nil if there were none.
	Steps *[3]Histogram
}

// StepNames describes the Steps of a FlowStats.
var StepNames = [3]string{"PUBLISH to PUBREC", "PUBREC to PUBREL", "PUBREL to PUBCOMP"}

func (s *FlowStats) add(f *flow.Flow) {
	s.Add(f)
	latency, ok := f.Latency()
	if !ok {
		return
	}
	s.Latency.Add(latency)
	if f.QoS != 2 {
		return
	}
	if s.Steps == nil {
		s.Steps = new([3]Histogram)
	}
	times := [...]tracefmt.Time{f.Start, f.Received, f.Released, f.End}
	for i := range s.Steps {
		if d, ok := times[i+1].Since(times[i]); ok {
			s.Steps[i].Add(d)
		}
	}
}

// emptied forgets all flows, and keeps the memory of Latency.
func (s *FlowStats) emptied() *FlowStats {
	*s = FlowStats{Latency: Histogram{sparse: s.Latency.sparse[:0]}}
	return s
}

// Flows is an Observer that gathers completeness and latency. Read it after the Run, or from an
// observer that declares no Needs.
type Flows struct {
	whole  [2][3]FlowStats // by direction and QoS, where there are no groups
	groups flowGroups
	tick   time.Duration
}

// NewFlows returns an Observer with a row for each group, direction and QoS.
func NewFlows(by GroupBy) *Flows {
	return &Flows{groups: flowGroups{by: by & allNames}}
}

// Needs declares that it reads only flows, and of their names those that it groups by.
func (s *Flows) Needs() Needs { return Needs{Of: s, Flows: true, Names: s.groups.by} }

// Events implements Observer.
func (*Flows) Events(*View) {}

// Flow implements Observer.
func (s *Flows) Flow(f *flow.Flow, selected bool) {
	switch {
	case !selected:
	case s.groups.by == 0:
		s.whole[f.Dir-1][f.QoS].add(f)
	default:
		s.groups.add(f)
	}
}

// End implements Observer.
func (s *Flows) End(info tracefmt.Info) {
	s.groups.drain()
	s.tick = Resolution(info)
}

// Rows yields the rows that have any flow: those with the most failures first
// where they are grouped, and else by direction and QoS.
func (s *Flows) Rows() iter.Seq[FlowRow] {
	return func(yield func(FlowRow) bool) {
		for row := range s.rows(func() *FlowStats { return new(FlowStats) }) {
			if !yield(*row) {
				return
			}
		}
	}
}

// rows overwrites each row with the next, and adds up small groups in what empty returns.
func (s *Flows) rows(empty func() *FlowStats) iter.Seq[*FlowRow] {
	return func(yield func(*FlowRow) bool) {
		var row FlowRow
		for dir := range s.whole {
			for qos := range s.whole[dir] {
				row = FlowRow{Dir: tracefmt.Direction(dir + 1), QoS: uint8(qos), FlowStats: &s.whole[dir][qos]}
				if row.Started+row.Partial > 0 && !yield(&row) {
					return
				}
			}
		}
		g := &s.groups
		for some := range slices.Chunk(g.ranked(), queuedFlows) {
			g.fetch(some)
			for _, r := range some {
				g.cutKey(g.keys.Get(r.key), &row)
				row.Dir, row.QoS = r.group.dir, r.group.qos
				row.FlowStats = g.stats(r.group, empty())
				if !yield(&row) {
					return
				}
			}
		}
	}
}

// Total returns the QoS 1 and 2 flows of all rows together, without their Steps.
func (s *Flows) Total() *FlowStats {
	total := new(FlowStats)
	add := func(stats *FlowStats) {
		if stats != total {
			total.Merge(&stats.Tally)
			total.Latency.Merge(&stats.Latency)
		}
	}
	for dir := range s.whole {
		add(&s.whole[dir][1])
		add(&s.whole[dir][2])
	}
	for i := range s.groups.groups.Len() {
		if group := s.groups.groups.At(uint32(i + 1)); group.qos > 0 {
			add(s.groups.stats(group, total))
		}
	}
	total.Steps = nil
	return total
}

// Table returns the rows as the table "flows".
func (s *Flows) Table() table.Table {
	type row = *FlowRow
	var fields []tabulate.Field[row]
	if s.groups.by&ByClient != 0 {
		fields = append(fields, tabulate.Text("client", func(r row) string { return r.Client }))
	}
	if s.groups.by&ByTopic != 0 {
		fields = append(fields, tabulate.Text("topic", func(r row) string { return r.Topic }))
	}
	if s.groups.by&ByNode != 0 {
		fields = append(fields, tabulate.Text("node", func(r row) string { return r.Node }))
	}
	count := func(name string, get func(row) int64) tabulate.Field[row] {
		return tabulate.Count(name, get).When(func(r row) bool { return r.QoS > 0 })
	}
	fields = append(fields,
		tabulate.Text("direction", func(r row) string { return r.Dir.String() }),
		tabulate.Number("qos", func(r row) int64 { return int64(r.QoS) }),
		tabulate.Count("started", func(r row) int64 { return r.Started }),
	)
	for _, o := range []flow.Outcome{flow.Complete, flow.Rejected, flow.Stalled, flow.Abandoned, flow.Suspended, flow.InFlight, flow.Unobserved} {
		fields = append(fields, count(o.String(), func(r row) int64 { return r.Outcomes[o] }).Rare())
	}
	fields = append(fields,
		count("partial", func(r row) int64 { return r.Partial }).Rare(),
		count("retransmitted", func(r row) int64 { return r.Retransmitted }).Rare(),
		count("inferred", func(r row) int64 { return r.Inferred }).Rare(),
		tabulate.Ratio("completeness", row.Completeness),
		count("undecided", row.Undecided).Detail(),
		tabulate.Latencies("latency_ns", func(r row) *table.Latency { return r.Latency.Latency() }),
		count("negative_latencies", func(r row) int64 { return r.Latency.Negative() }).Rare(),
	)
	for i, name := range []string{"pubrec_ns", "pubrel_ns", "pubcomp_ns"} {
		latency := tabulate.Latencies(name, func(r row) *table.Latency { return r.Steps[i].Latency() })
		fields = append(fields, latency.When(func(r row) bool { return r.Steps != nil }).Detail())
	}
	t := tabulate.Of("flows", s.rows(new(FlowStats).emptied), fields...)
	t.Resolution = s.tick
	return t
}
