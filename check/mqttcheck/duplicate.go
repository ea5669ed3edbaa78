package mqttcheck

import (
	"fmt"

	"github.com/msgtrace/msgtrace/check"
	"github.com/msgtrace/msgtrace/delivery"
	"github.com/msgtrace/msgtrace/evidence"
	"github.com/msgtrace/msgtrace/internal/base/spell"
	"github.com/msgtrace/msgtrace/observe"
	"github.com/msgtrace/msgtrace/session"
)

// duplicates finds messages that one subscriber, or one shared subscription, is sent twice.
type duplicates struct {
	links *observe.Links
	cases deliveryCases[duplication]
}

// manyRepeats is the count from which duplicates that can be avoided are a warning.
const manyRepeats = 10

// duplication is the cause of a duplicate. At QoS 2, MQTT forbids those that are doubled or republished.
type duplication struct {
	repeat    delivery.Repeat
	forbidden bool
}

var repeats = map[delivery.Repeat]struct{ title, why, advice string }{
	delivery.Resent:      {"Unacknowledged messages are sent again", "it had not acknowledged the first copy", "QoS 1 allows this. Make the subscriber tolerate duplicates, or use QoS 2."},
	delivery.Republished: {"Publishers repeat messages", "the publisher sent it again, and the broker forwarded both", "QoS 1 allows this. Look for lost connections or a short retry timer in the publisher."},
	delivery.Overlapping: {"Overlapping filters deliver twice", "more than one of its filters matches", "Subscribe with filters that do not overlap."},
	delivery.Replayed:    {"Retained messages come again", "each new subscription gets the retained message", "Keep the session instead of subscribing again, or set Retain Handling."},
	delivery.Reassigned:  {"Shared messages move to another member", "another member had been sent it first", "Look at why the first member did not acknowledge."},
	delivery.Doubled:     {"The broker forwards messages twice", "it was published once, and one filter matches", "Look for a bridge loop, a rule that republishes, or a fault in the broker."},
}

func newDuplicates(s *check.Shared) check.Check {
	k := &duplicates{links: s.Links()}
	k.links.OnTroubledDelivery(0, func(d *delivery.Delivery) {
		// At QoS 2 the subscriber knows a resend by its packet id.
		if d.Repeat != delivery.First && (d.Repeat != delivery.Resent || d.To.QoS == 1) {
			k.cases.add(d.To.Session, duplication{d.Repeat, (d.Repeat == delivery.Doubled || d.Repeat == delivery.Republished) && d.To.QoS == 2}, d)
		}
	})
	return k
}

func (k *duplicates) Report(r *check.Report) {
	needPayloads(r, check.Duplicate, k.links)
	for _, c := range k.cases.all {
		d := &c.first
		f, words := c.finding(check.Duplicate, d.Repeat.String()), repeats[d.Repeat]
		f.Title, f.Advice, f.Unit = words.title, words.advice, "duplicate"
		f.Text = fmt.Sprintf("%s was sent %s%s: %s.", d.To.Client, spell.Plural(c.Count, "duplicate"), c.onTopic(), words.why)
		if d.Repeat != delivery.Resent && d.Link != delivery.Exact || d.Repeat == delivery.Overlapping && d.Filter == "" {
			f.Certainty = evidence.Suspected
		}
		switch d.Repeat {
		case delivery.Doubled:
			f.Severity = check.Warning
		case delivery.Republished, delivery.Overlapping:
			f.Severity = warningIf(c.Count >= manyRepeats)
		}
		if c.cause.forbidden && d.Repeat == delivery.Republished {
			f.Cause, f.Title, f.Severity = "republished-qos2", "QoS 2 messages are published again after their release", check.Warning
			f.Text = fmt.Sprintf("%s was sent %s%s at QoS 2: %s published it again after its first flow had got past PUBREC.", d.To.Client, spell.Plural(c.Count, "duplicate"), c.onTopic(), d.From.Client)
			f.Statement = statement(session.Unknown, "4.3.3-1", "4.3.3-6", "a PUBLISH is not sent again once its PUBREL has been")
			f.Advice = "After a reconnect the publisher has to repeat PUBREL, not PUBLISH. Look at how its library stores open flows."
		} else if c.cause.forbidden {
			f.Severity, f.Statement = check.Error, statement(session.Unknown, "4.3.3-2", "4.3.3-10", "a QoS 2 message is not forwarded twice")
		}
		r.Add(f)
	}
}
