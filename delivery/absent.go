package delivery

import (
	"math"
	"slices"
	"sort"

	"github.com/msgtrace/msgtrace/internal/base/big"
	"github.com/msgtrace/msgtrace/internal/base/mqtt"
	"github.com/msgtrace/msgtrace/session"
	"github.com/msgtrace/msgtrace/tracefmt"
)

// absence is a time before a subscription, in which its client missed messages. It is
// one interval, however many they are. They are found as they leave the ring, since
// only then is it known who came.
type absence struct {
	sub *subscription
	// A message counts from the event from and the time since on, up to the event until.
	from, until session.Event
	since       tracefmt.Time
	reason      Reason
	begun       bool // it has been put in the trie

	*placeInCrowd // or nil
}

// absences has in its trie, or in a crowd, just those that the oldest message falls in, so
// that a client that comes and goes all the time costs no more than any other.
type absences struct {
	trie           mqtt.Trie[*absence]
	byStart, byEnd []*absence
	matches        []*absence

	crowds         mqtt.Trie[*crowd]
	byFilter       map[brokerKey]*crowd
	matchingCrowds []*crowd
}

func (all *absences) any() bool { return len(all.byEnd) > 0 }

func (all *absences) add(a *absence) {
	all.byStart = insertSorted(all.byStart, a, func(other *absence) bool { return other.from > a.from })
	all.byEnd = insertSorted(all.byEnd, a, func(other *absence) bool { return other.until > a.until })
}

func insertSorted(list []*absence, a *absence, isLater func(*absence) bool) []*absence {
	if len(list) == 0 || !isLater(list[len(list)-1]) {
		return big.Append(list, a)
	}
	return slices.Insert(list, sort.Search(len(list), func(i int) bool { return isLater(list[i]) }), a)
}

// endAbsences ends those that are over by an event.
func (l *Linker) endAbsences(all *absences, by session.Event) {
	for ; len(all.byEnd) > 0 && all.byEnd[0].until < by; all.byEnd = all.byEnd[1:] {
		if a := all.byEnd[0]; a.placeInCrowd != nil {
			l.leaveCrowd(all, a)
		} else if a.begun {
			all.trie.Remove(a.sub.filter, a)
		}
	}
	for len(all.byStart) > 0 && all.byStart[0].until < by {
		all.byStart = all.byStart[1:]
	}
	if len(all.byEnd) == 0 {
		all.byStart, all.byEnd = nil, nil // their memory holds those that are over
	}
}

func (l *Linker) finishAbsences() {
	l.endAbsences(&l.returned, math.MaxUint64)
	l.endAbsences(&l.joined, math.MaxUint64)
}

// begin enters the absences that a message falls in.
func (all *absences) begin(m *message) {
	for ; len(all.byStart) > 0; all.byStart = all.byStart[1:] {
		switch a := all.byStart[0]; {
		case a.until < m.flow:
		case a.from > m.flow || a.since > m.time:
			return
		default:
			a.begun = true
			all.trie.Add(a.sub.filter, a)
		}
	}
}

// noteAbsence records the time before sub. earlier is the same filter in the client's last session, or nil.
func (l *Linker) noteAbsence(sub, earlier *subscription) {
	if l.next == l.first {
		return
	}
	newest, timeout := l.at(l.next-1), l.timeout(sub.owner.broker)
	if earlier == nil {
		if newest.time+timeout > l.now && l.unclaimed+timeout >= l.now {
			l.joined.add(&absence{sub: sub, since: l.now - timeout, until: sub.granted, reason: SubscribedLate})
		}
		return
	}
	// From its CONNECT on the client was there, but not subscribed.
	connected := max(sub.owner.connection, earlier.ended)
	if newest.flow >= earlier.ended && connected > earlier.ended {
		l.returned.add(&absence{sub: sub, from: earlier.ended, until: connected - 1, reason: NoSession})
	}
	if newest.flow >= connected {
		l.returned.add(&absence{sub: sub, from: connected, until: sub.granted, reason: SubscribedLate})
	}
}

// noteBelated notes that s got a message from before its SUBSCRIBE, which a busy broker may have read first.
func (l *Linker) noteBelated(m *message, s *subscriber) {
	if m.flow < l.at(l.first).flow {
		return // it has left the ring
	}
	if l.belated[m.flow] == nil {
		l.belated[m.flow] = map[session.ID]bool{}
	}
	l.belated[m.flow][s.id] = true
}

// missAbsent reports the clients that subscribed too late for m. A newcomer counts
// only if nobody else got it.
func (l *Linker) missAbsent(m *message) {
	l.endAbsences(&l.returned, m.flow)
	l.endAbsences(&l.joined, m.flow)
	if m.is(denied|retain|superseded) || !l.brokers[m.source].showsAllCopies() {
		return
	}
	l.missAll(&l.returned, m)
	if !m.is(accounted) {
		l.missAll(&l.joined, m)
	}
}

func (l *Linker) missAll(all *absences, m *message) {
	all.begin(m)
	topic, audience := l.topicName(m.topic), 0
	if len(all.byFilter) > 0 {
		audience = l.countInCrowds(all, m, topic)
	}
	all.matches = all.trie.AppendMatches(all.matches[:0], topic)
	for _, a := range all.matches {
		s := a.sub.owner
		counted := s.rare.absent == m.flow || all.crowded(s, topic) != nil
		got := m.lastTo == s.id || l.belated[m.flow][s.id]
		if counted || got || a.sub.owner.broker != l.brokers[m.source] || a.sub.mayWithhold(m) {
			continue
		}
		s.edit().absent = m.flow
		m.flags |= accounted
		l.miss(m, s, a.sub.filter, a.reason)
	}
	if l.opts.Totals && len(l.clusters) == 1 && audience+len(all.matches) >= leastAudience {
		for _, a := range all.matches {
			all.joinCrowd(a)
		}
	}
}
