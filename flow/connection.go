package flow

import (
	"hash/maphash"
	"time"

	"github.com/msgtrace/msgtrace/tracefmt"
)

// attempt is a CONNECT, kept until its CONNACK: a refused one changes nothing.
type attempt struct {
	event   ID
	time    tracefmt.Time
	peer    uint64
	expiry  int64
	source  tracefmt.SourceID
	version uint8
	clean   answer
}

// refusal is the latest refused CONNECT. A log goes on to close it under the
// client's id, with nothing else to tell it from that client's live connection.
type refusal struct {
	session SessionID
	event   ID
}

// answer is a flag that the source may not show.
type answer uint8

const (
	unknown answer = iota
	no
	yes
)

func answerOf(attrs tracefmt.Attrs, k tracefmt.Key) answer {
	n, ok := attrs.Num(k)
	switch {
	case !ok:
		return unknown
	case n == 0:
		return no
	}
	return yes
}

var peerSeed = maphash.MakeSeed()

func (t *Tracker) peer() uint64 {
	if id := t.batch.Peer[t.row()]; id != 0 {
		return maphash.String(peerSeed, t.names.Get(id))
	}
	return 0
}

func (t *Tracker) attrs() tracefmt.Attrs { return t.batch.AttrsAt(t.row()) }

func differ(a, b uint64) bool { return a != 0 && b != 0 && a != b }

// connectionEvent handles all that is not traffic.
func (t *Tracker) connectionEvent(e *event, src *source, s *session) {
	if e.Session == 0 {
		t.brokerEvent(e, src)
		return
	}
	if t.storyOf(s).wanted > 0 && e.Type != tracefmt.Note && e.Type != tracefmt.Dropped {
		e.Mark |= Wanted
	}
	if src.connectionsOnly() {
		t.checkpoint(s)
	}
	switch e.Type {
	case tracefmt.Connect:
		if s.pending && !src.showsConnack() {
			t.accept(e.Session, s, unknown)
		}
		t.attempt(e, s)
	case tracefmt.Connack:
		t.connack(e, s)
	case tracefmt.Opened:
		t.opened(e, src, s)
	case tracefmt.Disconnect, tracefmt.Closed:
		t.closed(e, src, s)
	case tracefmt.Expired:
		// The line can come minutes late, when the client is back with a new session.
		if s.link != online {
			t.endSession(s, t.event)
		}
	case tracefmt.Denied:
		if _, o := t.find(e); o != nil && e.Has(tracefmt.HasID) {
			o.state |= refused
			e.Flow, e.Mark = o.id, o.mark
		}
	case tracefmt.Gap:
		t.eachLive(s, func(_ slot, o *open) {
			if _, dir := awaited(o.dir, o.qos, o.step); e.Dir == 0 || e.Dir == dir {
				o.state |= blind
			}
		})
	}
}

func (t *Tracker) brokerEvent(e *event, src *source) {
	switch e.Type {
	case tracefmt.Gap:
		if e.Has(tracefmt.Cut) {
			t.cutOff(e.source)
			return
		}
		until, _ := t.attrs().Num(tracefmt.KeyUntil)
		src.cluster.gap, src.cluster.gapEnd = t.event, max(src.cluster.gapEnd, tracefmt.Time(until))
	case tracefmt.Restart:
		if t.wanted > 0 {
			e.Mark |= Wanted
		}
		for _, id := range src.online {
			s := &t.sessions.all[id]
			if t.edit(s).listed = false; s.link == online && &t.sources[s.source] == src {
				t.goOffline(id, s, t.event)
			}
		}
		src.online = src.online[:0]
	}
}

// cutOff handles a source that is cut short: the answers that were due in it are
// lost. Flows that had already stalled, and those of other nodes, keep their verdict.
func (t *Tracker) cutOff(source tracefmt.SourceID) {
	for i := slot(1); i <= t.used(); i++ {
		o := t.at(i)
		if age, timed := t.now.Since(o.last); o.is(live) && t.sessions.all[o.session].source == source && (!timed || age < t.timeout) {
			o.state |= blind
		}
	}
}

func (t *Tracker) attempt(e *event, s *session) {
	attrs := t.attrs()
	version, _ := attrs.Num(tracefmt.KeyVersion)
	a := attempt{
		event: t.event, time: t.now, peer: t.peer(), expiry: -1, source: e.source,
		version: uint8(version), clean: answerOf(attrs, tracefmt.KeyClean),
	}
	if expiry, ok := attrs.Num(tracefmt.KeySessionExpiry); ok {
		a.expiry = expiry
	} else if a.clean == yes && (version == 3 || version == 4) {
		a.expiry = 0
	}
	t.sessions.attempts[e.Session], s.pending = a, true
}

func (t *Tracker) connack(e *event, s *session) {
	a, asked := t.sessions.attempts[e.Session]
	asked = asked && !differ(a.peer, t.peer())
	if e.Failed() {
		t.refusal = refusal{e.Session, t.event}
	}
	switch {
	case e.Failed() && !asked:
		return
	case e.Failed():
		// What the client sent without waiting for the answer is void.
		t.eachLive(s, func(i slot, o *open) {
			if s.link != online && o.id > a.event {
				t.endFlow(i, o, s)
			}
		})
		s.pending = false
	case asked && !s.pending:
		// Its traffic came first, and was taken as proof.
	default:
		if !asked {
			t.attempt(e, s)
		}
		e.Role = t.accept(e.Session, s, answerOf(t.attrs(), tracefmt.KeySessionPresent))
	}
	delete(t.sessions.attempts, e.Session)
	if expiry, ok := t.attrs().Num(tracefmt.KeySessionExpiry); ok && !e.Failed() {
		t.edit(s).expiry = expiry
	}
}

// opened handles a log's note of a connection, which repeats the packets where those are recorded.
func (t *Tracker) opened(e *event, src *source, s *session) {
	if src.cluster.connects {
		if expiry, ok := t.attrs().Num(tracefmt.KeySessionExpiry); ok && t.storyOf(s).expiry < 0 {
			t.edit(s).expiry = expiry
		}
		return
	}
	t.attempt(e, s)
	// The note is in another file than the packets, and may be written a moment after them.
	a := t.sessions.attempts[e.Session]
	t.eachLive(s, func(_ slot, o *open) {
		if o.start >= t.now || o.start > t.storyOf(s).since && o.start >= t.now.Add(-time.Second) {
			a.event = min(a.event, o.id)
		}
	})
	if s.link != unseen {
		a.source = s.source
	}
	t.sessions.attempts[e.Session] = a
	e.Role = t.accept(e.Session, s, unknown)
}

// accept makes the pending attempt the session's connection.
func (t *Tracker) accept(id SessionID, s *session, present answer) Role {
	a, role, past := t.sessions.attempts[id], Connects, t.edit(s)
	t.turn(id, s, Accepted)
	if past.ghost = s.link == online; past.ghost {
		role = TakesOver
	}
	switch lost := present == no && a.version != 3; { // MQTT 3.1 has no such flag
	case a.clean == yes, lost && a.version != 0, past.expiry == 0 && present != yes:
		t.endSession(s, a.event)
	case lost:
		t.markOlder(s, a.event, doubted)
	case present == unknown && a.clean == unknown:
		t.markOlder(s, a.event, stranded)
	}
	t.eachLive(s, func(_ slot, o *open) {
		if o.is(inferred) && o.id < a.event {
			o.state |= blind // its resend will look like a new message
		}
	})
	if a.event == t.event || s.head == 0 || t.at(s.head).id < a.event {
		t.forgetOrder(id)
	}
	t.goOnline(id, s, a.source, a.time)
	past.hasSequel = past.hasSequel && past.sequelOn == a.source
	past.peer, past.expiry, s.version, s.pending, s.resumed = a.peer, a.expiry, a.version, false, true
	return role
}

// markOlder gives a state to the session's live flows that began before an event.
func (t *Tracker) markOlder(s *session, before ID, mark state) {
	t.eachLive(s, func(_ slot, o *open) {
		if o.id < before {
			o.state |= mark
		}
	})
}

func (t *Tracker) goOnline(id SessionID, s *session, source tracefmt.SourceID, now tracefmt.Time) {
	if s.link == offline {
		t.edit(s).offline = t.offlineAt(s, now)
	}
	s.link, s.source = online, source
	s.connections++
	if src := &t.sources[source]; src.traits&tracefmt.ShowsCloses != 0 && !t.storyOf(s).listed {
		t.edit(s).listed, src.online = true, append(src.online, id)
	}
}

func (t *Tracker) goOffline(id SessionID, s *session, event ID) {
	t.turn(id, s, Down)
	s.link, t.edit(s).since = offline, t.now
	if t.storyOf(s).expiry == 0 {
		t.endSession(s, event)
	}
}

// touch draws what follows from traffic of a session that is not simply online.
func (t *Tracker) touch(e *event, src *source, s *session) {
	source, peer := e.source, t.peer()
	if s.pending {
		// A broker sends nothing before its CONNACK, but a client need not wait for it.
		a := t.sessions.attempts[e.Session]
		if a.source == source && !differ(a.peer, peer) && (e.Dir == tracefmt.Out || !src.showsConnack()) {
			t.accept(e.Session, s, unknown)
		}
		return
	}
	switch away, timed := t.now.Since(t.storyOf(s).since); s.link {
	case unseen:
		t.turn(e.Session, s, Noticed)
		t.goOnline(e.Session, s, source, t.now)
		if peer != 0 {
			t.edit(s).peer = peer
		}
	case online:
		// Without a CONNECT to say otherwise, the client has moved to this node.
		if !src.cluster.connects || t.sources[s.source].connectionsOnly() {
			s.source = source
		}
	case offline:
		// Packets trail a close; later ones show a connection that was not recorded.
		if past := t.edit(s); (peer == 0 || peer != past.peer) && timed && (away > time.Second || away > 0 && e.Dir == tracefmt.In) {
			t.turn(e.Session, s, Noticed)
			t.goOnline(e.Session, s, source, t.now)
			past.peer, past.expiry = peer, -1
		}
	}
}

func (t *Tracker) closed(e *event, src *source, s *session) {
	attrs, peer, past := t.attrs(), t.peer(), t.edit(s)
	takenOver := attrs.Cause() == tracefmt.CauseTakeover || e.Has(tracefmt.HasReason) && e.Reason == 0x8E
	if a := t.sessions.attempts[e.Session]; s.pending && !takenOver && !differ(a.peer, peer) && !src.showsConnack() {
		t.accept(e.Session, s, unknown)
	}
	switch {
	case e.Type == tracefmt.Closed && peer == 0 && s.link == online && t.refusal == refusal{e.Session, t.event - 1}:
		e.Role = OldConnection
	case s.link != unseen && t.elsewhere(e, s), past.ghost && takenOver:
		e.Role, past.ghost = OldConnection, false
	case s.link != offline:
		if expiry, ok := attrs.Num(tracefmt.KeySessionExpiry); ok && past.expiry != 0 {
			past.expiry = expiry
		}
		if s.link == unseen {
			s.source, past.peer = e.source, peer
		}
		e.Role = Disconnects
		before := t.event
		if s.pending {
			before = t.sessions.attempts[e.Session].event
		}
		t.goOffline(e.Session, s, before)
	}
}

// elsewhere reports whether an event is shown to be of another connection than
// the session's: by its address, or by being in another node's packet trace.
func (t *Tracker) elsewhere(e *event, s *session) bool {
	source := e.source
	if source == s.source {
		return differ(t.peer(), t.storyOf(s).peer)
	}
	src := &t.sources[source]
	return src.cluster.connects && src.seen&(traffic|tracefmt.SetOf(tracefmt.Connect)) != 0
}

// fromOldConnection reports whether an event can answer a flow of an ended
// session. Only the connection that the session had can, with a late line.
func (t *Tracker) fromOldConnection(e *event, s *session, o *open) bool {
	return o.connection == s.connections || t.elsewhere(e, s)
}
