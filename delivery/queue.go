package delivery

import "github.com/msgtrace/msgtrace/internal/base/big"

// queue holds the expected copies of one inbox and QoS, oldest first: those that should
// come next, and those that the broker passed over or is not likely to send.
type queue struct {
	due, unlikely []expectedCopy
	sibling       *queue          // in its inbox, or among the spare ones
	prev, next    *queue          // in its subscriber's list, if listed
	room          [1]expectedCopy // behind due at first, as most hold no more
	qos           uint8
	listed        bool
}

func (q *queue) empty() bool { return len(q.due)+len(q.unlikely) == 0 }

// takeDue takes out a copy that was sent. Those before it were skipped.
func (q *queue) takeDue(sent int) {
	for _, e := range q.due[:sent] {
		e.skipped = true
		q.unlikely = append(q.unlikely, e)
	}
	if sent == len(q.due)-1 {
		q.due = q.due[:0]
	} else {
		q.due = q.due[sent+1:]
	}
}

// addQueue returns an inbox's queue for a QoS, and gives it one if it has none. Most are
// empty again at once, so a few pass from inbox to inbox and stay in the processor's cache.
func (l *Linker) addQueue(in *inbox, qos uint8) *queue {
	if q := in.queue(qos); q != nil {
		return q
	}
	q := l.spareQueues
	if q == nil {
		q = big.New[queue]()
		q.due = q.room[:0]
	}
	l.spareQueues = q.sibling
	q.qos, q.sibling = qos, in.queues
	in.queues = q
	return q
}

// removeQueue takes an empty queue from its inbox and its subscriber.
func (l *Linker) removeQueue(q *queue, in *inbox, s *subscriber) {
	link := &in.queues
	for *link != q {
		link = &(*link).sibling
	}
	*link = q.sibling
	s.owed.delist(q)
	q.sibling = l.spareQueues
	l.spareQueues = q
	l.releaseBacklog(s)
}
