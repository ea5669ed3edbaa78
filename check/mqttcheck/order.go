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

// disorders finds messages that reach a subscriber after a later one of the same
// publisher, topic and QoS. MQTT promises no other order.
type disorders struct {
	links *observe.Links
	cases deliveryCases[delivery.Disorder]
}

func newDisorders(s *check.Shared) check.Check {
	k := &disorders{links: s.Links()}
	k.links.OnTroubledDelivery(0, func(d *delivery.Delivery) {
		if d.Disorder != delivery.InOrder {
			k.cases.add(d.To.Session, d.Disorder, d)
		}
	})
	return k
}

func (k *disorders) Report(r *check.Report) {
	needPayloads(r, check.OutOfOrder, k.links)
	for _, c := range k.cases.all {
		d := &c.first
		f := c.finding(check.OutOfOrder, [...]string{delivery.ByBroker: "broker", delivery.ByResend: "late-resend", delivery.ByPublisher: "publisher"}[d.Disorder])
		f.Severity, f.Needs = check.Warning, evidence.BrokerSide
		f.Text = fmt.Sprintf("%s got %s after a later one%s. ", d.To.Client, spell.Plural(c.Count, "message"), c.onTopic())
		switch d.Disorder {
		case delivery.ByBroker:
			f.Title = "The broker reorders messages"
			f.Text += d.From.Client + " had published them in order."
			f.Statement = statement(session.Unknown, "4.6.0-6", "4.6.0-5", "one publisher's messages on a topic are forwarded in order")
			f.Advice = "Look for a broker setting or extension that gives up order."
		case delivery.ByResend:
			f.Title = "New messages overtake resends"
			f.Text += "After a reconnect the broker sent new messages before it repeated the old ones."
			f.Advice = "An in-flight window of 1 keeps the order."
		default:
			f.Title = "A publisher reorders messages"
			f.Text += "After a reconnect " + d.From.Client + " published new messages before it repeated the old ones."
			f.Advice = "Make the publisher finish its resends first, or give it an in-flight window of 1."
		}
		r.Add(f)
	}
}
