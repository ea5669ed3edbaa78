package mqttcheck

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/msgtrace/msgtrace/check"
	"github.com/msgtrace/msgtrace/evidence"
	"github.com/msgtrace/msgtrace/flow"
	"github.com/msgtrace/msgtrace/flow/step"
	"github.com/msgtrace/msgtrace/internal/base/mqtt"
	"github.com/msgtrace/msgtrace/internal/base/spell"
	"github.com/msgtrace/msgtrace/observe"
	"github.com/msgtrace/msgtrace/session"
	"github.com/msgtrace/msgtrace/tracefmt"
)

// refusals finds what the broker or a subscriber turned down, by client and reason.
type refusals struct {
	conns    *observe.Connections
	cases    originCases[groundID, refusal]
	grounds  []ground
	subjects tracefmt.Names
	logins   []login
	// deniedFilter is the latest event that turned down a subscription, and so no message.
	deniedFilter session.Event
}

type refusal struct {
	// subject is the first topic, filter or user, and others tells that there were more.
	subject tracefmt.NameID
	others  bool
	// client is 0 if the case goes by an address, or by nothing.
	client session.ID
}

// login is a refused one. They come in floods, and wait to be looked up together.
type login struct {
	name, subject string
	client        session.ID
	why           groundID
	count         int64
	observe.Stamp
}

const waitingLogins = 256

// ground is what was refused and why. A trace has few.
type ground struct {
	what          *refusable
	reason, cause string
}

// groundID is a place in refusals.grounds.
type groundID uint32

// refusable is a thing that can be refused, in words. text takes who and a count of units.
type refusable struct {
	name, title, unit, text, subject, advice string
	severity                                 check.Severity
}

var (
	refusedConnect = refusable{
		"connect", "The broker refuses connections", "connection", "The broker refused %[2]s of %[1]s", "as",
		"Check the client's credentials, id and MQTT version against the broker's settings.", check.Error,
	}
	refusedBridge = refusable{
		"bridge", "A bridge is refused", "connection", "The far end refused %[2]s of the bridge %[1]s", "to",
		"Check the bridge's credentials, id and MQTT version against the other broker's settings.", check.Error,
	}
	refusedPublish = refusable{
		"publish", "The broker refuses messages", "message", "The broker refused %[2]s from %[1]s", "on",
		"Check the broker's access rules and limits for this client and topic.", check.Error,
	}
	refusedSubscribe = refusable{
		"subscribe", "The broker refuses subscriptions", "subscription", "The broker refused %[2]s of %[1]s", "to",
		"Check the broker's access rules for this filter, and that the client reads the codes in SUBACK.", check.Error,
	}
	deniedDelivery = refusable{
		"delivery", "The broker withholds messages", "message", "The broker withheld %[2]s from %[1]s", "on",
		"Check the broker's rules for reading this topic.", check.Warning,
	}
	refusedByClient = refusable{
		"subscriber", "Subscribers refuse messages", "message", "%[1]s refused %[2]s", "on",
		"The broker does not send a refused message again. Look in the subscriber's log.", check.Error,
	}
	thrownOut = refusable{
		"close", "The broker throws clients out", "connection", "The broker closed %[2]s of %[1]s", "as",
		"Look at the client's last packet before each close.", check.Error,
	}
	closedOnPublish = refusable{
		"close-on-publish", "The broker closes connections right after a PUBLISH", "connection", "The broker closed %[2]s of %[1]s right after a PUBLISH", "as",
		"MQTT 3 has no other way to refuse a message, and some brokers do the same under MQTT 5. Check the access rules and the size limit.", check.Warning,
	}
)

// closeTime is how soon after a PUBLISH a close is taken for the answer to it.
const closeTime = 100 * time.Millisecond

func newRefusals(s *check.Shared) check.Check {
	k := &refusals{conns: s.Connections()}
	k.conns.OnTroubledFlow(0, k.flow)
	k.conns.OnEvent(tracefmt.SetOf(tracefmt.Publish, tracefmt.Denied), k.event)
	k.conns.OnEvent(tracefmt.SetOf(tracefmt.Puback, tracefmt.Pubrec), k.loneAnswer)
	k.conns.OnChange(k.change, session.Refused, session.Rejected)
	k.conns.OnConnection(k.connection)
	return k
}

// noteEvent counts the refusals that one event stands for.
func (k *refusals) noteEvent(e *observe.Event, what *refusable, reason, subject string) {
	k.caseOf(k.conns.Client(e.Session), e.Session, k.groundOf(what, reason), subject).AddMany(e.Count(), e.Time, e.Place)
}

func (k *refusals) groundOf(what *refusable, reason string) groundID {
	i := slices.IndexFunc(k.grounds, func(g ground) bool { return g.what == what && g.reason == reason })
	if i < 0 {
		i = len(k.grounds)
		cause := strings.TrimSuffix(what.name+"-"+strings.ReplaceAll(reason, " ", "-"), "-")
		k.grounds = append(k.grounds, ground{what, reason, cause})
	}
	return groundID(i)
}

func (k *refusals) caseOf(name string, client session.ID, why groundID, subject string) *originCase[groundID, refusal] {
	c := k.cases.get(name, why)
	if c.Count == 0 {
		c.detail = refusal{subject: k.subjects.Add(subject), client: client}
	}
	c.detail.others = c.detail.others || subject != k.subjects.Get(c.detail.subject)
	return c
}

// isIDCode reports whether a reason code is about the packet id, which is another check's matter.
func isIDCode(code uint8) bool { return code == codeIDInUse || code == codeIDNotFound }

func (k *refusals) flow(f *flow.Flow) {
	if f.Outcome != flow.Rejected || isIDCode(f.Reason) {
		return
	}
	reason := ""
	if f.Reason >= 0x80 {
		reason = mqtt.Reason(f.LastStep, f.Reason)
	}
	what := either(f.Dir == tracefmt.In, &refusedPublish, &refusedByClient)
	c := k.caseOf(f.Client, f.Session, k.groundOf(what, reason), f.Topic)
	if repeatsRefused := f.Dup && c.Count > 0; repeatsRefused {
		c.Last = max(c.Last, f.Start)
		return
	}
	c.Add(f.Start, startOf(f))
}

// event counts the refused messages that belong to no flow with an outcome.
func (k *refusals) event(e *observe.Event) {
	ofFlow := e.Type == tracefmt.Publish && e.QoS > 0 || e.Type == tracefmt.Denied && e.Flow != 0
	refused := e.Type == tracefmt.Denied || e.Has(tracefmt.Refused)
	if e.Selected && refused && !ofFlow && e.Number != k.deniedFilter {
		what := either(e.Dir == tracefmt.Out, &deniedDelivery, &refusedPublish)
		if _, ofFilter := e.Attrs.Num(tracefmt.KeyFilter); ofFilter { // the log does not have its SUBSCRIBE
			what = &refusedSubscribe
		}
		k.noteEvent(e, what, spell.Cause(e.Attrs.Cause()), e.Topic)
	}
}

// loneAnswer counts a failure code whose PUBLISH is not in the trace.
func (k *refusals) loneAnswer(e *observe.Event) {
	if e.Selected && e.Role == step.Orphan && e.Failed() && !isIDCode(e.Reason) {
		k.noteEvent(e, either(e.Dir == tracefmt.Out, &refusedPublish, &refusedByClient), mqtt.Reason(e.Type, e.Reason), "")
	}
}

func (k *refusals) change(e *observe.Event, change *session.Change) {
	switch {
	case !e.Selected:
	case change.Kind == session.Refused:
		k.login(e, change)
	case change.Kind == session.Rejected && !isIDCode(change.Code):
		k.subscription(e, change)
	}
}

// login counts a refused CONNECT, by its address if it has no id of its own.
func (k *refusals) login(e *observe.Event, change *session.Change) {
	conn, id := change.Connection, k.conns.Client(change.Session)
	what := either(e.Dir == tracefmt.In, &refusedBridge, &refusedConnect)
	why := k.groundOf(what, mqtt.Reason(tracefmt.Connack, change.Code))
	name, subject := observe.Origin(id, conn.Peer), asUser(conn.User)
	client := either(name == id, change.Session, 0)
	if e.Dir == tracefmt.In {
		subject = either(id == "", "", conn.Peer)
		name = cmp.Or(id, conn.Peer)
	}
	k.logins = append(k.logins, login{name, subject, client, why, e.Count(), e.Stamp})
	if len(k.logins) == waitingLogins {
		k.countLogins()
	}
}

func (k *refusals) countLogins() {
	k.cases.warm(len(k.logins), func(i int) (string, groundID) { return k.logins[i].name, k.logins[i].why })
	for i := range k.logins {
		l := &k.logins[i]
		k.caseOf(l.name, l.client, l.why, l.subject).AddMany(l.count, l.Time, l.Place)
	}
	k.logins = k.logins[:0]
}

func asUser(user string) string { return either(user == "", "", "user "+user) }

func (k *refusals) subscription(e *observe.Event, change *session.Change) {
	k.deniedFilter = change.Event
	reason := spell.Cause(change.Cause)
	if change.Code > 0x80 { // 0x80 itself gives no reason
		reason = mqtt.Reason(tracefmt.Suback, change.Code)
	}
	k.noteEvent(e, &refusedSubscribe, reason, change.Subscription.Filter)
}

func (k *refusals) connection(conn, _ *observe.Connection) {
	silence, timed := conn.Silence()
	switch cause := conn.Cause; {
	case !conn.Selected, conn.Ending == observe.TurnedAway:
	case cause == tracefmt.CauseNotAuthorized, cause == tracefmt.CauseProtocol, cause == tracefmt.CauseTooLarge, cause == tracefmt.CauseQuota:
		k.caseOf(conn.Client, conn.Session, k.groundOf(&thrownOut, conn.How()), asUser(conn.User)).Add(conn.End, conn.Closed)
	case cause == tracefmt.CauseBrokerClosed && conn.Last.LastIn == tracefmt.Publish && timed && silence <= closeTime:
		k.caseOf(conn.Client, conn.Session, k.groundOf(&closedOnPublish, ""), asUser(conn.User)).Add(conn.End, lastHeardAt(&conn.Last))
	}
}

// mayHideRefusal reports whether an MQTT 5 client got answers whose codes are not shown.
func (k *refusals) mayHideRefusal(r *check.Report) bool {
	if evidence.OfAll(r.Info.Sources).Has(evidence.AckCodes) {
		return false
	}
	for id, a := range k.conns.Activities() {
		answered := a.Types.Has(tracefmt.Puback, tracefmt.Out) || a.Types.Has(tracefmt.Pubrec, tracefmt.Out) || a.Types.Has(tracefmt.Suback, tracefmt.Out)
		if answered && k.conns.Latest(id).Version == 5 && !r.Shows(a.Source).Has(evidence.AckCodes) {
			return true
		}
	}
	return false
}

func (k *refusals) Report(r *check.Report) {
	needTypes(r, check.Refused, "the trace shows no PUBLISH or SUBSCRIBE, so their refusals may not be in it", "all packets", tracefmt.Publish, tracefmt.Subscribe)
	r.Require(check.Refused, evidence.AckCodes, "a client's log shows a refused message or subscription like an accepted one", "a capture at the client")
	if k.mayHideRefusal(r) {
		r.Doubt("this client's log leaves out the codes by which MQTT 5 refuses a message or a subscription")
	}
	k.countLogins()
	var room findingRoom
	for name, c := range k.cases.all {
		what := k.grounds[c.cause].what
		f := statedWarning(check.Refused, "", k.grounds[c.cause].cause, &c.Occurrences)
		f.Clients, f.Unit, f.Severity = room.client(name), what.unit, what.severity
		if what == &closedOnPublish {
			// A broker that stops also closes its busy publishers, but only once.
			if c.Count == 1 {
				continue
			}
			f.Certainty = evidence.Suspected
		}
		r.AddLazily(&f, func() { k.describe(&f, name, c) })
	}
}

func (k *refusals) describe(f *check.Finding, name string, c *originCase[groundID, refusal]) {
	d, why := &c.detail, &k.grounds[c.cause]
	f.Packets = packetsAround(f, append(connectionTypes(), tracefmt.Denied)...)
	if d.client != 0 {
		f.Packets = c.PacketsOf(time.Second, name)
	}
	f.Title, f.Advice = why.what.title, why.what.advice
	if why.what == &refusedPublish || why.what == &refusedSubscribe {
		f.AdviceAtClient = "Check the topic against the permissions and limits of the client's account."
	}
	f.Text = fmt.Sprintf(why.what.text, cmp.Or(name, "unnamed clients"), spell.Plural(c.Count, why.what.unit))
	if d.subject != 0 {
		f.Text += " " + why.what.subject + " " + k.subjects.Get(d.subject) + either(d.others, " and others", "")
	}
	f.Text += ": " + cmp.Or(why.reason, "no reason is given") + "."
	if why.reason != "" {
		f.Title += " (" + why.reason + ")"
	}
	if version := k.conns.Latest(d.client).Version; why.what == &refusedPublish && (version == 3 || version == 4) {
		f.Text += " It uses MQTT 3, whose acknowledgements look the same either way."
	}
}
