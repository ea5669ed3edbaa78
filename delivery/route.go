package delivery

import (
	"slices"

	"github.com/msgtrace/msgtrace/evidence"
	"github.com/msgtrace/msgtrace/internal/base/big"
	"github.com/msgtrace/msgtrace/internal/base/mqtt"
	"github.com/msgtrace/msgtrace/internal/base/names"
	"github.com/msgtrace/msgtrace/session"
	"github.com/msgtrace/msgtrace/tracefmt"
)

// routes holds the subscriptions that the trace shows.
type routes struct {
	slots      big.List[*subscription] // by session.Subscription.Slot
	subscribed filterTable
	// unused holds, under their loose form, the odd ones that have matched nothing yet.
	unused mqtt.Trie[*subscription]
	// returned and joined hold the times before a subscription began: of a client
	// that had it before, and of one that did not.
	returned, joined absences
	// unclaimed is the latest time of a message that no subscription called for. Only such can be missed by one that joined.
	unclaimed tracefmt.Time
	// belated has, for some messages in the ring, who got them in spite of such an absence.
	belated map[session.Event]map[session.ID]bool

	feeds feeds

	groups    names.Map[*group] // by broker.keyOf
	allGroups []*group          // in order of appearance

	// asker sent the latest SUBSCRIBE, the event askedBy.
	asker   *subscriber
	askedBy session.Event

	matches  []*subscription
	audience []recipient
}

// recipient is a subscriber with filters that match a message: how many, and the best of them.
type recipient struct {
	best    *subscription
	filters uint8
}

// route expects a copy of a message for each subscriber whose filters match, or nearly do.
func (l *Linker) route(seq uint64, m *message) {
	t, name := l.topic(m.topic), l.topicName(m.topic)
	l.findAudience(seq, m, name)
	dormant := l.findFeeds(m, name)
	mayRest := l.opts.Totals && len(l.audience)+dormant >= leastAudience
	for _, r := range l.audience {
		if mayRest && l.restIfUnserved(r, seq) {
			continue
		}
		in := l.expect(expectation(r, seq, l.obstacle(r.best, m)), m)
		if m.is(secondTry) {
			l.checkEarlierTry(in, m)
		}
		t.repeats = t.repeats || r.filters > 1
	}
	if t.odd || !l.unused.Empty() {
		l.routeNearMisses(seq, m, name)
	}
	l.addToFeeds(seq, m)
	if l.expected > maxExpected {
		l.settleOlderHalf()
	}
}

// findAudience lists each subscriber that has a matching filter, with the best of them set.
func (l *Linker) findAudience(seq uint64, m *message, name string) {
	l.findMatches(m.topic, name)
	if !l.feeds.fed.Empty() && l.wakeOverlapping(l.matches, name) {
		l.findMatches(m.topic, name)
	}
	l.audience = l.audience[:0]
	for _, sub := range l.matches {
		if sub.owner.broker != l.brokers[m.source] {
			continue
		}
		if !sub.used {
			sub.used = true
			l.forgetNearMiss(sub)
		}
		owed := l.backlogOf(sub.owner)
		if owed.routed != seq {
			owed.routed, owed.place = seq, len(l.audience)
			l.audience = append(l.audience, recipient{sub, 1})
			continue
		}
		r := &l.audience[owed.place]
		r.filters = max(r.filters, r.filters+1) // it stops at the highest count
		if r.best.withholds(m) || sub.qos > r.best.qos && !sub.withholds(m) {
			r.best = sub
		}
	}
}

// withholds reports whether No Local keeps a client's own message from it. A bridge has that without asking.
func (sub *subscription) withholds(m *message) bool {
	return (sub.options&noLocalBit != 0 || sub.owner.isBridge) && sub.owner.id == m.publisher
}

// mayWithhold reports whether it may, for all that the source shows of subscriptions.
func (sub *subscription) mayWithhold(m *message) bool {
	return sub.owner.id == m.publisher && m.publisher != 0 && !sub.owner.broker.shows.Has(evidence.Options)
}

// routeNearMisses finds the filters that have matched nothing yet, and would match
// if they and the topic were in their loose form.
func (l *Linker) routeNearMisses(seq uint64, m *message, name string) {
	loose := name
	l.matches = l.matches[:0]
	if l.topic(m.topic).odd {
		loose = mqtt.Loose(name)
		l.findMatches(l.ids.Get(l.brokers[m.source].keyOf(loose)), loose)
		l.matches = slices.DeleteFunc(l.matches, func(sub *subscription) bool { return sub.used || sub.odd })
	}
	l.matches = l.unused.AppendMatches(l.matches, loose)
	for _, sub := range l.matches {
		if sub.owner.broker == l.brokers[m.source] && sub.owner.dormantFor(name) == nil && l.backlogOf(sub.owner).routed != seq {
			sub.owner.owed.routed = seq
			l.expect(expectation(recipient{best: sub}, seq, NearMiss), m)
		}
	}
}

// publishOverhead is the least that a PUBLISH takes besides topic and payload.
const publishOverhead = 5

// exceeds reports whether a copy of m is above a Maximum Packet Size, if that is set.
func (l *Linker) exceeds(m *message, limit uint32) bool {
	return limit > 0 && int64(m.size)+int64(len(l.topicName(m.topic)))+publishOverhead > int64(limit)
}

// obstacle returns why a subscription's owner is not likely to get m, or Sent.
func (l *Linker) obstacle(sub *subscription, m *message) Reason {
	s, qos := sub.owner, min(m.qos, sub.qos)
	switch {
	case s.group() != nil && s.dropping:
		return Dropped
	case s.group() != nil:
		return Sent
	case !s.online && qos == 0:
		return OfflineQoS0
	case sub.withholds(m):
		return NoLocal
	case l.exceeds(m, s.maxPacket):
		return TooLarge
	case s.dropping && qos > 0:
		return Dropped
	}
	return Sent
}
