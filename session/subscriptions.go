package session

import (
	"cmp"
	"slices"
	"strings"

	"github.com/msgtrace/msgtrace/tracefmt"
)

type subscription struct {
	filter string
	// first is the SUBSCRIBE that began it, and latest the last that asked for it.
	first, latest moment
	// ended is when its session ended, or 0 while it holds. It is remembered through
	// the next session, which may make it again.
	ended   Event
	next    slot  // in its client's list
	options int32 // a Setting
}

// moment is when an event happened.
type moment struct {
	event Event
	time  tracefmt.Time
}

func (e *Engine) emitSubscription(kind Kind, id ID, i slot) *Change {
	sub := e.subscriptions.at(i)
	change := e.emit(kind, id)
	change.Subscription.Slot, change.Subscription.Filter, change.Subscription.Options = int(i), sub.filter, Setting(sub.options)
	return change
}

// subscribe begins a subscription, and returns its own copy of filter. Asking again for one
// that holds changes only its options, so it keeps its age: nearly all clients do that on each connect.
func (e *Engine) subscribe(id ID, filter string, options Setting) string {
	t := e.subscriptions
	i := t.find(id, filter)
	again := i != 0
	if !again {
		i = t.add(id, strings.Clone(filter))
	}
	sub := t.at(i)
	sub.options = int32(options)
	sub.latest = moment{e.now.number, e.now.time}
	if again && sub.ended == 0 {
		e.emitSubscription(Renewed, id, i)
	} else {
		sub.first = sub.latest
		sub.ended = 0
		e.emitSubscription(Subscribed, id, i).Subscription.Again = again
	}
	return sub.filter
}

// unsubscribe ends one subscription, unless i is 0, and forgets it.
func (e *Engine) unsubscribe(id ID, i slot) {
	if i == 0 {
		return
	}
	if e.subscriptions.at(i).ended == 0 {
		e.emitSubscription(Unsubscribed, id, i)
	}
	e.subscriptions.remove(id, i)
}

// slotsOf lists a client's subscriptions, in an order that is the same in each run.
// The list is valid until the next call.
func (e *Engine) slotsOf(id ID) []slot {
	t := e.subscriptions
	if t == nil {
		return nil
	}
	e.slots = t.appendAll(e.slots[:0], id)
	slices.SortFunc(e.slots, func(a, b slot) int {
		return cmp.Or(cmp.Compare(t.at(a).first.event, t.at(b).first.event), strings.Compare(t.at(a).filter, t.at(b).filter))
	})
	return e.slots
}

// endSubscriptions ends those from before a connection, and forgets those of the session before.
func (e *Engine) endSubscriptions(id ID, why End, next *Connection) {
	for _, i := range e.slotsOf(id) {
		switch sub := e.subscriptions.at(i); {
		case sub.ended != 0 && !e.ofLastSession(id, sub):
			e.unsubscribe(id, i)
		case sub.ended != 0 || !next.Follows(sub.first.event, sub.first.time):
		case next.Follows(sub.latest.event, sub.latest.time):
			sub.ended = e.now.number
			e.emitSubscription(Unsubscribed, id, i).End = why
		default:
			// The client asked for it again without waiting for the CONNACK, so the next session has it too.
			e.emitSubscription(Unsubscribed, id, i).End = why
			sub.first = sub.latest
			e.emitSubscription(Subscribed, id, i).Subscription.Again = true
		}
	}
}

// ofLastSession reports whether a subscription ended with the session of the client's latest connection.
func (e *Engine) ofLastSession(id ID, sub *subscription) bool {
	return sub.ended > e.pastOf(&e.clients[id]).accepted
}

// lostFilters lists, in order, the subscriptions that went with the last session.
func (e *Engine) lostFilters(id ID) []string {
	var filters []string
	for _, i := range e.slotsOf(id) {
		if sub := e.subscriptions.at(i); e.ofLastSession(id, sub) {
			filters = append(filters, sub.filter)
		}
	}
	slices.Sort(filters)
	return filters
}

func (e *Engine) restoreSubscriptions(id ID) {
	for _, i := range e.slotsOf(id) {
		if sub := e.subscriptions.at(i); e.ofLastSession(id, sub) {
			sub.ended = 0
			e.emitSubscription(Restored, id, i)
		}
	}
}

// voidSubscriptions takes back what a client asked for after a CONNECT that was then refused.
func (e *Engine) voidSubscriptions(id ID, connect Event) {
	for _, i := range e.slotsOf(id) {
		if e.subscriptions.at(i).first.event > connect {
			e.unsubscribe(id, i)
		}
	}
}
