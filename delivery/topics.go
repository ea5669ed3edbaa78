package delivery

import (
	"slices"
	"strings"

	"github.com/msgtrace/msgtrace/internal/base/big"
	"github.com/msgtrace/msgtrace/internal/base/mqtt"
	"github.com/msgtrace/msgtrace/internal/base/names"
	"github.com/msgtrace/msgtrace/tracefmt"
)

// topicID stands for a topic of one broker. 0 is none.
type topicID = tracefmt.NameID

// topic fills one cache line, as each PUBLISH visits one of very many.
type topic struct {
	newest uint64
	first  inbox // of the first client that was sent or owed a message
	more   *topicDetails
	early  uint32 // an index into earlyCopies.lists, or 0

	odd      bool // its name is not in its loose form
	replayed bool // a retained message was sent since topics were last dropped
	repeats  bool // a message was resent or had overlapping filters
	// mislinked means that a copy was linked, without a payload, to a message that the
	// broker never took. It was probably the copy of another.
	mislinked bool
}

// topicDetails is what only some topics need. It fills one cache line too.
type topicDetails struct {
	// The inboxes after the first.
	second   inbox
	others   *inboxList
	retained uint64
	rare     *topicRarities
}

// topicRarities is what only the topics of shared subscriptions and bridges need.
type topicRarities struct {
	groups []*inbox // among its others
	// local is the topic that a bridge sends under this name, if that is another.
	local string
	// bridge carried the messages from firstCarried to lastCarried, or some of them.
	bridge                    *bridge
	firstCarried, lastCarried uint64
}

var noRarities topicRarities

// rare returns them to be read, and edit to be changed.
func (t *topic) rare() *topicRarities {
	if t.more == nil || t.more.rare == nil {
		return &noRarities
	}
	return t.more.rare
}

func (t *topic) edit() *topicRarities {
	if t.details().rare == nil {
		t.more.rare = big.New[topicRarities]()
	}
	return t.more.rare
}

func (t *topic) details() *topicDetails {
	if t.more == nil {
		t.more = big.New[topicDetails]()
	}
	return t.more
}

// topicLabel is what a topic keeps for as long as it has an id.
type topicLabel struct {
	name   string
	direct *subscription // see filterTable
}

type topicTable struct {
	ids       names.Map[topicID] // by broker.keyOf
	topics    big.List[topic]
	labels    big.List[topicLabel]
	vacantIDs []topicID // the lowest last
	limit     int       // from how many on they are sifted

	memo    names.Memo[topicID]
	topicAt []topicID // by row
}

func newTopicTable() topicTable {
	t := topicTable{limit: recentMessages + keptTopics} // an earlier sift would seldom drop any
	t.topics.Extend(0)
	t.labels.Extend(0)
	return t
}

func (t *topicTable) topic(id topicID) *topic { return t.topics.At(uint32(id)) }

func (t *topicTable) label(id topicID) *topicLabel { return t.labels.At(uint32(id)) }

func (t *topicTable) topicName(id topicID) string { return t.label(id).name }

// A name that lasts can be kept without a copy.
const nameLasts, nameIsLent = true, false

// intern returns the id of a topic, whose key is given.
func (t *topicTable) intern(key names.Fingerprint, name string, lasts bool) topicID {
	id := t.ids.Get(key)
	if id != 0 {
		return id
	}
	if last := len(t.vacantIDs) - 1; last >= 0 {
		id, t.vacantIDs = t.vacantIDs[last], t.vacantIDs[:last]
	} else {
		id = topicID(t.topics.Add())
		t.labels.Add()
	}
	t.ids.Add(key, id)
	t.topic(id).odd = mqtt.Loose(name) != name
	if !lasts {
		name = strings.Clone(name)
	}
	t.label(id).name = name
	return id
}

// findTopics sets topicAt for the rows that are about a message.
func (l *Linker) findTopics(b *tracefmt.Batch) {
	known := l.memo.For(&b.Names)
	l.topicAt = slices.Grow(l.topicAt[:0], b.Len())[:b.Len()]
	for row, name := range b.Topic {
		l.topicAt[row] = known[name]
	}
	var room [warmRows]int
	unknown, oneBroker := room[:0], len(l.clusters) == 1
	for row, name := range b.Topic {
		// Both are 0 in a row without a topic, so one test passes those and the known ones.
		if settled := min(name, 1) == min(l.topicAt[row], 1); settled && (oneBroker || name == 0) {
			continue
		}
		if t := b.Head[row].Type; t == tracefmt.Publish || t == tracefmt.Dropped || t == tracefmt.Denied {
			unknown = append(unknown, row)
		}
		if len(unknown) == warmRows {
			l.internRows(b, unknown, known)
			unknown = unknown[:0]
		}
	}
	l.internRows(b, unknown, known)
}

// internRows looks up the topics of some rows together, so that their waits for memory overlap.
func (l *Linker) internRows(b *tracefmt.Batch, rows []int, known []topicID) {
	var keys [warmRows]names.Fingerprint
	for i, row := range rows {
		keys[i] = l.brokers[b.Source[row]].keyOf(b.Names.Get(b.Topic[row]))
	}
	l.ids.Warm(keys[:len(rows)])
	for i, row := range rows {
		l.topicAt[row] = l.intern(keys[i], b.Names.Get(b.Topic[row]), nameIsLent)
		known[b.Topic[row]] = l.topicAt[row]
	}
}

// forgetTopics drops the topics that nothing refers to.
func (l *Linker) forgetTopics() {
	if l.ids.Len() < l.limit {
		return
	}
	used := l.usedTopics()
	l.vacantIDs = l.vacantIDs[:0]
	for id := topicID(l.topics.Len()); id > 0; id-- {
		t := l.topic(id)
		used[id] = used[id] || t.replayed
		t.replayed = false
		if used[id] {
			continue
		}
		*t = topic{odd: t.odd}
		used[id] = l.label(id).direct != nil
		if !used[id] {
			*l.label(id) = topicLabel{}
			l.vacantIDs = append(l.vacantIDs, id)
		}
	}
	if l.topics.Len()-len(l.vacantIDs) < l.ids.Len() {
		l.ids.RemoveFunc(func(id topicID) bool { return !used[id] })
		l.memo.Forget()
	}
	l.limit = l.ids.Len() + max(keptTopics, l.subscribed.direct) // so that sifting stays linear
}

// usedTopics tells for each topic whether a message or a copy refers to it.
func (l *Linker) usedTopics() []bool {
	used := make([]bool, l.topics.Len()+1)
	for seq := l.first; seq < l.next; seq++ {
		used[l.at(seq).topic] = true
	}
	for m := range l.old.all {
		used[m.topic] = true
	}
	for i := range l.early {
		used[l.early[i].topic] = true
	}
	return used
}
