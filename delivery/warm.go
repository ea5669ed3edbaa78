package delivery

import (
	"github.com/msgtrace/msgtrace/internal/base/big"
	"github.com/msgtrace/msgtrace/internal/base/mqtt"
	"github.com/msgtrace/msgtrace/internal/base/names"
	"github.com/msgtrace/msgtrace/session"
	"github.com/msgtrace/msgtrace/tracefmt"
)

// warmRows is how many rows are prepared at once: few enough for the nearest cache.
const warmRows = 256

// warmer brings into the cache what the next rows will need. In a loop of their own
// the misses overlap, and the more so the shorter it is. So each step has one.
type warmer struct {
	coldTopics  big.Cold[topicID]
	coldClients big.Cold[session.ID]
	topics      [warmRows]*topic
	names       [2 * warmRows]string
	keys        [warmRows]names.Fingerprint
	// contents is by row, once some message has had a digest.
	contents    [warmRows]content
	hasContents bool
	sum         uint64 // keeps the compiler from dropping the loads
}

// warmClients prepares the names of a batch's clients.
func (l *Linker) warmClients() {
	var sum int
	for _, id := range l.warmer.coldClients.Among(l.account.Sessions) {
		sum += len(l.account.Client(id))
	}
	l.warmer.sum += uint64(sum)
}

// warm prepares the rows from lo up to hi. changes begin at lo.
func (l *Linker) warm(lo, hi int, changes []session.Change) {
	cold := l.warmer.coldTopics.Among(l.topicAt[lo:hi])
	l.warmTopics(cold)
	l.warmFilters(l.warmer.names[:len(cold)], hi, changes)
	l.warmer.hasContents = l.byDigest != nil
	if l.warmer.hasContents {
		l.warmDigests(lo, hi)
	}
}

// warmDigests reads the contents of some rows, and prepares the search for equal messages.
func (l *Linker) warmDigests(lo, hi int) {
	var room [warmRows]*uint64
	buckets := room[:0]
	for row := lo; row < hi; row++ {
		h, c := &l.batch.Head[row], &l.warmer.contents[row%warmRows]
		if h.Type != tracefmt.Publish {
			continue
		}
		*c = l.readContent(row, h)
		if h.Dir == tracefmt.In {
			buckets = append(buckets, l.bucket(l.topicAt[row], c.digest))
		}
	}
	var chains [warmRows]uint64
	for i, bucket := range buckets {
		chains[i] = *bucket
	}
	const steps = 2 // few chains are longer
	for range steps {
		for i, seq := range chains[:len(buckets)] {
			l.warmer.sum += l.at(seq).digest
			chains[i] = back(seq, *l.digestLink(seq))
		}
	}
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
		c := &changes[i]
		if c.Kind != session.Subscribed && c.Kind != session.Unsubscribed {
			continue
		}
		if _, pattern := mqtt.Shared(c.Subscription.Filter); isTopic(pattern) {
			keys = append(keys, l.brokers[c.Source].keyOf(pattern))
		} else {
			inTrie = append(inTrie, pattern)
		}
	}
	l.ids.Warm(keys)
	l.subscribed.trie.Warm(inTrie)
}
