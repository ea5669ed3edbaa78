package delivery

import (
	"slices"
	"time"

	"github.com/msgtrace/msgtrace/internal/base/big"
	"github.com/msgtrace/msgtrace/session"
	"github.com/msgtrace/msgtrace/tracefmt"
)

// subscriber is a client that connects, subscribes or gets messages, or a group.
// Its times are 0 where they are unknown.
type subscriber struct {
	active     tracefmt.Time    // its last copy or acknowledgement
	heard      tracefmt.Time    // the last sign that it was connected
	front      [2]tracefmt.Time // when the latest message that it got was published: at QoS 0, and above
	began      tracefmt.Time    // no message before this can be for its session
	connection session.Event    // the event that began it
	connected  tracefmt.Time

	id             session.ID
	maxPacket      uint32 // or 0
	receiveMax     uint16 // or 0
	source         tracefmt.SourceID
	depth, deepest uint16
	// lastID is the packet id of its latest copy, and earlierID of the last on earlier connections.
	lastID, earlierID uint16
	unserved          uint8 // messages for a large audience since its last copy
	online            bool
	served            bool // it was sent something on this connection
	catchingUp        bool // it resumed a session, and has had no prompt message since
	resumed           bool // this connection took up an older session
	owesAnswers       bool // and copies of an older connection were still open
	gotUnlinked       bool // it got a live copy whose origin was not found
	showsConnect      bool // the trace says whether this connection asked for a lasting session
	isBridge          bool // by its CONNECT
	getsOverlaps      bool // the broker has sent it a copy for each of several filters
	dropping          bool // the broker said that it drops its messages

	broker *broker // once it has subscribed
	// asked is the first subscription of its last SUBSCRIBE.
	asked *subscription
	// owed is nil while no copy is expected for it.
	owed *backlog
	// rare is to be read. Change it through edit.
	rare *subscriberDetails
}

// subscriberDetails is what few subscribers need. The others share noDetails.
type subscriberDetails struct {
	group       *group // if it stands for one
	memberships []*member
	dormant     []*dormancy

	alsoAsked []string      // the other filters of its last SUBSCRIBE
	fresh     []stream      // of the first new copies on a resumed connection
	resent    session.Event // the newest flow that was repeated on it

	had map[session.Event]bool // retried messages, by their first try

	// claimed is the last message that came after its copy, and lead by how much.
	claimed  uint64
	lead     tracefmt.Time
	inCrowds *absence      // a list, through next
	absent   session.Event // the last message that it was reported absent for
}

var noDetails subscriberDetails

func (s *subscriber) edit() *subscriberDetails {
	if s.rare == &noDetails {
		s.rare = big.New[subscriberDetails]()
	}
	return s.rare
}

// group returns the shared subscription that s stands for, or nil.
func (s *subscriber) group() *group {
	if s.id != 0 {
		return nil
	}
	return s.rare.group
}

// subscriberKey is a client's session, or counts down from the highest number for a group.
type subscriberKey uint32

func (s *subscriber) key() subscriberKey {
	if s.id != 0 {
		return subscriberKey(s.id)
	}
	return s.rare.group.key
}

// stream is what a broker keeps in order.
type stream struct {
	topic string
	qos   uint8
}

func (l *Linker) subscriber(id session.ID) *subscriber {
	if l.subscribers[id] == nil {
		s := l.allSubscribers.At(l.allSubscribers.Add())
		*s = subscriber{id: id, online: true, active: l.now, rare: &noDetails}
		l.subscribers[id] = s
	}
	return l.subscribers[id]
}

func (l *Linker) eachSubscriber(visit func(*subscriber)) {
	for _, s := range l.subscribers {
		if s != nil {
			visit(s)
		}
	}
	for _, g := range l.allGroups {
		visit(g.owner)
	}
}

func (s *subscriber) setOnline(online bool) {
	s.online = online
	for _, m := range s.rare.memberships {
		m.setPresent(online && m.subscribed)
	}
}

// drainTime is how long a broker that is emptying a queue may pause.
const drainTime = tracefmt.Time(20 * time.Millisecond)

// noteIdle notes for how long, up to now, s was ready and was sent nothing. It returns that time.
func (l *Linker) noteIdle(s *subscriber, now tracefmt.Time) tracefmt.Time {
	idle := now - s.active
	if idle < drainTime || !s.online || s.depth > 0 || s.active == 0 {
		return 0
	}
	b := l.brokers[s.source]
	if s.owed == nil {
		return idle
	}
	if idle >= l.timeout(b) {
		s.owed.idleAfter = now - l.timeout(b)
	}
	if idle >= drainTime+b.tick && s.served {
		s.owed.drained, s.owed.drainedUntil = s.active, now
	}
	return idle
}

// serve notes that s is sent a copy, and finds what the broker has passed over.
func (l *Linker) serve(s *subscriber, c *outbound, b *broker) {
	c.stale = s.front[min(c.qos, 1)] - b.slack()
	wasIdle := l.noteIdle(s, l.now) > b.slack()
	if nothingQueued := wasIdle && s.served || !s.served && !s.resumed; nothingQueued {
		c.stale = l.now - b.slack()
		s.catchingUp = false
	}
	s.active, s.source, s.served = l.now, c.source, true
	s.unserved = 0
	if c.qos > 0 {
		s.depth, s.deepest = c.depth, max(s.deepest, c.depth)
		s.dropping = false
	}
}

// sentBefore reports whether a copy with DUP repeats one of an earlier connection, whose
// answer the trace shows but the broker no longer read. Brokers count packet ids up.
func (s *subscriber) sentBefore(h *tracefmt.Head) bool {
	const window = 1 << 10
	return h.Has(tracefmt.Dup|tracefmt.HasID) && s.resumed && s.earlierID != 0 && s.earlierID-h.PacketID < window
}

// orderOfResend tells whether the repeat of an older connection's copy comes too late.
func (s *subscriber) orderOfResend(flow session.Event, of stream) Disorder {
	rare := s.edit()
	late := flow < s.connection && flow > rare.resent && slices.Contains(rare.fresh, of)
	rare.resent = max(rare.resent, min(flow, s.connection))
	if late {
		return ByResend
	}
	return InOrder
}
