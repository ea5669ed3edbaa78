package observe

import (
	"math"
	"slices"
	"time"

	"github.com/msgtrace/msgtrace/evidence"
	"github.com/msgtrace/msgtrace/flow"
	"github.com/msgtrace/msgtrace/internal/base/big"
	"github.com/msgtrace/msgtrace/internal/base/tabulate"
	"github.com/msgtrace/msgtrace/session"
	"github.com/msgtrace/msgtrace/table"
	"github.com/msgtrace/msgtrace/tracefmt"
)

// Overview is an Observer that finds what a trace holds, and where its flows fail.
// The zero Overview is ready to use.
type Overview struct {
	// Total counts the selected events, and Coverage tells their span and types.
	Total int64
	tracefmt.Coverage
	// Clients counts the distinct MQTT sessions among them.
	Clients int64
	Info    tracefmt.Info

	types    [256]int64
	bySource []int64
	seen     []bool // by session
	account  *session.Account
	// Failed flows are counted by session, and at the end by client id, which sessions of several clusters can share.
	failed          []int64
	clients, topics frequencies
}

// Needs declares that it reads all events, and the names of flows that fail.
func (o *Overview) Needs() Needs {
	return Needs{Of: o, Events: true, Records: Counted, Flows: true, Names: ByTopic, NamesFrom: math.MaxInt64}
}

// Events implements Observer.
func (o *Overview) Events(v *View) {
	o.bySource = big.Extend(o.bySource, len(v.Sources))
	if v.Paired != nil {
		o.account = v.Paired.Account
		o.countClients(v)
	}
	o.Total += int64(len(v.Selected))
	heads, sources, times, bySource := v.Head, v.Source, v.Time, o.bySource
	for _, row := range v.Selected {
		o.types[heads[row].Type]++
		bySource[sources[row]]++
		o.Observe(times[row], heads[row])
	}
}

func (o *Overview) countClients(v *View) {
	o.seen = big.Extend(o.seen, v.Paired.Clients()+1)
	seen, ids := o.seen, v.Paired.Sessions
	seen[0] = true // it is no client
	for _, row := range v.Selected {
		if id := ids[row]; !seen[id] {
			seen[id] = true
			o.Clients++
		}
	}
}

// Flow implements Observer.
func (o *Overview) Flow(f *flow.Flow, selected bool) {
	if !selected || !f.Outcome.Failed() {
		return
	}
	o.failed = big.Extend(o.failed, int(f.Session)+1)
	o.failed[f.Session]++
	o.topics.add(f.Topic, 1)
}

// End implements Observer.
func (o *Overview) End(info tracefmt.Info) {
	o.Info = info
	for id, n := range o.failed {
		if n > 0 {
			o.clients.add(o.account.Client(session.ID(id)), n)
		}
	}
	o.failed = nil
	o.bySource = big.Extend(o.bySource, len(info.Sources))
}

// Count returns how many selected events have type t.
func (o *Overview) Count(t tracefmt.Type) int64 { return o.types[t] }

// Nodes returns the names of the nodes, each once, in the order of the inputs.
func (o *Overview) Nodes() []string {
	return o.distinct(func(src *tracefmt.Source) string { return src.Node })
}

// Kinds is like Nodes for the kinds of source, such as "mosquitto".
func (o *Overview) Kinds() []string {
	return o.distinct(func(src *tracefmt.Source) string { return string(src.Kind) })
}

func (o *Overview) distinct(nameOf func(*tracefmt.Source) string) []string {
	names, seen := []string{}, map[string]bool{}
	for i := range o.Info.Sources {
		if name := nameOf(&o.Info.Sources[i]); !seen[name] {
			names = append(names, name)
			seen[name] = true
		}
	}
	return names
}

// Ranked is a client or topic with its number of failed flows.
type Ranked struct {
	Name   string `json:"name"`
	Failed int64  `json:"failed"`
}

// WorstClients returns the clients with failed flows, those with the most first.
func (o *Overview) WorstClients() []Ranked { return rank(&o.clients) }

// WorstTopics is like WorstClients.
func (o *Overview) WorstTopics() []Ranked { return rank(&o.topics) }

func rank(failed *frequencies) []Ranked {
	ranked := []Ranked{}
	for _, f := range failed.sorted() {
		ranked = append(ranked, Ranked{f.Name, f.Count})
	}
	return ranked
}

// SourceTable returns the table "sources", with what each one holds and can show.
func (o *Overview) SourceTable() table.Table {
	type row struct {
		*tracefmt.Source
		events int64
	}
	rows := make([]row, len(o.Info.Sources))
	for i := range rows {
		rows[i] = row{&o.Info.Sources[i], o.bySource[i]}
	}
	timed := func(r row) bool { return r.Timed }
	return tabulate.Of("sources", slices.Values(rows),
		tabulate.Text("node", func(r row) string { return r.Node }),
		tabulate.Text("kind", func(r row) string { return string(r.Kind) }),
		tabulate.Text("cluster", func(r row) string { return r.Cluster }).Detail(),
		tabulate.Count("events", func(r row) int64 { return r.events }),
		tabulate.Count("unread", func(r row) int64 { return r.Unread }).Rare(),
		tabulate.Time("first", func(r row) tracefmt.Time { return r.First }).When(timed),
		tabulate.Time("last", func(r row) tracefmt.Time { return r.Last }).When(timed),
		tabulate.Duration("resolution_ns", func(r row) (time.Duration, bool) { return r.Resolution, r.Resolution > 0 }),
		tabulate.Text("assumed_zone", func(r row) string { return r.Zone }).Rare(),
		tabulate.List("types", func(r row) []string { return TypeNames(r.Seen &^ r.Hidden) }).Detail(),
		tabulate.List("hidden_types", func(r row) []string { return TypeNames(r.Hidden) }).Detail(),
		tabulate.List("limits", func(r row) []string { return evidence.Limits(r.Source) }).Detail(),
		tabulate.List("files", func(r row) []string { return r.Files }).Detail(),
	)
}

// TypeNames lists a set's types. A packet that can go either way has its
// direction, as in "PUBACK out", unless the set holds both.
func TypeNames(set tracefmt.TypeSet) []string {
	var names []string
	for t := range set.Types() {
		name := t.String()
		switch in, out := set.Has(t, tracefmt.In), set.Has(t, tracefmt.Out); {
		case in == out || t != tracefmt.Publish && !t.IsAck():
		case in:
			name += " in"
		default:
			name += " out"
		}
		names = append(names, name)
	}
	return names
}
