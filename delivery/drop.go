package delivery

import (
	"strings"

	"github.com/msgtrace/msgtrace/flow/step"
	"github.com/msgtrace/msgtrace/tracefmt"
)

// dropped takes the broker's word that it dropped a message. A line without a
// topic is about the latest one, and those that follow until the queue moves.
func (l *Linker) dropped(row int, h *tracefmt.Head, st *step.Step) {
	s, topic := l.subscribers[st.Session], l.topicAt[row]
	if s != nil && s.rare.dormant != nil {
		l.wake(s)
	}
	group, cause := l.batch.Names.Get(l.batch.Group[row]), l.batch.AttrsAt(row).Cause()
	reason := Dropped
	if h.Type == tracefmt.Denied {
		reason = Refused
	} else if cause == tracefmt.CauseTooLarge {
		reason = TooLarge
	}
	count, _ := l.batch.AttrsAt(row).Num(tracefmt.KeyCount)
	q := l.topic(topic).latestQueue(s, group)
	if s != nil && topic == 0 {
		q = l.backlogOf(s).latest
		s.dropping = s.dropping || cause == tracefmt.CauseQueueFull
	}
	if q != nil && len(q.due) > 0 {
		q.dropLast(reason)
		return
	}
	if s != nil && s.owed != nil && s.owed.routed == l.next-1 && s.owed.routed != 0 {
		return // that message has an obstacle already
	}
	d := l.begin(topic, nil)
	d.Reason, d.Stated, d.Filter = reason, true, strings.Clone(group)
	d.Others = max(count-1, 0)
	d.To = Hop{
		Client: l.account.Client(st.Session), Time: unclock(l.now), Pos: l.batch.Pos[row],
		Session: st.Session, Source: l.batch.Source[row], QoS: h.QoS, Mark: st.Mark,
	}
	l.report(d)
}

func (q *queue) dropLast(reason Reason) {
	last := len(q.due) - 1
	e := q.due[last]
	e.obstacle, e.stated = reason, true
	q.due = q.due[:last]
	q.unlikely = append(q.unlikely, e)
}

// latestQueue returns the queue with the newest copy that is due to s, or else to a group, or nil.
func (t *topic) latestQueue(s *subscriber, group string) (latest *queue) {
	var in *inbox
	if s != nil {
		in = t.inboxOf(s)
	} else if group != "" && len(t.rare().groups) == 1 {
		in = t.rare().groups[0]
	}
	if in == nil {
		return nil
	}
	var newest uint64
	for q := in.queues; q != nil; q = q.sibling {
		if len(q.due) > 0 && q.due[len(q.due)-1].seq > newest {
			latest, newest = q, q.due[len(q.due)-1].seq
		}
	}
	return latest
}
