package mqttcheck

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/msgtrace/msgtrace/check"
	"github.com/msgtrace/msgtrace/delivery"
	"github.com/msgtrace/msgtrace/evidence"
	"github.com/msgtrace/msgtrace/internal/base/spell"
	"github.com/msgtrace/msgtrace/observe"
	"github.com/msgtrace/msgtrace/tracefmt"
)

// undelivered finds messages that a subscriber asked for and was not sent.
// Refusals have a check of their own.
type undelivered struct {
	conns  *observe.Connections
	cases  deliveryCases[miss]
	room   findingRoom
	causes [delivery.ReasonCount]string // of the findings, once they are spelled
}

// leastUnheard is how many of a publisher's messages must reach nobody to be worth a word.
const leastUnheard = 5

// miss is the cause of a case. The drops that the broker admits are apart from those that are suspected.
type miss struct {
	reason     delivery.Reason
	statedDrop bool
}

// misses words each reason. Where the advice is empty, it depends on how the subscriber connects.
var misses = [delivery.ReasonCount]struct {
	severity      check.Severity
	certainty     evidence.Certainty
	title, advice string
}{
	delivery.NoSubscriber:   {check.Info, evidence.Suspected, "Messages reach nobody", "Compare the topic with the subscribers' filters. A subscriber that is offline since before the trace would not show."},
	delivery.NearMiss:       {check.Warning, evidence.Suspected, "A filter just misses the topic", "Topics match byte by byte. Correct the filter or the topic."},
	delivery.SubscribedLate: {check.Info, evidence.Proved, "Messages come before the subscription", "Subscribe before the publisher starts, or publish with the retain flag."},
	delivery.NoSession:      {check.Info, evidence.Proved, "Messages are missed between connections", ""},
	delivery.OfflineQoS0:    {check.Info, evidence.Proved, "QoS 0 messages are missed while offline", "To have them queued, publish and subscribe at QoS 1."},
	delivery.Expired:        {check.Info, evidence.Suspected, "Messages expire before they are sent", "Raise the message expiry interval if they still matter by then."},
	delivery.TooLarge:       {check.Warning, evidence.Proved, "Messages are too large for a subscriber", "Raise the subscriber's Maximum Packet Size, or publish smaller messages."},
	delivery.NotReleased:    {check.Info, evidence.Suspected, "Unfinished publishes are not forwarded", "Look at the publisher: at QoS 2 it must send PUBREL before it disconnects."},
	delivery.Dropped:        {check.Warning, evidence.Suspected, "The broker drops messages", "Raise the broker's queue limit, or make the subscriber faster or less often offline."},
	delivery.WindowFull:     {check.Warning, evidence.Suspected, "Messages are held behind a full window", "Find out why the subscriber stopped acknowledging."},
	delivery.Discarded:      {check.Warning, evidence.Proved, "Queued messages are lost with their session", ""},
	delivery.NotBridged:     {check.Warning, evidence.Suspected, "Messages do not cross a bridge", "Look for drops and lost connections in the log of the broker that has the bridge, and check the bridge's QoS and clean session."},
	delivery.Unexplained:    {check.Warning, evidence.Suspected, "Messages never reach a subscriber", "Check the broker's access rules for this topic, and its log for drops."},
}

func newUndelivered(s *check.Shared) check.Check {
	k := &undelivered{conns: s.Connections()}
	s.Links().OnTroubledDelivery(0, func(d *delivery.Delivery) {
		switch {
		case d.Reason == delivery.NoSubscriber:
			k.cases.add(d.From.Session, miss{reason: d.Reason}, d)
		case d.Reason.Missed() && d.Reason != delivery.Refused && d.Reason != delivery.Left:
			k.cases.add(d.To.Session, miss{d.Reason, d.Stated && d.Reason == delivery.Dropped}, d)
		}
	})
	return k
}

func (k *undelivered) Report(r *check.Report) {
	needSubscriptions(r, check.Undelivered)
	if r.Seen().Has(tracefmt.Subscribe, tracefmt.In) {
		r.Require(check.Undelivered, evidence.AllTraffic,
			"the trace may hold only some clients, topics or types, so most missing messages stay unknown", "all packets of all clients")
	}
	for _, c := range k.cases.all {
		k.doubtDrops(c)
	}
	for _, c := range k.cases.all {
		if c.Count >= leastUnheard || c.Count > 0 && c.cause.reason != delivery.NoSubscriber {
			k.report(r, c)
		}
	}
}

// doubtDrops moves suspected drops to the subscriber's unexplained misses, if those are more.
// One that misses messages while it is idle, as under an access rule, misses them while it is busy too.
func (k *undelivered) doubtDrops(drops *deliveryCase[miss]) {
	if drops.cause != (miss{reason: delivery.Dropped}) || drops.first.To.Session == 0 {
		return
	}
	for other := k.cases.byClient[drops.first.To.Session]; other != nil; other = other.older {
		if other.cause.reason == delivery.Unexplained && other.Count > drops.Count {
			other.Merge(&drops.Occurrences)
			drops.Occurrences = observe.Occurrences{}
		}
	}
}

func (k *undelivered) report(r *check.Report, c *deliveryCase[miss]) {
	d := &c.first
	if k.causes[d.Reason] == "" {
		k.causes[d.Reason] = strings.ReplaceAll(d.Reason.String(), "_", "-")
	}
	f, words := c.unworded(check.Undelivered, k.causes[d.Reason], &k.room), &misses[d.Reason]
	f.Severity = either(c.cause.statedDrop, check.Error, words.severity)
	f.Certainty = either(d.Stated, evidence.Stated, words.certainty)
	if d.To.Session != 0 {
		f.Explains = k.room.explains(check.Reach{Effects: ofMissedMessages(d.Reason), Client: d.To.Client, From: f.First, Until: tracefmt.NoTime})
	}
	r.AddLazily(&f, func() { k.describe(&f, c) })
}

func (k *undelivered) describe(f *check.Finding, c *deliveryCase[miss]) {
	d, words := &c.first, misses[c.first.Reason]
	f.Packets = c.packets()
	f.Title, f.Advice = words.title, cmp.Or(words.advice, keepSession(k.conns.Latest(d.To.Session)))
	who, amount := cmp.Or(d.Subscriber(), "an unnamed subscriber"), spell.Plural(c.Count, "message")
	switch {
	case d.Reason == delivery.NoSubscriber:
		f.Text = fmt.Sprintf("%s published %s that no subscription in the trace matches%s.", cmp.Or(d.From.Client, "A client"), amount, c.onTopic())
	case d.Reason == delivery.NearMiss:
		f.Text = fmt.Sprintf("%s subscribed to %q, which matched nothing. It missed %s on topics such as %q.", who, d.Filter, amount, d.Topic)
	case c.cause.statedDrop:
		f.Text = fmt.Sprintf("The broker dropped %s%s for %s%s.", either(d.From.Flow == 0, "at least ", ""), amount, who, c.onTopic())
	case d.Reason == delivery.Dropped:
		f.Text = fmt.Sprintf("%s did not get %s%s. They came while it was away or busy, and the broker went on without them.", who, amount, c.onTopic())
	case d.Reason == delivery.NotBridged:
		f.Text = fmt.Sprintf("The bridge %s did not bring %s%s to the next broker, though it carried others of the topic.", who, amount, c.onTopic())
	default:
		f.Text = fmt.Sprintf("%s did not get %s%s: %s.", who, amount, c.onTopic(), d.Reason.Meaning())
	}
}
