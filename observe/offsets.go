package observe

import (
	"time"

	"github.com/msgtrace/msgtrace/delivery"
	"github.com/msgtrace/msgtrace/internal/base/big"
	"github.com/msgtrace/msgtrace/tracefmt"
)

// Stamp is an event's time and place.
type Stamp struct {
	Time tracefmt.Time
	Place
}

func stampOf(h *delivery.Hop) Stamp { return Stamp{h.Time, Place{h.Source, h.Pos}} }

// Offsets bounds how far the clocks of sources are apart. It is indexed by the source
// of some causes and that of their effects.
type Offsets map[[2]tracefmt.SourceID]*Delay

// Delay is the least time from a cause in one source to its effect in another.
// The effect's clock is ahead by no more than that.
type Delay struct {
	Least    time.Duration
	Reversed Occurrences // effects that were stamped before their cause
}

// Order tells that cause certainly happened before effect. Pairs from one source,
// or without times, are ignored.
func (o *Offsets) Order(cause, effect Stamp) {
	d, ok := effect.Time.Since(cause.Time)
	if !ok || cause.Source == effect.Source {
		return
	}
	if *o == nil {
		*o = Offsets{}
	}
	key := [2]tracefmt.SourceID{cause.Source, effect.Source}
	known := (*o)[key]
	if known == nil {
		known = &Delay{Least: d}
		(*o)[key] = known
	}
	known.Least = min(known.Least, d)
	if d < 0 {
		known.Reversed.Add(effect.Time, effect.Place)
		known.Reversed.Cite(cause.Place)
	}
}

// disagree reports whether some effect was stamped that much before its cause.
func (o *Offsets) disagree(by time.Duration) bool {
	for _, d := range *o {
		if d.Least <= -by {
			return true
		}
	}
	return false
}

// reversedRun is how many copies in a row must precede their PUBLISH before links
// that rest on no payload count against the clocks.
const reversedRun = 8

// crossings follows the messages that are published on one node and delivered on
// another. It is indexed by the PUBLISH's source, and then the copy's.
type crossings [][]crossing

type crossing struct {
	least time.Duration // of the waits that were sure, if seen
	seen  bool
	// run counts the latest copies in a row that came first, and mildest is the longest wait among them.
	run     int
	mildest time.Duration
}

func (c *crossings) of(d *delivery.Delivery) *crossing {
	from, to := int(d.From.Source), int(d.To.Source)
	if from >= len(*c) {
		*c = big.Extend(*c, from+1)
	}
	if to >= len((*c)[from]) {
		(*c)[from] = big.Extend((*c)[from], to+1)
	}
	return &(*c)[from][to]
}

// add takes a delivery between two sources. It reports whether that has changed c, and
// whether it is also linked surely enough to tell something new of the clocks.
func (c *crossings) add(d *delivery.Delivery) (changed, orders bool) {
	wait, ok := d.Wait()
	if !ok || d.Repeat != delivery.First {
		return false, false
	}
	p := c.of(d)
	changed = wait < 0 || p.run > 0
	p.count(wait)
	if wait >= 0 && p.seen && wait >= p.least {
		return changed, false
	}
	steadilyReversed := p.run >= reversedRun && wait >= 2*p.mildest
	if d.Link != delivery.Exact && (d.Link != delivery.Inferred || wait < 0 && !steadilyReversed) {
		return changed, false
	}
	if !p.seen || wait < p.least {
		p.least, p.seen = wait, true
	}
	return true, true
}

func (p *crossing) count(wait time.Duration) {
	if wait >= 0 {
		p.run = 0
		return
	}
	p.run++
	if p.run == 1 || wait > p.mildest {
		p.mildest = wait
	}
}

// net returns a wait less what the offset between two clocks may have added.
func (c *crossings) net(d *delivery.Delivery, wait time.Duration) time.Duration {
	if d.From.Source == d.To.Source {
		return wait
	}
	if p := c.of(d); p.seen {
		return wait - p.least
	}
	return 0
}
