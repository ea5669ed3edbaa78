package analyze

import (
	"time"

	"github.com/msgtrace/msgtrace/flow"
	"github.com/msgtrace/msgtrace/tracefmt"
)

// clockWatch is an Observer that watches how time passes in each source, and bounds
// the offsets between their clocks.
type clockWatch struct {
	paces  []pace // by source
	events int64
	delays map[[2]tracefmt.SourceID]*delay
}

// pace is how time has passed in one source.
type pace struct {
	first, last tracefmt.Time
	count       int64
	among       int64 // the events of all sources at its last one
	back        Occurrences
	furthest    time.Duration // of the steps back
	silent      Occurrences
	longest     time.Duration // of the silences
}

// delay is the least time from a cause in one source to its effect in another.
// The effect's clock is ahead by no more than that.
type delay struct {
	least    time.Duration
	reversed Occurrences // effects that were stamped before their cause
}

const (
	// jitter is how far the lines of a log may be out of order, as threads share it.
	jitter = time.Second
	// A source has fallen silent if it has no event for silentTime, though it would
	// have had silentEvents at its rate so far, while the others kept half their rate.
	silentTime   = 30 * time.Second
	silentEvents = 100
)

// stamp is an event's time and place.
type stamp struct {
	Time tracefmt.Time
	Place
}

// order tells that cause certainly happened before effect. Pairs from one source,
// or without times, are ignored.
func (c *clockWatch) order(cause, effect stamp) {
	d, ok := effect.Time.Since(cause.Time)
	if !ok || cause.Source == effect.Source {
		return
	}
	key := [2]tracefmt.SourceID{cause.Source, effect.Source}
	known := c.delays[key]
	if known == nil {
		if known = (&delay{least: d}); c.delays == nil {
			c.delays = map[[2]tracefmt.SourceID]*delay{}
		}
		c.delays[key] = known
	}
	if known.least = min(known.least, d); d < 0 {
		known.reversed.Add(effect.Time, effect.Place)
		known.reversed.Cite(cause.Place)
	}
}

// disagree reports whether some effect was stamped that much before its cause.
func (c *clockWatch) disagree(by time.Duration) bool {
	for _, d := range c.delays {
		if d.least <= -by {
			return true
		}
	}
	return false
}

// Events implements Observer.
func (c *clockWatch) Events(v *View) {
	if v.tracker == nil { // records, whose order means nothing
		return
	}
	c.paces = grown(c.paces, len(v.Sources))
	paces, sources := c.paces, v.Source[:v.Len()]
	for row, now := range v.Time {
		p := &paces[sources[row]]
		if uint64(now-p.last+tracefmt.Time(jitter)) > uint64(jitter+silentTime) || p.count == 0 {
			c.jump(v, row, p)
		}
		p.last, p.count, p.among = now, p.count+1, c.events+int64(row)
	}
	c.events += int64(v.Len())
}

// jump looks at an event whose time is far from the last one of its source.
func (c *clockWatch) jump(v *View, row int, p *pace) {
	now, src := v.Time[row], &v.Sources[v.Source[row]]
	d, timed := now.Since(p.last)
	switch {
	case p.count == 0:
		p.first = now
	case !timed || src.Has(tracefmt.Unordered) || v.Head[row].Type >= tracefmt.Gap:
	case d < 0 && -d > jitter+src.Resolution:
		p.back.Add(now, v.Place(row))
		p.furthest = max(p.furthest, -d)
	case p.misses(d, c.events+int64(row)):
		p.silent.Add(p.last, v.Place(row))
		p.silent.Last, p.longest = now, max(p.longest, d)
	}
}

// misses reports whether a silence of d is out of the ordinary, when all sources have had events.
func (p *pace) misses(d time.Duration, events int64) bool {
	span, timed := p.last.Since(p.first)
	if !timed || d < silentTime || p.count < silentEvents {
		return false
	}
	share, others := d.Seconds()/max(span.Seconds(), 1), float64(events-p.among)
	return float64(p.count)*share >= silentEvents && others > max(silentEvents, float64(p.among-p.count)*share/2)
}

// Flow implements Observer.
func (*clockWatch) Flow(*flow.Flow, bool) {}

// End implements Observer.
func (*clockWatch) End(tracefmt.Info) {}
