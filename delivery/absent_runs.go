package delivery

import (
	"maps"
	"slices"

	"github.com/msgtrace/msgtrace/internal/base/mqtt"
	"github.com/msgtrace/msgtrace/session"
	"github.com/msgtrace/msgtrace/tracefmt"
)

// Many clients that are away from many messages, such as sleeping sensors that follow one
// broadcast, would cost a Delivery for each pair. So under Options.Totals they form a crowd,
// which counts its filter's messages once for all. Each absence reports the difference as it leaves.

// crowd is the absences from one filter at one broker.
type crowd struct {
	brokerKey
	of      *absences
	size    int
	streaks []*streak
}

// placeInCrowd ties an absence to the crowd that counts its messages.
type placeInCrowd struct {
	crowd  *crowd
	starts []*milestone // its first message in each streak that the crowd had when it joined
	next   *absence     // of its subscriber's that are in a crowd
}

// streak counts the messages of a crowd that a filter and the checks treat alike.
type streak struct {
	kind messageKind
	// count is how many there were, and last the latest.
	count int64
	last  keptMessage
	// first is its very first message. next will be the next one, if somebody has joined since the last.
	first, next *milestone
}

// milestone is a message of a streak, and how many came before it.
type milestone struct {
	keptMessage
	before int64
}

// keptMessage is a message that has left the ring.
type keptMessage struct {
	message
	topicName string
}

// messageKind is what decides whether a missing copy is selected, besides its subscriber.
type messageKind struct {
	source   tracefmt.SourceID
	qos      uint8
	mark     session.Mark
	selected bool
}

func (l *Linker) kindOf(m *message) messageKind {
	kind := messageKind{source: m.source, qos: m.qos, mark: m.mark}
	if l.opts.Selects != nil {
		kind.selected = l.opts.Selects(&tracefmt.Event{
			Time: unclock(m.time), Head: tracefmt.Head{Type: tracefmt.Publish, Dir: tracefmt.Out, QoS: m.qos},
			Source: m.source, Topic: l.topicName(m.topic),
		}, l.declared)
	}
	return kind
}

// crowded returns the absence of s, which may be nil, that is in a crowd and matches a topic, or nil.
func (all *absences) crowded(s *subscriber, topic string) *absence {
	if s == nil {
		return nil
	}
	for a := s.rare.inCrowds; a != nil; a = a.next {
		if a.crowd.of == all && mqtt.Match(a.sub.filter, topic) {
			return a
		}
	}
	return nil
}

// joinCrowd has an absence counted with others, unless a message would then count twice for its client.
func (all *absences) joinCrowd(a *absence) {
	s, key := a.sub.owner, brokerKey{a.sub.owner.broker, a.sub.filter}
	own := 0
	for other := s.rare.inCrowds; other != nil; other = other.next {
		if other.crowd.of != all {
			continue
		}
		own++
		if own == maxDormant || mqtt.Overlap(other.sub.filter, key.name) {
			return
		}
	}
	if all.byFilter == nil {
		all.byFilter = map[brokerKey]*crowd{}
	}
	c := all.byFilter[key]
	if c == nil {
		c = &crowd{brokerKey: key, of: all}
		all.byFilter[key] = c
		all.crowds.Add(key.name, c)
	}
	c.size++
	a.placeInCrowd = &placeInCrowd{crowd: c, next: s.rare.inCrowds}
	for _, st := range c.streaks {
		if st.next == nil {
			st.next = new(milestone)
		}
		a.starts = append(a.starts, st.next)
	}
	s.edit().inCrowds = a
	all.trie.Remove(key.name, a)
}

// leaveCrowd reports what an absence has missed in its crowd. Each streak takes two
// Deliveries, so that its first and last time are known.
func (l *Linker) leaveCrowd(all *absences, a *absence) {
	c, s := a.crowd, a.sub.owner
	for i, st := range c.streaks {
		start := st.first
		if i < len(a.starts) {
			start = a.starts[i]
		}
		if start == st.next {
			continue
		}
		count := st.count - start.before
		l.missRun(&start.keptMessage, a, max(count-2, 0))
		if count > 1 {
			l.missRun(&st.last, a, 0)
		}
	}
	link := &s.rare.inCrowds
	for *link != a {
		link = &(*link).next
	}
	*link = a.next
	a.placeInCrowd = nil
	c.size--
	if c.size == 0 {
		all.crowds.Remove(c.name, c)
		delete(all.byFilter, c.brokerKey)
	}
}

func (l *Linker) missRun(m *keptMessage, a *absence, others int64) {
	d := l.missing(&m.message, a.sub.owner, a.sub.filter, a.reason)
	d.Topic, d.Others = m.topicName, others
	l.report(d)
}

// countInCrowds counts m for the crowds that match, and returns their size. Whoever
// sent or got m is first taken out, to be judged alone.
func (l *Linker) countInCrowds(all *absences, m *message, topic string) (size int) {
	var room [2]session.ID
	alone := append(room[:0], m.publisher, m.lastTo)
	if got := l.belated[m.flow]; got != nil {
		alone = append(alone, slices.Sorted(maps.Keys(got))...)
	}
	for _, id := range alone {
		if a := all.crowded(l.subscribers[id], topic); a != nil {
			l.leaveCrowd(all, a)
			all.trie.Add(a.sub.filter, a)
		}
	}
	all.matchingCrowds = all.crowds.AppendMatches(all.matchingCrowds[:0], topic)
	if len(all.matchingCrowds) == 0 {
		return 0
	}
	kept, kind := keptMessage{*m, topic}, l.kindOf(m)
	kept.topic = 0 // ids do not last
	for _, c := range all.matchingCrowds {
		c.streakOf(kind).add(&kept)
		size += c.size
	}
	m.flags |= accounted
	return size
}

func (c *crowd) streakOf(kind messageKind) *streak {
	for _, st := range c.streaks {
		if st.kind == kind {
			return st
		}
	}
	st := &streak{kind: kind, first: new(milestone)}
	st.next = st.first
	c.streaks = append(c.streaks, st)
	return st
}

func (st *streak) add(m *keptMessage) {
	if st.next != nil {
		*st.next = milestone{*m, st.count}
		st.next = nil
	}
	st.count++
	st.last = *m
}
