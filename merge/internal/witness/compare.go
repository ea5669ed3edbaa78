package witness

import (
	"slices"

	"github.com/msgtrace/msgtrace/tracefmt"
)

// comparison matches the packets of a client's leg with those of a broker's. Equal
// packets are matched in their order, so no clock is needed.
type comparison struct {
	form           form
	client, broker *leg
	// skip is how many of the broker's events come before the client's record begins.
	skip int
	// fromHead means that both records begin with the CONNECT, so that even packets with no id can be counted.
	fromHead bool
	// isCertain means that a name or the clocks, and not only the packets, tie the legs together.
	isCertain bool

	unmatched map[packet][]*event // the client's, oldest first
	others    []*event            // the client's events that are not compared
	goodbye   *event              // the client's DISCONNECT, or nil
	ways      [tracefmt.Out + 1]way
	agreement
	isStarved bool // more of the client's record was asked for, and no packet has matched since
}

// agreement counts matched packets.
type agreement struct{ packets, messages, withID int }

// way is one direction of a comparison.
type way struct {
	hasBegun    bool // both records cover the present packet
	first, last int  // the numbers of the client's matched events since then
	// extra holds the broker's packets since then that the client lacks. The first inner of them precede a match.
	extra []*event
	inner int
}

func newComparison(f form, client, broker *leg, fromHead bool) *comparison {
	c := &comparison{form: f, client: client, broker: broker, fromHead: fromHead, unmatched: map[packet][]*event{}}
	for _, dir := range directions {
		c.ways[dir].hasBegun = fromHead
	}
	return c
}

// expect takes an event of the client.
func (c *comparison) expect(e *event) {
	if e.Type == tracefmt.Disconnect && e.Dir == tracefmt.In && c.goodbye == nil {
		c.goodbye = e
	}
	if p, isCompared := c.form.packetOf(e); isCompared {
		c.unmatched[p] = append(c.unmatched[p], e)
	} else {
		c.others = append(c.others, e)
	}
}

// lacks reports whether the client has no match for a broker's packet.
func (c *comparison) lacks(e *event) bool {
	p, isCompared := c.form.packetOf(e)
	return isCompared && len(c.unmatched[p]) == 0
}

// match takes an event of the broker, and returns the client's record of it, or nil.
func (c *comparison) match(e *event) *event {
	p, isCompared := c.form.packetOf(e)
	if !isCompared {
		return nil
	}
	w, equal := &c.ways[e.Dir], c.unmatched[p]
	if len(equal) == 0 {
		if w.hasBegun && c.counts(p) && len(w.extra) < maxAhead {
			w.extra = append(w.extra, e)
		}
		return nil
	}
	if len(equal) == 1 {
		delete(c.unmatched, p)
	} else {
		c.unmatched[p] = equal[1:]
	}
	c.count(p)
	if !w.hasBegun && p.id != 0 {
		w.hasBegun = true
		w.first = equal[0].number
	}
	if c.counts(p) {
		w.last = max(w.last, equal[0].number)
		w.inner = len(w.extra)
	}
	return equal[0]
}

func (a *agreement) count(p packet) {
	a.packets++
	if p.kind == tracefmt.Publish {
		a.messages++
	}
	if p.id != 0 {
		a.withID++
	}
}

// counts reports whether it means something that a packet has, or lacks, a match.
func (c *comparison) counts(p packet) bool { return c.fromHead || p.id != 0 }

// difference is what only one end shows, of the part of a connection that both cover.
type difference struct {
	// lost were sent and not received.
	lost []*event
	// unsent counts those that were received and not sent. They show a
	// record to be incomplete, or the legs to be of two connections.
	unsent int
}

// difference compares the records up to their last match. Beyond it, one end's
// packets count only if the other's record is known to reach the connection's end.
func (c *comparison) difference(clientHasEnded, brokerHasEnded bool) (d difference) {
	for p, events := range c.unmatched {
		w := &c.ways[p.dir]
		for _, e := range events {
			switch isCovered := w.hasBegun && e.number > w.first && (e.number < w.last || brokerHasEnded); {
			case !isCovered || !c.counts(p):
			case p.dir == tracefmt.In && c.goodbye != nil && e.number > c.goodbye.number:
				// A library logs a packet as it queues it, and writes none after its DISCONNECT.
			case p.dir == tracefmt.In:
				d.lost = append(d.lost, e)
			default:
				d.unsent++
			}
		}
	}
	slices.SortFunc(d.lost, func(a, b *event) int { return a.number - b.number })
	in, out := &c.ways[tracefmt.In], &c.ways[tracefmt.Out]
	d.unsent += len(in.covered(clientHasEnded))
	if clientHasEnded && c.broker.saidGoodbye && !c.client.isOver {
		d.unsent++
	}
	// What crosses a client's goodbye is not read, and was not lost on the way.
	d.lost = append(d.lost, out.covered(clientHasEnded && !c.broker.saidGoodbye)...)
	return d
}

func (w *way) covered(toEnd bool) []*event {
	if toEnd {
		return w.extra
	}
	return w.extra[:w.inner]
}
