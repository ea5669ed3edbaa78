package mqttcheck

import (
	"time"

	"github.com/msgtrace/msgtrace/observe"
	"github.com/msgtrace/msgtrace/session"
)

// headcount counts the connections of each node, with those that await their verdict.
type headcount struct {
	on     []int32 // by session: its source plus one, or 0
	counts []int   // by source plus one
}

// headcountKinds returns the changes that a headcount has to be given.
func headcountKinds() []session.Kind {
	return []session.Kind{session.Requested, session.Connected, session.Noticed, session.Disconnected, session.Refused}
}

// apply takes a change of session, and returns how many connections its node had before.
func (n *headcount) apply(change *session.Change) int {
	node := int(change.Source) + 1
	n.on = grown(n.on, int(change.Session)+1)
	n.counts = grown(n.counts, node+1)
	before := n.counts[node]
	switch change.Kind {
	case session.Requested, session.Connected, session.Noticed:
		n.move(change.Session, node)
	case session.Disconnected:
		n.move(change.Session, 0)
	case session.Refused:
		if !change.Replaces {
			n.move(change.Session, 0)
		}
	}
	return before
}

func (n *headcount) move(client session.ID, node int) {
	n.counts[n.on[client]]--
	n.counts[node]++
	n.on[client] = int32(node)
}

// wave gathers the connections of a node that end together.
type wave struct {
	first    observe.Stamp
	ended    int
	of       int // when it began
	selected bool
}

// waveTime is how long a broker takes to close all its connections.
const waveTime = time.Second

// add counts an end, which begins a new wave if the last one is over.
func (w *wave) add(e *observe.Event, online int, tick time.Duration) {
	if w.ended == 0 || e.Time > w.first.Time.Add(waveTime+tick) {
		*w = wave{first: e.Stamp, of: online}
	}
	w.ended++
	w.selected = w.selected || e.Selected
}

// takes reports whether it has ended at least so many connections, and so many percent of all.
func (w *wave) takes(least, percent int) bool {
	return w.ended >= least && 100*w.ended >= percent*w.of
}
