package analyze

import (
	"strings"
	"time"

	"github.com/msgtrace/msgtrace/flow"
	"github.com/msgtrace/msgtrace/tracefmt"
)

// session is what Connections keeps of one client id. Package flow decides when a
// connection begins and ends; this adds its settings and the reason.
type session struct {
	// previous is kept because a node's last lines about it can come late.
	previous, current *Connection
	attempt           *Connection // a CONNECT that awaits its verdict
	turnedAway        bool        // the latest attempt was refused
	// whole means that the MQTT session began in the trace, with no gap since began.
	whole bool
	began flow.ID
	// tangled means that packets came from one node after the client had left it for another:
	// ties or clocks have mixed up its connections, so their order proves nothing.
	tangled bool

	filters map[string]flow.ID // its subscriptions, and the events that made them
	asked   []request
	lost    *loss
}

var unknownConnection = Connection{
	Settings: Settings{UnknownSetting, UnknownSetting, UnknownSetting, UnknownSetting, UnknownSetting, ""}, Present: UnknownSetting,
	Start: tracefmt.NoTime, End: tracefmt.NoTime, subscribed: tracefmt.NoTime,
}

func (c *Connections) session(id flow.SessionID) *session {
	if c.sessions[id] == nil {
		c.sessions[id] = new(session)
	}
	return c.sessions[id]
}

func (c *Connections) number(e *event) flow.ID { return c.before + flow.ID(e.row) + 1 }

func (c *Connections) blank(id flow.SessionID, source tracefmt.SourceID) *Connection {
	conn := new(unknownConnection)
	conn.Session, conn.Client, conn.Node, conn.opened.Source = id, c.name(id), c.sources[source].Node, source
	return conn
}

// begin returns the connection that e opens.
func (c *Connections) begin(e *event) *Connection {
	conn := c.blank(e.Session, e.place().Source)
	conn.Peer, conn.Start, conn.opened, conn.event, conn.selected = strings.Clone(e.peer()), e.time, e.place(), c.number(e), e.selected()
	conn.read(e.Type, e.attrs())
	return conn
}

// connection returns a client's latest connection, which may be older than the trace.
func (c *Connections) connection(id flow.SessionID) *Connection {
	s := c.session(id)
	if s.current == nil {
		s.current = c.blank(id, c.pulses[id].source)
	}
	return s.current
}

func (c *Connections) turn(e *event, turn flow.Turn) {
	id, p := turn.Session, &c.pulses[turn.Session]
	switch s := c.sessions[id]; turn.Kind {
	case flow.Accepted:
		s = c.session(id)
		if s.attempt == nil || e.Type == tracefmt.Opened || e.Type == tracefmt.Connack && otherPeer(s.attempt.Peer, e.peer()) {
			s.attempt = c.begin(e)
		}
		if e.Type == tracefmt.Connack {
			s.attempt.read(e.Type, e.attrs())
		}
		c.accept(id, s, turn.Open)
	case flow.Noticed:
		if s != nil && s.current != nil {
			c.settle(s.previous, s.current)
			s.tangled = s.tangled || e.place().Source != p.source && c.sources[e.place().Source].Seen.Has(tracefmt.Connect, tracefmt.In)
			s.previous, s.current, s.whole = s.current, c.blank(id, e.place().Source), false
		}
		*p = pulse{source: e.place().Source, flags: isOnline | p.flags&isWatched}
	case flow.Down:
		if !p.has(isOnline) {
			if s != nil && s.turnedAway {
				return
			}
			p.source = e.place().Source
		}
		conn := c.connection(id)
		c.end(conn, Closed, e.time, e.place(), turn.Open)
		c.explain(conn, e)
	}
}

func otherPeer(a, b string) bool { return a != "" && b != "" && a != b }

// accept makes a session's attempt its connection.
func (c *Connections) accept(id flow.SessionID, s *session, open int) {
	conn, p := s.attempt, &c.pulses[id]
	if p.has(isOnline) {
		old := c.connection(id)
		c.end(old, Replaced, conn.Start, conn.opened, open)
		old.closedBy, old.replacedBy, old.selected = conn.event, conn.event, old.selected || conn.selected
		// Another node's file may just have ended.
		if old.opened.Source == conn.opened.Source && c.sources[conn.opened.Source].Has(tracefmt.ShowsCloses) && !old.blind {
			old.Ending, old.Cause, old.Certainty = Closed, tracefmt.CauseTakeover, Proved
		}
	}
	c.settle(s.previous, s.current)
	s.previous, s.current, s.attempt, s.turnedAway = s.current, conn, nil, false
	*p = pulse{heard: conn.Start, pos: conn.opened.Pos, source: conn.opened.Source, lastIn: tracefmt.Connect, flags: isOnline | wasHeard | p.flags&isWatched}
	c.confirm(s)
}

// confirm applies what is known of the new connection, and again after a late CONNACK.
func (c *Connections) confirm(s *session) {
	conn := s.current
	c.pulses[conn.Session].keepAlive = uint16(max(conn.KeepAlive, 0))
	if conn.fresh() && s.began != conn.event {
		s.whole, s.began = true, conn.event
		s.forget()
	}
	if conn.lost = s.lost; conn.resubscribed {
		s.lost = nil
	}
}

func (c *Connections) end(conn *Connection, how Ending, t tracefmt.Time, at Place, open int) {
	p := &c.pulses[conn.Session]
	conn.Ending, conn.End, conn.closed, conn.open, conn.last = how, t, at, open, *p
	if how == StillOpen && !p.has(wasHeard) {
		conn.End = tracefmt.NoTime
	}
	conn.blind = conn.blind || c.gap > conn.event
	if how != StillOpen {
		p.keepAlive, p.flags = 0, p.flags&^(isOnline|awaitsPong)
	}
}

// takeoverTime is how soon after a CONNECT a broker closes the older connection.
const takeoverTime = 5 * time.Second

// explain takes the reason for a connection's end from e, unless a better one is known.
func (c *Connections) explain(conn *Connection, e *event) {
	vague := func(cause tracefmt.Cause) bool {
		return cause == tracefmt.CauseUnknown || cause == tracefmt.CauseBrokerClosed
	}
	cause := causeOf(e.Head, e.attrs())
	if conn.Certainty == Stated || !vague(conn.Cause) && vague(cause) {
		return
	}
	conn.Ending, conn.Cause, conn.Certainty = Closed, cause, Stated
	conn.End, conn.closed, conn.closedBy, conn.selected = e.time, e.place(), c.number(e), conn.selected || e.selected()
	if e.Type == tracefmt.Disconnect {
		conn.Code = e.Reason
	}
	if conn.Peer == "" {
		conn.Peer = strings.Clone(e.peer())
	}
	if !vague(cause) {
		return
	}
	conn.Certainty = Proved
	silence, timed := conn.silence()
	src, rival := &c.sources[conn.opened.Source], c.sessions[conn.Session].attempt
	switch {
	case conn.replacedBy != 0:
		conn.Cause = tracefmt.CauseTakeover
	case rival != nil && rival.Peer != e.peer() && e.time <= rival.Start.Add(takeoverTime):
		conn.Cause, conn.replacedBy = tracefmt.CauseTakeover, rival.event
	case timed && conn.KeepAlive > 0 && silence+src.Resolution >= seconds(conn.KeepAlive)*3/2 &&
		cause == tracefmt.CauseBrokerClosed && src.Has(tracefmt.Wire) && src.Hidden&packets == 0 && !src.Has(tracefmt.SomeTopics):
		conn.Cause = tracefmt.CauseKeepAlive
	}
}

// follow applies an event that is more than routine.
func (c *Connections) follow(e *event) {
	if e.Session == 0 {
		c.followBroker(e)
		return
	}
	switch s := c.sessions[e.Session]; e.Type {
	case tracefmt.Connect:
		// Until the verdict, packets may be of either connection.
		c.session(e.Session).attempt, e.pulse.keepAlive = c.begin(e), 0
	case tracefmt.Connack:
		c.answered(e, c.session(e.Session))
	case tracefmt.Opened:
		if s != nil && s.current != nil && s.current.Peer == "" && s.current.Ending == StillOpen {
			s.current.Peer = strings.Clone(e.peer())
		}
	case tracefmt.Disconnect, tracefmt.Closed:
		if s != nil && e.Type == tracefmt.Disconnect && e.Dir == tracefmt.In && e.place().Source != e.pulse.source {
			s.tangled = true
		}
		if conn := s.closing(e); conn != nil {
			c.explain(conn, e)
		}
	case tracefmt.Subscribe, tracefmt.Unsubscribe, tracefmt.Suback, tracefmt.Denied:
		c.subscription(e)
	case tracefmt.Publish:
		if e.Role == flow.Resends {
			if conn := c.connection(e.Session); conn.resent == "" {
				conn.resent = strings.Clone(e.topic())
			}
		}
	case tracefmt.Pingreq:
		e.pulse.pinged, e.pulse.flags = e.time, e.pulse.flags&^awaitsPong|either(e.selected(), awaitsPong, 0)
	case tracefmt.Pingresp:
		e.pulse.flags &^= awaitsPong
	case tracefmt.Gap:
		c.connection(e.Session).blind, c.sessions[e.Session].whole = true, false
		e.pulse.keepAlive, e.pulse.flags = 0, e.pulse.flags&^awaitsPong
	}
}

// closing returns the connection, already over, of which e tells more, or nil.
func (s *session) closing(e *event) *Connection {
	if s == nil || s.turnedAway || e.Role == flow.Disconnects {
		return nil
	}
	conn := s.current
	if e.Role == flow.OldConnection {
		conn = s.previous
	}
	if conn == nil || conn.Ending == StillOpen || conn.opened.Source == e.place().Source && otherPeer(conn.Peer, e.peer()) {
		return nil
	}
	return conn
}

func (c *Connections) followBroker(e *event) {
	switch {
	case e.Type == tracefmt.Gap:
		until, _ := e.attrs().Num(tracefmt.KeyUntil)
		c.gap, c.gapEnd = c.number(e), max(c.gapEnd, e.time, tracefmt.Time(until))
	case e.Type == tracefmt.Connack && e.Failed():
		c.turnAway(c.begin(e), e)
	}
}

func (c *Connections) answered(e *event, s *session) {
	switch {
	case e.Failed():
		conn := s.attempt
		if conn == nil || otherPeer(conn.Peer, e.peer()) {
			conn = c.begin(e)
		} else {
			s.attempt = nil
		}
		if s.turnedAway = !e.pulse.has(isOnline); !s.turnedAway && !c.latest(e.Session).blind {
			e.pulse.keepAlive = uint16(max(c.latest(e.Session).KeepAlive, 0))
		}
		c.turnAway(conn, e)
	case e.Role == flow.NoRole && s.current != nil:
		s.current.read(e.Type, e.attrs())
		c.confirm(s)
	}
}

func (c *Connections) turnAway(conn *Connection, e *event) {
	conn.Ending, conn.Certainty, conn.Code = TurnedAway, Stated, e.Reason
	conn.End, conn.closed, conn.closedBy, conn.selected = e.time, e.place(), c.number(e), conn.selected || e.selected()
	c.settle(conn, nil)
}
