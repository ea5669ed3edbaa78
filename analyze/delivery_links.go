package analyze

import (
	"github.com/msgtrace/msgtrace/filter"
	"github.com/msgtrace/msgtrace/flow"
	"github.com/msgtrace/msgtrace/tracefmt"
)

// Links is an Observer that ties each MQTT message to its copies; see [flow.Linker].
// A filter selects a Delivery by either end: by the PUBLISH, or by the copy that
// was or should have been sent.
type Links struct {
	linker    *flow.Linker
	each      []func(*flow.Delivery)
	omitted   func(*flow.Delivery) // unless nil, is called for the others
	crossings *crossings
	kinds     uint8 // a bit for each flow.Link that occurred
	selector  *filter.Selector
	sources   []tracefmt.Source
}

// NewLinks returns an Observer that calls each for the selected deliveries. A
// Delivery is overwritten by the next, but a copy of it stays valid.
func NewLinks(opts flow.LinkOptions, each ...func(*flow.Delivery)) *Links {
	l := &Links{each: each}
	l.linker = flow.NewLinker(opts, func(d *flow.Delivery) {
		if l.kinds |= 1 << d.Link; l.crossings != nil && d.From.Source != d.To.Source {
			l.crossings.add(d)
		}
		if l.selects(d) {
			for _, call := range l.each {
				call(d)
			}
		} else if l.omitted != nil {
			l.omitted(d)
		}
	})
	return l
}

// linksOf returns the Links of a Diagnosis, which then also call each.
func linksOf(s *Shared, each ...func(*flow.Delivery)) *Links {
	l := Share(s, func() *Links {
		l := NewLinks(flow.LinkOptions{Timeout: s.Flow.AckTimeout})
		l.crossings = &crossings{clocks: clocksOf(s)}
		return l
	})
	l.each = append(l.each, each...)
	return l
}

func (l *Links) selects(d *flow.Delivery) bool {
	switch {
	case d.To.Flow != 0 && l.selector.SelectsMark(d.To.Mark, d.To.QoS), d.From.Flow != 0 && l.selector.SelectsMark(d.From.Mark, d.From.QoS):
		return true
	case d.Reason == flow.Sent:
		return false
	}
	due := when(d)
	return (d.To.Session != 0 || d.From.Flow == 0) && l.selector.Would(&tracefmt.Event{
		Time: due.Time, Head: tracefmt.Head{Type: tracefmt.Publish, Dir: tracefmt.Out, QoS: due.QoS},
		Source: d.To.Source, Client: d.To.Client, Topic: d.Topic,
	}, l.sources)
}

// when returns the hop that dates a delivery: its PUBLISH, if the trace shows that.
func when(d *flow.Delivery) *flow.Hop {
	if d.From.Flow != 0 {
		return &d.From
	}
	return &d.To
}

func placeOf(h *flow.Hop) Place { return Place{h.Source, h.Pos} }

// Events implements Observer.
func (l *Links) Events(v *View) {
	if v.tracker == nil { // RocketMQ and JCQ records
		return
	}
	l.selector, l.sources = v.selector, v.Sources
	l.linker.Link(v.Batch, v.Steps)
}

// Flow implements Observer.
func (*Links) Flow(*flow.Flow, bool) {}

// End implements Observer.
func (l *Links) End(info tracefmt.Info) { l.linker.Finish(info) }

// Members returns the members of the shared subscriptions, after the Run.
func (l *Links) Members() []flow.Member { return l.linker.Members() }
