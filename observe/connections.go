package observe

import (
	"cmp"
	"iter"
	"math"
	"slices"
	"time"

	"github.com/msgtrace/msgtrace/evidence"
	"github.com/msgtrace/msgtrace/flow"
	"github.com/msgtrace/msgtrace/flow/step"
	"github.com/msgtrace/msgtrace/internal/base/big"
	"github.com/msgtrace/msgtrace/session"
	"github.com/msgtrace/msgtrace/tracefmt"
)

// Connections is an Observer that puts each MQTT connection together from the changes
// of its session and from its traffic. The zero value is ready to use.
//
// It is also the one pass over all events that checks can share: routine traffic
// only updates an Activity, and the rest goes to those who have asked for it.
type Connections struct {
	activities big.List[Activity] // by session
	connectionStore
	account *session.Account
	sources []tracefmt.Source
	gap     session.Event // the latest Gap for all clients
	gapEnd  tracefmt.Time // until when events are missing
	watched []session.ID
	event   Event
	ended   bool // the input has
	cold    big.Cold[session.ID]
	fetched uint16 // keeps the loads of fetch from being optimised away

	onEvent      [hookTypes][]eventHook                                // by type
	onChange     [session.Answered + 1][]func(*Event, *session.Change) // by kind
	onFlow       []func(*flow.Flow)
	onConnection []func(conn, next *Connection)
	slow         time.Duration // from which a complete flow goes to onFlow, or 0 for never
}

// Event is a row that is more than routine.
type Event struct {
	tracefmt.Head
	step.Step
	Stamp
	Number      session.Event
	Topic, Peer string
	Attrs       tracefmt.Attrs
	Selected    bool
	// Activity is its client's, and does not count this event yet.
	Activity *Activity
}

// hookTypes is how many types a TypeSet holds.
const hookTypes = 32

type eventHook struct {
	types tracefmt.TypeSet
	call  func(*Event)
}

// OnConnection has call see each connection once all is known of it, which can be
// well after its end, with the client's next one or nil. A client's accepted
// connections come in order. Those with nothing but messages and pings are left out.
// Both are valid only during the call.
func (c *Connections) OnConnection(call func(conn, next *Connection)) {
	c.onConnection = append(c.onConnection, call)
}

// OnEvent has call see the events of some types, after their changes of session. It is
// spared the routine: the steps of a flow that goes well, from a client that is not overdue.
func (c *Connections) OnEvent(types tracefmt.TypeSet, call func(*Event)) {
	for t := range types.Types() {
		c.onEvent[t] = append(c.onEvent[t], eventHook{types, call})
	}
}

// OnChange has call see each change of session, with its event, before it is applied: of
// the given kinds, or of all if there are none. At the end of input the event is empty.
func (c *Connections) OnChange(call func(*Event, *session.Change), kinds ...session.Kind) {
	for kind := range c.onChange {
		if len(kinds) == 0 || slices.Contains(kinds, session.Kind(kind)) {
			c.onChange[kind] = append(c.onChange[kind], call)
		}
	}
}

// OnTroubledFlow has call see the selected flows that did not complete at the first
// attempt and, if slow is above 0, at least those that took that long. A flow comes before
// the events of its batch, so leave Client, Tick and Shows to the other hooks or to the end.
func (c *Connections) OnTroubledFlow(slow time.Duration, call func(*flow.Flow)) {
	c.onFlow = append(c.onFlow, call)
	c.slow = stricter(c.slow, slow)
}

// stricter returns the lower of a limit and one that is asked for. 0 is no limit.
func stricter(limit, asked time.Duration) time.Duration {
	if asked > 0 && (limit == 0 || asked < limit) {
		return asked
	}
	return limit
}

// Watch makes none of a client's events in the coming batch routine.
func (c *Connections) Watch(id session.ID) {
	c.grow(id)
	if a := c.Activity(id); !a.watched {
		a.watched = true
		c.watched = append(c.watched, id)
	}
}

// Client returns a session's client id. The string stays valid.
func (c *Connections) Client(id session.ID) string { return c.account.Client(id) }

// Tick returns the resolution of a source's clock.
func (c *Connections) Tick(source tracefmt.SourceID) time.Duration {
	return c.sources[source].Resolution
}

// Shows returns what a source is known to show so far.
func (c *Connections) Shows(source tracefmt.SourceID) evidence.Facts {
	return evidence.Of(&c.sources[source])
}

// Activity returns a client's so far.
func (c *Connections) Activity(id session.ID) *Activity { return c.activities.At(uint32(id)) }

// Activities yields each client's Activity so far.
func (c *Connections) Activities() iter.Seq2[session.ID, *Activity] {
	return func(yield func(session.ID, *Activity) bool) {
		for id := session.ID(1); int(id) <= c.activities.Len() && yield(id, c.Activity(id)); {
			id++
		}
	}
}

// Latest returns a client's latest accepted connection, or one of which nothing is known.
// It is valid until the next change of session, or the next question about another client.
func (c *Connections) Latest(id session.ID) *Connection {
	if client := c.peek(id); client != nil && client.current != nil {
		return client.current
	}
	return unknownConnection
}

// Disordered reports whether ties or clocks have mixed up a client's connections on
// different nodes, so that their order proves nothing.
func (c *Connections) Disordered(id session.ID) bool {
	client := c.peek(id)
	return client != nil && client.disordered
}

// GapSince reports whether there has been a gap for all clients after an event.
func (c *Connections) GapSince(event session.Event) bool { return c.gap > event }

// MissingAfter reports whether events that followed a time may be missing.
func (c *Connections) MissingAfter(t tracefmt.Time) bool { return c.gap != 0 && t <= c.gapEnd }

func (c *Connections) grow(id session.ID) {
	if c.activities.Len() == 0 {
		c.activities.Extend(0)
		*c.Activity(0) = noActivity
	}
	for int(id) > c.activities.Len() {
		*c.activities.At(c.activities.Add()) = noActivity
	}
}

// Needs declares that it reads MQTT events, subscriptions and troubled flows.
func (c *Connections) Needs() Needs {
	return Needs{Of: c, Events: true, Subscriptions: true, Flows: true, Names: allNames, NamesFrom: cmp.Or(c.slow, math.MaxInt64)}
}

// Events implements Observer.
func (c *Connections) Events(v *View) {
	if v.Paired == nil {
		return
	}
	c.account, c.sources = v.Paired.Account, v.Sources
	c.grow(session.ID(v.Paired.Clients()))
	c.fetch(v.Paired.Sessions)
	c.event.Number = 0
	from := 0
	for i := range v.Paired.Changes {
		change := &v.Paired.Changes[i]
		if from < change.Row {
			c.scan(v, from, change.Row)
		}
		from = change.Row
		e := c.eventAt(v, change.Row)
		for _, call := range c.onChange[change.Kind] {
			call(e, change)
		}
		c.apply(e, change, v.Paired.Open[i].Flows)
		c.packOldest()
	}
	c.scan(v, from, v.Len())
	for _, id := range c.watched {
		c.Activity(id).watched = false
	}
	c.watched = c.watched[:0]
}

// effect is what a type of packet does to an Activity. A table spares the hot loop
// branches that no processor can predict.
type effect struct {
	heard   bool
	acks    tracefmt.Direction // of the flow that it ends, or 0
	routine bool
}

var effects = [32][4]effect{
	tracefmt.Publish:     {tracefmt.In: {true, 0, true}, tracefmt.Out: {routine: true}},
	tracefmt.Puback:      {tracefmt.In: {true, tracefmt.Out, true}, tracefmt.Out: {false, tracefmt.In, true}},
	tracefmt.Pubrec:      {tracefmt.In: {true, 0, true}, tracefmt.Out: {routine: true}},
	tracefmt.Pubrel:      {tracefmt.In: {true, 0, true}, tracefmt.Out: {routine: true}},
	tracefmt.Pubcomp:     {tracefmt.In: {true, tracefmt.Out, true}, tracefmt.Out: {false, tracefmt.In, true}},
	tracefmt.Subscribe:   {tracefmt.In: {heard: true}},
	tracefmt.Unsubscribe: {tracefmt.In: {heard: true}},
	tracefmt.Pingreq:     {tracefmt.In: {heard: true}},
	tracefmt.Auth:        {tracefmt.In: {heard: true}},
}

func goesWell(h *tracefmt.Head, role step.Role) bool {
	const roles = 1<<step.Starts | 1<<step.Advances | 1<<step.Ends
	return roles>>(role&15)&1 != 0 && h.Reason < 0x80 && h.Flags&tracefmt.Refused == 0
}

func (a *Activity) overdue(now tracefmt.Time) bool {
	return a.KeepAlive != 0 && now-a.Heard > tracefmt.Time(a.KeepAlive)*tracefmt.Time(time.Second)
}

// scan takes the rows from from up to to.
func (c *Connections) scan(v *View, from, to int) {
	steps := v.Steps[:to]
	heads, times, places := v.Head[:to], v.Time[:to], v.Pos[:to]
	for row := from; row < len(steps); row++ {
		h, now, a := &heads[row], times[row], c.Activity(steps[row].Session)
		does := effects[h.Type&31][h.Dir&3]
		if !does.routine || !goesWell(h, steps[row].Role) || a.watched || a.overdue(now) {
			c.unusual(c.eventAt(v, row))
		}
		// In this form the compiler chooses without a branch.
		heard, pos, last := a.Heard, a.Pos, uint32(a.LastIn)
		if at, typ := places[row], uint32(h.Type); does.heard {
			heard, pos, last = now, at, typ
		}
		a.Heard, a.Pos, a.LastIn = heard, pos, tracefmt.Type(last)
		a.Acked[does.acks] = now
		a.Types = a.Types.With(h.Type, h.Dir)
	}
}

// fetch brings some rows' activities into the cache.
func (c *Connections) fetch(ids []session.ID) {
	var sum uint16
	for _, id := range c.cold.Among(ids) {
		sum += c.Activity(id).KeepAlive
	}
	c.fetched = sum
}

func (c *Connections) eventAt(v *View, row int) *Event {
	e := &c.event
	if row >= v.Len() {
		*e = Event{Stamp: Stamp{Time: tracefmt.NoTime}, Number: v.Paired.First, Activity: c.Activity(0)}
		return e
	}
	if e.Number == v.Paired.First+session.Event(row) {
		return e // for another of its changes
	}
	e.Head, e.Step = v.Head[row], v.Steps[row]
	e.Time, e.Source, e.Pos = v.Time[row], v.Source[row], v.Pos[row]
	e.Number, e.Selected = v.Paired.First+session.Event(row), v.Selects(row)
	e.Topic, e.Peer, e.Attrs = v.Names.Get(v.Topic[row]), v.Names.Get(v.Peer[row]), v.AttrsAt(row)
	e.Activity = c.Activity(e.Session)
	return e
}

func (c *Connections) unusual(e *Event) {
	for _, hook := range c.onEvent[e.Type%hookTypes] {
		if hook.types.Has(e.Type, e.Dir) {
			hook.call(e)
		}
	}
	c.follow(e)
}

// Flow implements Observer.
func (c *Connections) Flow(f *flow.Flow, selected bool) {
	if wentWell(f) && (c.slow == 0 || f.End-f.Start < tracefmt.Time(c.slow)) || !selected || f.Partial {
		return
	}
	c.grow(f.Session)
	for _, call := range c.onFlow {
		call(f)
	}
}

// End implements Observer.
func (c *Connections) End(info tracefmt.Info) {
	c.sources, c.ended = info.Sources, true
	c.peekedAt = 0
	var room clientConnections
	for id := range session.ID(c.activities.Len() + 1) {
		client := c.storedAt(id).unpacked
		if c.storedAt(id).packed != "" {
			client = &room
			c.unpack(client, id)
		}
		if client != nil {
			c.endIfOpen(client.current)
			c.report(client.previous, client.current)
			c.report(client.current, nil)
		}
		c.recycle(&room)
	}
}

// endIfOpen gives a connection, which may be nil, its state at the end of input.
func (c *Connections) endIfOpen(conn *Connection) {
	if conn != nil && conn.Ending == StillOpen {
		c.end(conn, StillOpen, Stamp{Time: c.Activity(conn.Session).Heard}, 0)
	}
}

func (c *Connections) report(conn, next *Connection) {
	if conn == nil {
		return
	}
	for _, call := range c.onConnection {
		call(conn, next)
	}
}
