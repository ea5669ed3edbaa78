package analyze

import (
	"cmp"
	"slices"
	"time"

	"github.com/msgtrace/msgtrace/flow"
	"github.com/msgtrace/msgtrace/tracefmt"
)

func connectionsOf(s *Shared) *Connections {
	return Share(s, func() *Connections { return new(Connections) })
}

func clocksOf(s *Shared) *clockWatch { return Share(s, func() *clockWatch { return new(clockWatch) }) }

// cases gathers a check's occurrences by client and cause, each with a detail of type T.
type cases[T any] struct {
	index map[caseKey]*clientCase[T]
	all   []*clientCase[T] // in order of arrival
}

type caseKey struct {
	session flow.SessionID
	cause   string
}

type clientCase[T any] struct {
	caseKey
	Occurrences
	source tracefmt.SourceID // of the first occurrence
	detail T
}

// add counts an occurrence. The caller sets the detail where Count is 1.
func (c *cases[T]) add(id flow.SessionID, cause string, t tracefmt.Time, at Place) *clientCase[T] {
	key := caseKey{id, cause}
	found := c.index[key]
	if found == nil {
		if found = (&clientCase[T]{caseKey: key, source: at.Source}); c.index == nil {
			c.index = map[caseKey]*clientCase[T]{}
		}
		c.index[key], c.all = found, append(c.all, found)
	}
	found.Add(t, at)
	return found
}

// finding begins the case's Finding, and returns the words that name its client.
// Its Packets reach margin beyond the occurrences.
func (c *clientCase[T]) finding(kind Kind, conns *Connections, margin time.Duration) (f Finding, who string) {
	f = Finding{Kind: kind, Cause: c.cause, Severity: SeverityWarning, Certainty: Proved, Occurrences: c.Occurrences}
	if c.session != 0 {
		who = conns.name(c.session)
		f.Clients = []string{who}
	}
	f.Packets = c.PacketsOf(margin, f.Clients...)
	return f, cmp.Or(who, "an unnamed client")
}

// burst finds whether n things happened within a window.
type burst struct {
	recent []tracefmt.Time
	found  bool
}

func (b *burst) add(t tracefmt.Time, n int, window time.Duration) {
	if b.found || !t.Known() {
		return
	}
	b.recent = append(slices.DeleteFunc(b.recent, func(old tracefmt.Time) bool { return old.Add(window) < t }), t)
	if b.found = len(b.recent) >= n; b.found {
		b.recent = nil
	}
}

// statement cites a rule by its number in the connection's own version of MQTT,
// or in both if that is unknown. An empty number means that the version has no such rule.
func statement(version Setting, v3, v5, rule string) string {
	old, current := "MQTT 3.1.1 [MQTT-"+v3+"]", "MQTT 5 [MQTT-"+v5+"]"
	switch {
	case version == 5 && v5 == "", version != 5 && version != UnknownSetting && v3 == "":
		return ""
	case version == 5 || v3 == "":
		return current + ": " + rule
	case version != UnknownSetting || v5 == "":
		return old + ": " + rule
	}
	return old + ", " + current + ": " + rule
}

// needs reports a check as skipped unless the trace shows one of some types, or would if there were any.
func (r *Report) needs(kind Kind, reason, record string, types ...tracefmt.Type) {
	shown := r.Seen()&tracefmt.SetOf(types...) != 0 ||
		slices.ContainsFunc(r.Info.Sources, func(src tracefmt.Source) bool { return showsAll(&src) })
	if r.HasMQTT() && !shown {
		r.Skip(kind, reason, record)
	}
}

func (r *Report) needsConnects(kind Kind) {
	r.needs(kind, "the trace shows no connections", "CONNECT, CONNACK and DISCONNECT", tracefmt.Connect, tracefmt.Connack, tracefmt.Opened)
}

// needsClock reports a check as skipped if some source has packets but no times.
func (r *Report) needsClock(kind Kind) {
	if slices.ContainsFunc(r.Info.Sources, func(src tracefmt.Source) bool { return src.Seen&packets != 0 && !src.Timed }) {
		r.Skip(kind, "a log has no timestamps", "the time of each line")
	}
}
