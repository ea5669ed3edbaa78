package delivery

import (
	"slices"
	"sort"

	"github.com/msgtrace/msgtrace/internal/base/big"
	"github.com/msgtrace/msgtrace/internal/base/mqtt"
)

// Many subscribers that get none of many messages, such as abandoned sessions, would cost
// an expected copy for each pair. So such a subscription goes dormant: its filter's
// messages are listed once for all, in a feed, and it keeps only where it began. Copies
// become expected when something happens to the subscriber. The rest are judged in runs.

const (
	// A subscription goes dormant if its owner is offline or is due the dormantAfter-th
	// message since its last copy, and leastAudience subscribers want that one.
	dormantAfter, leastAudience = 3, 16
	// maxDormant bounds those of one subscriber, which are searched for each of its copies.
	maxDormant = 8
)

// feed lists the messages that match a filter at one broker.
type feed struct {
	brokerKey
	entries []uint64 // their numbers
	dormant []*dormancy
}

// from returns the index of the first entry at seq or later. Each entry has a number of
// its own, so in a feed that has most messages the two ends leave little to search.
func (f *feed) from(seq uint64) int {
	n := len(f.entries)
	if n == 0 || seq > f.entries[n-1] {
		return n
	}
	first, last := f.entries[0], f.entries[n-1]
	seq = max(seq, first)
	lo, hi := max(0, n-1-int(last-seq)), min(n, int(seq-first))
	return lo + sort.Search(hi-lo, func(i int) bool { return f.entries[lo+i] >= seq })
}

// dormancy stands for the copies of a feed's messages from first on.
type dormancy struct {
	sub   *subscription
	feed  *feed
	index int // in feed.dormant
	first uint64
	woken []uint64 // messages that have become expected copies since
	// busy has the messages from which on its owner had copies open, and then none, in turn.
	busy []uint64
}

// period returns how often its owner had become busy or ready when a message came. It is odd while it was busy.
func (d *dormancy) period(seq uint64) int {
	changes, _ := slices.BinarySearch(d.busy, seq+1)
	return changes
}

// noteBusy notes whether s, which is dormant, has copies open from now on.
func (l *Linker) noteBusy(s *subscriber, busy bool) {
	for _, d := range s.rare.dormant {
		switch n := len(d.busy); {
		case busy == (n%2 == 1):
		case n > 0 && d.busy[n-1] == l.next:
			d.busy = d.busy[:n-1]
		default:
			d.busy = append(d.busy, l.next)
		}
	}
}

// feeds holds those that have a dormant subscription.
type feeds struct {
	byFilter map[brokerKey]*feed
	fed      mqtt.Trie[*feed]
	all      []*feed // in order of appearance, with some that have ended
	matching []*feed // the present message
}

// dormantFor returns the dormancy of s that matches a topic, or nil.
func (s *subscriber) dormantFor(topic string) *dormancy {
	for _, d := range s.rare.dormant {
		if mqtt.Match(d.feed.name, topic) {
			return d
		}
	}
	return nil
}

// restIfUnserved makes a message's recipient dormant if it has long been sent nothing, and reports whether it did.
func (l *Linker) restIfUnserved(r recipient, seq uint64) bool {
	s := r.best.owner
	s.unserved = min(s.unserved+1, dormantAfter)
	if s.online && s.unserved < dormantAfter || r.filters > 1 || !l.mayGoDormant(s, r.best) {
		return false
	}
	l.makeDormant(r.best, seq)
	return true
}

// mayGoDormant reports whether nothing but its own events can change what s is owed by sub.
func (l *Linker) mayGoDormant(s *subscriber, sub *subscription) bool {
	plain := s.group() == nil && !s.isBridge && len(l.clusters) == 1 && !s.dropping
	_, pattern := mqtt.Shared(sub.filter)
	overlaps := func(d *dormancy) bool { return mqtt.Overlap(d.feed.name, pattern) }
	return plain && (!s.online || s.depth == 0) && len(s.rare.dormant) < maxDormant && !slices.ContainsFunc(s.rare.dormant, overlaps)
}

// makeDormant has a subscription follow its feed from the present message on.
func (l *Linker) makeDormant(sub *subscription, seq uint64) {
	_, pattern := mqtt.Shared(sub.filter)
	key := brokerKey{sub.owner.broker, pattern}
	f := l.feeds.byFilter[key]
	if f == nil {
		f = &feed{brokerKey: key}
		l.feeds.byFilter[key] = f
		l.feeds.fed.Add(pattern, f)
		l.feeds.all = append(l.feeds.all, f)
		l.feeds.matching = append(l.feeds.matching, f)
	}
	d := &dormancy{sub: sub, feed: f, index: len(f.dormant), first: seq}
	f.dormant = append(f.dormant, d)
	sub.owner.edit().dormant = append(sub.owner.rare.dormant, d)
	l.removeFilter(pattern, sub)
}

// findFeeds lists those that match a message, and returns how many dormant subscriptions they have.
func (l *Linker) findFeeds(m *message, topic string) (dormant int) {
	all := l.feeds.fed.AppendMatches(l.feeds.matching[:0], topic)
	l.feeds.matching = all[:0]
	for _, f := range all {
		if f.broker == l.brokers[m.source] {
			l.feeds.matching = append(l.feeds.matching, f)
			dormant += len(f.dormant)
		}
	}
	return dormant
}

// addToFeeds enters a message in those that match.
func (l *Linker) addToFeeds(seq uint64, m *message) {
	for _, f := range l.feeds.matching {
		f.entries = big.Append(f.entries, seq)
		l.hold(m)
		if m.is(secondTry) {
			l.checkDormantTries(f, m)
		}
	}
}

// copyOf returns the expected copy that d stands for.
func (l *Linker) copyOf(d *dormancy, seq uint64, m *message) expectedCopy {
	e := expectation(recipient{d.sub, 1}, seq, l.obstacle(d.sub, m))
	e.queued = e.offline || d.period(seq)%2 == 1
	return e
}

func (l *Linker) expectFromFeed(d *dormancy, seq uint64) {
	m := l.message(seq)
	l.expect(l.copyOf(d, seq, m), m)
}

// wake turns all that is dormant for s into expected copies.
func (l *Linker) wake(s *subscriber) {
	for _, d := range s.rare.dormant {
		slices.Sort(d.woken)
		for _, seq := range d.feed.entries[d.feed.from(d.first):] {
			if _, woken := slices.BinarySearch(d.woken, seq); !woken {
				l.expectFromFeed(d, seq)
				s.owed.routed = max(s.owed.routed, seq)
			}
		}
		l.addFilter(d.feed.name, d.sub)
		l.leaveFeed(d)
	}
	s.edit().dormant, s.unserved = nil, 0
}

func (l *Linker) leaveFeed(d *dormancy) {
	f := d.feed
	last := f.dormant[len(f.dormant)-1]
	f.dormant[d.index], last.index = last, d.index
	f.dormant = f.dormant[:len(f.dormant)-1]
	if len(f.dormant) > 0 {
		return
	}
	l.dropEntries(f, len(f.entries))
	l.feeds.fed.Remove(f.name, f)
	delete(l.feeds.byFilter, f.brokerKey)
	if len(l.feeds.all) > 2*len(l.feeds.byFilter) {
		l.feeds.all = slices.DeleteFunc(l.feeds.all, func(f *feed) bool { return len(f.dormant) == 0 })
	}
}

func (l *Linker) dropEntries(f *feed, n int) {
	from := 0
	if l.finished {
		from = min(n, f.from(l.first)) // there is no more use for the room of old messages
	}
	for _, seq := range f.entries[from:n] {
		l.release(seq, l.message(seq))
	}
	l.expected -= n
	f.entries = slices.Clone(f.entries[n:])
}

// wakeOverlapping wakes the owners of some subscriptions that also have a dormant one for a
// topic, so that they expect one copy and not two. It reports whether there were any.
func (l *Linker) wakeOverlapping(subs []*subscription, topic string) (woke bool) {
	for _, sub := range subs {
		if sub.owner.dormantFor(topic) != nil {
			l.wake(sub.owner)
			woke = true
		}
	}
	return woke
}

// wakeTopic makes the recent messages of one topic expected, since s is being sent one of them.
// A subscriber that is busy is sent more than that, and wakes whole.
func (l *Linker) wakeTopic(s *subscriber, id topicID) {
	if s.depth > 0 {
		l.wake(s)
		return
	}
	t, d := l.topic(id), s.dormantFor(l.topicName(id))
	if d == nil {
		return
	}
	in := t.addInbox(s).details()
	before := len(d.woken)
	for seq := t.newest; seq >= max(l.first, d.first) && seq > in.woken; seq = back(seq, l.at(seq).previous) {
		if l.brokers[l.at(seq).source] == d.feed.broker {
			d.woken = append(d.woken, seq)
		}
	}
	in.woken = t.newest
	for _, seq := range slices.Backward(d.woken[before:]) {
		l.expectFromFeed(d, seq)
	}
}
