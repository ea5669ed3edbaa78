package mqttcheck

import (
	"fmt"
	"time"

	"github.com/msgtrace/msgtrace/check"
	"github.com/msgtrace/msgtrace/delivery"
	"github.com/msgtrace/msgtrace/evidence"
	"github.com/msgtrace/msgtrace/flow"
	"github.com/msgtrace/msgtrace/internal/base/spell"
	"github.com/msgtrace/msgtrace/observe"
	"github.com/msgtrace/msgtrace/session"
	"github.com/msgtrace/msgtrace/tracefmt"
)

// departures finds subscribers that are gone when the trace ends, while their messages pile up.
type departures struct {
	conns   *observe.Connections
	timeout time.Duration
	// What waits for each subscriber. Its flows are open if it seems connected, and else suspended.
	open, suspended, queued piles
	groups                  deliveryCases[struct{}] // what waits for shared subscriptions with no member left
	exits                   []exit                  // by session
	// longestAway is, by session, the longest that a client has been away before.
	longestAway []time.Duration
	// expiryHidden means that a subscriber with a clean start vanished, and its session may or may not last.
	expiryHidden bool
	room         findingRoom
}

// exit is how a client's last connection ended, if its session has outlived that.
type exit struct {
	observe.Stamp
	lasts          bool // the session does
	goodbye, brief bool
}

// piles holds some messages of each subscriber, by session, or nil.
type piles []*observe.Occurrences

func (p piles) has(id session.ID) bool { return int(id) < len(p) && p[id] != nil }

// of returns a subscriber's, which may be none.
func (p piles) of(id session.ID) observe.Occurrences {
	if !p.has(id) {
		return observe.Occurrences{}
	}
	return *p[id]
}

func (p *piles) add(id session.ID, n int64, t tracefmt.Time, at observe.Place) {
	*p = grown(*p, int(id)+1)
	if !p.has(id) {
		(*p)[id] = &observe.Occurrences{First: t} // a fresh page that is read before it is written faults twice
	}
	(*p)[id].AddMany(n, t, at)
}

const (
	// shortVisit is how long a sleeping device stays to fetch its messages.
	shortVisit = 2 * time.Second
	// A subscriber that said goodbye uses its session as designed, until it has
	// been away for longLeave and longQueue messages wait.
	longLeave, longQueue = 5 * time.Minute, 100
)

func newDepartures(s *check.Shared) check.Check {
	k := &departures{conns: s.Connections(), timeout: s.Flow.AckTimeout}
	k.conns.OnTroubledFlow(0, k.flow)
	k.conns.OnConnection(k.connection)
	s.Links().OnTroubledDelivery(0, k.delivery)
	return k
}

func (k *departures) flow(f *flow.Flow) {
	switch {
	case f.Dir != tracefmt.Out:
	case f.Outcome == flow.Suspended:
		k.suspended.add(f.Session, 1, f.Start, startOf(f))
	case f.Outcome == flow.Stalled, f.Outcome == flow.InFlight:
		k.open.add(f.Session, 1, f.Start, startOf(f))
	}
}

func (k *departures) delivery(d *delivery.Delivery) {
	switch {
	case d.Reason != delivery.Pending && d.Reason != delivery.WindowFull || d.From.QoS == 0:
	case d.To.Session != 0:
		k.queued.add(d.To.Session, 1+d.Others, d.From.Time, placeOf(&d.From))
	case d.Away:
		k.groups.add(0, struct{}{}, d)
	}
}

func (k *departures) connection(conn, next *observe.Connection) {
	if next == nil {
		vanished := conn.Ending == observe.Closed && conn.Cause != tracefmt.CauseDisconnect
		k.expiryHidden = k.expiryHidden || vanished && hidesExpiry(conn) && conn.Resubscribed && conn.Selected
		k.noteExit(conn)
		return
	}
	if away, timed := next.Start.Since(conn.End); timed {
		k.longestAway = grown(k.longestAway, int(conn.Session)+1)
		k.longestAway[conn.Session] = max(k.longestAway[conn.Session], away)
	}
}

func (k *departures) noteExit(conn *observe.Connection) {
	if conn.Ending == observe.TurnedAway || conn.Ending == observe.StillOpen || conn.Lifetime == 0 || hidesExpiry(conn) {
		return
	}
	stayed, timed := conn.End.Since(conn.Start)
	k.exits = grown(k.exits, int(conn.Session)+1)
	k.exits[conn.Session] = exit{
		Stamp: observe.Stamp{Time: conn.End, Place: conn.Closed}, lasts: true,
		goodbye: conn.Cause == tracefmt.CauseDisconnect && conn.Code < 0x80, brief: timed && stayed < shortVisit,
	}
}

// hidesExpiry reports whether a session with a clean start may or may not outlive its connection.
func hidesExpiry(conn *observe.Connection) bool {
	return conn.Clean == 1 && conn.Lifetime == session.Unknown
}

func (k *departures) Report(r *check.Report) {
	needSubscriptions(r, check.SubscriberGone)
	needClock(r, check.SubscriberGone)
	if k.expiryHidden {
		r.Skip(check.SubscriberGone, "an MQTT 5 subscriber vanished, and the trace does not show whether its session outlives it", "a capture, which has the session expiry")
	}
	for id := range session.ID(max(len(k.open), len(k.suspended), len(k.queued))) {
		if !k.open.has(id) && !k.suspended.has(id) && !k.queued.has(id) {
			continue
		}
		if gone, ok := k.departureOf(r, id); ok {
			k.report(r, &gone)
		}
	}
	for _, c := range k.groups.all {
		k.reportGroup(r, c)
	}
}

// departure is a subscriber that is gone.
type departure struct {
	id   session.ID
	left exit
	away time.Duration
	src  *tracefmt.Source
}

// departureOf reports whether a subscriber has been away for longer than the timeout, and than it ever was.
func (k *departures) departureOf(r *check.Report, id session.ID) (_ departure, gone bool) {
	a := k.conns.Activity(id)
	src := &r.Info.Sources[a.Source]
	var left exit
	if a.Online {
		left = exit{Stamp: observe.Stamp{Time: a.Heard, Place: lastHeardAt(a)}, lasts: true}
	} else if int(id) < len(k.exits) {
		left = k.exits[id]
	}
	away, timed := src.Last.Since(left.Time)
	patience := k.timeout + src.Resolution
	if int(id) < len(k.longestAway) {
		patience = max(patience, 2*k.longestAway[id])
	}
	if a.Online {
		// The broker's close can be stuck in TCP behind the messages that nobody takes.
		if a.KeepAlive == 0 || !evidence.Of(src).Has(evidence.AllPackets) || !src.Has(tracefmt.Wire) || k.conns.MissingAfter(a.Heard) {
			return departure{}, false
		}
		patience = max(patience, session.Setting(a.KeepAlive).Duration()*3/2+pingSlack)
	}
	if !left.lasts || !timed || away < patience || !evidence.Shows(src, tracefmt.Connect, tracefmt.In) {
		return departure{}, false
	}
	return departure{id, left, away, src}, true
}

func (k *departures) report(r *check.Report, d *departure) {
	queued, who := k.queued.of(d.id), k.conns.Client(d.id)
	online := k.conns.Activity(d.id).Online
	unacknowledged := either(online, k.open, k.suspended).of(d.id)
	f := check.Finding{
		Kind: check.SubscriberGone, Cause: "vanished", Severity: check.Error, Unit: "message",
		Certainty: evidence.Proved, Needs: evidence.AllClients | evidence.Closes, Clients: k.room.client(who),
		Explains: k.room.explains(check.Reach{Effects: ofDeparture, Client: who, From: d.left.Time.Add(-aftermath), Until: tracefmt.NoTime}),
	}
	f.Cite(d.left.Place)
	f.Merge(&unacknowledged)
	f.Merge(&queued)
	f.First, f.Last = d.left.Time, max(f.Last, d.left.Time)
	switch {
	case online:
		f.Cause = "silent"
	case d.left.goodbye:
		f.Cause, f.Severity = "left", warningIf(d.away >= longLeave && queued.Count >= longQueue)
	case d.left.brief && unacknowledged.Count == 0:
		f.Cause, f.Severity = "asleep", check.Info
	}
	if !evidence.Of(d.src).Has(f.Needs) {
		f.Severity = min(f.Severity, check.Warning) // it may be back on a node that was not recorded
	}
	filtered := doubtIfFiltered(&f, d.src, evidence.Unfiltered|evidence.Uncut)
	r.AddLazily(&f, func() {
		k.describe(&f, d, unacknowledged.Count)
		if filtered {
			blameFilter(&f)
		}
	})
}

func (k *departures) describe(f *check.Finding, d *departure, unacknowledged int64) {
	conn, who := k.conns.Latest(d.id), k.conns.Client(d.id)
	f.Title = "Subscribers vanish, and their messages pile up"
	f.Advice = "Start the subscriber again, and look in its log for why it ended. If it is meant to be gone, remove its session before the broker's queue fills."
	f.Packets = new(observe.Occurrences{Count: 1, First: d.left.Time, Last: d.left.Time}).PacketsOf(aftermath, who)
	how := "left (" + conn.How() + ")"
	switch f.Cause {
	case "silent":
		how = "fell silent"
	case "left":
		f.Title, how = "Subscribers leave, and their messages pile up", "said goodbye"
	case "asleep":
		f.Title = "Messages wait for subscribers that stay only briefly"
	}
	f.Text = fmt.Sprintf("%s %s at %s UTC, and is not back %s later. It has %s unacknowledged and %s.", who, how,
		spell.Time(d.left.Time, max(d.src.Resolution, time.Millisecond)), spell.Duration(d.away, d.src.Resolution),
		spell.Plural(unacknowledged, "message"), queuedWords(k.queued.of(d.id).Count, conn))
	if conn.Will != "" {
		f.Text += " Its will is on " + conn.Will + "."
	}
}

func queuedWords(queued int64, conn *observe.Connection) string {
	if queued == 0 && conn.SessionBegan == 0 {
		return "an unknown number queued"
	}
	return spell.Count(queued) + " queued"
}

func (k *departures) reportGroup(r *check.Report, c *deliveryCase[struct{}]) {
	waited, timed := r.Info.Sources[c.first.From.Source].Last.Since(c.First)
	if !timed || waited < k.timeout+r.Tick {
		return
	}
	f := c.finding(check.SubscriberGone, "no-member")
	f.Severity, f.Needs = check.Warning, evidence.AllClients|evidence.Closes
	f.Title = "Shared subscriptions lose their last member"
	f.Text = fmt.Sprintf("No member of %s is connected. %s wait for it, the oldest for %s.", c.first.Filter, f.Amount(), spell.Duration(waited, r.Tick))
	f.Advice = "Start its members again, and look in their logs for why they ended."
	allowForFilter(&f, &r.Info.Sources[c.first.From.Source], evidence.Unfiltered|evidence.Uncut)
	r.Add(f)
}
