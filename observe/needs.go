package observe

import (
	"reflect"
	"slices"
	"time"

	"github.com/msgtrace/msgtrace/flow"
	"github.com/msgtrace/msgtrace/message"
	"github.com/msgtrace/msgtrace/tracefmt"
)

// Needs is what an Observer reads. One that has a method
//
//	Needs() observe.Needs
//
// is called only for that, and a Run skips the work that nobody needs. It may then
// read a few batches ahead of its calls.
type Needs struct {
	// Of is the observer itself. A declaration counts only for its own type, so that one
	// that embeds another and adds an Events does not inherit too little.
	Of Observer

	// Events means that Events reads MQTT events, and Subscriptions their changes too.
	Events, Subscriptions bool
	// Records is in what order Events can take RocketMQ and JCQ records.
	Records RecordOrder
	// OtherClients means that Message is also given, marked as Unselected, the messages
	// that are left out only because they are not of the filter's clients.
	OtherClients bool

	// Flows means that Flow is to be called, and Names are those that it reads.
	Flows bool
	Names GroupBy
	// Sizes means that it reads their Size too.
	Sizes bool
	// NamesFrom, if above 0, narrows that to the QoS 1 and 2 flows that do not complete
	// at the first attempt in less than this time. Of the others, Flow is then sure
	// to get only the copies that a subscriber has acknowledged.
	NamesFrom time.Duration

	allFlows bool     // in spite of NamesFrom, which is another's
	prompt   bool     // it is to see each batch before the next is read, as the stream may be live
	links    []*Links // those whose Events it calls for each view
}

// RecordOrder is how an Observer takes RocketMQ and JCQ records.
type RecordOrder uint8

// The orders, from the cheapest on.
const (
	NoRecords RecordOrder = iota
	Counted               // as ByMessage, but it reads only their time, type and source
	ByMessage             // after all else, message by message, which spares sorting them
	ByTime
)

func needsOf(o Observer) Needs {
	if declaring, ok := o.(interface{ Needs() Needs }); ok {
		if needs := declaring.Needs(); reflect.TypeOf(needs.Of) == reflect.TypeOf(o) {
			return needs
		}
	}
	return Needs{Events: true, Subscriptions: true, Records: ByTime, Flows: true, Names: allNames, Sizes: true, prompt: true}
}

func (n *Needs) add(other Needs) {
	switch {
	case other.Names == 0:
	case n.Names == 0:
		n.NamesFrom = other.NamesFrom
	default:
		n.NamesFrom = min(n.NamesFrom, other.NamesFrom)
	}
	for _, links := range other.links {
		if !slices.Contains(n.links, links) {
			n.links = append(n.links, links)
		}
	}
	n.Names |= other.Names
	n.Records = max(n.Records, other.Records)
	n.Events = n.Events || other.Events
	n.Subscriptions = n.Subscriptions || other.Subscriptions
	n.OtherClients = n.OtherClients || other.OtherClients
	n.prompt = n.prompt || other.prompt
	n.Flows = n.Flows || other.Flows
	n.allFlows = n.allFlows || other.allFlows || other.Flows && (other.Names == 0 || other.NamesFrom == 0)
	n.Sizes = n.Sizes || other.Sizes
}

// spares reports whether nobody needs a flow.
func (n *Needs) spares(f *flow.Flow) bool {
	return !n.allFlows && (f.QoS == 0 || f.Dir == tracefmt.In) && wentWell(f) && f.End-f.Start < tracefmt.Time(n.NamesFrom)
}

func wentWell(f *flow.Flow) bool {
	return (f.Outcome == flow.NoOutcome || f.Outcome == flow.Complete) && f.Resends == 0 && !f.Dup
}

// Group is an Observer that passes on to others, in order, what each of them needs.
// It asks them once, when it is first used, as their needs may depend on the Run's options.
type Group struct {
	needs                       Needs
	all, events, records, flows []Observer
	messages, otherClients      []MessageObserver
}

// NewGroup returns the Group of some observers.
func NewGroup(observers ...Observer) *Group { return &Group{all: observers} }

// sort lists the observers by what they need, unless that is done.
func (g *Group) sort() {
	if g.needs.Of == nil {
		g.askNeeds()
	}
}

func (g *Group) askNeeds() {
	for _, o := range g.all {
		needs := needsOf(o)
		g.needs.add(needs)
		if needs.Events || needs.Records != NoRecords {
			g.events = append(g.events, o)
		}
		if needs.Records != NoRecords {
			g.records = append(g.records, o)
		}
		if needs.Flows {
			g.flows = append(g.flows, o)
		}
		if m, ok := o.(MessageObserver); ok {
			g.messages = append(g.messages, m)
			if needs.OtherClients {
				g.otherClients = append(g.otherClients, m)
			}
		}
	}
	g.needs.Of = g
}

// Needs returns those of all its observers together.
func (g *Group) Needs() Needs {
	g.sort()
	return g.needs
}

// Events implements Observer.
func (g *Group) Events(v *View) {
	g.sort()
	observers := g.events
	if v.Paired == nil {
		observers = g.records
	}
	for _, o := range observers {
		o.Events(v)
	}
}

// Flow implements Observer.
func (g *Group) Flow(f *flow.Flow, selected bool) {
	g.sort()
	for _, o := range g.flows {
		o.Flow(f, selected)
	}
}

// Message implements MessageObserver.
func (g *Group) Message(m *message.Message) {
	g.sort()
	observers := g.messages
	if m.Unselected {
		observers = g.otherClients
	}
	for _, o := range observers {
		o.Message(m)
	}
}

// End implements Observer.
func (g *Group) End(info tracefmt.Info) {
	for _, o := range g.all {
		o.End(info)
	}
}
