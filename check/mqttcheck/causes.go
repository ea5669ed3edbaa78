package mqttcheck

import (
	"slices"
	"time"

	"github.com/msgtrace/msgtrace/check"
	"github.com/msgtrace/msgtrace/delivery"
)

// This file says what follows from what. A cause explains only the findings of checks
// that come after its own in All.

func effect(kind check.Kind, causes ...string) check.Effect {
	return check.Effect{Kind: kind, Causes: causes}
}

// void is an effect that is no finding at all, once its cause is known.
func void(kind check.Kind, causes ...string) check.Effect {
	return check.Effect{Kind: kind, Causes: causes, Void: true}
}

// ofBrokenConnections is what any connection brings about that ends unplanned.
var ofBrokenConnections = []check.Effect{
	effect(check.StuckFlow, "abandoned", "not-resumed", "left"),
	effect(check.Redelivery, "resent-often"),
	effect(check.Duplicate, "resent", "republished", "replayed", "reassigned"),
	effect(check.Undelivered, "no-session", "subscribed-late", "offline-qos0", "not-released", "expired", "not-bridged"),
	effect(check.OutOfOrder, "late-resend", "publisher"),
	effect(check.ReconnectLoop, "broken", "unrecorded"),
	effect(check.SequenceGap, "publisher-away"),
	effect(check.Sparkplug, "rebirth-storm"),
}

// ofOutage is what follows when nobody can reach the broker for a while.
var ofOutage = slices.Concat(ofBrokenConnections, []check.Effect{
	effect(check.KeepAlive, "timeout", "late-timeout", "early-timeout", "ping-unanswered"),
	effect(check.StuckFlow, "broker-owes", "paused", "open-at-end"),
	effect(check.Takeover, "occasional", "repeated"),
	effect(check.ReconnectLoop, "storm"),
	effect(check.LostInTransit),
	effect(check.Redelivery),
	effect(check.Undelivered, "dropped", "discarded", "unexplained", "window-full"),
	effect(check.Refused, "connect-server", "publish-quota", "publish-implementation", "publish-unspecified"),
	effect(check.CannotConnect, "no-answer"),
	effect(check.SequenceGap, "subscriber-away"),
	effect(check.PacketID, "client-stray-ack", "broker-"),
	effect(check.OutOfOrder, "broker"),
	effect(check.Duplicate, "doubled"),
	{Kind: check.LostSession, KeepsAdvice: true},
	{Kind: check.SubscriberGone, KeepsAdvice: true},
	// The wait was not the subscriber's, nor the silence the client's.
	void(check.SlowConsumer),
	lateByOutage,
	void(check.NetworkPause),
	void(check.BrokerStall, "mass-timeout"),
})

var lateByOutage = void(check.KeepAlive, "late", "overdue")

// ofClosing is what a broker's closes look like when they have nothing to do with the client.
var ofClosing = []check.Effect{effect(check.Refused, "close-on-publish")}

// ofBeingDown is what shows where a proxy still takes requests for a broker that is down.
var ofBeingDown = []check.Effect{effect(check.BrokerStall, "no-answers", "publishers")}

// ofBrokenBridge is what the broker at the bridge's other end shows.
var ofBrokenBridge = []check.Effect{effect(check.Undelivered, "not-bridged")}

// ofPause adds that the clients' own answers were held up too.
var ofPause = append([]check.Effect{effect(check.StuckFlow)}, ofOutage...)

// ofForgottenSession is what a client loses with a session that the broker should have kept.
var ofForgottenSession = []check.Effect{
	{Kind: check.LostSession, KeepsAdvice: true},
	effect(check.Undelivered, "discarded", "dropped"),
	effect(check.StuckFlow, "abandoned"),
}

// ofFullWindow is what follows when a subscriber's messages back up.
var ofFullWindow = []check.Effect{
	effect(check.Undelivered, "window-full", "dropped", "discarded", "expired"),
	effect(check.Redelivery),
	effect(check.Duplicate, "resent"),
}

// ofDeparture is what follows for a subscriber that has gone.
var ofDeparture = slices.Concat(ofFullWindow, []check.Effect{
	effect(check.StuckFlow),
	effect(check.KeepAlive, "timeout", "late-timeout"),
	effect(check.Undelivered, "offline-qos0"),
})

// These are the gaps that a subscriber finds in a counter, when the next message comes.
var (
	gapWhileAway  = []check.Effect{effect(check.SequenceGap, "subscriber-away")}
	gapAtAnyTime  = []check.Effect{effect(check.SequenceGap, "subscriber-away", "after-broker")}
	gapWhileThere = []check.Effect{effect(check.SequenceGap, "after-broker")}
)

func ofMissedMessages(why delivery.Reason) []check.Effect {
	switch why {
	case delivery.NoSession, delivery.OfflineQoS0, delivery.Discarded, delivery.SubscribedLate:
		return gapWhileAway
	case delivery.Dropped, delivery.Expired:
		return gapAtAnyTime
	}
	return gapWhileThere
}

// aftermath is how long after a cause its effects go on: clients reconnect, and queues drain.
const aftermath = 15 * time.Second

// rules tie a client's findings to its own earlier ones.
var rules = []check.Rule{
	{Kind: check.Refused, Causes: []string{"connect"}, Effects: []check.Effect{effect(check.ReconnectLoop, "refused"), effect(check.SubscriberGone)}},
	{Kind: check.Refused, Causes: []string{"close", "publish", "subscribe-"}, Effects: slices.Concat(ofBrokenConnections, []check.Effect{
		effect(check.ReconnectLoop, "poison-message"),
		effect(check.Undelivered, "no-subscriber"),
		void(check.ReconnectLoop, "fixed-lifetime"),
	})},
	{Kind: check.Refused, Causes: []string{"close"}, Effects: []check.Effect{effect(check.LostInTransit)}},
	{Kind: check.Takeover, Effects: slices.Concat(ofBrokenConnections, []check.Effect{
		effect(check.Undelivered, "discarded", "dropped", "unexplained"),
		effect(check.LostSession),
		effect(check.LostInTransit),
		effect(check.PacketID),
		void(check.ReconnectLoop, "fixed-lifetime"),
	})},
	{Kind: check.KeepAlive, Causes: []string{"timeout", "late-timeout", "early-timeout", "idle-close"}, Effects: slices.Concat(ofBrokenConnections, []check.Effect{
		effect(check.StuckFlow),
		effect(check.SlowConsumer),
		effect(check.LostInTransit, "to-client"),
		void(check.ReconnectLoop, "fixed-lifetime"),
	})},
	{Kind: check.ReconnectLoop, Causes: []string{"fixed-lifetime"}, Effects: []check.Effect{void(check.ReconnectLoop, "broken")}},
	{Kind: check.ReconnectLoop, Causes: []string{"broken", "poison-message", "fixed-lifetime"}, Effects: ofBrokenConnections},
	{Kind: check.LostInTransit, Effects: slices.Concat(ofFullWindow, []check.Effect{effect(check.StuckFlow), effect(check.Duplicate, "republished")})},
	{Kind: check.PacketID, Causes: []string{"wrong-answer"}, Effects: []check.Effect{void(check.StuckFlow)}},
	{Kind: check.StuckFlow, Causes: []string{"window-full", "leak", "not-acknowledged", "silent"}, Effects: ofFullWindow, Lasting: true},
	{Kind: check.StuckFlow, Causes: []string{"paused"}, Effects: append([]check.Effect{effect(check.SlowConsumer)}, ofFullWindow...)},
	{Kind: check.SlowConsumer, Effects: ofFullWindow},
}

// causeRules is no check of its own, but gives the Report those rules.
type causeRules struct{}

func newCauseRules(*check.Shared) check.Check { return causeRules{} }

func (causeRules) Report(r *check.Report) {
	for _, rule := range rules {
		rule.Margin = aftermath
		r.AddRule(rule)
	}
}
