package mqttcheck

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/msgtrace/msgtrace/check"
	"github.com/msgtrace/msgtrace/evidence"
	"github.com/msgtrace/msgtrace/flow"
	"github.com/msgtrace/msgtrace/flow/step"
	"github.com/msgtrace/msgtrace/observe"
	"github.com/msgtrace/msgtrace/session"
	"github.com/msgtrace/msgtrace/tracefmt"
)

// stuckFlows finds flows that get no answer, and says which side owes it.
type stuckFlows struct {
	conns         *observe.Connections
	timeout, slow time.Duration
	cases         cases[stuck]
	// open counts each client's deliveries that are unanswered at the end.
	open []session.Setting
	// late holds the starts of slow deliveries that end in the coming batch.
	late    map[flow.ID]tracefmt.Time
	givenUp map[inboundKey]flow.Flow
}

type inboundKey struct {
	client   session.ID
	packetID uint16
}

// stuck is what a case keeps of its oldest flow.
type stuck struct {
	id                 flow.ID
	topic              string
	waited             time.Duration
	depth              int32 // of a paused window
	packetID           uint16
	qos                uint8
	outcome            flow.Outcome
	closedBy           tracefmt.Cause
	awaited            tracefmt.Type
	dir, from          tracefmt.Direction // of the PUBLISH, and of the packet that it awaits
	stranded, inferred bool
}

func stuckOf(f *flow.Flow) stuck {
	s := stuck{
		id: f.ID, topic: strings.Clone(f.Topic), waited: f.Waited, packetID: f.PacketID, qos: f.QoS,
		outcome: f.Outcome, closedBy: f.ClosedBy, dir: f.Dir, stranded: f.Stranded, inferred: f.Inferred,
	}
	s.awaited, s.from = f.Awaited()
	return s
}

// smallestWindow is the least depth that is taken for a broker's own limit, which
// no packet shows. Brokers default to 10 and more.
const smallestWindow = 10

func newStuckFlows(s *check.Shared) check.Check {
	k := &stuckFlows{
		conns: s.Connections(), timeout: s.Flow.AckTimeout, slow: s.Thresholds.Slow,
		late: map[flow.ID]tracefmt.Time{}, givenUp: map[inboundKey]flow.Flow{},
	}
	k.conns.OnTroubledFlow(k.timeout, k.flow)
	k.conns.OnEvent(tracefmt.SetOf(tracefmt.Puback, tracefmt.Pubcomp), k.lateAnswer)
	return k
}

func (k *stuckFlows) flow(f *flow.Flow) {
	if f.Dir == tracefmt.Out && !f.Stranded && (f.Outcome == flow.Stalled || f.Outcome == flow.InFlight) {
		k.open = grown(k.open, int(f.Session)+1)
		k.open[f.Session]++
	}
	if f.Dup && f.Dir == tracefmt.In {
		delete(k.givenUp, inboundKey{f.Session, f.PacketID})
	}
	if latency, _ := f.Latency(); latency >= k.timeout && f.Dir == tracefmt.Out && f.Resends == 0 {
		k.late[f.ID] = f.Start
		k.conns.Watch(f.Session)
	}
	switch cause := k.causeOf(f); {
	case cause == "abandoned" && f.Dir == tracefmt.In:
		k.holdBack(f)
	case cause != "":
		k.add(cause, f)
	}
}

// causeOf tells what is wrong with a flow, or returns "".
func (k *stuckFlows) causeOf(f *flow.Flow) string {
	awaited, from := f.Awaited()
	clientLeft := f.ClosedBy == tracefmt.CauseDisconnect || f.ClosedBy == tracefmt.CauseClientClosed
	// A client that leaves at last does not undo a stall that it sat through.
	stalled := f.Outcome == flow.Stalled || clientLeft && f.Waited >= k.timeout && !f.Reused
	switch {
	case f.Stranded && (f.Outcome == flow.Stalled || f.Outcome == flow.Abandoned), stalled && k.lacksResend(f):
		return "not-resumed"
	case stalled && from == tracefmt.Out:
		return "broker-owes"
	case stalled:
		return either(awaited == tracefmt.Pubrel, "not-released", "not-acknowledged")
	case f.Outcome == flow.InFlight && f.Waited >= k.timeout/5:
		return "open-at-end"
	case f.Outcome == flow.InFlight && !f.Start.Known():
		return "open-untimed"
	case f.Outcome != flow.Abandoned || f.Reused:
		return ""
	// A socket error is all that a log shows of a client that hangs up while it is being written to.
	case f.Dir == tracefmt.Out && (clientLeft || f.ClosedBy == tracefmt.CauseLost) && f.Waited <= k.slow:
		return "left"
	}
	return either(awaited == tracefmt.Pubrel && from == tracefmt.In, "abandoned-unreleased", "abandoned")
}

// lacksResend reports whether the sender owes a repeat of a PUBLISH or PUBREL, which its receiver may never have seen.
func (k *stuckFlows) lacksResend(f *flow.Flow) bool {
	return f.CutOff && !k.conns.Latest(f.Session).Incomplete
}

func (k *stuckFlows) add(cause string, f *flow.Flow) {
	c := k.cases.add(f.Session, cause, f.Start, startOf(f))
	if c.Count == 1 || f.ID < c.detail.id {
		c.detail = stuckOf(f)
	}
}

func kept(f *flow.Flow) flow.Flow {
	own := *f
	own.Client, own.Node, own.Topic = "", "", strings.Clone(f.Topic)
	return own
}

// holdBack keeps a publisher's abandoned flow until it is known not to be sent again.
// Many libraries do that in their next session, so the message counts once, or not at all.
func (k *stuckFlows) holdBack(f *flow.Flow) {
	const mostHeld = 1 << 16
	key := inboundKey{f.Session, f.PacketID}
	if earlier, held := k.givenUp[key]; held {
		k.add("abandoned", &earlier)
	}
	k.givenUp[key] = kept(f)
	if len(k.givenUp) == mostHeld {
		k.release()
	}
}

func (k *stuckFlows) release() {
	for _, f := range slices.SortedFunc(maps.Values(k.givenUp), func(a, b flow.Flow) int { return cmp.Compare(a.ID, b.ID) }) {
		k.add("abandoned", &f)
	}
	clear(k.givenUp)
}

// lateAnswer finds a full window that stood still and then moved again.
func (k *stuckFlows) lateAnswer(e *observe.Event) {
	start, late := k.late[e.Flow]
	if !late || e.Role != step.Ends {
		return
	}
	delete(k.late, e.Flow)
	conn, depth := k.conns.Latest(e.Session), int(e.Depth)+1
	since := max(start, conn.Start, e.Activity.Acked[tracefmt.Out])
	pause, _ := e.Time.Since(since)
	if pause < k.timeout || k.conns.MissingAfter(since) || conn.Incomplete || depth < smallestWindow && session.Setting(depth) != conn.ReceiveMax {
		return
	}
	c := k.cases.add(e.Session, "paused", since, e.Place)
	c.Last = e.Time
	if pause > c.detail.waited {
		c.detail.waited, c.detail.depth = pause, int32(depth)
	}
}

func (k *stuckFlows) Report(r *check.Report) {
	k.release()
	k.open = grown(k.open, len(k.cases.newest))
	for _, c := range k.cases.all {
		f, who := c.unworded(check.StuckFlow, k.conns)
		k.judge(&f, c, r.Shows(c.source))
		breaksRule := c.cause != "paused" && c.detail.outcome != flow.InFlight && c.detail.waited >= k.timeout && f.Certainty == evidence.Proved && !c.detail.inferred
		disordered := c.detail.outcome == flow.Abandoned && k.conns.Disordered(c.session)
		if disordered {
			f.Severity, f.Certainty = check.Info, evidence.Suspected
		}
		if c.cause == "open-untimed" {
			r.Doubt("a message is unanswered, and no timestamp says for how long")
		}
		r.AddLazily(&f, func() {
			k.describe(&f, who, c, r)
			if breaksRule && f.Statement == "" {
				f.Statement = owed(k.conns.Latest(c.session).Version, c.detail.awaited)
			}
			if disordered {
				f.Text += " The clocks do not put its connections in order, so the answer may have been paired with another flow."
			}
		})
	}
	needClock(r, check.StuckFlow)
	needTypes(r, check.StuckFlow, "the trace shows no acknowledgements", "PUBLISH, PUBACK, PUBREC, PUBREL and PUBCOMP",
		tracefmt.Puback, tracefmt.Pubrec, tracefmt.Pubrel, tracefmt.Pubcomp)
}

// judge sets all of a case's finding but its words.
func (k *stuckFlows) judge(f *check.Finding, c *clientCase[stuck], shown evidence.Facts) {
	f.Unit, f.Needs = "flow", evidence.PacketIDs
	switch c.cause {
	case "not-acknowledged":
		f.Cause, f.Severity = k.whyUnacknowledged(c, shown), check.Error
		if f.Cause == "silent" {
			f.Severity, f.Certainty = check.Warning, evidence.Suspected
		}
	case "not-released", "abandoned-unreleased":
		f.Severity = check.Error
	case "broker-owes":
		f.Severity = check.Error
		f.Needs |= evidence.BrokerSide | evidence.Closes
	case "left":
		f.Severity = check.Info
	case "not-resumed":
		f.Certainty = either(c.detail.stranded, evidence.Suspected, evidence.Proved)
	case "paused":
		f.Unit = "pause"
	case "open-at-end", "open-untimed":
		f.Severity, f.Certainty = check.Info, evidence.Suspected
	}
}

// whyUnacknowledged tells a full window from a leak, and both from a client that is gone.
func (k *stuckFlows) whyUnacknowledged(c *clientCase[stuck], shown evidence.Facts) (cause string) {
	switch limit := k.conns.Latest(c.session).ReceiveMax; {
	case limit > 0 && k.open[c.session] >= limit:
		return "window-full"
	case k.conns.Activity(c.session).Acked[tracefmt.Out] > c.Last:
		return "leak"
	case !k.heardSince(c) && !shown.Has(evidence.Closes):
		return "silent"
	}
	return c.cause
}

func (k *stuckFlows) heardSince(c *clientCase[stuck]) bool {
	return k.conns.Activity(c.session).Heard > c.First.Add(time.Second)
}
