package flow

import (
	"slices"
	"time"

	"github.com/msgtrace/msgtrace/tracefmt"
)

// A copy on one node can come before its origin on another: the times tie, or the
// clocks differ. So a copy without an origin waits for one.
const (
	// exactLead is how long it waits. Only an equal payload can claim it so late.
	exactLead = tracefmt.Time(10 * time.Second)
	// startTime is how long, in slacks, a trace has copies of messages from before it.
	startTime = 3
	// maxWaiting bounds the copies that wait, for traces that hold no publishers.
	maxWaiting = 1 << 16
)

// waiting holds those copies.
type waiting struct {
	early      []outbound // oldest first; flow is 0 once one is reported
	passed     uint64     // how many came before early[0]
	waitsUntil tracefmt.Time
	lists      [][]uint64 // the numbers of one topic's copies
	vacant     []uint32   // in lists
}

// wait holds c back, and reports whether it could.
func (l *Linker) wait(c *outbound) bool {
	if c.time == 0 {
		return false
	}
	if len(l.early) == maxWaiting {
		l.stopWaiting(l.early[0].time + exactLead + 1)
	}
	t := &l.topics[c.topic]
	if n := len(l.vacant); t.waits == 0 && n > 0 {
		t.waits, l.vacant = l.vacant[n-1], l.vacant[:n-1]
	} else if t.waits == 0 {
		t.waits, l.lists = uint32(len(l.lists)), append(l.lists, nil)
	}
	l.lists[t.waits] = append(l.lists[t.waits], l.passed+uint64(len(l.early)))
	if l.early = append(l.early, *c); len(l.early) == 1 {
		l.waitsUntil = c.time + exactLead
	}
	return true
}

// claim offers a new message to the copies that wait on its topic.
func (l *Linker) claim(t *topic, m *message) {
	seq, scope, list := t.newest, l.scopes[m.source], l.lists[t.waits]
	l.credit += shortSearch
	from := 0
	if m.digest == 0 {
		from, _ = slices.BinarySearchFunc(list, m.time-scope.slack(), func(n uint64, since tracefmt.Time) int {
			return int(min(max(l.early[n-l.passed].time-since, -1), 1))
		})
	}
	kept, i := list[:from], from
	for ; i < len(list) && l.affords(i-from); i++ {
		c := &l.early[list[i]-l.passed]
		s, lead := l.readers[c.session], m.time-c.time
		if c.source != m.source && s.claimed != seq && c.fits(m) && (c.proves(m) || lead <= scope.slack()) {
			again := *c
			again.repeat, again.stale = First, m.time
			if l.match(s, &again) {
				s.claimed, s.lead, c.flow = seq, lead, 0
				if again.link == Inferred && lead > scope.tick && (c.time < l.start+startTime*scope.slack() || s.catchingUp || scope.damaged) {
					again.link = Ambiguous // its origin may well be outside the trace
				}
				l.deliver(s, &again)
				continue
			}
		}
		kept = append(kept, list[i])
	}
	l.setList(t, append(kept, list[i:]...))
	l.stopWaiting(0)
}

func (l *Linker) setList(t *topic, list []uint64) {
	if l.lists[t.waits] = list; len(list) == 0 {
		l.vacant, t.waits = append(l.vacant, t.waits), 0
	}
}

// stopWaiting reports the copies whose time is up, with what was known of them before.
func (l *Linker) stopWaiting(now tracefmt.Time) {
	done := 0
	for ; done < len(l.early) && (l.early[done].flow == 0 || l.early[done].time+exactLead < now); done++ {
		if c := &l.early[done]; c.flow != 0 {
			t := &l.topics[c.topic]
			l.setList(t, l.lists[t.waits][1:])
			l.deliver(l.readers[c.session], c)
		}
	}
	if l.passed += uint64(done); done == len(l.early) {
		l.early, l.waitsUntil = l.early[:0], 0
		return
	}
	l.early = l.early[done:]
	l.waitsUntil = l.early[0].time + exactLead
}
