package stat

import (
	"fmt"
	"strings"

	"github.com/spf13/pflag"

	"github.com/msgtrace/msgtrace/analyze"
	"github.com/msgtrace/msgtrace/internal/cli"
	"github.com/msgtrace/msgtrace/internal/render"
	"github.com/msgtrace/msgtrace/internal/spell"
	"github.com/msgtrace/msgtrace/tracefmt"
)

var summaryCommand = command{
	name:    "summary",
	answers: "what is here and what is wrong, on one screen (the default)",
	examples: []cli.Example{
		{Command: "tracestat incident.zip", Purpose: "start here"},
		{Command: "tracestat --json -c '^gate-' incident.zip", Purpose: "the same for some clients, for a script"},
	},
	define: func(*pflag.FlagSet) func(*call) error { return (*call).summary },
}

// shownWorst is how many clients and topics the summary names.
const shownWorst = 3

func (c *call) summarize() (*analyze.Summary, error) {
	events, err := c.open()
	if err != nil {
		return nil, err
	}
	return analyze.Summarize(events, c.opts)
}

func (c *call) summary() error {
	all, err := c.summarize()
	if err != nil {
		return err
	}
	overview, flows, messages, diagnosis := all.Overview, all.Flows, all.Messages, all.Diagnosis
	t := flows.Table()
	return c.give(answer{
		table: t,
		json: func(j *render.JSON) {
			putOverview(j, overview)
			j.Table(t)
			j.Table(diagnosis.Table())
			j.Table(diagnosis.SkippedTable())
			putMessages(j, messages)
			render.Put(j, "worst_clients", first(overview.WorstClients(), 10))
			render.Put(j, "worst_topics", first(overview.WorstTopics(), 10))
		},
		screen: func(s *render.Screen) {
			showOverview(s, overview)
			if total := flows.Total(); overview.Count(tracefmt.Publish)+total.Partial > 0 {
				showFlows(s, t, total)
				showHistogram(s, &total.Latency, t.Resolution, 6)
			}
			c.showMessages(s, messages)
			c.showWorst(s, overview)
			c.showTopFindings(s, diagnosis)
			showCaveats(s, overview)
		},
	})
}

func first[T any](items []T, n int) []T { return items[:min(n, len(items))] }

func putOverview(j *render.JSON, o *analyze.Overview) {
	types := map[string]int64{}
	for t := range o.Seen.Types() {
		types[t.String()] = o.Count(t)
	}
	var from, to *string
	if o.Timed {
		from, to = new(o.First.String()), new(o.Last.String())
	}
	render.Put(j, "events", o.Total)
	render.Put(j, "types", types)
	render.Put(j, "nodes", o.Nodes())
	render.Put(j, "clients", o.Clients)
	render.Put(j, "first", from)
	render.Put(j, "last", to)
	render.Put(j, "caveats", o.Caveats())
}

func showOverview(s *render.Screen, o *analyze.Overview) {
	var types []string
	for t := range o.Seen.Types() {
		types = append(types, t.String()+render.Glue+spell.Count(o.Count(t)))
	}
	nodes := o.Nodes()
	clients := ""
	if o.Clients > 0 {
		clients = " of " + spell.Plural(o.Clients, "client")
	}
	s.Heading(spell.Plural(o.Total, "event"), render.Plain.Of(fmt.Sprintf("%s on %s (%s)",
		clients, spell.Plural(int64(len(nodes)), "node"), strings.Join(o.Kinds(), ", "))))
	if o.Timed {
		s.Prose(label("time"), render.Plain.Of(spell.Span(o.First, o.Last, analyze.Resolution(o.Info))))
	}
	s.Prose(label("nodes"), render.Plain.Of(some(nodes, 8)))
	if len(types) > 0 {
		s.Prose(label("types"), render.Plain.Of(strings.Join(types, ", ")))
	}
}

func label(name string) render.Span { return render.Faint.Of(fmt.Sprintf("%-9s", name)) }

// some lists the first n names, and counts the others.
func some(names []string, n int) string {
	return spell.Some(names, n, int64(len(names)))
}

func (c *call) showWorst(s *render.Screen, o *analyze.Overview) {
	clients := o.WorstClients()
	if len(clients) == 0 {
		return
	}
	list := func(ranked []analyze.Ranked) render.Span {
		names := make([]string, len(ranked))
		for i, r := range first(ranked, shownWorst) {
			names[i] = r.Name + render.Glue + "(" + spell.Count(r.Failed) + ")"
		}
		return render.Plain.Of(some(names, shownWorst))
	}
	s.Heading("Most failed flows")
	s.Prose(label("clients"), list(clients))
	s.Prose(label("topics"), list(o.WorstTopics()))
	s.Line(label("list"), render.Accent.Of(c.again("flows --list --outcome failed")))
}

func showCaveats(s *render.Screen, o *analyze.Overview) {
	for i, caveat := range o.Caveats() {
		if i == 0 {
			s.Line()
		}
		s.Prose(render.Plain.Of(""), render.Faint.Of(caveat))
	}
}
