package delivery

import (
	"slices"
	"time"

	"github.com/msgtrace/msgtrace/evidence"
	"github.com/msgtrace/msgtrace/tracefmt"
)

// queuedTime is how old a message must be before an emptied queue counts against it.
const queuedTime = tracefmt.Time(200 * time.Millisecond)

// reasonFor tells why an expected copy was not sent. Sent means that it was never due.
func (l *Linker) reasonFor(e *expectedCopy, m *message) Reason {
	s := e.sub.owner
	switch {
	case e.obstacle == NearMiss && (e.sub.used || m.is(denied)), s.group() != nil && m.is(sentUnasked), !l.countsAsMissed(s, m):
		return Sent
	case m.is(denied):
		return Refused
	case e.queuedForEndedSession() && e.sub.owner.broker.showsOneHost():
		return l.inferReason(e, m)
	case e.stated || e.obstacle == NoLocal || e.obstacle == TooLarge:
		return e.obstacle
	case !e.sub.owner.broker.showsAllCopies() && !skippedInView(e, m), s.group() != nil && s.group().hasUnseen, e.sub.mayWithhold(m):
		return Unknown
	case e.obstacle != Sent:
		return e.obstacle
	}
	return l.inferReason(e, m)
}

// inferReason judges a copy that nothing stood in the way of, by what the subscriber got instead.
func (l *Linker) inferReason(e *expectedCopy, m *message) Reason {
	s, b := e.sub.owner, e.sub.owner.broker
	ended, timeout := e.sub.ended != 0, l.timeout(b)
	end := s.owed.end
	if ended {
		end = e.sub.until
	} else if s.group() != nil || !l.finished {
		end = l.now
	}
	overdue := end-m.time >= timeout
	passed := s.passed(e, m, timeout) && (!ended || e.skipped || overdue)
	// One that is ready gets a message at once. So if it left only later, that is not why it got none.
	stayedReady := ended && s.group() == nil && !e.queued && s.depth == 0 && s.active <= m.time && end-m.time >= b.slack()
	passed = passed || stayedReady
	switch {
	case passed && !e.sub.precedes(m):
		return SubscribedLate
	case e.expired(m, end):
		return Expired
	case ended && m.qos > 0 && m.lastTo == 0 && b.answered < m.time && b.answered != 0:
		return Unknown // the broker may not have read it yet
	case m.qos > 0 && !m.is(taken) && m.lastTo == 0 && (overdue || passed):
		return NotReleased
	case passed && s.gotUnlinked && m.source != s.source:
		return Unknown // the clocks may be too far apart to link its copy
	case passed && l.topic(m.topic).mislinked:
		return Unknown
	case passed && b.unread > 0:
		b.unread--
		return Unknown
	case e.queued && (passed && (e.offline || s.deepest > 1) || s.drainedWithout(m)):
		return Dropped
	case passed:
		return Unexplained
	case overdue && !e.offline && s.windowFull(end, timeout):
		return WindowFull
	case ended && e.offline && !e.sub.afterConnect:
		return NoSession // nothing says that its session was one to queue for
	case ended && e.offline:
		return Discarded
	case ended && m.qos > 0 && !m.is(taken) && m.lastTo == 0 && b.answered != 0:
		return Unknown // the broker may have turned it down
	case ended:
		return Left
	case !l.finished:
		return Unknown
	}
	return Pending
}

// skippedInView reports whether a copy was skipped on one recorded connection. A
// later copy on its topic shows that no filter of the recording hid it.
func skippedInView(e *expectedCopy, m *message) bool {
	s, b := e.sub.owner, e.sub.owner.broker
	connected := s.connection != 0 && s.connection < m.flow
	return e.skipped && connected && e.sub.precedes(m) && !b.damaged && b.shows.Has(evidence.NoneHidden)
}

// passed reports whether the broker went on without sending m to s.
func (s *subscriber) passed(e *expectedCopy, m *message, timeout tracefmt.Time) bool {
	gotMuchNewer := m.time+timeout < s.front[min(m.qos, e.sub.qos, 1)]
	if gotMuchNewer || m.time < s.owed.idleAfter {
		return true
	}
	if s.group() == nil {
		// Publishers on different nodes overtake each other, so a skip takes time to be sure.
		return e.skipped && max(s.owed.end, s.active)-m.time >= e.sub.owner.broker.slack()
	}
	// One busy member may hold a group's message while the others are idle.
	mayHold := func(other *member) bool { return other.present && m.time >= other.client.owed.idleAfter }
	return s.group().present > 0 && !slices.ContainsFunc(s.group().order, mayHold)
}

// drainedWithout reports whether the broker worked off its queue for s, and m was not in it.
func (s *subscriber) drainedWithout(m *message) bool {
	return m.source == s.source && m.time < s.owed.drained && s.owed.drainedUntil-m.time >= queuedTime
}

// windowFull reports whether s has as many copies open as it allows, or has long had as
// many as it ever did. No packet shows the broker's own limit.
func (s *subscriber) windowFull(end, timeout tracefmt.Time) bool {
	stuckAtDeepest := s.depth == s.deepest && end-s.active >= timeout
	return s.depth > 0 && (s.depth == s.receiveMax || stuckAtDeepest)
}

// review notes if a copy was probably linked to the wrong message.
func (l *Linker) review(m *message) {
	notTaken := m.qos > 0 && (!m.is(taken) || m.is(denied))
	linkedByOrder := m.lastTo != 0 && (m.digest == 0 || m.is(notUnique))
	if m.is(routed) && notTaken && linkedByOrder {
		l.topic(m.topic).mislinked = true
	}
}

// queuedForEndedSession reports whether a copy waited for one absent client, whose session is now over.
func (e *expectedCopy) queuedForEndedSession() bool {
	return e.offline && e.sub.ended != 0 && e.sub.owner.group() == nil && e.obstacle == Sent
}
