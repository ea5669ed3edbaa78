package mqttcheck

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/msgtrace/msgtrace/check"
	"github.com/msgtrace/msgtrace/delivery"
	"github.com/msgtrace/msgtrace/evidence"
	"github.com/msgtrace/msgtrace/internal/base/spell"
	"github.com/msgtrace/msgtrace/observe"
	"github.com/msgtrace/msgtrace/session"
	"github.com/msgtrace/msgtrace/tracefmt"
)

// restarts finds nodes that go down and come back. A log says so. Elsewhere it shows as
// the broker closing nearly all connections at once or, if its host died without a
// word, as several clients finding their sessions gone.
type restarts struct {
	conns    *observe.Connections
	online   headcount
	nodes    []nodeRestarts // by source
	isBridge map[session.ID]bool
}

type nodeRestarts struct {
	running bool // it has been seen at work since it last stopped
	// closing gathers the broker's latest closes, and announced says whether it gave its stop as their reason.
	closing   wave
	announced bool
	// forgetting gathers the latest sessions that were lost with no restart to explain it.
	forgetting restart
	found      []restart
	// missed spans, by session, the node's messages that a subscriber missed by being away.
	missed []missedSpan
}

type missedSpan struct{ first, last tracefmt.Time }

type restart struct {
	down      observe.Stamp
	up        tracefmt.Time // NoTime while it is down
	stated    bool          // by a log
	orderly   bool          // it announced that it stops
	cut       int           // connections
	forgotten []forgotten
	bridges   []session.ID // that it cut off, and that came back
	selected  bool
}

// forgotten is a client that found its session gone.
type forgotten struct {
	client session.ID
	at     tracefmt.Time
}

// returnTime is how long clients take to come back, with their back-off.
const returnTime = 2 * time.Minute

func newRestarts(s *check.Shared) check.Check {
	k := &restarts{conns: s.Connections(), isBridge: map[session.ID]bool{}}
	k.conns.OnChange(k.change, headcountKinds()...)
	k.conns.OnEvent(tracefmt.SetOf(tracefmt.Restart), k.logged)
	s.Links().OnTroubledDelivery(0, k.delivery)
	return k
}

func (k *restarts) delivery(d *delivery.Delivery) {
	t := d.From.Time
	if d.Reason != delivery.NoSession && d.Reason != delivery.OfflineQoS0 || !t.Known() {
		return
	}
	node := k.node(d.From.Source)
	node.missed = grown(node.missed, int(d.To.Session)+1)
	span := &node.missed[d.To.Session]
	*span = missedSpan{min(cmp.Or(span.first, t), t), max(span.last, t)}
}

func (k *restarts) node(id tracefmt.SourceID) *nodeRestarts {
	k.nodes = grown(k.nodes, int(id)+1)
	return &k.nodes[id]
}

// down returns the restart that the node is in, or nil.
func (n *nodeRestarts) down() *restart {
	if last := len(n.found) - 1; last >= 0 && !n.found[last].up.Known() {
		return &n.found[last]
	}
	return nil
}

func (k *restarts) change(e *observe.Event, change *session.Change) {
	node, online := k.node(change.Source), k.online.apply(change)
	if (change.Kind == session.Requested || change.Kind == session.Connected) && e.IsBridge() {
		k.isBridge[change.Session] = true
	}
	switch change.Kind {
	case session.Noticed:
		node.running = true
	case session.Connected:
		k.connected(node, e, change)
	case session.Disconnected:
		k.disconnected(node, online, e, change)
	}
}

func (k *restarts) connected(node *nodeRestarts, e *observe.Event, change *session.Change) {
	conn := change.Connection
	node.running = true
	if r := node.down(); r != nil && conn.Start >= r.down.Time {
		r.up = max(conn.Start, change.Time) // a proxy holds a CONNECT until the broker is back
	}
	if conn.Fresh != session.Forgotten && !k.isBridge[change.Session] {
		return
	}
	var cutBy *restart
	if last := len(node.found) - 1; last >= 0 && k.conns.Latest(change.Session).Start <= node.found[last].down.Time {
		cutBy = &node.found[last]
	}
	if cutBy != nil && k.isBridge[change.Session] {
		cutBy.bridges = append(cutBy.bridges, change.Session)
	}
	if conn.Fresh != session.Forgotten {
		return
	}
	lost := forgotten{change.Session, conn.Start}
	if cutBy != nil {
		cutBy.forgotten = append(cutBy.forgotten, lost)
		return
	}
	if r := &node.forgetting; len(r.forgotten) == 0 || conn.Start > r.up.Add(returnTime) {
		*r = restart{down: observe.Stamp{Time: k.conns.Activity(change.Session).Heard, Place: e.Place}, up: conn.Start}
	}
	node.forget(lost, e.Selected)
}

// forget takes a second client that has lost its session for a sign of a restart.
func (n *nodeRestarts) forget(lost forgotten, selected bool) {
	r := &n.forgetting
	r.selected = r.selected || selected
	if len(r.forgotten) == 0 || r.forgotten[0].client != lost.client {
		r.forgotten = append(r.forgotten, lost)
	}
	if len(r.forgotten) > 1 && r.down.Time.Known() {
		n.found = append(n.found, *r)
		n.forgetting = restart{}
	}
}

func (k *restarts) disconnected(node *nodeRestarts, online int, e *observe.Event, change *session.Change) {
	a := k.conns.Activity(change.Session)
	silence, _ := change.Time.Since(a.Heard)
	timedOut := a.KeepAlive > 0 && silence > session.Setting(a.KeepAlive).Duration()+pingSlack
	byBroker := change.Cause == tracefmt.CauseAdmin || change.Cause == tracefmt.CauseBrokerClosed && !timedOut && !a.Reconnecting
	if !byBroker {
		return
	}
	announced := change.Cause == tracefmt.CauseAdmin && e.Type != tracefmt.Restart
	if r := node.down(); r != nil && (!r.stated || e.Type == tracefmt.Restart) {
		r.cut++
		r.selected = r.selected || e.Selected
		r.orderly = r.orderly || announced
		return
	}
	const least, nearlyAll = 2, 80
	w := &node.closing
	w.add(e, online, k.conns.Tick(change.Source))
	node.announced = announced || node.announced && w.ended > 1
	if w.takes(least, nearlyAll) {
		node.found = append(node.found, restart{down: w.first, up: tracefmt.NoTime, orderly: node.announced, cut: w.ended, selected: w.selected})
		node.closing = wave{}
	}
}

// logged takes a log's word that the broker stops or starts. Its closes have come just before.
func (k *restarts) logged(e *observe.Event) {
	node := k.node(e.Source)
	stops := e.Attrs.Cause() == tracefmt.CauseAdmin
	r := node.down()
	if r == nil && (node.running || stops) {
		node.found = append(node.found, restart{down: e.Stamp, up: tracefmt.NoTime, cut: node.closing.ended})
		r = node.down()
	}
	node.closing = wave{}
	node.running = false
	if r == nil {
		return
	}
	r.stated = true
	r.selected = r.selected || e.Selected
	r.orderly = r.orderly || stops
	if !stops {
		r.up = e.Time
	}
}

func (k *restarts) Report(r *check.Report) {
	needConnects(r, check.BrokerRestart)
	for i, node := range k.nodes {
		src := &r.Info.Sources[i]
		missed := slices.DeleteFunc(node.missed, func(span missedSpan) bool { return span.first == 0 })
		slices.SortFunc(missed, func(a, b missedSpan) int { return cmp.Compare(a.first, b.first) })
		for _, found := range node.found {
			// A stop at the end of a log, with nobody connected, is no finding.
			matters := found.up.Known() || found.cut > 0 || !found.down.Time.Known() && !found.orderly
			// Without the connects, nobody knows how many others stayed.
			if matters && !k.outlasted(&found, tracefmt.SourceID(i)) && (found.stated || evidence.Shows(src, tracefmt.Connect, tracefmt.In)) {
				f := k.describe(&found, src, brokerOf(r, src))
				if !found.orderly && found.costMessages(missed) {
					f.Severity = check.Warning
				}
				r.Add(f)
			}
		}
	}
}

// costMessages reports whether a subscriber missed messages on its way back from a restart,
// and at no other time. The spans are in order of their beginnings.
func (r *restart) costMessages(missed []missedSpan) bool {
	if !r.up.Known() {
		return false
	}
	beginning := func(span missedSpan, t tracefmt.Time) int { return cmp.Compare(span.first, t) }
	back := r.up.Add(returnTime)
	from, _ := slices.BinarySearchFunc(missed, r.down.Time, beginning)
	until, _ := slices.BinarySearchFunc(missed[from:], back+1, beginning)
	return slices.ContainsFunc(missed[from:from+until], func(span missedSpan) bool { return span.last <= back })
}

// outlasted reports whether a connection lived through a restart that only lost sessions suggest.
func (k *restarts) outlasted(r *restart, node tracefmt.SourceID) bool {
	if r.stated || r.cut > 0 {
		return false
	}
	for id, a := range k.conns.Activities() {
		if a.Source == node && a.Heard > r.up && k.conns.Latest(id).Start < r.down.Time {
			return true
		}
	}
	return false
}

func (k *restarts) describe(r *restart, src *tracefmt.Source, broker string) check.Finding {
	f := check.Finding{
		Kind: check.BrokerRestart, Cause: "closes-all", Severity: check.Info, Certainty: evidence.Suspected, Unit: "restart",
		Title: "The broker restarts", Clients: []string{src.Node}, OnlyAsCause: !r.selected,
		Text:   fmt.Sprintf("%s closed %s at once.", broker, spell.Plural(int64(r.cut), "connection")),
		Advice: "Look in the broker's log, or its service manager's, for why it stopped.",
	}
	switch {
	case r.stated && r.orderly:
		f.Cause, f.Certainty = "stopped", evidence.Stated
		f.Text = fmt.Sprintf("%s was stopped in good order, with %s open.", broker, spell.Plural(int64(r.cut), "connection"))
	case r.stated:
		f.Cause, f.Certainty, f.Title = "crashed", evidence.Stated, "The broker starts again without having stopped"
		f.Text = fmt.Sprintf("%s started again with no word of stopping, as after a crash or a kill. That cut off %s.", broker, spell.Plural(int64(r.cut), "connection"))
		f.Advice = "Look in the system's log for why it ended, such as the out-of-memory killer."
		// No log shows what clients sent to a broker that had died.
		f.Severity = warningIf(r.cut > 0 && !src.Has(tracefmt.Selective))
	case r.cut == 0:
		f.Cause, f.Text = "sessions-lost", broker+" had clients come back to find their sessions gone."
	case r.orderly:
		f.Certainty = evidence.Stated
	case len(r.forgotten) > 0:
		f.Certainty = evidence.Proved
	}
	k.describeReturn(&f, r, src)
	f.Add(r.down.Time, r.down.Place)
	selectNode(&f, aftermath)
	f.Packets.Include.Types = append(connectionTypes(), tracefmt.Restart)
	// A crash is logged only at the next start, so what it cut off is older than that.
	from := r.down.Time.Add(-aftermath)
	f.Explains = []check.Reach{
		{Effects: ofOutage, From: from, Until: r.up.Add(returnTime)},
		{Effects: ofClosing, From: from, Until: r.up},
		{Effects: ofBeingDown, From: r.down.Time, Until: r.up.Add(aftermath)},
	}
	for _, bridge := range r.bridges {
		f.Explains = append(f.Explains, check.Reach{Effects: ofBrokenBridge, Client: k.conns.Client(bridge), From: from, Until: r.up.Add(returnTime)})
	}
	for _, lost := range r.forgotten {
		f.Explains = append(f.Explains, check.Reach{
			Effects: ofForgottenSession, Client: k.conns.Client(lost.client), From: tracefmt.NoTime, Until: lost.at.Add(aftermath),
		})
	}
	return f
}

func (k *restarts) describeReturn(f *check.Finding, r *restart, src *tracefmt.Source) {
	switch outage, _ := r.up.Since(r.down.Time); {
	case !r.up.Known() && r.down.Time.Known() && evidence.Shows(src, tracefmt.Connect, tracefmt.In):
		f.Cause, f.Title = "down", "The broker goes down"
		f.Text += " It is not back when the trace ends."
	case outage > 0 && r.cut > 0:
		f.Text += fmt.Sprintf(" It was back within %s.", spell.Duration(outage, src.Resolution))
	}
	if n := int64(len(r.forgotten)); n > 0 {
		f.Severity = check.Warning
		f.Text += fmt.Sprintf(" It had lost the persistent session of %s, such as %s.", spell.Plural(n, "client"), k.conns.Client(r.forgotten[0].client))
		f.Advice = "Turn on the broker's persistence, so that sessions and queued messages outlast it. " + f.Advice
	}
	if f.Certainty == evidence.Suspected && r.cut > 0 {
		f.Text += " A proxy in front of it that restarts would look the same."
	}
}
