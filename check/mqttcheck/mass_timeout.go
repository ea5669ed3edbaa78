package mqttcheck

import (
	"fmt"
	"time"

	"github.com/msgtrace/msgtrace/check"
	"github.com/msgtrace/msgtrace/evidence"
	"github.com/msgtrace/msgtrace/internal/base/spell"
	"github.com/msgtrace/msgtrace/observe"
	"github.com/msgtrace/msgtrace/session"
	"github.com/msgtrace/msgtrace/tracefmt"
)

// massTimeouts finds moments at which a node times out half its clients. They do not
// all fall silent at once by themselves. A log of connections has no other sign of a pause.
type massTimeouts struct {
	conns  *observe.Connections
	online headcount
	nodes  []nodeTimeouts // by source
}

type nodeTimeouts struct {
	latest wave
	found  []wave
}

func newMassTimeouts(s *check.Shared) check.Check {
	k := &massTimeouts{conns: s.Connections()}
	k.conns.OnChange(k.change, headcountKinds()...)
	return k
}

func (k *massTimeouts) change(e *observe.Event, change *session.Change) {
	k.nodes = grown(k.nodes, int(change.Source)+1)
	online := k.online.apply(change)
	if change.Kind == session.Disconnected && change.Cause == tracefmt.CauseKeepAlive && e.Time.Known() {
		k.nodes[change.Source].timeOut(e, online, k.conns.Tick(change.Source))
	}
}

func (n *nodeTimeouts) timeOut(e *observe.Event, online int, tick time.Duration) {
	const least, percent = 3, 50
	n.latest.add(e, online, tick)
	switch last := len(n.found) - 1; {
	case last >= 0 && n.found[last].first == n.latest.first:
		n.found[last] = n.latest
	case n.latest.takes(least, percent) && len(n.found) < maxStalls:
		n.found = append(n.found, n.latest)
	}
}

func (k *massTimeouts) Report(r *check.Report) {
	for i := range k.nodes {
		node := r.Info.Sources[i].Node
		for _, w := range k.nodes[i].found {
			f := check.Finding{
				Kind: check.BrokerStall, Cause: "mass-timeout", Severity: check.Warning, Certainty: evidence.Suspected, Unit: "pause",
				Title: "Many clients time out at once", Clients: []string{node}, OnlyAsCause: !w.selected,
				Text: fmt.Sprintf("%s timed out %s at once. Either it was paused and had not read their packets, or a network that they share was down.",
					brokerOf(r, &r.Info.Sources[i]), spell.Plural(int64(w.ended), "client")),
				Advice:   "Look at the broker's host and its network just before. A capture at the broker tells the two apart.",
				Explains: []check.Reach{{Effects: ofPause, From: w.first.Time.Add(-aftermath), Until: w.first.Time.Add(aftermath)}},
			}
			f.Add(w.first.Time, w.first.Place)
			selectNode(&f, aftermath)
			f.Packets.Include.Types = connectionTypes()
			r.Add(f)
		}
	}
}
