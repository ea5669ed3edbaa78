package delivery

import (
	"slices"
	"sort"

	"github.com/msgtrace/msgtrace/session"
	"github.com/msgtrace/msgtrace/tracefmt"
)

// message is an inbound PUBLISH. Messages are numbered from 1 in order of arrival.
type message struct {
	flow      session.Event
	time      tracefmt.Time
	pos       tracefmt.Pos
	digest    uint64
	topic     topicID
	publisher session.ID
	lastTo    session.ID // who got the latest copy
	previous  uint32     // how far back the topic's previous message is, or 0
	size      int32
	expected  uint32 // copies
	expiry    uint32 // seconds, or 0
	flags     messageFlags
	source    tracefmt.SourceID
	packetID  uint16
	qos       uint8
	mark      session.Mark
}

type messageFlags uint32

const (
	retain         messageFlags = 1 << iota
	denied                      // by the broker
	taken                       // the broker acknowledged it, or the publisher released it
	sentTwice                   // its publisher repeated it within the flow
	secondTry                   // it repeats an earlier message
	superseded                  // a later message repeats it
	hasDup                      // it has DUP set
	outOfTurn                   // its publisher repeated it after a newer message
	notUnique                   // another recent message on the topic has its payload
	routed                      // some subscription called for it
	accounted                   // some subscriber got it or has a Reason
	sentToMember                // a member of a shared subscription got it
	sentUnasked                 // a client got it by a subscription that the trace does not show
	offered                     // to the bridges, by its payload
	sentToBridge                // a bridge got a copy
	missedByBridge              // a bridge has a Reason
	carried                     // another broker has it
)

func (m *message) is(f messageFlags) bool { return m.flags&f != 0 }

// back follows a link between messages. 0 is no message.
func back(seq uint64, distance uint32) uint64 {
	if distance == 0 {
		return 0
	}
	return seq - uint64(distance)
}

// history holds the recent messages and their topics.
type history struct {
	ring        []message
	first, next uint64      // the numbers in ring
	old         oldMessages // those before first of which a copy is still expected

	// latest has the low bits of the newest messages' numbers, by those of their flows.
	latest [4096]uint32

	// byDigest and sameDigest chain the messages in ring by topic and payload.
	byDigest   []uint64
	sameDigest []uint32

	topicTable
}

// growth is how many times as long the ring gets at each of its three steps to recentMessages.
const growth = 8

func newHistory() history {
	return history{ring: make([]message, recentMessages/(growth*growth*growth)), first: 1, next: 1, old: oldMessages{pages: map[uint64]*oldPage{}}, topicTable: newTopicTable()}
}

// at returns a message from first on.
func (h *history) at(seq uint64) *message { return &h.ring[seq&uint64(len(h.ring)-1)] }

// message returns any message that is still known, or nil.
func (h *history) message(seq uint64) *message {
	if seq >= h.first {
		return h.at(seq)
	}
	return h.old.find(seq)
}

// add returns a new message on t, with what its PUBLISH says still to be set.
func (h *history) add(t *topic, flow session.Event) (uint64, *message) {
	if h.next-h.first == uint64(len(h.ring)) {
		// With the ring repeated, each message is where the longer mask looks.
		h.ring = slices.Repeat(h.ring, growth)
		h.sameDigest = slices.Repeat(h.sameDigest, growth)
	}
	seq, m := h.next, h.at(h.next)
	m.lastTo, m.expected, m.flags = 0, 0, 0
	m.previous = h.distance(seq, t.newest)
	m.flow = flow
	h.latest[int(flow)%len(h.latest)] = uint32(seq)
	t.newest = seq
	h.next++
	return seq, m
}

func (h *history) distance(seq, earlier uint64) uint32 {
	if earlier < h.first {
		return 0
	}
	return uint32(seq - earlier)
}

// byFlow finds a recent message. Most are asked for so soon that latest has them. For the others it looks back in growing strides.
func (h *history) byFlow(id session.Event) *message {
	age := uint64(uint32(h.next) - h.latest[int(id)%len(h.latest)])
	if m := h.at(h.next - age); 0 < age && age <= h.next-h.first && m.flow == id {
		return m
	}
	reach := uint64(8)
	for reach < h.next-h.first && h.at(h.next-reach).flow > id {
		reach *= 4
	}
	from := h.next - min(reach, h.next-h.first)
	seq := from + uint64(sort.Search(int(h.next-from), func(i int) bool { return h.at(from+uint64(i)).flow >= id }))
	if seq == h.next || h.at(seq).flow != id {
		return nil
	}
	return h.at(seq)
}

func (h *history) bucket(topic topicID, digest uint64) *uint64 {
	const golden = 0x9e3779b97f4a7c15
	return &h.byDigest[(digest+uint64(topic))*golden>>32%recentMessages]
}

// index enters a message that has a digest.
func (h *history) index(seq uint64, m *message) {
	if h.byDigest == nil {
		h.byDigest = make([]uint64, recentMessages)
		h.sameDigest = make([]uint32, len(h.ring))
	}
	bucket := h.bucket(m.topic, m.digest)
	if twin := h.equalFrom(*bucket, m.topic, m.digest); twin != 0 {
		m.flags |= notUnique
		h.at(twin).flags |= notUnique
	}
	*h.digestLink(seq) = h.distance(seq, *bucket)
	*bucket = seq
}

func (h *history) digestLink(seq uint64) *uint32 { return &h.sameDigest[seq&uint64(len(h.ring)-1)] }

// newestEqual returns the latest message with this topic and digest, or 0.
func (h *history) newestEqual(topic topicID, digest uint64) uint64 {
	return h.equalFrom(*h.bucket(topic, digest), topic, digest)
}

// equalFrom follows a chain from seq to the first message with this topic and digest, or 0.
func (h *history) equalFrom(seq uint64, topic topicID, digest uint64) uint64 {
	for ; seq >= h.first; seq = back(seq, *h.digestLink(seq)) {
		if m := h.at(seq); m.digest == digest && m.topic == topic {
			return seq
		}
	}
	return 0
}

// evict takes the oldest message out of the ring, and reports it if nobody has.
func (l *Linker) evict() {
	seq := l.first
	m := l.at(seq)
	l.review(m)
	if l.returned.any() || l.joined.any() {
		l.missAbsent(m)
	}
	if len(l.clusters) > 1 {
		l.leaveBridges(seq, m)
	}
	if !m.is(accounted | superseded) {
		switch b := l.brokers[m.source]; {
		case m.is(denied):
			l.miss(m, nil, "", Refused)
		case b.showsAllCopies() && b.subscribed:
			l.miss(m, nil, "", NoSubscriber)
		default:
			l.miss(m, nil, "", Unknown)
		}
	}
	delete(l.belated, m.flow)
	l.first++
	if m.expected > 0 {
		l.old.add(seq, m)
	} else if m.is(secondTry) {
		delete(l.firstTries, m.flow)
	}
}
