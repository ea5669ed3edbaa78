package observe

import (
	"strings"
	"time"

	"github.com/msgtrace/msgtrace/evidence"
	"github.com/msgtrace/msgtrace/flow/step"
	"github.com/msgtrace/msgtrace/session"
	"github.com/msgtrace/msgtrace/tracefmt"
)

func (c *Connections) newConnection(id session.ID, begun *session.Connection, selected bool) *Connection {
	conn := c.spare.Get()
	conn.Connection, conn.Selected = *begun, selected
	conn.Session, conn.Client, conn.Node = id, c.Client(id), c.sources[begun.Source].Node
	conn.Subscribed, conn.End, conn.Last = tracefmt.NoTime, tracefmt.NoTime, noActivity
	return conn
}

// current returns a client's latest connection, which may be older than the trace.
func (c *Connections) current(id session.ID) *Connection {
	client := c.client(id)
	if client.current == nil {
		client.current = c.newConnection(id, new(session.Unrecorded(c.Activity(id).Source)), false)
	}
	return client.current
}

// apply takes a change of session. open is how many flows its client had open.
func (c *Connections) apply(e *Event, change *session.Change, open int) {
	id, a := change.Session, c.Activity(change.Session)
	switch change.Kind {
	case session.Requested:
		c.client(id).requested = c.newConnection(id, change.Connection, e.Selected)
		a.KeepAlive, a.Reconnecting = 0, true
	case session.Refused:
		c.refuse(e, change)
	case session.Connected:
		conn := c.takeRequest(e, change)
		if e.Type == tracefmt.Connack {
			conn.Waited, _ = e.Time.Since(conn.Start)
		}
		c.accept(conn, change.Replaces, open)
	case session.Noticed:
		c.notice(id, change.Source)
	case session.Amended:
		c.amend(id, change.Connection)
	case session.Disordered:
		c.client(id).disordered = true
	case session.Disconnected:
		if !a.Online {
			a.Source = change.Source
		}
		conn := c.current(id)
		c.end(conn, Closed, e.Stamp, open)
		c.explain(conn, e, change)
	case session.Explained:
		if conn := c.client(id).closedBy(e, change); conn != nil {
			c.explain(conn, e, change)
		}
	case session.Subscribed, session.Renewed:
		conn := c.client(id).requested
		if conn == nil || otherPeer(conn.Peer, e.Peer) {
			conn = c.current(id)
		}
		if !conn.Resubscribed {
			conn.Subscribed, conn.Resubscribed = e.Time, true
		}
	}
}

func otherPeer(a, b string) bool { return a != "" && b != "" && a != b }

// takeRequest returns the connection that a verdict is about, with what is known since its CONNECT.
func (c *Connections) takeRequest(e *Event, change *session.Change) *Connection {
	client := c.client(change.Session)
	conn := client.requested
	if conn == nil || conn.Event != change.Connection.Event {
		return c.newConnection(change.Session, change.Connection, e.Selected)
	}
	client.requested = nil
	conn.Connection = *change.Connection
	return conn
}

func (c *Connections) refuse(e *Event, change *session.Change) {
	conn := c.takeRequest(e, change)
	conn.Ending, conn.Certainty, conn.Code = TurnedAway, evidence.Stated, change.Code
	conn.closeAt(e)
	c.report(conn, nil)
	c.spare.Put(conn)
	c.Activity(change.Session).Reconnecting = false
	if live := c.Latest(change.Session); change.Replaces && !live.Incomplete {
		c.Activity(change.Session).KeepAlive = uint16(max(live.KeepAlive, 0))
	}
}

func (c *Connection) closeAt(e *Event) {
	c.End, c.Closed, c.ClosedBy = e.Time, e.Place, e.Number
	c.Selected = c.Selected || e.Selected
}

// accept makes conn its client's connection.
func (c *Connections) accept(conn *Connection, replaces bool, open int) {
	if replaces {
		c.replace(c.current(conn.Session), conn, open)
	}
	if last := c.client(conn.Session).current; last != nil {
		conn.SessionBegan = last.SessionBegan
	}
	c.begin(conn)
	a := c.Activity(conn.Session)
	a.Heard, a.Pos, a.LastIn = conn.Start, conn.Pos, tracefmt.Connect
	c.confirm(conn)
}

// confirm applies the settings of a new connection, and again after a late CONNACK.
func (c *Connections) confirm(conn *Connection) {
	c.Activity(conn.Session).KeepAlive = uint16(max(conn.KeepAlive, 0))
	if conn.Fresh.Certain() {
		conn.SessionBegan = conn.Event
	} else if conn.Fresh != session.NotEnded {
		conn.SessionBegan = 0
	}
}

// replace ends a connection that was still up when the next was accepted.
func (c *Connections) replace(old, next *Connection, open int) {
	c.end(old, Replaced, Stamp{next.Start, next.Opened()}, open)
	old.ClosedBy, old.ReplacedBy = next.Event, next.Event
	old.Selected = old.Selected || next.Selected
	// Across nodes, the other's file may just have ended.
	wouldShowClose := old.Source == next.Source && evidence.Of(&c.sources[next.Source]).Has(evidence.Closes) && !old.Incomplete
	if wouldShowClose {
		old.Ending, old.Cause, old.Certainty = Closed, tracefmt.CauseTakeover, evidence.Proved
	}
}

// begin puts conn after its client's others, of which the oldest is now final.
func (c *Connections) begin(conn *Connection) {
	client := c.client(conn.Session)
	c.report(client.previous, client.current)
	c.spare.Put(client.previous)
	client.previous, client.current = client.current, conn
	c.goOnline(conn.Session, conn.Source)
}

func (c *Connections) goOnline(id session.ID, source tracefmt.SourceID) {
	a := c.Activity(id)
	watched := a.watched
	*a = noActivity
	a.Source, a.Online, a.watched = source, true, watched
}

func (c *Connections) notice(id session.ID, source tracefmt.SourceID) {
	if c.Latest(id) == unknownConnection {
		c.goOnline(id, source)
		return
	}
	c.begin(c.newConnection(id, new(session.Unrecorded(source)), false))
}

// amend takes a late CONNACK, or else the address that a log gives for the connection.
func (c *Connections) amend(id session.ID, known *session.Connection) {
	switch conn := c.client(id).current; {
	case conn == nil:
	case known.Event != 0:
		conn.Connection = *known
		c.confirm(conn)
	default:
		conn.learnPeer(known.Peer)
	}
}

func (c *Connection) learnPeer(address string) {
	if c.Peer == "" && address != "" {
		c.Peer = strings.Clone(address)
	}
}

func (c *Connections) end(conn *Connection, how Ending, at Stamp, open int) {
	a := c.Activity(conn.Session)
	conn.Ending, conn.End, conn.Closed = how, at.Time, at.Place
	conn.Last, conn.Open = *a, open
	conn.Incomplete = conn.Incomplete || c.GapSince(conn.Event)
	if how != StillOpen {
		a.KeepAlive, a.Online, a.Pinged = 0, false, tracefmt.NoTime
	}
}

// closedBy returns the connection, already over, of which a further line tells, or nil.
func (client *clientConnections) closedBy(e *Event, change *session.Change) *Connection {
	conn := client.current
	if change.Earlier {
		conn = client.previous
	}
	if conn == nil || conn.Ending == StillOpen || conn.Source == e.Source && otherPeer(conn.Peer, e.Peer) {
		return nil
	}
	return conn
}

func isVague(cause tracefmt.Cause) bool {
	return cause == tracefmt.CauseUnknown || cause == tracefmt.CauseBrokerClosed
}

// explain takes the reason for a connection's end from a change, unless a better one is known.
func (c *Connections) explain(conn *Connection, e *Event, change *session.Change) {
	if conn.Certainty == evidence.Stated || !isVague(conn.Cause) && isVague(change.Cause) {
		return
	}
	conn.Ending, conn.Cause, conn.Certainty = Closed, change.Cause, evidence.Stated
	conn.Code = max(conn.Code, change.Code)
	conn.closeAt(e)
	conn.learnPeer(e.Peer)
	switch {
	case isVague(change.Cause):
		conn.Certainty = evidence.Proved
		c.inferCause(conn, e)
	case change.Cause == tracefmt.CauseLost && c.endsAtDeadline(conn):
		conn.Cause, conn.Certainty = tracefmt.CauseKeepAlive, evidence.Proved
	}
}

// endsAtDeadline tells the timeout that NATS logs as a read error: it comes after
// a silence of one and a half times the keep-alive, in whole seconds.
func (c *Connections) endsAtDeadline(conn *Connection) bool {
	src := &c.sources[conn.Source]
	silence, timed := conn.Silence()
	deadline := (conn.KeepAlive.Duration() * 3 / 2).Truncate(time.Second)
	isAtDeadline := timed && conn.KeepAlive > 0 && (silence-deadline).Abs()+src.Resolution < time.Second/4
	return isAtDeadline && !src.Has(tracefmt.Wire) && evidence.Of(src).Has(evidence.BrokerSide)
}

// takeoverTime is how soon after a CONNECT a broker closes the older connection.
const takeoverTime = 5 * time.Second

// inferCause finds why a broker closed a connection without saying so, as MQTT 3 has it do.
func (c *Connections) inferCause(conn *Connection, e *Event) {
	src, rival := &c.sources[conn.Source], c.client(conn.Session).requested
	silence, timed := conn.Silence()
	// MQTT allows one and a half times the keep-alive, and some brokers round that down.
	overdue := timed && conn.KeepAlive > 0 && silence+src.Resolution >= conn.KeepAlive.Duration()*5/4
	hearsAll := src.Has(tracefmt.Wire) && src.Hidden&evidence.Packets == 0 && evidence.Of(src).Has(evidence.AllTopics)
	switch {
	case conn.ReplacedBy != 0:
		conn.Cause = tracefmt.CauseTakeover
	case rival != nil && rival.Peer != e.Peer && e.Time <= rival.Start.Add(takeoverTime):
		conn.Cause, conn.ReplacedBy = tracefmt.CauseTakeover, rival.Event
	case conn.Cause == tracefmt.CauseBrokerClosed && overdue && hearsAll:
		conn.Cause = tracefmt.CauseKeepAlive
	}
}

// follow applies what an unusual event tells of a connection besides its changes of session.
func (c *Connections) follow(e *Event) {
	switch a := e.Activity; {
	case e.Type == tracefmt.Gap && e.Session == 0:
		until, _ := e.Attrs.Num(tracefmt.KeyUntil)
		c.gap, c.gapEnd = e.Number, max(c.gapEnd, e.Time, tracefmt.Time(until))
	case e.Session == 0:
	case e.Type == tracefmt.Gap:
		conn := c.current(e.Session)
		conn.Incomplete, conn.SessionBegan = true, 0
		a.KeepAlive, a.Pinged = 0, tracefmt.NoTime
	case e.Role == step.Resends:
		if conn := c.current(e.Session); conn.Resent == "" {
			conn.Resent = strings.Clone(e.Topic)
		}
	case e.Type == tracefmt.Pingreq && e.Selected:
		a.Pinged = e.Time
	case e.Type == tracefmt.Pingreq, e.Type == tracefmt.Pingresp:
		a.Pinged = tracefmt.NoTime
	}
}
