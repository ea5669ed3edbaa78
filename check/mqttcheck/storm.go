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

// storms finds the second in which most clients connect, if it stands out.
type storms struct {
	conns        *observe.Connections
	least        int64
	total        int64
	second, peak surge
}

// surge is the CONNECTs of one second.
type surge struct {
	observe.Occurrences
	refused int64
	slowest time.Duration // CONNACK
}

// stormRatio is how far above the trace's mean rate a storm is.
const stormRatio = 10

func newStorms(s *check.Shared) check.Check {
	k := &storms{conns: s.Connections(), least: int64(s.Thresholds.Storm)}
	k.conns.OnChange(k.change, session.Requested, session.Connected, session.Refused)
	return k
}

func (k *storms) change(e *observe.Event, change *session.Change) {
	switch {
	case !e.Time.Known() || !e.Selected:
	case change.Kind == session.Requested:
		k.request(e)
	case e.Type == tracefmt.Connack && (change.Kind == session.Connected || change.Kind == session.Refused):
		k.answer(change)
	}
}

func (k *storms) request(e *observe.Event) {
	if k.second.Count > 0 && e.Time >= k.second.First.Add(time.Second) {
		k.closeSecond()
	}
	k.second.Add(e.Time, e.Place)
	k.total++
}

// answer credits a CONNACK to the second of its CONNECT, if that is still kept.
func (k *storms) answer(change *session.Change) {
	asked := change.Connection.Start
	for _, s := range [...]*surge{&k.second, &k.peak} {
		if asked < s.First || s.Last < asked {
			continue
		}
		delay, _ := change.Time.Since(asked)
		s.slowest = max(s.slowest, delay)
		if change.Kind == session.Refused {
			s.refused++
		}
	}
}

func (k *storms) closeSecond() {
	if k.second.Count > k.peak.Count {
		k.peak = k.second
	}
	k.second = surge{}
}

func (k *storms) Report(r *check.Report) {
	k.closeSecond()
	var all tracefmt.Coverage
	for i := range r.Info.Sources {
		all.Union(r.Info.Sources[i].Coverage)
	}
	span, peak := time.Duration(all.Last-all.First), &k.peak
	if peak.Count < k.least || float64(peak.Count)*span.Seconds() < stormRatio*float64(k.total) {
		return
	}
	f := check.Finding{
		Kind: check.ReconnectLoop, Cause: "storm", Severity: warningIf(10*peak.refused >= peak.Count), Certainty: evidence.Proved,
		Title: "Many clients connect at once", Occurrences: peak.Occurrences, Unit: "connection", Packets: peak.PacketsOf(0),
		Text:   fmt.Sprintf("%s CONNECTs came within one second.", spell.Count(peak.Count)),
		Advice: "Let clients wait a random time before they reconnect.",
	}
	if r.Seen().Has(tracefmt.Connack, tracefmt.Out) {
		f.Text += fmt.Sprintf(" The broker refused %s and answered within %s.", spell.Count(peak.refused), spell.Duration(max(peak.slowest, r.Tick), 0))
	}
	f.Packets.Include.Types = connectionTypes()
	r.Add(f)
}
