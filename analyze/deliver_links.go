package analyze

import (
	"iter"
	"time"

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

// Linked reads all of events and returns what belongs to one PUBLISH, as for a
// sequence diagram. For an inbound one, that is a Delivery for each copy and for
// each subscriber that got none; for an outbound one, the Delivery with its origin.
// An id counts events, so it must come from a Run that was shown the same ones.
func Linked(events tracefmt.Stream, opts flow.Options, id flow.ID) ([]flow.Delivery, error) {
	var found []flow.Delivery
	err := Run(events, Options{Flow: opts}, NewLinks(flow.LinkOptions{Timeout: opts.AckTimeout}, func(d *flow.Delivery) {
		if id != 0 && d.Repeat != flow.Resent && (d.From.Flow == id || d.To.Flow == id) {
			found = append(found, *d)
		}
	}))
	return found, err
}

// Copy is a Delivery with the end of its flow to the subscriber.
type Copy struct {
	flow.Delivery
	ending
}

type ending struct {
	// Outcome is NoOutcome at QoS 0, and where no copy was sent.
	Outcome flow.Outcome
	// Done is the time of the subscriber's last acknowledgement of a complete flow.
	Done tracefmt.Time
}

// SubscriberTime runs from the copy to its final acknowledgement.
func (c *Copy) SubscriberTime() (time.Duration, bool) { return c.Done.Since(c.To.Time) }

// EndToEnd runs from the PUBLISH to the copy's final acknowledgement or, at
// QoS 0, to the copy.
func (c *Copy) EndToEnd() (time.Duration, bool) {
	wait, linked := c.Wait()
	if c.To.QoS == 0 {
		return wait, linked
	}
	own, done := c.SubscriberTime()
	return wait + own, linked && done
}

// copyLag is how many deliveries are held back, so that most flows end in time
// for their copies to come in the order of the trace.
const copyLag = 1 << 12

// copier is an Observer that joins deliveries with their flows.
type copier struct {
	*Links
	each    func(*Copy)
	held    []Copy // a ring
	count   int
	endings map[flow.ID]ending
	open    map[flow.ID]*Copy // nil for a copy that is not selected
}

func newCopier(opts flow.LinkOptions, each func(*Copy)) *copier {
	c := &copier{each: each, endings: map[flow.ID]ending{}, open: map[flow.ID]*Copy{}}
	c.Links = NewLinks(opts, c.hold)
	c.omitted = func(d *flow.Delivery) {
		if _, ended := c.endings[d.To.Flow]; ended && hasFlow(d) {
			delete(c.endings, d.To.Flow)
		} else if hasFlow(d) {
			c.open[d.To.Flow] = nil
		}
	}
	return c
}

// hasFlow reports whether d begins a flow that awaits an acknowledgement.
func hasFlow(d *flow.Delivery) bool { return d.To.Flow != 0 && d.To.QoS > 0 && d.Repeat != flow.Resent }

func (c *copier) hold(d *flow.Delivery) {
	if c.count < copyLag {
		c.held = append(c.held, Copy{})
	} else {
		c.pass(&c.held[c.count%copyLag])
	}
	c.held[c.count%copyLag].Delivery = *d
	c.count++
}

func (c *copier) pass(held *Copy) {
	held.ending = ending{Done: tracefmt.NoTime}
	if id := held.To.Flow; hasFlow(&held.Delivery) {
		var ended bool
		if held.ending, ended = c.endings[id]; !ended {
			c.open[id] = new(*held)
			return
		}
		delete(c.endings, id)
	}
	c.each(held)
}

// Flow implements Observer.
func (c *copier) Flow(f *flow.Flow, _ bool) {
	if f.Dir != tracefmt.Out || f.QoS == 0 || f.Partial || f.Session == 0 {
		return
	}
	end := ending{f.Outcome, tracefmt.NoTime}
	if f.Outcome == flow.Complete {
		end.Done = f.End
	}
	waiting, open := c.open[f.ID]
	if !open {
		c.endings[f.ID] = end
		return
	}
	if delete(c.open, f.ID); waiting != nil {
		waiting.ending = end
		c.each(waiting)
	}
}

// End implements Observer.
func (c *copier) End(info tracefmt.Info) {
	c.Links.End(info)
	for i := c.count - len(c.held); i < c.count; i++ {
		c.pass(&c.held[i%copyLag])
	}
}

// EachCopy yields the selected deliveries of events: copies in about the order
// in which they were sent, and missing ones once that is certain. A Copy is valid
// only until the next one. With otherMembers there is one for each member of a
// shared subscription that was not chosen.
func EachCopy(events tracefmt.Stream, opts Options, otherMembers bool) iter.Seq2[*Copy, error] {
	return func(yield func(*Copy, error) bool) {
		s := &stoppable{Stream: events}
		link := flow.LinkOptions{Timeout: opts.Flow.AckTimeout, OtherMembers: otherMembers}
		err := Run(s, opts, newCopier(link, func(c *Copy) { s.stopped = s.stopped || !yield(c, nil) }))
		if err != nil && !s.stopped {
			yield(nil, err)
		}
	}
}
