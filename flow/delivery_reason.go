package flow

import (
	"slices"
	"time"

	"github.com/msgtrace/msgtrace/tracefmt"
)

// queuedTime is how old a message must be before an emptied queue counts against it.
const queuedTime = tracefmt.Time(200 * time.Millisecond)

// reasonFor tells why a debt was not paid. Sent means that it was never due.
func (l *Linker) reasonFor(d *debt, m *message) Reason {
	s, scope := d.sub.owner, d.sub.scope
	switch {
	case d.doubt == NearMiss && (d.sub.used || m.is(denied)), s.group != nil && m.is(stray):
		return Sent
	case m.is(denied):
		return Refused
	case d.stated || d.doubt == NoLocal || d.doubt == TooLarge:
		return d.doubt
	case !scope.whole() && !l.skippedInView(d, m), s.group != nil && s.group.open:
		return Unknown
	case d.doubt != Sent:
		return d.doubt
	}
	passed, end := s.passed(d, m, l.timeout(scope)), s.end
	if d.sub.ended != 0 {
		end = d.sub.until
		passed = passed && (d.skipped || end-m.time >= l.timeout(scope))
	} else if s.group != nil || !l.finished {
		end = l.now
	}
	switch overdue := end-m.time >= l.timeout(scope); {
	case m.time <= d.sub.since && passed:
		return SubscribedLate
	case d.expired(m, end):
		return Expired
	case m.qos > 0 && !m.is(taken) && m.to == 0 && (overdue || passed):
		return NotReleased
	case passed && s.orphans && m.source != s.source:
		return Unknown // the clocks may be too far apart to link its copy
	case passed && l.topics[m.topic].extra.muddled:
		return Unknown
	case passed && scope.unread > 0:
		scope.unread--
		return Unknown
	case d.queued && (d.offline && passed || s.emptied(m) || passed && s.deepest > 1):
		return Dropped
	case passed:
		return Unexplained
	case overdue && !d.offline && s.depth > 0 && (int64(s.depth) == s.receiveMax || s.depth == s.deepest && end-s.active >= l.timeout(scope)):
		return WindowFull
	case d.sub.ended != 0 && d.offline:
		return Discarded
	case d.sub.ended != 0:
		return Left
	case !l.finished:
		return Unknown
	}
	return Pending
}

func (l *Linker) timeout(s *scope) tracefmt.Time { return tracefmt.Time(l.opts.Timeout) + s.tick }

// skippedInView reports whether a debt was skipped on one recorded connection. A
// later copy on its topic shows that no filter of the recording hid it.
func (l *Linker) skippedInView(d *debt, m *message) bool {
	s, scope := d.sub.owner, d.sub.scope
	return d.skipped && s.connection != 0 && s.connection < m.flow && m.time > d.sub.since && !scope.damaged && scope.hidden&evidence == 0
}

// passed reports whether the broker went on without sending m to s.
func (s *subscriber) passed(d *debt, m *message, timeout tracefmt.Time) bool {
	if m.time+timeout < s.front[min(m.qos, d.sub.qos, 1)] || m.time < s.clear {
		return true
	}
	if s.group == nil {
		// Publishers on different nodes overtake each other, so a skip takes time to be sure.
		return d.skipped && max(s.end, s.active)-m.time >= d.sub.scope.slack()
	}
	// One busy member may hold a group's message while the others are idle.
	return s.group.present > 0 && !slices.ContainsFunc(s.group.order, func(o *member) bool { return o.present && m.time >= o.client.clear })
}

// emptied reports whether the broker worked off its queue for s, and m was not in it.
func (s *subscriber) emptied(m *message) bool {
	return m.source == s.source && m.time < s.drained && s.drainedUntil-m.time >= queuedTime
}

// review notes if a copy was probably linked to the wrong message.
func (l *Linker) review(m *message) {
	if m.is(routed) && m.to != 0 && m.qos > 0 && (!m.is(taken) || m.is(denied)) && (m.digest == 0 || m.is(common)) {
		l.topics[m.topic].extra.muddled = true
	}
}

// evict takes the oldest message out of the ring, and reports it if nobody has.
func (l *Linker) evict() {
	seq := l.first
	m := l.at(seq)
	if l.review(m); len(l.returned.byEnd)+len(l.joined.byEnd) > 0 {
		l.missAbsent(m)
	}
	if !m.is(heard) {
		reason, scope := Unknown, l.scopes[m.source]
		if m.is(denied) {
			reason = Refused
		} else if scope.whole() && scope.seen.Has(tracefmt.Subscribe, tracefmt.In) {
			reason = NoSubscriber
		}
		l.miss(m, nil, "", reason, reason == Refused)
	}
	if l.first++; m.debts > 0 {
		l.old[seq] = new(*m)
	}
}
