package observe

import (
	"cmp"
	"time"

	"github.com/msgtrace/msgtrace/delivery"
	"github.com/msgtrace/msgtrace/filter"
	"github.com/msgtrace/msgtrace/flow"
	"github.com/msgtrace/msgtrace/internal/base/big"
	"github.com/msgtrace/msgtrace/session"
	"github.com/msgtrace/msgtrace/tracefmt"
)

// Links is an Observer that ties each MQTT message to its copies; see [delivery.Linker].
// A filter selects a Delivery by either end: by the PUBLISH, or by the copy that
// was or should have been sent.
type Links struct {
	// Offsets has what the messages that cross between sources show of their clocks.
	Offsets Offsets
	// Occurred tells for each delivery.Link whether any copy had it, selected or not.
	Occurred [delivery.Ambiguous + 1]bool

	opts      delivery.Options
	run       Options
	linker    *delivery.Linker // made on first use, when the Run's options are known
	ahead     *deliveryPipe    // set while the linker runs on a goroutine of its own
	each      []func(*delivery.Delivery)
	omitted   func(*delivery.Delivery) // unless nil, is called for the others
	wantsAll  bool                     // one of each does
	slow      time.Duration            // the least of those that do not, or 0
	crossings crossings
	selector  *filter.Selector
	sources   []tracefmt.Source
	account   *session.Account
	// origins has an Origin for each row of the batch, whose first event is first.
	origins []session.Event
	first   session.Event
}

// NewLinks returns an Observer that calls each for the selected deliveries. A
// Delivery is overwritten by the next, but a copy of it stays valid. On a live stream
// the calls lag by some batches, unless the Run also has an [OnFlow].
func NewLinks(opts delivery.Options, each ...func(*delivery.Delivery)) *Links {
	return &Links{opts: opts, each: each, wantsAll: len(each) > 0}
}

// Options returns those of the Run; see [Options]. Its AckTimeout stands in for a Timeout of zero.
func (l *Links) Options() *Options { return &l.run }

func (l *Links) started() *delivery.Linker {
	if l.linker == nil {
		l.opts.Timeout = cmp.Or(l.opts.Timeout, l.run.Flow.AckTimeout)
		if l.selector != nil && !l.run.Filter.SelectsAll() {
			l.opts.Selects = l.selector.OfAnyClient().Would
		}
		l.linker = delivery.NewLinker(l.opts, l.take)
	}
	return l.linker
}

// OnDelivery adds one more function to call for the selected deliveries.
func (l *Links) OnDelivery(call func(*delivery.Delivery)) {
	l.each = append(l.each, call)
	l.wantsAll = true
}

// OnTroubledDelivery is like OnDelivery, but call may be spared the routine: a live copy that is
// in order, no repeat, no backlog and not for a shared subscription, and the rest of the retained
// copies that a subscriber is sent in one tick. If slow is above 0, call gets each copy that
// waited that long, and all the later live ones of its subscriber.
func (l *Links) OnTroubledDelivery(slow time.Duration, call func(*delivery.Delivery)) {
	l.each = append(l.each, call)
	l.slow = stricter(l.slow, slow)
}

// take is called by the linker, on whichever goroutine that runs.
func (l *Links) take(d *delivery.Delivery) {
	if l.ahead != nil {
		l.ahead.write(d)
	} else {
		l.report(d)
	}
}

func (l *Links) report(d *delivery.Delivery) {
	l.Occurred[d.Link] = true
	if row := uint64(d.To.Flow - l.first); d.Link == delivery.Exact && d.Via == delivery.Live && row < uint64(len(l.origins)) {
		l.origins[row] = d.From.Flow
	}
	if d.From.Source != d.To.Source {
		if _, orders := l.crossings.add(d); orders {
			l.Offsets.Order(stampOf(&d.From), stampOf(&d.To))
		}
	}
	if l.selects(d) {
		for _, call := range l.each {
			call(d)
		}
	} else if l.omitted != nil {
		l.omitted(d)
	}
}

func (l *Links) selects(d *delivery.Delivery) bool {
	switch {
	case d.To.Flow != 0 && l.selector.Selects(d.To.Mark, d.To.QoS), d.From.Flow != 0 && l.selector.Selects(d.From.Mark, d.From.QoS):
		return true
	case d.Path != nil && l.selector.Selects(d.Path.Origin.Mark, d.Path.Origin.QoS):
		return true
	case d.Reason == delivery.Sent, d.To.Session == 0 && d.From.Flow != 0:
		return false
	}
	due := d.Earliest()
	return l.selector.Would(&tracefmt.Event{
		Time: due.Time, Head: tracefmt.Head{Type: tracefmt.Publish, Dir: tracefmt.Out, QoS: due.QoS},
		Source: d.To.Source, Client: d.To.Client, Topic: d.Topic,
	}, l.sources)
}

// Origin returns the PUBLISH of which a row of the last batch is certainly a live copy,
// or 0. It is known whatever the filter selects.
func (l *Links) Origin(row int) session.Event { return l.origins[row] }

// Queued returns how long a copy certainly waited behind others for a connected subscriber.
func (l *Links) Queued(d *delivery.Delivery) time.Duration {
	wait, ok := d.Wait()
	if !ok || wait == 0 || !d.InTurn || d.Backlog || d.Link == delivery.Ambiguous || d.Repeat != delivery.First {
		return 0
	}
	return l.crossings.net(d, wait) - l.sources[d.To.Source].Resolution
}

// Needs declares that it reads MQTT events and subscriptions.
func (l *Links) Needs() Needs {
	return Needs{Of: l, Events: true, Subscriptions: true, links: []*Links{l}}
}

// Events implements Observer.
func (l *Links) Events(v *View) {
	if v.Paired == nil {
		return
	}
	l.selector, l.sources = v.selector, v.Sources
	l.origins = big.Extend(l.origins[:0], v.Len())
	l.account, l.first = v.Paired.Account, v.Paired.First
	if l.ahead != nil {
		l.ahead.read(l.report)
	} else {
		l.started().Link(v.Batch, v.Paired)
	}
}

// Flow implements Observer.
func (*Links) Flow(*flow.Flow, bool) {}

// End implements Observer.
func (l *Links) End(info tracefmt.Info) {
	if l.ahead != nil {
		l.ahead.read(l.report)
	} else {
		l.started().Finish(info)
	}
}

// Members returns the members of the shared subscriptions, after the Run.
func (l *Links) Members() []delivery.Member { return l.started().Members() }
