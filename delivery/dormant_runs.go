package delivery

import (
	"slices"
	"sort"

	"github.com/msgtrace/msgtrace/session"
)

// likeness is all but its age that decides why a message was not sent. Among messages
// that are alike, each Reason holds for one unbroken run.
type likeness struct {
	messageKind
	expiry    uint32
	flags     messageFlags
	unsent    bool
	mislinked bool
	publisher session.ID // if it is a dormant subscriber itself
	unlike    uint64     // the message, if it has to be judged by itself
}

func (l *Linker) likenessOf(seq uint64, smallestPacket uint32) likeness {
	m := l.message(seq)
	k := likeness{
		messageKind: l.kindOf(m), expiry: m.expiry, flags: m.flags & (denied | taken | superseded),
		unsent: m.lastTo == 0, mislinked: l.topic(m.topic).mislinked,
	}
	if s := l.subscribers[m.publisher]; s != nil && s.rare.dormant != nil {
		k.publisher = m.publisher
	}
	if m.is(secondTry) || l.exceeds(m, smallestPacket) {
		k.unlike = seq
	}
	return k
}

// groupAlike sorts some entries into feeds of one likeness, and says where each went if they are several.
func (l *Linker) groupAlike(entries []uint64, smallestPacket uint32) (alike []feed, groupOf []int32) {
	index, sizes := map[likeness]int32{}, []int{}
	groupOf = make([]int32, len(entries))
	var last likeness
	var group int32
	for at, seq := range entries {
		if k := l.likenessOf(seq, smallestPacket); at == 0 || k != last {
			if _, known := index[k]; !known {
				index[k] = int32(len(sizes))
				sizes = append(sizes, 0)
			}
			last, group = k, index[k]
		}
		groupOf[at] = group
		sizes[group]++
	}
	if len(sizes) == 1 {
		return []feed{{entries: entries}}, nil
	}
	for _, size := range sizes {
		alike = append(alike, feed{entries: make([]uint64, 0, size)})
	}
	for at, group := range groupOf {
		alike[group].entries = append(alike[group].entries, entries[at])
	}
	return alike, groupOf
}

// settleFeed gives up on the copies that a feed's messages before seq stand for.
func (l *Linker) settleFeed(f *feed, seq uint64) {
	var smallestPacket uint32
	for _, d := range f.dormant {
		if limit := d.sub.owner.maxPacket; limit > 0 && (smallestPacket == 0 || limit < smallestPacket) {
			smallestPacket = limit
		}
	}
	n := f.from(seq)
	alike, groupOf := l.groupAlike(f.entries[:n], smallestPacket)
	woken, ends := make([][]uint64, len(alike)), make([]runEnds, len(alike))
	for _, d := range f.dormant {
		slices.Sort(d.woken)
		settled, _ := slices.BinarySearch(d.woken, seq)
		for _, seq := range d.woken[:settled] {
			var i int32
			if groupOf != nil {
				i = groupOf[f.from(seq)]
			}
			woken[i] = append(woken[i], seq)
		}
		for i := range alike {
			l.settleAlike(d, alike[i].entries[alike[i].from(d.first):], woken[i], &ends[i])
			woken[i] = woken[i][:0]
		}
		d.first, d.woken = max(d.first, seq), d.woken[settled:]
		d.busy = d.busy[d.period(seq)/2*2:]
	}
	l.dropEntries(f, n)
}

// runEnds has how many messages were left after each of the last subscriber's first runs. The next one's often end close by.
type runEnds [4]int

// searchNear is sort.Search, and quick if the answer is near a guess.
func searchNear(n, guess int, isPast func(int) bool) int {
	lo, hi := 0, n
	for at, step := guess, 1; lo <= at && at < hi; step *= 2 {
		if isPast(at) {
			hi, at = at, at-step
		} else {
			lo, at = at+1, at+step
		}
	}
	return lo + sort.Search(hi-lo, func(i int) bool { return isPast(lo + i) })
}

// settleAlike reports d's copies of some messages that are alike, less those that were woken.
// Each run of one Reason takes two Deliveries, so that its first and last time are known.
func (l *Linker) settleAlike(d *dormancy, entries []uint64, woken []uint64, ends *runEnds) {
	b := d.sub.owner.broker
	judge := func(seq uint64) (expectedCopy, Reason) {
		m := l.message(seq)
		e := l.copyOf(d, seq, m)
		return e, l.reasonFor(&e, m)
	}
	for run := 0; len(entries) > 0; {
		if len(woken) > 0 && woken[0] == entries[0] {
			entries, woken = entries[1:], woken[1:]
			continue
		}
		before := b.unread
		first, reason := judge(entries[0])
		length, unread := 1, b.unread
		// An unread record excuses one copy, and is not used up by a look ahead.
		if unread == before {
			period := d.period(first.seq)
			isPastRun := func(i int) bool {
				if d.period(entries[i]) != period {
					return true
				}
				_, other := judge(entries[i])
				b.unread = unread
				return other != reason
			}
			length = len(entries)
			if isPastRun(length - 1) { // mostly all have one Reason
				left := &ends[min(run, len(ends)-1)]
				length = searchNear(length-1, length-*left, isPastRun)
				*left = len(entries) - length
			}
		}
		inRun, _ := slices.BinarySearch(woken, entries[length-1]+1)
		count, last := length-inRun, length-1
		for i := inRun - 1; i >= 0 && woken[i] == entries[last]; i-- {
			last--
		}
		l.reportMissing(&first, reason, int64(max(count-2, 0)))
		if count > 1 {
			e, _ := judge(entries[last])
			l.reportMissing(&e, reason, 0)
		}
		entries, woken = entries[length:], woken[inRun:]
		run++
	}
}
