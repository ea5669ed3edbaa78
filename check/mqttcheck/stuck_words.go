package mqttcheck

import (
	"fmt"
	"time"

	"github.com/msgtrace/msgtrace/check"
	"github.com/msgtrace/msgtrace/evidence"
	"github.com/msgtrace/msgtrace/internal/base/spell"
	"github.com/msgtrace/msgtrace/session"
	"github.com/msgtrace/msgtrace/tracefmt"
)

// adviceForNoAnswer is for a client's own record, which cannot tell who is silent.
const adviceForNoAnswer = "Check that the client's network loop runs, and then the network. If both are sound, give the broker's operator the client id and these times."

const adviceForHandler = "Look for a message handler that blocks, or that returns without acknowledging."

// describe words a finding that has been judged.
func (k *stuckFlows) describe(f *check.Finding, who string, c *clientCase[stuck], r *check.Report) {
	oldest, version := &c.detail, k.conns.Latest(c.session).Version
	count, waited := spell.Plural(c.Count, "message"), spell.Duration(oldest.waited, r.Tick)
	awaited, from := oldest.awaited, oldest.from
	lacks := fmt.Sprintf("%s (%s)", either(c.Count == 1, "That one", "The oldest"), oldest.label())
	waits := fmt.Sprintf("%s has waited %s for %s.", lacks, waited, awaited)
	switch f.Cause {
	case "not-acknowledged":
		f.Title, f.Advice = "Subscribers stop acknowledging", adviceForHandler
		f.Text = fmt.Sprintf("%s left %s unacknowledged%s. %s", who, count, either(k.heardSince(c), ", though it went on sending other packets", ""), waits)
	case "window-full":
		f.Title, f.Advice = "Subscribers are blocked by a full window", adviceForHandler
		f.Text = fmt.Sprintf("%s has its Receive Maximum of %d unacknowledged, so the broker may send it no more at QoS 1 or 2. %s", who, k.conns.Latest(c.session).ReceiveMax, waits)
	case "leak":
		f.Title = "Subscribers skip some acknowledgements"
		f.Text = fmt.Sprintf("%s left %s unacknowledged but answered later ones. Each holds a slot of its window for good. %s", who, count, waits)
		f.Advice = "Look for a path in the message handler, such as an error, that does not acknowledge."
	case "silent":
		f.Title = "Subscribers fall silent with messages open"
		f.Text = fmt.Sprintf("%s left %s unacknowledged and was not heard again. It may have lost its connection, which this source does not show. %s", who, count, waits)
		f.Advice = "Add the broker's event log, which shows lost connections."
		f.AdviceAtClient = "Check whether the client stopped, or its message handler blocks."
	case "not-released":
		f.Title, f.Text = "QoS 2 messages are never released", fmt.Sprintf("%s sent no PUBREL for %s. %s", who, count, waits)
		f.Advice = "Many brokers forward a QoS 2 message only on PUBREL. Check that the client keeps reading its socket after it publishes."
	case "broker-owes":
		f.Title, f.Text = "The broker does not answer messages", fmt.Sprintf("The broker left %s of %s unanswered. %s", count, who, waits)
		f.Advice = "Look in the broker's log for overload, slow storage or a blocked extension at that time."
		f.AdviceAtClient = adviceForNoAnswer
		if !r.Shows(c.source).Has(evidence.BrokerSide) {
			f.Title, f.Text = "Messages get no answer", fmt.Sprintf("%s saw no answer to %s. %s", who, count, waits)
		}
	case "abandoned-unreleased":
		f.Title = "Sessions end before QoS 2 messages are released"
		f.Text = fmt.Sprintf("The session of %s ended before it sent PUBREL for %s, which may never have been forwarded. %s got only to PUBREC.", who, count, lacks)
		f.Advice = "Wait for PUBCOMP before disconnecting. " + keepSession(k.conns.Latest(c.session))
	case "abandoned":
		f.Title = "Sessions end with messages unacknowledged"
		f.Text = fmt.Sprintf("The session of %s ended with %s open, which nobody will send again. %s lacks %s.", who, count, lacks, awaited)
		f.Advice = "Finish open flows before disconnecting. " + keepSession(k.conns.Latest(c.session))
	case "left":
		f.Title = "Messages cross a subscriber's goodbye"
		f.Text = fmt.Sprintf("%s %s just as it was sent %s. It may not have read them, and with its session over nobody will send them again.",
			who, either(oldest.closedBy == tracefmt.CauseLost, "hung up or lost its socket", "hung up"), count)
		f.Advice = "That is normal for a client that stops or only looks in. " + keepSession(k.conns.Latest(c.session))
	case "not-resumed":
		f.Title = "Open messages are not resumed after a reconnect"
		f.Text = fmt.Sprintf("%s connected again with %s open, which %s did not send again. %s lacks %s.",
			who, count, either(oldest.dir == tracefmt.Out, "the broker", "it"), lacks, awaited)
		if oldest.stranded {
			f.Text += " The source does not say whether the session was kept."
			f.Advice = "Check whether the client connects with the clean flag, which discards open flows."
			break
		}
		f.Statement = statement(version, "4.4.0-1", "4.4.0-1", "unacknowledged messages are sent again when a session is resumed")
		f.Advice = either(oldest.dir == tracefmt.Out,
			"The subscriber may never have read them. Check whether the broker repeats them later, on a timer.",
			"The broker may never have read them. Have the client keep its open messages while it reconnects or restarts.")
	case "paused":
		f.Title = "Subscribers pause with their window full"
		f.Text = fmt.Sprintf("%s acknowledged nothing for %s with %d messages open, and then went on.", who, waited, oldest.depth)
		f.Advice = "Look for something that blocks the client's message handler."
	case "open-at-end":
		f.Title = "Flows are still open when the trace ends"
		f.Text = fmt.Sprintf("%s has %s open, too young to call stalled. %s", who, count, waits)
		f.Advice = "Record for longer, or lower --ack-timeout."
	case "open-untimed":
		f.Title = "Flows are unanswered in a log without timestamps"
		f.Text = fmt.Sprintf("%s has %s open at the end. %s lacks %s from the %s.", who, count, lacks, awaited, either(from == tracefmt.Out, "broker", "client"))
		f.Advice = "If the log goes on for long after that, the flow is stuck. Record with timestamps to be sure."
	}
	f.Packets = c.PacketsOf(time.Second, f.Clients...)
	if c.cause != "paused" { // what did not follow is the evidence
		f.Packets.Until = c.PacketsOf(k.timeout).Until
	}
}

func (s *stuck) label() string {
	label := fmt.Sprintf("QoS %d", s.qos)
	if s.packetID != 0 {
		label = fmt.Sprintf("id %d, %s", s.packetID, label)
	}
	return label + either(s.topic == "", "", ", "+s.topic)
}

// owed cites the rule that demands an answer. No rule gives it a deadline.
func owed(version session.Setting, awaited tracefmt.Type) string {
	switch awaited {
	case tracefmt.Puback:
		return statement(version, "4.3.2-2", "4.3.2-4", "a QoS 1 PUBLISH is answered with PUBACK (no deadline is set)")
	case tracefmt.Pubrec:
		return statement(version, "4.3.3-2", "4.3.3-8", "a QoS 2 PUBLISH is answered with PUBREC (no deadline is set)")
	case tracefmt.Pubrel:
		return statement(version, "4.3.3-1", "4.3.3-4", "PUBREC is answered with PUBREL (no deadline is set)")
	}
	return statement(version, "4.3.3-2", "4.3.3-11", "PUBREL is answered with PUBCOMP (no deadline is set)")
}
