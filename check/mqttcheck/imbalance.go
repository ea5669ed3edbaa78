package mqttcheck

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/msgtrace/msgtrace/check"
	"github.com/msgtrace/msgtrace/delivery"
	"github.com/msgtrace/msgtrace/evidence"
	"github.com/msgtrace/msgtrace/internal/base/mqtt"
	"github.com/msgtrace/msgtrace/internal/base/spell"
	"github.com/msgtrace/msgtrace/observe"
	"github.com/msgtrace/msgtrace/session"
)

// imbalances finds shared subscriptions in which a connected member gets next to
// nothing. MQTT promises no fairness, so that is a warning only if messages wait.
type imbalances struct {
	links *observe.Links
	slow  time.Duration
	// Most members are in one group. loads has, by session, their first, and others the rest.
	loads  []*load
	others map[membership]*load
}

type membership struct {
	session session.ID
	filter  string
}

type load struct {
	filter string
	observe.Occurrences
	waited int64
}

// A member is starved if an even split would give it leastFair messages, and it
// got less than starvedBelow of them. Chance does that about once in a million times.
const (
	leastFair    = 30
	starvedBelow = 0.25
)

func newImbalances(s *check.Shared) check.Check {
	k := &imbalances{links: s.Links(), slow: s.Thresholds.Slow, others: map[membership]*load{}}
	k.links.OnTroubledDelivery(0, k.delivery)
	return k
}

func (k *imbalances) delivery(d *delivery.Delivery) {
	if d.Filter == "" || d.To.Flow == 0 {
		return
	}
	if group, _ := mqtt.Shared(d.Filter); group == "" {
		return
	}
	l := k.loadOf(d.To.Session, d.Filter)
	l.Add(d.To.Time, placeOf(&d.To))
	if k.links.Queued(d) >= k.slow {
		l.waited++
	}
}

func (k *imbalances) loadOf(id session.ID, filter string) *load {
	k.loads = grown(k.loads, int(id)+1)
	if k.loads[id] == nil {
		k.loads[id] = &load{filter: filter}
	}
	if k.loads[id].filter == filter {
		return k.loads[id]
	}
	key := membership{id, filter}
	if k.others[key] == nil {
		k.others[key] = &load{filter: filter}
	}
	return k.others[key]
}

func (k *imbalances) Report(r *check.Report) {
	needSubscriptions(r, check.SharedImbalance)
	for members := k.links.Members(); len(members) > 0; {
		n := 1
		for n < len(members) && members[n].Filter == members[0].Filter {
			n++
		}
		k.judge(r, members[:n])
		members = members[n:]
	}
}

func (k *imbalances) judge(r *check.Report, members []delivery.Member) {
	var starved []delivery.Member
	for _, m := range members {
		if m.Fair >= leastFair && float64(m.Got) < starvedBelow*m.Fair {
			starved = append(starved, m)
		}
	}
	if len(starved) == 0 {
		return
	}
	busiest := slices.MaxFunc(members, func(a, b delivery.Member) int { return cmp.Compare(float64(a.Got)-a.Fair, float64(b.Got)-b.Fair) })
	l := k.loadOf(busiest.Session, busiest.Filter)
	if l.Count == 0 {
		return
	}
	idle := slices.MinFunc(starved, func(a, b delivery.Member) int { return cmp.Compare(float64(a.Got)/a.Fair, float64(b.Got)/b.Fair) })
	allShown := evidence.OfAll(r.Info.Sources).Has(evidence.AllTraffic)
	f := check.Finding{
		Kind: check.SharedImbalance, Cause: "uneven", Severity: warningIf(l.waited >= leastSlow && allShown),
		Certainty: evidence.Proved, Needs: evidence.AllTraffic, Title: "A shared subscription is split unevenly",
		Clients: []string{busiest.Client}, Occurrences: l.Occurrences, Unit: "message",
		Text: fmt.Sprintf("In %s, %s got %s of %s while it was connected, and %s only %s of %s.", busiest.Filter,
			busiest.Client, spell.Count(busiest.Got), spell.Plural(busiest.Offered, "message"), idle.Client, spell.Count(idle.Got), spell.Count(idle.Offered)),
		Advice:  "MQTT promises no even split. Check whether the broker's strategy is sticky, by hash, or prefers the local node.",
		Packets: l.PacketsOf(time.Second, busiest.Client, idle.Client),
	}
	if idle.Node != busiest.Node {
		f.Text += fmt.Sprintf(" They are on different nodes, %s and %s.", busiest.Node, idle.Node)
	}
	if l.waited > 0 {
		f.Text += fmt.Sprintf(" Meanwhile %s waited %s or more.", spell.Plural(l.waited, "message"), spell.Duration(k.slow, 0))
	}
	r.Add(f)
}
