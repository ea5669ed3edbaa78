package mqttcheck

import (
	"fmt"
	"slices"
	"strings"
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

// slowConsumers finds subscribers whose messages wait in the broker, or for their
// acknowledgement. It keeps figures only from a subscriber's first slow message on.
type slowConsumers struct {
	links  *observe.Links
	slow   time.Duration
	paces  []*consumerPace // by session
	bursts [][]burstSpan   // by session, the latest ones
	// answers wait for their batch, which tells whether they were part of a burst.
	answers []answered
}

// A subscriber is slow if leastSlow messages were, and one in slowShare of those between them.
const (
	leastSlow = 10
	slowShare = 10
	// likelySkew is how far apart two nodes' clocks may well be. Without payloads, a copy
	// on such a clock can be linked to the wrong PUBLISH, so that no offset is seen.
	likelySkew = 10 * time.Second
)

type consumerPace struct {
	name       string
	wait, acks series
	// published spans the PUBLISHes behind the slow waits.
	published [2]tracefmt.Time
	answering bool // one of its answers was slow
	certain   bool // one of its slow waits is on one clock, or exactly linked
}

// burstSpan is a time in which a subscriber was sent a backlog or retained messages.
type burstSpan struct{ from, to tracefmt.Time }

// series is one kind of duration, from its first slow one on.
type series struct {
	observe.Histogram
	slow        observe.Occurrences
	among       int64 // how many there were up to the last slow one
	first, last time.Duration
}

func (s *series) add(d time.Duration, slow bool, t tracefmt.Time, at observe.Place) {
	if !slow && s.slow.Count == 0 {
		return
	}
	s.Add(d)
	if !slow {
		return
	}
	if s.slow.Count == 0 {
		s.first = d
	}
	s.slow.Add(t, at)
	s.among, s.last = s.Count(), d
}

func (s *series) tooSlow() bool {
	return s.slow.Count >= leastSlow && s.slow.Count*slowShare >= s.among
}

type answered struct {
	client session.ID
	sent   observe.Stamp
	took   time.Duration
	slow   bool
}

func newSlowConsumers(s *check.Shared) check.Check {
	k := &slowConsumers{links: s.Links(), slow: s.Thresholds.Slow}
	k.links.OnTroubledDelivery(k.slow, k.delivery)
	return k
}

// known returns a subscriber's figures, or nil if it has none yet.
func (k *slowConsumers) known(id session.ID) *consumerPace {
	if int(id) < len(k.paces) {
		return k.paces[id]
	}
	return nil
}

func (k *slowConsumers) pace(id session.ID) *consumerPace {
	k.paces = grown(k.paces, int(id)+1)
	if k.paces[id] == nil {
		k.paces[id] = new(consumerPace)
	}
	return k.paces[id]
}

func (k *slowConsumers) delivery(d *delivery.Delivery) {
	wait, timed := d.Wait()
	switch {
	case d.To.Flow == 0:
	case d.Backlog || d.Via == delivery.Retained:
		k.noteBurst(d.To.Session, d.To.Time)
	case timed && (wait >= k.slow || k.known(d.To.Session) != nil):
		p := k.pace(d.To.Session)
		slow := wait >= k.slow && k.links.Queued(d) >= k.slow
		if slow {
			p.noteSlowWait(d)
		}
		p.wait.add(wait, slow, d.To.Time, placeOf(&d.To))
	}
}

func (p *consumerPace) noteSlowWait(d *delivery.Delivery) {
	if p.wait.slow.Count == 0 {
		p.name, p.published[0] = d.To.Client, d.From.Time
	}
	p.published[1] = d.From.Time
	p.certain = p.certain || d.From.Source == d.To.Source || d.Link == delivery.Exact
}

func (k *slowConsumers) noteBurst(id session.ID, t tracefmt.Time) {
	const kept = 8
	k.bursts = grown(k.bursts, int(id)+1)
	bursts := k.bursts[id]
	if n := len(bursts); n > 0 && t <= bursts[n-1].to.Add(time.Second) {
		bursts[n-1].to = max(bursts[n-1].to, t)
		return
	}
	k.bursts[id] = append(bursts[max(0, len(bursts)+1-kept):], burstSpan{t, t})
}

func (k *slowConsumers) inBurst(id session.ID, t tracefmt.Time) bool {
	return int(id) < len(k.bursts) && slices.ContainsFunc(k.bursts[id], func(b burstSpan) bool { return b.from <= t && t <= b.to })
}

// Needs declares that it reads the clients of slow flows.
func (k *slowConsumers) Needs() observe.Needs {
	return observe.Needs{Of: k, Events: true, Flows: true, Names: observe.ByClient, NamesFrom: k.slow}
}

// Flow implements Observer. A flow that was resent may have waited for a reconnect.
func (k *slowConsumers) Flow(f *flow.Flow, selected bool) {
	if f.Dir != tracefmt.Out || f.Outcome != flow.Complete || !selected {
		return
	}
	took, timed := either(f.QoS == 2, f.Received, f.End).Since(f.Start)
	p := k.known(f.Session)
	if p == nil && took < k.slow || !timed || f.Resends > 0 || f.Inferred {
		return
	}
	p = k.pace(f.Session)
	if took >= k.slow && !p.answering {
		p.name, p.answering = strings.Clone(f.Client), true
	}
	if p.answering || p.wait.slow.Count > 0 {
		k.answers = append(k.answers, answered{f.Session, observe.Stamp{Time: f.Start, Place: startOf(f)}, took, took >= k.slow})
	}
}

// Events implements Observer.
func (k *slowConsumers) Events(v *observe.View) {
	for _, a := range k.answers {
		if !k.inBurst(a.client, a.sent.Time) {
			k.paces[a.client].acks.add(a.took, a.slow && a.took-v.Sources[a.sent.Source].Resolution >= k.slow, a.sent.Time, a.sent.Place)
		}
	}
	k.answers = k.answers[:0]
}

// End implements Observer.
func (*slowConsumers) End(tracefmt.Info) {}

func (k *slowConsumers) Report(r *check.Report) {
	needCopies(r, check.SlowConsumer)
	needClock(r, check.SlowConsumer)
	for _, p := range k.paces {
		if p == nil {
			continue
		}
		f := check.Finding{Kind: check.SlowConsumer, Severity: check.Warning, Certainty: evidence.Proved, Needs: evidence.BrokerSide, Clients: []string{p.name}, Unit: "message"}
		limit := spell.Duration(k.slow, 0)
		switch {
		case p.wait.tooSlow():
			f.Cause, f.Title, f.Occurrences = "backlog", "Subscribers fall behind", p.wait.slow
			f.Text = fmt.Sprintf("%s for %s waited in the broker for over %s%s.", f.Amount(), p.name, limit, p.wait.describe(r.Tick)) + p.rates()
			if p.acks.tooSlow() {
				f.Text += fmt.Sprintf(" It is also slow to acknowledge%s.", p.acks.describe(r.Tick))
			} else if !p.certain && p.wait.Latency().P50 < likelySkew {
				f.Severity, f.Certainty = check.Info, evidence.Suspected
				f.Text += " All were published on another node, so clocks that disagree would look the same."
			}
			f.Advice = "Make the subscriber faster, widen its in-flight window, or share the subscription among several."
		case p.acks.tooSlow():
			f.Cause, f.Title, f.Occurrences = "slow-acks", "Subscribers are slow to acknowledge", p.acks.slow
			f.Text = fmt.Sprintf("%s took over %s to acknowledge %s%s.", p.name, limit, f.Amount(), p.acks.describe(r.Tick))
			f.Advice = "Look for slow work in the subscriber's message callback, or a slow link to it."
		default:
			continue
		}
		f.Packets = f.PacketsOf(time.Second, p.name)
		r.Add(f)
	}
}

func (s *series) describe(tick time.Duration) string {
	l, trend := s.Latency(), ""
	if s.last >= 2*s.first && s.last >= l.P90 {
		trend = ", and rising"
	}
	return fmt.Sprintf(" (p50 %s, p99 %s, max %s%s)", spell.Duration(l.P50, tick), spell.Duration(l.P99, tick), spell.Duration(l.Max, tick), trend)
}

// rates compares how fast messages came with how fast they went, if they came faster.
func (p *consumerPace) rates() string {
	in, _ := p.published[1].Since(p.published[0])
	out, _ := p.wait.slow.Last.Since(p.wait.slow.First)
	if in < time.Second || out <= in {
		return ""
	}
	n := float64(p.wait.among - 1)
	return fmt.Sprintf(" It was offered %.1f a second and took %.1f.", n/in.Seconds(), n/out.Seconds())
}
