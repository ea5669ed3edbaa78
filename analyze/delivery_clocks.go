package analyze

import (
	"time"

	"github.com/msgtrace/msgtrace/flow"
	"github.com/msgtrace/msgtrace/tracefmt"
)

// reversedRun is how many copies in a row must precede their PUBLISH before links
// that rest on no payload count against the clocks.
const reversedRun = 8

// crossings tells a clockWatch of the messages that are published on one node and
// delivered on another.
type crossings struct {
	clocks *clockWatch
	pairs  [][]crossing // by the PUBLISH's source, and the copy's
}

type crossing struct {
	least   time.Duration // of the waits that were passed on
	mildest time.Duration // of the run
	run     int
	seen    bool
}

func (c *crossings) pair(from, to tracefmt.SourceID) *crossing {
	if int(from) >= len(c.pairs) {
		c.pairs = grown(c.pairs, int(from)+1)
	}
	if row := c.pairs[from]; int(to) >= len(row) {
		c.pairs[from] = grown(row, int(to)+1)
	}
	return &c.pairs[from][to]
}

func (c *crossings) add(d *flow.Delivery) {
	wait, ok := d.Wait()
	if !ok || d.Repeat != flow.First {
		return
	}
	p := c.pair(d.From.Source, d.To.Source)
	if wait >= 0 {
		if p.run = 0; p.seen && wait >= p.least {
			return
		}
	} else if p.run++; p.run == 1 || wait > p.mildest {
		p.mildest = wait
	}
	sure := d.Link == flow.Exact || d.Link == flow.Inferred && (wait >= 0 || p.run >= reversedRun && wait >= 2*p.mildest)
	if !sure {
		return
	}
	if !p.seen || wait < p.least {
		p.least, p.seen = wait, true
	}
	c.clocks.order(stamp{d.From.Time, placeOf(&d.From)}, stamp{d.To.Time, placeOf(&d.To)})
}

// net returns a wait less what the offset between two clocks may have added.
func (c *crossings) net(d *flow.Delivery, wait time.Duration) time.Duration {
	if d.From.Source == d.To.Source {
		return wait
	}
	if p := c.pair(d.From.Source, d.To.Source); p.seen {
		return wait - p.least
	}
	return 0
}
