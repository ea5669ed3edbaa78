package delivery

import (
	"strings"

	"github.com/msgtrace/msgtrace/tracefmt"
)

// Two brokers' logs are joined by the packet id and size of a departure and its arrival.

type packetKey struct {
	lastLevel uint64
	size      int32
	packetID  uint16
}

// half is a departure or an arrival that waits for the other.
type half struct {
	key       packetKey
	isArrival bool
	seq       uint64 // of the message at this broker
	digest    uint64
	topic     string
	out       Hop // of a departure
	time      tracefmt.Time
	broker    *broker
}

func (l *Linker) arrive(seq uint64, m *message, topic string) {
	b := l.brokers[m.source]
	arrival := &half{key: packetKey{lastLevel(topic), m.size, m.packetID}, isArrival: true, seq: seq, digest: m.digest, topic: topic, time: m.time, broker: b}
	if l.pair(arrival) || m.digest != 0 && l.arriveByPayload(m, topic, true) {
		return
	}
	// Where clocks tick by the second, the departure may come later in the stream.
	l.passageOf(m).waitsUntil = m.time + 2*b.slack()
	l.await(arrival)
}

// depart takes a copy of m that was sent to a bridge.
func (l *Linker) depart(d *Delivery, m *message, c *outbound) {
	m.flags |= sentToBridge
	if m.is(offered) {
		l.lastSent[m.flow] = d.To
	}
	departure := &half{key: packetKey{lastLevel(d.Topic), m.size, c.packetID}, seq: c.origin, digest: m.digest, topic: d.Topic, out: d.To, time: c.time, broker: l.brokers[c.source]}
	if !l.pair(departure) {
		l.await(departure)
	}
}

func (l *Linker) await(h *half) {
	for len(l.byAge) > 0 && (len(l.byAge) >= maxEarly || l.byAge[0].time+maxUnpaired < h.time) {
		old := l.byAge[0]
		l.byAge = l.byAge[1:]
		if list := l.unpaired[old.key]; len(list) > 0 && list[0] == old {
			l.removeUnpaired(old.key, 0)
		}
	}
	l.unpaired[h.key] = append(l.unpaired[h.key], h)
	l.byAge = append(l.byAge, h)
}

func (l *Linker) removeUnpaired(key packetKey, i int) {
	list := l.unpaired[key]
	if len(list) == 1 {
		delete(l.unpaired, key)
		return
	}
	copy(list[1:], list[:i])
	l.unpaired[key] = list[1:]
}

// pair joins a departure or an arrival with the oldest of the other kind that fits
// best: by topic first, and then by being of about the same time.
func (l *Linker) pair(h *half) bool {
	list := l.unpaired[h.key]
	best, bestScore := -1, -1
	for i, other := range list[:min(len(list), maxCandidates)] {
		sameDigest := h.digest == other.digest || h.digest == 0 || other.digest == 0
		isRecent := h.time-other.time <= 2*max(h.broker.slack(), other.broker.slack())
		// A stalled broker reads a packet late, but none reads one long before it was sent.
		if other.isArrival == h.isArrival || other.broker == h.broker || !sameDigest || other.isArrival && !isRecent {
			continue
		}
		score := 2 * commonSuffix(h.topic, other.topic)
		if isRecent {
			score++
		}
		if score > bestScore {
			best, bestScore = i, score
		}
	}
	if best < 0 {
		return false
	}
	departure, arrival := list[best], h
	if !h.isArrival {
		departure, arrival = h, list[best]
	}
	l.removeUnpaired(h.key, best)
	from, to := l.message(departure.seq), l.message(arrival.seq)
	if from == nil || to == nil {
		return false
	}
	link := Inferred
	if from.digest == to.digest && from.digest != 0 && !from.is(notUnique) {
		link = Exact
	}
	l.cross(departure.seq, to, link).out = departure.out
	return true
}

// localTopic returns the topic that a copy for a bridge was published on. The broker
// that has the bridge logs the copy with the prefix for the other broker.
func (l *Linker) localTopic(c *outbound) topicID {
	t, b := l.topic(c.topic), l.brokers[c.source]
	if t.newest != 0 {
		return c.topic
	}
	if local := t.rare().local; local != "" {
		return l.intern(b.keyOf(local), local, nameLasts)
	}
	remote := l.topicName(c.topic)
	best, bestLength := c.topic, 0
	for seq := l.next - 1; seq >= l.first && l.next-seq <= maxCandidates; seq-- {
		m := l.at(seq)
		name := l.topicName(m.topic)
		fits := l.brokers[m.source] == b && c.fits(m) && m.lastTo != c.session && lastLevel(name) == lastLevel(remote)
		if length := commonSuffix(name, remote); fits && length > bestLength {
			best, bestLength = m.topic, length
		}
	}
	if best != c.topic {
		t.edit().local = strings.Clone(l.topicName(best))
	}
	return best
}
