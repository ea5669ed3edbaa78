package flow

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/msgtrace/msgtrace/tracefmt"
)

// lane is one subscriber's part of one topic.
type lane struct {
	owner    *subscriber
	cursor   uint64
	replayed uint64        // the digest of the last retained message that it got
	filters  int           // how many of its filters matched the last message
	sub      *subscription // the best of them
	queues   [3]*queue     // by the QoS at which a copy is due; nil while empty
}

// queue holds debts, oldest first: those that should come next, and those that
// the broker passed over or is not likely to pay.
type queue struct {
	ahead, behind []debt
	listed        bool // in its subscriber's queues
}

// debt is a message that a subscription calls for.
type debt struct {
	seq     uint64
	sub     *subscription
	expiry  uint32
	doubt   Reason // why it is not likely to be paid, or Sent
	offline bool   // the subscriber was away
	queued  bool   // it was away, or busy with other messages
	stated  bool   // the broker gave the doubt
	skipped bool   // it got a later message of the same queue
}

func (d *debt) expired(m *message, now tracefmt.Time) bool {
	return d.expiry > 0 && d.queued && now-m.time >= tracefmt.Time(d.expiry)*tracefmt.Time(time.Second)
}

// pass takes out a debt that was paid, and moves those before it behind.
func (q *queue) pass(paid int) {
	for _, d := range q.ahead[:paid] {
		d.skipped = true
		q.behind = append(q.behind, d)
	}
	if paid == len(q.ahead)-1 {
		q.ahead = q.ahead[:0]
	} else {
		q.ahead = q.ahead[paid+1:]
	}
}

// queue returns the queue for a QoS. Most are empty again at once, so a subscriber
// passes a few around among its topics.
func (l *lane) queue(qos uint8) *queue {
	if s, n := l.owner, len(l.owner.spare); l.queues[qos] == nil && n > 0 {
		l.queues[qos], s.spare = s.spare[n-1], s.spare[:n-1]
	} else if l.queues[qos] == nil {
		l.queues[qos] = new(queue)
	}
	return l.queues[qos]
}

func (l *lane) tidy(qos int) {
	if q := l.queues[qos]; len(q.ahead)+len(q.behind) == 0 {
		l.queues[qos], l.owner.spare = nil, append(l.owner.spare, q)
	}
}

func (t *topicExtra) laneOf(s *subscriber) *lane {
	for _, lane := range t.few {
		if lane == nil || lane.owner == s {
			return lane
		}
	}
	return t.others[s]
}

func (l *Linker) lane(t *topic, s *subscriber) *lane {
	extra := l.extra(t)
	found := extra.laneOf(s)
	if found != nil {
		return found
	}
	found = &lane{owner: s}
	if free := slices.Index(extra.few[:], nil); free >= 0 {
		extra.few[free] = found
	} else if extra.others == nil {
		extra.others = map[*subscriber]*lane{s: found}
	} else {
		extra.others[s] = found
	}
	if s.group != nil {
		extra.groups = append(extra.groups, found)
	}
	return found
}

func (l *Linker) owe(sub *subscription, seq uint64, m *message, expiry uint32, doubt Reason) *lane {
	s := sub.owner
	lane := l.lane(&l.topics[m.topic], s)
	q, offline := lane.queue(min(m.qos, sub.qos)), !s.online
	if s.group != nil {
		offline = s.group.present == 0
	}
	d := debt{seq: seq, sub: sub, expiry: expiry, doubt: doubt, stated: doubt == Dropped, offline: offline, queued: offline || s.depth > 0}
	if doubt == Sent {
		q.ahead, s.latest = append(q.ahead, d), q
	} else {
		q.behind, s.latest = append(q.behind, d), nil
	}
	if !q.listed {
		if len(s.queues) == cap(s.queues) {
			s.queues = slices.Grow(slices.DeleteFunc(s.queues, (*queue).delist), len(s.queues)/2)
		}
		q.listed, s.queues = true, append(s.queues, q)
	}
	lane.sub = sub
	m.facts |= heard | routed
	m.debts++
	l.owed++
	return lane
}

// delist reports whether q is empty, and so can leave its subscriber's list.
func (q *queue) delist() bool {
	q.listed = len(q.ahead)+len(q.behind) > 0
	return !q.listed
}

// release lets go of a message for one debt.
func (l *Linker) release(seq uint64, m *message) {
	if m.debts--; m.debts == 0 && seq < l.first {
		delete(l.old, seq)
	}
}

// dropped takes the broker's word that it dropped a message. A line without a
// topic is about the latest one, and those that follow until the queue moves.
func (l *Linker) dropped(row int, h tracefmt.Head, step *Step) {
	s, topic, reason := l.readers[step.Session], l.topicAt[row], Dropped
	cause := l.batch.AttrsAt(row).Cause()
	if h.Type == tracefmt.Denied {
		reason = Refused
	} else if cause == tracefmt.CauseTooLarge {
		reason = TooLarge
	}
	var q *queue
	if extra := l.topics[topic].extra; extra != nil {
		q = extra.latestFor(s, l.batch.Names.Get(l.batch.Group[row]))
	} else if s != nil && topic == 0 {
		q, s.dropping = s.latest, s.dropping || cause == tracefmt.CauseQueueFull
	}
	if q != nil && len(q.ahead) > 0 {
		d := q.ahead[len(q.ahead)-1]
		d.doubt, d.stated = reason, true
		q.ahead, q.behind = q.ahead[:len(q.ahead)-1], append(q.behind, d)
		return
	}
	if s != nil && s.routed == l.next-1 && s.routed != 0 {
		return // that message is in doubt already
	}
	d := l.begin(topic, nil)
	d.Reason, d.Stated, d.Filter = reason, true, strings.Clone(l.batch.Names.Get(l.batch.Group[row]))
	d.To = Hop{
		Client: l.clients[step.Session], Time: unclock(l.now), Pos: l.batch.Pos[row],
		Session: step.Session, Source: l.batch.Source[row], QoS: h.QoS, Mark: step.Mark,
	}
	l.report(d)
}

// latestFor returns the queue with the newest debt to s, or else to a group, or nil.
func (t *topicExtra) latestFor(s *subscriber, group string) (latest *queue) {
	var found *lane
	if s != nil {
		found = t.laneOf(s)
	} else if group != "" && len(t.groups) == 1 {
		found = t.groups[0]
	}
	var newest uint64
	for i := 0; found != nil && i < len(found.queues); i++ {
		if q := found.queues[i]; q != nil && len(q.ahead) > 0 && q.ahead[len(q.ahead)-1].seq > newest {
			latest, newest = q, q.ahead[len(q.ahead)-1].seq
		}
	}
	return latest
}

// take appends to due, and removes, the debts of s that close accepts.
func (s *subscriber) take(due []debt, closes func(debt) bool) []debt {
	taken := func(d debt) bool {
		if !closes(d) {
			return false
		}
		due = append(due, d)
		return true
	}
	s.queues = slices.DeleteFunc(s.queues, func(q *queue) bool {
		q.ahead, q.behind = slices.DeleteFunc(q.ahead, taken), slices.DeleteFunc(q.behind, taken)
		if q.delist() {
			q.ahead, q.behind = nil, nil
		}
		return !q.listed
	})
	return due
}

// settle reports what is still owed to the ended subscriptions of s.
func (l *Linker) settle(s *subscriber) {
	l.writeOff(s.take(nil, func(d debt) bool { return d.sub.ended != 0 }))
}

func (l *Linker) settleBefore(seq uint64) {
	var due []debt
	l.eachSubscriber(func(s *subscriber) { due = s.take(due, func(d debt) bool { return d.seq < seq }) })
	l.writeOff(due)
}

func (l *Linker) settleOlderHalf() {
	all := make([]uint64, 0, l.owed)
	l.eachSubscriber(func(s *subscriber) {
		if l.declared[s.source].Has(tracefmt.ShowsCloses) {
			l.rest(s, l.now)
		}
		s.take(nil, func(d debt) bool {
			all = append(all, d.seq)
			return false
		})
	})
	slices.Sort(all)
	l.settleBefore(all[len(all)/2] + 1)
}

func (l *Linker) writeOff(due []debt) {
	slices.SortStableFunc(due, func(a, b debt) int { return cmp.Compare(a.seq, b.seq) })
	for i := range due {
		d := &due[i]
		m := l.message(d.seq)
		if reason := l.reasonFor(d, m); reason != Sent {
			l.miss(m, d.sub.owner, d.sub.filter, reason, reason == Refused || d.stated)
		}
		l.release(d.seq, m)
	}
	l.owed -= len(due)
}

// miss reports that s, unless it is nil, was sent no copy of m.
func (l *Linker) miss(m *message, s *subscriber, filter string, reason Reason, stated bool) {
	d := l.begin(m.topic, m)
	if d.Filter, d.Reason, d.Stated = filter, reason, stated; s != nil {
		d.To.Client, d.To.Session, d.To.Source, d.Depth = l.clients[s.id], s.id, s.source, s.depth
	}
	l.report(d)
}
