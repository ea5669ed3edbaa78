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

func (t *Tracker) peerAt(row int) uint64 {
	if id := t.batch.Peer[row]; id != 0 {
		return maphash.String(peerSeed, t.names.Get(id))
	}
	return 0
}

func differ(a, b uint64) bool { return a != 0 && b != 0 && a != b }

// connectionEvent handles all that is not traffic.
func (t *Tracker) connectionEvent(row int, h *tracefmt.Head, src *source, s *session, step *Step) {
	if step.Session == 0 {
		t.brokerEvent(row, h, src, step)
		return
	}
	if s.wanted > 0 && h.Type != tracefmt.Note && h.Type != tracefmt.Dropped {
		step.Mark |= Wanted
	}
	if src.connectionsOnly() {
		t.checkpoint(s)
	}
	switch h.Type {
	case tracefmt.Connect:
		if s.pending && !src.showsConnack() {
			t.accept(step.Session, s, unknown)
		}
		t.attempt(row, step.Session, s)
	case tracefmt.Connack:
		t.connack(row, h, s, step)
	case tracefmt.Opened:
		t.opened(row, src, s, step)
	case tracefmt.Disconnect, tracefmt.Closed:
		t.closed(row, h, src, s, step)
	case tracefmt.Expired:
		// The line can come minutes late, when the client is back with a new session.
		if s.link != online {
			t.endSession(s, t.event)
		}
	case tracefmt.Denied:
		if i := t.find(keyOf(step.Session, h.Dir, h.PacketID)); i != 0 && h.Has(tracefmt.HasID) {
			o := t.at(i)
			o.state |= refused
			step.Flow, step.Mark = o.id, o.mark
		}
	case tracefmt.Gap:
		t.eachLive(s, func(_ slot, o *open) {
			if _, dir := awaited(o.dir, o.qos, o.step); h.Dir == 0 || h.Dir == dir {
				o.state |= blind
			}
		})
	}
}

func (t *Tracker) brokerEvent(row int, h *tracefmt.Head, src *source, step *Step) {
	switch h.Type {
	case tracefmt.Gap:
		if h.Has(tracefmt.Cut) {
			t.cutOff(t.batch.Source[row])
			return
		}
		until, _ := t.batch.AttrsAt(row).Num(tracefmt.KeyUntil)
		src.cluster.gap, src.cluster.gapEnd = t.event, max(src.cluster.gapEnd, tracefmt.Time(until))
	case tracefmt.Restart:
		if t.wanted > 0 {
			step.Mark |= Wanted
		}
		for _, id := range src.online {
			s := &t.sessions.all[id]
			if s.listed = false; s.link == online && &t.sources[s.source] == src {
				t.goOffline(id, s, t.event)
			}
		}
		src.online = src.online[:0]
	}
}

// cutOff handles a source that is cut short: the answers that were due in it are
// lost. Flows that had already stalled, and those of other nodes, keep their verdict.
func (t *Tracker) cutOff(source tracefmt.SourceID) {
	for i := slot(1); i <= t.used; i++ {
		o := t.at(i)
		if age, timed := t.now.Since(o.last); o.is(live) && t.sessions.all[o.session].source == source && (!timed || age < t.timeout) {
			o.state |= blind
		}
	}
}

func (t *Tracker) attempt(row int, id SessionID, s *session) {
	attrs := t.batch.AttrsAt(row)
	version, _ := attrs.Num(tracefmt.KeyVersion)
	a := attempt{
		event: t.event, time: t.now, peer: t.peerAt(row), expiry: -1, source: t.batch.Source[row],
		version: uint8(version), clean: answerOf(attrs, tracefmt.KeyClean),
	}
	if expiry, ok := attrs.Num(tracefmt.KeySessionExpiry); ok {
		a.expiry = expiry
	} else if a.clean == yes && (version == 3 || version == 4) {
		a.expiry = 0
	}
	if t.sessions.attempts == nil {
		t.sessions.attempts = map[SessionID]attempt{}
	}
	t.sessions.attempts[id], s.pending = a, true
}

func (t *Tracker) connack(row int, h *tracefmt.Head, s *session, step *Step) {
	a, asked := t.sessions.attempts[step.Session]
	asked = asked && !differ(a.peer, t.peerAt(row))
	if h.Failed() {
		t.refusal = refusal{step.Session, t.event}
	}
	switch {
	case h.Failed() && !asked:
		return
	case h.Failed():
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
			t.attempt(row, step.Session, s)
		}
		step.Role = t.accept(step.Session, s, answerOf(t.batch.AttrsAt(row), tracefmt.KeySessionPresent))
	}
	delete(t.sessions.attempts, step.Session)
	if expiry, ok := t.batch.AttrsAt(row).Num(tracefmt.KeySessionExpiry); ok && !h.Failed() {
		s.expiry = expiry
	}
}

// opened handles a log's note of a connection, which repeats the packets where those are recorded.
func (t *Tracker) opened(row int, src *source, s *session, step *Step) {
	if src.cluster.connects {
		if expiry, ok := t.batch.AttrsAt(row).Num(tracefmt.KeySessionExpiry); ok && s.expiry < 0 {
			s.expiry = expiry
		}
		return
	}
	t.attempt(row, step.Session, s)
	// The note is in another file than the packets, and may be written a moment after them.
	a := t.sessions.attempts[step.Session]
	t.eachLive(s, func(_ slot, o *open) {
		if o.start >= t.now || o.start > s.since && o.start >= t.now.Add(-time.Second) {
			a.event = min(a.event, o.id)
		}
	})
	if s.link != unseen {
		a.source = s.source
	}
	t.sessions.attempts[step.Session] = a
	step.Role = t.accept(step.Session, s, unknown)
}

// accept makes the pending attempt the session's connection.
func (t *Tracker) accept(id SessionID, s *session, present answer) Role {
	a, role := t.sessions.attempts[id], Connects
	t.turn(id, s, Accepted)
	if s.ghost = s.link == online; s.ghost {
		role = TakesOver
	}
	switch lost := present == no && a.version != 3; { // MQTT 3.1 has no such flag
	case a.clean == yes, lost && a.version != 0, s.expiry == 0 && present != yes:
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
	s.hasSequel = s.hasSequel && s.sequelOn == a.source
	s.peer, s.version, s.expiry, s.pending, s.resumed = a.peer, a.version, a.expiry, false, true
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
	s.offline = s.offlineAt(now)
	s.link, s.source = online, source
	s.connections++
	if src := &t.sources[source]; !s.listed && src.traits&tracefmt.ShowsCloses != 0 {
		s.listed, src.online = true, append(src.online, id)
	}
}

func (t *Tracker) goOffline(id SessionID, s *session, event ID) {
	t.turn(id, s, Down)
	s.link, s.since = offline, t.now
	if s.expiry == 0 {
		t.endSession(s, event)
	}
}

// touch draws what follows from traffic of a session that is not simply online.
func (t *Tracker) touch(row int, h *tracefmt.Head, src *source, s *session, step *Step) {
	source, peer := t.batch.Source[row], t.peerAt(row)
	if s.pending {
		// A broker sends nothing before its CONNACK, but a client need not wait for it.
		a := t.sessions.attempts[step.Session]
		if a.source == source && !differ(a.peer, peer) && (h.Dir == tracefmt.Out || !src.showsConnack()) {
			t.accept(step.Session, s, unknown)
		}
		return
	}
	switch away, timed := t.now.Since(s.since); s.link {
	case unseen:
		t.turn(step.Session, s, Noticed)
		t.goOnline(step.Session, s, source, t.now)
		s.peer = peer
	case online:
		// Without a CONNECT to say otherwise, the client has moved to this node.
		if !src.cluster.connects || t.sources[s.source].connectionsOnly() {
			s.source = source
		}
	case offline:
		// Packets trail a close; later ones show a connection that was not recorded.
		if (peer == 0 || peer != s.peer) && timed && (away > time.Second || away > 0 && h.Dir == tracefmt.In) {
			t.turn(step.Session, s, Noticed)
			t.goOnline(step.Session, s, source, t.now)
			s.peer, s.expiry = peer, -1
		}
	}
}

func (t *Tracker) closed(row int, h *tracefmt.Head, src *source, s *session, step *Step) {
	attrs, peer := t.batch.AttrsAt(row), t.peerAt(row)
	takenOver := attrs.Cause() == tracefmt.CauseTakeover || h.Has(tracefmt.HasReason) && h.Reason == 0x8E
	if a := t.sessions.attempts[step.Session]; s.pending && !takenOver && !differ(a.peer, peer) && !src.showsConnack() {
		t.accept(step.Session, s, unknown)
	}
	switch {
	case h.Type == tracefmt.Closed && peer == 0 && s.link == online && t.refusal == refusal{step.Session, t.event - 1}:
		step.Role = OldConnection
	case s.link != unseen && t.elsewhere(row, s), s.ghost && takenOver:
		step.Role, s.ghost = OldConnection, false
	case s.link != offline:
		if expiry, ok := attrs.Num(tracefmt.KeySessionExpiry); ok && s.expiry != 0 {
			s.expiry = expiry
		}
		if s.link == unseen {
			s.source, s.peer = t.batch.Source[row], peer
		}
		step.Role = Disconnects
		before := t.event
		if s.pending {
			before = t.sessions.attempts[step.Session].event
		}
		t.goOffline(step.Session, s, before)
	}
}

// elsewhere reports whether an event is shown to be of another connection than
// the session's: by its address, or by being in another node's packet trace.
func (t *Tracker) elsewhere(row int, s *session) bool {
	source := t.batch.Source[row]
	if source == s.source {
		return differ(t.peerAt(row), s.peer)
	}
	src := &t.sources[source]
	return src.cluster.connects && src.seen&(traffic|tracefmt.SetOf(tracefmt.Connect)) != 0
}

// fromOldConnection reports whether an event can answer a flow of an ended
// session. Only the connection that the session had can, with a late line.
func (t *Tracker) fromOldConnection(row int, s *session, o *open) bool {
	return o.connection == s.connections || t.elsewhere(row, s)
}
