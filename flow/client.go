package flow

import (
	"math"

	"github.com/msgtrace/msgtrace/flow/step"
	"github.com/msgtrace/msgtrace/tracefmt"
)

// client has what every packet needs of its client, in half a cache line.
type client struct {
	newest      slot      // of its live flows, which are a list
	depth       [2]uint32 // how many those are, by direction
	connections uint32
	past        uint32    // its place in Tracker.histories
	lastDone    [2]uint16 // the packet id of the last complete QoS 2 flow, by direction
	source      tracefmt.SourceID
	version     uint8 // or 0 if unknown
	offline     bool
	sessionOver bool // and it has not asked to connect since
	reconnected bool // since lastDone
}

// history is what few clients need. The others share one that is empty.
type history struct {
	left    tracefmt.Time // when it last went offline
	offline int64         // nanoseconds spent offline before that
	peer    uint64        // hash of its connection's address, or 0
	// continuedAt is when the source continuedOn last showed a resend or an answer
	// of a flow without its beginning, if continued is set.
	continuedAt tracefmt.Time
	continuedOn tracefmt.SourceID
	continued   bool
	// overAtRequest means that its session was over when it sent the CONNECT that awaits its verdict.
	overAtRequest bool
	closedBy      tracefmt.Cause // why it last went offline
	hasEnded      bool           // some flow has outlived its session, so that late lines may answer it
	wanted        uint32         // live flows with the Wanted mark
	repeated      uint16         // the last packet id that countsFromOne took
}

// side turns In and Out into 0 and 1.
func side(dir tracefmt.Direction) int { return int((dir - 1) & 1) }

func (c *client) depthOf(dir tracefmt.Direction) uint16 {
	return uint16(min(c.depth[side(dir)], math.MaxUint16))
}

// pastOf returns a client's history, to be read.
func (t *Tracker) pastOf(c *client) *history { return t.histories.At(c.past) }

// edit returns a client's own history.
func (t *Tracker) edit(c *client) *history {
	if c.past == 0 {
		c.past = t.histories.Take()
	}
	return t.pastOf(c)
}

// forgetPast drops the history of a client that is online, if no flow depends on it.
func (t *Tracker) forgetPast(c *client) {
	past := t.pastOf(c)
	if c.past == 0 || c.newest != 0 || past.hasEnded || past.continued {
		return
	}
	*past = history{}
	t.histories.Release(c.past)
	c.past = 0
}

// offlineAt returns the client's total time offline up to now.
func (t *Tracker) offlineAt(c *client, now tracefmt.Time) int64 {
	past := t.pastOf(c)
	if !c.offline {
		return past.offline
	}
	away, _ := now.Since(past.left)
	return past.offline + max(0, int64(away))
}

// enlist makes a flow one of its client's live ones. Here and in delist, slot 0
// takes the writes that no neighbour does, as a branch could not be predicted.
func (t *Tracker) enlist(i slot, o *open, c *client) {
	t.at(c.newest).prev = i
	o.prev, o.next = 0, c.newest
	c.newest = i
	o.state |= live
	c.depth[side(o.dir)]++
	if o.mark&step.Wanted != 0 {
		t.edit(c).wanted++
		t.wanted++
	}
}

func (t *Tracker) delist(o *open, c *client) {
	if !o.is(live) {
		return
	}
	prev, next, newest := o.prev, o.next, c.newest
	if prev == 0 {
		newest = next
	}
	c.newest = newest
	t.at(prev).next = next
	t.at(next).prev = prev
	o.state &^= live
	c.depth[side(o.dir)]--
	if o.mark&step.Wanted != 0 {
		t.edit(c).wanted--
		t.wanted--
	}
}

// eachLive calls visit, which may delist the flow, for the client's live flows.
func (t *Tracker) eachLive(c *client, visit func(slot, *open)) {
	for i := c.newest; i != 0; {
		o := t.at(i)
		next := o.next
		visit(i, o)
		i = next
	}
}
