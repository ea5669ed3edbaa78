package delivery

import (
	"hash/maphash"
	"time"

	"github.com/msgtrace/msgtrace/internal/base/mqtt"
	"github.com/msgtrace/msgtrace/session"
	"github.com/msgtrace/msgtrace/tracefmt"
)

// A bridge is a client that is another broker. It may change a topic's prefix, but not
// its last level. What a trace shows of a crossing depends on where it was made:
//
//  1. Two brokers' logs show a departure, the first broker's PUBLISH to the bridge, and
//     an arrival, the second's PUBLISH from it. They have the same packet id and size.
//  2. A capture shows the bridge's connection once. If the bridge publishes, there is
//     an arrival, which has the payload of a message at another broker.
//  3. If the bridge subscribes, there is a departure, and then copies with that payload
//     at a broker that shows no PUBLISH for them.

const (
	// A client that does not say that it is a bridge is taken for one once it has
	// repeated this many messages of other brokers, each with at least telling bytes.
	enoughRepeats = 3
	telling       = 8
	// maxCandidates is how many messages or departures one search compares.
	maxCandidates = 256
	// maxUnpaired is how long a departure waits for its arrival.
	maxUnpaired = tracefmt.Time(time.Minute)
)

type bridges struct {
	passages map[session.Event]*passage // by the flow of the inbound PUBLISH
	offers   map[payloadKey][]offer     // oldest first
	unpaired map[packetKey][]*half      // departures and arrivals, oldest first
	byAge    []*half
	byClient map[session.ID]*bridge
	lastSent map[session.Event]Hop // a message's departure
	held     []heldDelivery
}

func newBridges() bridges {
	return bridges{
		passages: map[session.Event]*passage{}, offers: map[payloadKey][]offer{}, unpaired: map[packetKey][]*half{},
		byClient: map[session.ID]*bridge{}, lastSent: map[session.Event]Hop{},
	}
}

// bridge is a client that brings messages from another broker.
type bridge struct {
	id      session.ID
	source  tracefmt.SourceID
	repeats int
	active  tracefmt.Time // its latest arrival
	front   tracefmt.Time // when the latest message that it carried was published
}

func lastLevel(topic string) uint64 {
	return maphash.String(payloadSeed, mqtt.LastLevel(topic))
}

func commonSuffix(a, b string) int {
	n := 0
	for n < min(len(a), len(b)) && a[len(a)-1-n] == b[len(b)-1-n] {
		n++
	}
	return n
}

// enterBridges takes a new message, which may be an arrival and may cross later.
func (l *Linker) enterBridges(seq uint64, m *message) {
	s := l.subscribers[m.publisher]
	isArrival := s != nil && s.isBridge
	if !isArrival && m.digest == 0 {
		return
	}
	topic := l.topicName(m.topic)
	if isArrival {
		l.arrive(seq, m, topic)
	} else if m.size >= telling && !m.is(notUnique) {
		l.arriveByPayload(m, topic, false)
	}
	if m.digest != 0 {
		key := payloadKey{lastLevel(topic), m.digest}
		l.offers[key] = append(l.offers[key], offer{seq: seq})
		m.flags |= offered
	}
}

// cameFrom reports whether a bridge brought m from b, to which it does not go back.
func (l *Linker) cameFrom(m *message, b *broker) bool {
	p := l.passages[m.flow]
	return p != nil && p.before != nil && l.brokers[p.before.in.Source] == b
}

func (l *Linker) bridgeOf(arrival *message) *bridge {
	if l.byClient[arrival.publisher] == nil {
		l.byClient[arrival.publisher] = &bridge{id: arrival.publisher, source: arrival.source}
	}
	return l.byClient[arrival.publisher]
}

// cross notes that a bridge brought the message seq, as to, and returns the passage of to.
func (l *Linker) cross(seq uint64, to *message, link Link) *passage {
	from := l.message(seq)
	from.flags |= carried | accounted
	br := l.bridgeOf(to)
	br.active = max(br.active, to.time)
	br.front = max(br.front, from.time)
	t := l.topic(from.topic).edit()
	if t.bridge != br {
		t.bridge, t.firstCarried = br, seq
	}
	t.lastCarried = max(t.lastCarried, seq)
	p := l.passageOf(to)
	p.before, p.link = l.passageOf(from), link
	p.waitsUntil = 0
	return p
}

// leaveBridges takes a message that leaves the recent ones, and reports it if the
// bridge that carries its topic has not.
func (l *Linker) leaveBridges(seq uint64, m *message) {
	if reason := l.whyNotBridged(seq, m); reason != Sent {
		br := l.topic(m.topic).rare().bridge
		d := l.begin(m.topic, m)
		d.Reason = reason
		d.To.Client, d.To.Session, d.To.Source = l.account.Client(br.id), br.id, br.source
		d.Path = l.passages[m.flow].path()
		if reason == NotBridged {
			d.LostAt = l.declared[m.source].Node + " to " + l.declared[br.source].Node
		}
		m.flags |= accounted
		l.report(d)
	}
	if m.is(offered) {
		key := payloadKey{lastLevel(l.topicName(m.topic)), m.digest}
		l.offers[key] = l.offers[key][1:]
		if len(l.offers[key]) == 0 {
			delete(l.offers, key)
		}
		delete(l.lastSent, m.flow)
	}
	if m.expected == 0 {
		delete(l.passages, m.flow)
	}
}

// whyNotBridged returns Sent for a message that was carried, or that no bridge is known to owe.
func (l *Linker) whyNotBridged(seq uint64, m *message) Reason {
	t := l.topic(m.topic).rare()
	if t.bridge == nil || m.is(carried|denied|missedByBridge) {
		return Sent
	}
	br, s := t.bridge, l.subscribers[t.bridge.id]
	b := l.brokers[br.source]
	wasConnected := s != nil && s.connection != 0 && s.connection < m.flow
	publisher := l.subscribers[m.publisher]
	mayBeReturning := l.cameFrom(m, b) || publisher != nil && publisher.isBridge && l.passages[m.flow].path() == nil
	if seq < t.firstCarried && !wasConnected || mayBeReturning {
		return Sent
	}
	wouldBeRecognised := m.is(sentToBridge) || m.is(offered) && !m.is(notUnique)
	mayBeRefused := m.qos > 0 && !m.is(taken) && m.lastTo == 0 && l.brokers[m.source].answered != 0
	if !wouldBeRecognised || mayBeRefused || !b.showsAllCopies() || b.unread > 0 {
		return Unknown
	}
	end, timeout := l.now, l.timeout(b)
	if l.finished {
		end = clock(l.declared[br.source].Last)
	}
	wasSkipped := seq < t.lastCarried && end-m.time >= 2*b.slack() || m.time+timeout < br.front
	isIdle := (s == nil || s.online) && end-max(m.time, br.active) >= timeout
	switch {
	case wasSkipped || isIdle:
		return NotBridged
	case l.finished:
		return Pending
	}
	return Unknown
}
