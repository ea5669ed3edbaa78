package delivery

import (
	"github.com/msgtrace/msgtrace/flow/step"
	"github.com/msgtrace/msgtrace/internal/base/mqtt"
	"github.com/msgtrace/msgtrace/internal/base/names"
	"github.com/msgtrace/msgtrace/session"
)

// warmRows is how many rows are prepared at once: few enough for the nearest cache.
const warmRows = 256

// warmer brings into the cache what the next rows will need. In a loop of their own
// the misses overlap, and the more so the shorter it is. So each step has one.
type warmer struct {
	recent  [4096]topicID // those that are there already, by their lowest bits
	cold    [warmRows + 1]topicID
	senders [warmRows + 1]session.ID
	topics  [warmRows]*topic
	names   [2 * warmRows]string
	keys    [warmRows]names.Fingerprint
	sum     uint64 // keeps the compiler from dropping the loads
}

// warm prepares the rows from lo up to hi. changes begin at lo.
func (l *Linker) warm(lo, hi int, steps []step.Step, changes []session.Change) {
	w := &l.warmer
	n := w.listCold(l.topicAt[lo:hi], steps[lo:hi])
	l.warmTopics(w.cold[:n])
	for _, id := range w.senders[:n] {
		w.sum += uint64(len(l.account.Client(id)))
	}
	l.warmFilters(w.names[:n], hi, changes)
}

// listCold lists the topics that were not in the latest rows, with their clients, and counts them.
func (w *warmer) listCold(topics []topicID, steps []step.Step) (n int) {
	for row, id := range topics {
		recent := &w.recent[int(id)%len(w.recent)]
		w.cold[n], w.senders[n] = id, steps[row].Session
		n += int(min(id^*recent, id, 1)) // a branch would often be mispredicted
		*recent = id
	}
	return n
}

func (l *Linker) warmTopics(ids []topicID) {
	var sum uint64
	topics, names := l.warmer.topics[:len(ids)], l.warmer.names[:len(ids)]
	for i, id := range ids {
		topics[i] = l.topic(id)
	}
	for i, id := range ids {
		names[i] = l.topicName(id)
	}
	for _, t := range topics {
		sum += t.newest
	}
	for _, name := range names {
		if name != "" {
			sum += uint64(name[0] + name[len(name)-1])
		}
	}
	for _, t := range topics {
		if t.more != nil {
			sum += t.more.retained
		}
	}
	for ahead := range uint64(len(ids)) {
		sum += uint64(l.at(l.next + ahead).flow)
	}
	l.warmer.sum += sum
}

// warmFilters prepares the look-ups of some topics, and of the filters that change before the row hi.
func (l *Linker) warmFilters(inTrie []string, hi int, changes []session.Change) {
	keys := l.warmer.keys[:0]
	for i := 0; i < min(len(changes), warmRows) && changes[i].Row < hi; i++ {
		if c := &changes[i]; c.Kind != session.Subscribed && c.Kind != session.Unsubscribed {
			continue
		} else if _, pattern := mqtt.Shared(c.Subscription.Filter); isTopic(pattern) {
			keys = append(keys, l.brokers[c.Source].keyOf(pattern))
		} else {
			inTrie = append(inTrie, pattern)
		}
	}
	l.ids.Warm(keys)
	l.subscribed.trie.Warm(inTrie)
}
