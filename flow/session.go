package flow

import (
	"math"
	"slices"

	"github.com/msgtrace/msgtrace/tracefmt"
)

// session is one client id in one cluster, through all its MQTT sessions.
type session struct {
	since   tracefmt.Time // when it last went offline
	offline int64         // nanoseconds spent offline before that
	expiry  int64         // seconds that it outlives a connection, or -1 if unknown
	peer    uint64        // hash of its connection's address, or 0
	// sequelAt is when sequelOn last showed a flow without its beginning, if hasSequel.
	sequelAt tracefmt.Time

	name        tracefmt.NameID
	twin        SessionID // the same client id in another cluster
	head        slot      // its newest live flow
	depth       [2]uint32
	wanted      uint32 // live flows with the Wanted mark
	connections uint32
	lastDone    [2]uint16 // the packet id of the last complete QoS 2 flow
	cluster     uint16
	source      tracefmt.SourceID // of its connection
	sequelOn    tracefmt.SourceID
	link        link
	version     uint8
	pending     bool // a CONNECT awaits its verdict
	resumed     bool // it reconnected since lastDone
	ghost       bool // a connection was replaced whose end is still to be seen
	listed      bool // in its source's online list
	hasSequel   bool
}

type link uint8

const (
	unseen link = iota
	online
	offline
)

func (s *session) depthOf(dir tracefmt.Direction) uint16 {
	return uint16(min(s.depth[(dir-1)&1], math.MaxUint16))
}

// offlineAt returns the session's offline total up to now.
func (s *session) offlineAt(now tracefmt.Time) int64 {
	if s.link != offline {
		return s.offline
	}
	away, _ := now.Since(s.since)
	return s.offline + max(0, int64(away))
}

type sessionTable struct {
	all      []session
	names    tracefmt.Dict
	first    []SessionID // by name
	memo     tracefmt.Memo[SessionID]
	attempts map[SessionID]attempt
}

func (t *sessionTable) lookup(client string, cluster uint16) SessionID {
	name := t.names.Intern(client)
	if name == 0 {
		return 0
	}
	t.first = append(t.first, make([]SessionID, t.names.Len()-len(t.first))...)
	for id := t.first[name]; id != 0; id = t.all[id].twin {
		if t.all[id].cluster == cluster {
			return id
		}
	}
	if len(t.all) == cap(t.all) {
		t.all = slices.Grow(t.all, len(t.all)) // append would copy a million sessions five times over
	}
	t.all = append(t.all, session{name: name, twin: t.first[name], cluster: cluster, expiry: -1})
	t.first[name] = SessionID(len(t.all) - 1)
	return t.first[name]
}

// enlist makes a flow one of its session's live ones.
func (t *Tracker) enlist(i slot, o *open, s *session) {
	if o.next = s.head; s.head != 0 {
		t.at(s.head).prev = i
	}
	s.head = i
	o.state |= live
	s.depth[(o.dir-1)&1]++
	s.wanted += uint32(o.mark & Wanted)
	t.wanted += int(o.mark & Wanted)
}

func (t *Tracker) delist(o *open, s *session) {
	if !o.is(live) {
		return
	}
	if o.prev != 0 {
		t.at(o.prev).next = o.next
	} else {
		s.head = o.next
	}
	if o.next != 0 {
		t.at(o.next).prev = o.prev
	}
	o.state &^= live
	s.depth[(o.dir-1)&1]--
	s.wanted -= uint32(o.mark & Wanted)
	t.wanted -= int(o.mark & Wanted)
}

// eachLive calls visit, which may delist the flow, for the session's live flows.
func (t *Tracker) eachLive(s *session, visit func(slot, *open)) {
	for i := s.head; i != 0; {
		o := t.at(i)
		next := o.next
		visit(i, o)
		i = next
	}
}

// endSession ends the flows that began before the given event.
func (t *Tracker) endSession(s *session, before ID) {
	t.eachLive(s, func(i slot, o *open) {
		if o.id < before {
			if t.inGap(o) {
				o.state |= blind
			}
			t.endFlow(i, o, s)
		}
	})
}
