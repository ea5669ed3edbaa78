package mqttcheck

import (
	"cmp"
	"slices"
	"time"

	"github.com/msgtrace/msgtrace/check"
	"github.com/msgtrace/msgtrace/evidence"
	"github.com/msgtrace/msgtrace/flow"
	"github.com/msgtrace/msgtrace/internal/base/spell"
	"github.com/msgtrace/msgtrace/observe"
	"github.com/msgtrace/msgtrace/session"
	"github.com/msgtrace/msgtrace/tracefmt"
)

// cases gathers a check's occurrences by client and cause, each with a detail of type T.
type cases[T any] struct {
	newest []*clientCase[T] // by session
	all    []*clientCase[T] // in order of arrival
}

type clientCase[T any] struct {
	older   *clientCase[T] // of the same client
	cause   string
	session session.ID
	source  tracefmt.SourceID // of the first occurrence
	observe.Occurrences
	detail T
}

// find returns a client's case of a cause, or nil.
func (c *cases[T]) find(id session.ID, cause string) *clientCase[T] {
	if int(id) >= len(c.newest) {
		return nil
	}
	found := c.newest[id]
	for found != nil && found.cause != cause {
		found = found.older
	}
	return found
}

// staysAlone reports whether a connection would begin a case that no later one can add to.
func (c *cases[T]) staysAlone(conn, next *observe.Connection, cause string) bool {
	return next == nil && conn.Ending != observe.TurnedAway && c.find(conn.Session, cause) == nil
}

// add counts an occurrence. The caller sets the detail where Count is 1.
func (c *cases[T]) add(id session.ID, cause string, t tracefmt.Time, at observe.Place) *clientCase[T] {
	found := c.find(id, cause)
	if found == nil {
		c.newest = grown(c.newest, int(id)+1)
		found = &clientCase[T]{older: c.newest[id], session: id, cause: cause, source: at.Source}
		c.newest[id] = found
		c.all = append(c.all, found)
	}
	found.Add(t, at)
	return found
}

// unworded begins the case's Finding as a proved warning, and returns the words that name its client.
func (c *clientCase[T]) unworded(kind check.Kind, conns *observe.Connections) (f check.Finding, who string) {
	f = check.Finding{Kind: kind, Cause: c.cause, Severity: check.Warning, Certainty: evidence.Proved, Occurrences: c.Occurrences}
	if c.session != 0 {
		who = conns.Client(c.session)
		f.Clients = []string{who}
	}
	return f, cmp.Or(who, "an unnamed client")
}

// finding is unworded with Packets, which reach margin beyond the occurrences.
func (c *clientCase[T]) finding(kind check.Kind, conns *observe.Connections, margin time.Duration) (f check.Finding, who string) {
	f, who = c.unworded(kind, conns)
	f.Packets = c.PacketsOf(margin, f.Clients...)
	return f, who
}

// findingRoom holds the lists of one Finding after another, for a check that may have a million.
type findingRoom struct {
	clients [1]string
	reaches [1]check.Reach
}

// client returns the list of one name, or of none if it is empty.
func (r *findingRoom) client(name string) []string {
	r.clients[0] = name
	return r.clients[:min(len(name), 1)]
}

func (r *findingRoom) explains(reach check.Reach) []check.Reach {
	r.reaches[0] = reach
	return r.reaches[:]
}

// brokerOf begins a sentence about a source's broker. A lone node is often named only after its file.
func brokerOf(r *check.Report, src *tracefmt.Source) string {
	several := slices.ContainsFunc(r.Info.Sources, func(other tracefmt.Source) bool { return other.Node != src.Node })
	return either(several, "Node "+src.Node, "The broker")
}

// selectNode gives a finding about a node that node's packets, up to margin around its occurrences.
func selectNode(f *check.Finding, margin time.Duration) {
	f.Packets = f.PacketsOf(margin)
	f.Packets.Include.Nodes = f.Clients
}

func startOf(f *flow.Flow) observe.Place { return observe.Place{Source: f.Source, Pos: f.Pos} }

func lastHeardAt(a *observe.Activity) observe.Place {
	return observe.Place{Source: a.Source, Pos: a.Pos}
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
	b.recent = slices.DeleteFunc(b.recent, func(old tracefmt.Time) bool { return old.Add(window) < t })
	b.recent = append(b.recent, t)
	if len(b.recent) >= n {
		b.found, b.recent = true, nil
	}
}

func either[T any](first bool, a, b T) T {
	if first {
		return a
	}
	return b
}

// warningIf returns Warning, or Info where the trace allows a harmless reading.
func warningIf(holds bool) check.Severity { return either(holds, check.Warning, check.Info) }

// statement cites a rule by its number in the connection's own version of MQTT,
// or in both if that is unknown. An empty number means that the version has no such rule.
func statement(version session.Setting, v3, v5, rule string) string {
	old, current := "MQTT 3.1.1 [MQTT-"+v3+"]", "MQTT 5 [MQTT-"+v5+"]"
	switch {
	case version == 5 && v5 == "", version != 5 && version != session.Unknown && v3 == "":
		return ""
	case version == 5 || v3 == "":
		return current + ": " + rule
	case version != session.Unknown || v5 == "":
		return old + ": " + rule
	}
	return old + ", " + current + ": " + rule
}

func connectionTypes() []tracefmt.Type {
	return []tracefmt.Type{tracefmt.Connect, tracefmt.Connack, tracefmt.Disconnect, tracefmt.Opened, tracefmt.Closed}
}

// keepSession advises a client on how to have its session kept, from how it connects now.
func keepSession(conn *observe.Connection) string {
	switch {
	case conn.Clean == 1:
		return "To have the session kept, connect without the clean flag" + either(conn.Version == 3 || conn.Version == 4, ".", " and, in MQTT 5, with a session expiry.")
	case conn.Lifetime == 0:
		return "To have the session kept, set a session expiry."
	case conn.Fresh == session.Forgotten:
		return "The client asks for a persistent session, so check that the broker keeps them."
	case conn.Lifetime > 0 && conn.Lifetime != session.NeverExpires:
		return "Its session is kept for " + spell.Duration(conn.Lifetime.Duration(), 0) + ": come back sooner, or raise the session expiry."
	}
	return "Check that the client asks for a persistent session, and that the broker keeps it."
}

// grown returns s with at least n elements, the new ones zero.
func grown[T any](s []T, n int) []T {
	if n <= len(s) {
		return s
	}
	return lengthened(s, n)
}

func lengthened[T any](s []T, n int) []T {
	if n > cap(s) {
		s = slices.Grow(s, n) // append alone would copy a large one five times over
	}
	return append(s, make([]T, n-len(s))...)
}
