package delivery

import (
	"time"

	"github.com/msgtrace/msgtrace/tracefmt"
)

// expectedCopy is a message that a subscription calls for. The compiler keeps
// a struct in registers only if none of its parts has more than four fields.
type expectedCopy struct {
	seq uint64
	sub *subscription
	prospects
	circumstances
}

type prospects struct {
	filters  uint8  // that matched
	obstacle Reason // why it is not likely to be sent, or Sent
	stated   bool   // the broker gave the obstacle
}

type circumstances struct {
	offline bool // the subscriber was away
	queued  bool // it was away, or busy with other messages
	skipped bool // it got a later message of the same queue
}

func (e *expectedCopy) expired(m *message, now tracefmt.Time) bool {
	return m.expiry > 0 && e.queued && now-m.time >= tracefmt.Time(m.expiry)*tracefmt.Time(time.Second)
}

// expectation returns the copy that a subscription calls for, as things stand with its owner.
func expectation(r recipient, seq uint64, obstacle Reason) expectedCopy {
	s := r.best.owner
	offline := !s.online
	if g := s.group(); g != nil {
		offline = g.present == 0
	}
	return expectedCopy{
		seq: seq, sub: r.best,
		prospects:     prospects{filters: r.filters, obstacle: obstacle, stated: obstacle == Dropped},
		circumstances: circumstances{offline: offline, queued: offline || s.depth > 0},
	}
}

// expect queues a copy of m for its subscription's owner, and returns its inbox.
func (l *Linker) expect(e expectedCopy, m *message) *inbox {
	s := e.sub.owner
	in := l.topic(m.topic).addInbox(s)
	in.sub, in.filters = e.sub, e.filters
	q := l.addQueue(in, min(m.qos, e.sub.qos))
	if e.obstacle == Sent {
		q.due = append(q.due, e)
		s.owed.latest = q
	} else {
		q.unlikely = append(q.unlikely, e)
		s.owed.latest = nil
	}
	s.owed.list(q)
	l.hold(m)
	return in
}

// hold keeps a message for one more expected copy.
func (l *Linker) hold(m *message) {
	m.flags |= accounted | routed
	m.expected++
	l.expected++
}

// release lets go of a message for one expected copy.
func (l *Linker) release(seq uint64, m *message) {
	m.expected--
	if m.expected == 0 && seq < l.first {
		l.old.remove(seq)
		delete(l.passages, m.flow)
		delete(l.firstTries, m.flow)
	}
}
