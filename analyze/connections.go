package analyze

import (
	"time"

	"github.com/msgtrace/msgtrace/flow"
	"github.com/msgtrace/msgtrace/tracefmt"
)

// Connections is an Observer that follows the connections and sessions of MQTT
// clients across nodes. The zero value is ready to use.
//
// It is also the one pass over all events that the checks of connections share:
// routine traffic only updates a pulse, and the rest is routed to them.
type Connections struct {
	pulses   []pulse    // by session
	sessions []*session // nil until a client has more than routine traffic
	tracker  *flow.Tracker
	sources  []tracefmt.Source
	before   flow.ID       // events in earlier batches
	gap      flow.ID       // the latest Gap for all clients
	gapEnd   tracefmt.Time // until when events are missing
	watched  []flow.SessionID
	current  event
	fetched  pulseFlags // keeps the loads of fetch from being optimised away

	onEvent      []eventHook
	onFlow       []func(*flow.Flow)
	onConnection []func(c, next *Connection)
	// slow is the latency from which a complete flow goes to onFlow, or 0 for none.
	slow time.Duration
}

// pulse is what routine traffic tells of a client's present connection. It fills
// one cache line.
type pulse struct {
	heard  tracefmt.Time // the client's latest packet
	pos    tracefmt.Pos  // and its place
	pinged tracefmt.Time // its unanswered, selected PINGREQ, if flags say so
	// acked holds the latest acknowledgement of a flow, by the flow's direction.
	acked     [3]tracefmt.Time
	keepAlive uint16
	source    tracefmt.SourceID
	lastIn    tracefmt.Type
	flags     pulseFlags
	_         [10]byte
}

type pulseFlags uint8

const (
	wasHeard pulseFlags = 1 << iota
	published
	delivered
	isOnline
	awaitsPong
	isWatched
)

func (p *pulse) has(f pulseFlags) bool { return p.flags&f != 0 }

func (p *pulse) place() Place { return Place{p.source, p.pos} }

// effect is what a type of packet does to a pulse. A table spares the hot loop
// branches that no processor can predict.
type effect struct {
	flags   pulseFlags
	acks    tracefmt.Direction
	routine bool
}

var effects = [32][4]effect{
	tracefmt.Publish:     {tracefmt.In: {wasHeard | published, 0, true}, tracefmt.Out: {delivered, 0, true}},
	tracefmt.Puback:      {tracefmt.In: {wasHeard, tracefmt.Out, true}, tracefmt.Out: {0, tracefmt.In, true}},
	tracefmt.Pubrec:      {tracefmt.In: {wasHeard, 0, true}, tracefmt.Out: {routine: true}},
	tracefmt.Pubrel:      {tracefmt.In: {wasHeard, 0, true}, tracefmt.Out: {routine: true}},
	tracefmt.Pubcomp:     {tracefmt.In: {wasHeard, tracefmt.Out, true}, tracefmt.Out: {0, tracefmt.In, true}},
	tracefmt.Subscribe:   {tracefmt.In: {flags: wasHeard}},
	tracefmt.Unsubscribe: {tracefmt.In: {flags: wasHeard}},
	tracefmt.Pingreq:     {tracefmt.In: {flags: wasHeard}},
	tracefmt.Auth:        {tracefmt.In: {flags: wasHeard}},
}

const routineRoles = 1<<flow.Starts | 1<<flow.Advances | 1<<flow.Ends

// event is a row that is more than routine. Its pulse does not count it yet.
type event struct {
	tracefmt.Head
	flow.Step
	time  tracefmt.Time
	pulse *pulse
	view  *View
	row   int
}

func (e *event) attrs() tracefmt.Attrs { return e.view.AttrsAt(e.row) }
func (e *event) topic() string         { return e.view.Names.Get(e.view.Topic[e.row]) }
func (e *event) peer() string          { return e.view.Names.Get(e.view.Peer[e.row]) }
func (e *event) place() Place          { return e.view.Place(e.row) }
func (e *event) selected() bool        { return e.view.Selects(e.row) }

type eventHook struct {
	types tracefmt.TypeSet
	call  func(*event)
}

// OnConnection has call see each connection once all is known of it, which can be
// well after its end, with the client's next one or nil. A client's accepted
// connections come in order. Those with nothing but messages and pings are left out.
func (c *Connections) OnConnection(call func(conn, next *Connection)) {
	c.onConnection = append(c.onConnection, call)
}

// on has call see the events of some types, unless they are routine: the steps of
// a flow that goes well, from a client that is not overdue.
func (c *Connections) on(types tracefmt.TypeSet, call func(*event)) {
	c.onEvent = append(c.onEvent, eventHook{types, call})
}

// watch makes none of a session's events in the coming batch routine.
func (c *Connections) watch(id flow.SessionID) {
	if c.grow(id); !c.pulses[id].has(isWatched) {
		c.pulses[id].flags |= isWatched
		c.watched = append(c.watched, id)
	}
}

func (c *Connections) grow(id flow.SessionID) {
	for int(id) >= len(c.pulses) {
		c.pulses, c.sessions = append(c.pulses, pulse{}), append(c.sessions, nil)
	}
}

// Events implements Observer.
func (c *Connections) Events(v *View) {
	if v.tracker == nil { // records, which are put together apart from MQTT
		return
	}
	c.tracker, c.sources = v.tracker, v.Sources
	c.grow(flow.SessionID(v.tracker.Sessions()))
	from := 0
	for _, turn := range v.Turns {
		c.scan(v, from, turn.Row)
		c.turn(c.eventAt(v, turn.Row), turn)
		from = turn.Row
	}
	c.scan(v, from, v.Len())
	c.before += flow.ID(v.Len())
	for _, id := range c.watched {
		c.pulses[id].flags &^= isWatched
	}
	c.watched = c.watched[:0]
}

func (c *Connections) scan(v *View, from, to int) {
	steps := v.Steps[:to]
	heads, times, places, pulses := v.Head[:to], v.Time[:to], v.Pos[:to], c.pulses
	for row := from; row < len(steps); row++ {
		if (row-from)%fetchRows == 0 {
			c.fetch(steps[row:min(row+fetchRows, len(steps))])
		}
		h, now, pos, p := &heads[row], times[row], places[row], &pulses[steps[row].Session]
		does := effects[h.Type&31][h.Dir&3]
		if !does.routine || routineRoles>>(steps[row].Role&15)&1 == 0 || h.Reason >= 0x80 || h.Flags&tracefmt.Refused != 0 ||
			p.has(isWatched) || p.keepAlive != 0 && now-p.heard > tracefmt.Time(p.keepAlive)*tracefmt.Time(time.Second) {
			c.notable(c.eventAt(v, row))
		}
		heard, at, last := p.heard, p.pos, uint32(p.lastIn)
		if typ := uint32(h.Type); does.flags&wasHeard != 0 {
			heard, at, last = now, pos, typ
		}
		p.heard, p.pos, p.lastIn, p.acked[does.acks] = heard, at, tracefmt.Type(last), now
		p.flags |= does.flags
	}
}

const fetchRows = 128

// fetch brings some rows' pulses into the cache. In a loop of their own the misses overlap.
func (c *Connections) fetch(steps []flow.Step) {
	pulses, flags := c.pulses, pulseFlags(0)
	for i := range steps {
		flags |= pulses[steps[i].Session].flags
	}
	c.fetched = flags
}

func (c *Connections) eventAt(v *View, row int) *event {
	c.current = event{v.Head[row], v.Steps[row], v.Time[row], &c.pulses[v.Steps[row].Session], v, row}
	return &c.current
}

func (c *Connections) notable(e *event) {
	for _, hook := range c.onEvent {
		if hook.types.Has(e.Type, e.Dir) {
			hook.call(e)
		}
	}
	c.follow(e)
}

// Flow implements Observer.
func (c *Connections) Flow(f *flow.Flow, selected bool) {
	if f.Outcome <= flow.Complete && f.Outcome != flow.Rejected && f.Resends == 0 && (c.slow == 0 || f.End-f.Start < tracefmt.Time(c.slow)) {
		return
	}
	if selected && !f.Partial {
		c.grow(f.Session)
		for _, call := range c.onFlow {
			call(f)
		}
	}
}

// End implements Observer.
func (c *Connections) End(info tracefmt.Info) {
	c.sources = info.Sources
	for id, s := range c.sessions {
		if s == nil {
			continue
		}
		if a := s.attempt; a != nil && !c.sources[a.opened.Source].Seen.Has(tracefmt.Connack, tracefmt.Out) {
			c.accept(flow.SessionID(id), s, 0)
		}
		if conn := s.current; conn != nil && conn.Ending == StillOpen {
			c.end(conn, StillOpen, c.pulses[id].heard, Place{}, 0)
		}
		c.settle(s.previous, s.current)
		c.settle(s.current, nil)
	}
}

func (c *Connections) settle(conn, next *Connection) {
	if conn != nil {
		for _, call := range c.onConnection {
			call(conn, next)
		}
	}
}

// name returns a session's client id. The string stays valid.
func (c *Connections) name(id flow.SessionID) string { return c.tracker.Client(id) }

// latest returns a client's latest accepted connection, or one of which nothing is known.
func (c *Connections) latest(id flow.SessionID) *Connection {
	if s := c.sessions[id]; s != nil && s.current != nil {
		return s.current
	}
	return &unknownConnection
}

func (c *Connections) tangled(id flow.SessionID) bool {
	return c.sessions[id] != nil && c.sessions[id].tangled
}

// missing reports whether events that followed time t may be missing.
func (c *Connections) missing(t tracefmt.Time) bool { return c.gap != 0 && t <= c.gapEnd }
