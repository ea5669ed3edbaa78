package delivery

import (
	"cmp"
	"slices"

	"github.com/msgtrace/msgtrace/tracefmt"
)

// take removes the expected copies of s that chosen accepts, and appends them to taken.
func (s *subscriber) take(taken []expectedCopy, chosen func(expectedCopy) bool) []expectedCopy {
	if s.owed == nil {
		return taken
	}
	move := func(e expectedCopy) bool {
		if !chosen(e) {
			return false
		}
		taken = append(taken, e)
		return true
	}
	for q := s.owed.queues; q != nil; {
		next := q.next
		q.due = slices.DeleteFunc(q.due, move)
		q.unlikely = slices.DeleteFunc(q.unlikely, move)
		if q.empty() {
			q.due, q.unlikely = nil, nil
			s.owed.delist(q)
		}
		q = next
	}
	return taken
}

// settleEnded reports what is still expected by the ended subscriptions of s.
func (l *Linker) settleEnded(s *subscriber) {
	l.settle(s.take(nil, func(e expectedCopy) bool { return e.sub.ended != 0 }))
}

func (l *Linker) settleBefore(seq uint64) {
	queued := l.expected
	for _, f := range l.feeds.all {
		queued -= len(f.entries)
	}
	missing := make([]expectedCopy, 0, queued)
	l.eachSubscriber(func(s *subscriber) {
		missing = s.take(missing, func(e expectedCopy) bool { return e.seq < seq })
	})
	l.settle(missing)
	for _, f := range l.feeds.all {
		l.settleFeed(f, seq)
	}
}

func (l *Linker) settleOlderHalf() {
	all := make([]uint64, 0, l.expected)
	for _, f := range l.feeds.all {
		all = append(all, f.entries...)
	}
	l.eachSubscriber(func(s *subscriber) {
		if l.declared[s.source].Has(tracefmt.ShowsCloses) {
			l.noteIdle(s, l.now)
		}
		s.take(nil, func(e expectedCopy) bool {
			all = append(all, e.seq)
			return false
		})
	})
	slices.Sort(all)
	l.settleBefore(all[len(all)/2] + 1)
}

// settle gives up on some expected copies, and reports each with its reason.
func (l *Linker) settle(missing []expectedCopy) {
	slices.SortStableFunc(missing, func(a, b expectedCopy) int { return cmp.Compare(a.seq, b.seq) })
	for i := range missing {
		e := &missing[i]
		m := l.message(e.seq)
		l.reportMissing(e, l.reasonFor(e, m), 0)
		l.release(e.seq, m)
	}
	l.expected -= len(missing)
}

// reportMissing reports a copy that was not sent, which stands for some others too. Sent means that it was never due.
func (l *Linker) reportMissing(e *expectedCopy, reason Reason, others int64) {
	if reason == Sent {
		return
	}
	m := l.message(e.seq)
	d := l.missing(m, e.sub.owner, e.sub.filter, reason)
	d.Stated = d.Stated || e.stated
	d.Away, d.Others = e.offline, others
	l.send(d, m, nil)
}
