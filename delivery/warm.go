package delivery

import (
	"github.com/msgtrace/msgtrace/flow/step"
	"github.com/msgtrace/msgtrace/internal/base/mqtt"
	"github.com/msgtrace/msgtrace/internal/base/names"
	"github.com/msgtrace/msgtrace/session"
	"github.com/msgtrace/msgtrace/tracefmt"
)

// warmRows is how many rows are prepared at once: few enough for the nearest cache.
const warmRows = 256

// warm brings into the cache what some rows will need. In a loop of their own the
// misses overlap, so each step from one table to the next has one.
func (l *Linker) warm(steps []step.Step, topics []topicID) {
	var sum uint64
	var rows [warmRows + 1]uint16
	n := 0
	for row, id := range topics {
		rows[n] = uint16(row)
		n += int(min(id, 1)) // a branch would often be mispredicted
	}
	var names [warmRows]string
	for i, row := range rows[:n] {
		names[i] = l.topicName(topics[row])
		sum += l.topic(topics[row]).newest + uint64(len(l.account.Client(steps[row].Session)))
	}
	for i, row := range rows[:n] {
		if name := names[i]; name != "" {
			sum += uint64(name[0] + name[len(name)-1])
		}
		if more := l.topic(topics[row]).more; more != nil {
			sum += more.second.cursor
		}
	}
	for ahead := range uint64(n) / 2 {
		sum += uint64(l.at(l.next + ahead).flow)
	}
	l.warmed = sum
}

// warmDirect does the same for the topics that are subscribed to before the row hi.
func (l *Linker) warmDirect(hi int, changes []session.Change) {
	var room [warmRows]names.Fingerprint
	keys := room[:0]
	for i := 0; i < len(changes) && changes[i].Row < hi && len(keys) < warmRows; i++ {
		if c := &changes[i]; c.Kind == session.Subscribed || c.Kind == session.Unsubscribed {
			if _, pattern := mqtt.Shared(c.Subscription.Filter); isTopic(pattern) {
				keys = append(keys, l.brokers[c.Source].keyOf(pattern))
			}
		}
	}
	l.ids.Warm(keys)
}

// warmRoutes does the same for the filters that the rows from lo up to hi will look up. changes begin at lo.
func (l *Linker) warmRoutes(lo, hi int, changes []session.Change) {
	var room [warmRows]string
	names := room[:0]
	for row := lo; row < hi; row++ {
		if l.topicAt[row] != 0 && l.batch.Head[row].Dir == tracefmt.In {
			names = append(names, l.topicName(l.topicAt[row]))
		}
	}
	for i := 0; i < len(changes) && changes[i].Row < hi && len(names) < warmRows; i++ {
		if kind := changes[i].Kind; kind == session.Subscribed || kind == session.Unsubscribed {
			names = append(names, changes[i].Subscription.Filter)
		}
	}
	l.subscribed.trie.Warm(names)
}
