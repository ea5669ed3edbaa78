package payloadcheck

import (
	"slices"
	"strings"

	"github.com/msgtrace/msgtrace/internal/base/big"
	"github.com/msgtrace/msgtrace/internal/base/mqtt"
	"github.com/msgtrace/msgtrace/internal/base/sparkplug"
	"github.com/msgtrace/msgtrace/observe"
	"github.com/msgtrace/msgtrace/session"
	"github.com/msgtrace/msgtrace/tracefmt"
)

// clients knows what happened to each client between two of its messages.
type clients struct {
	// By session: the CONNECT of its connection, and its history since messages have been read.
	connects []session.Event
	all      []client
	// subscribers has, by session, the clients with a subscription that may bring numbered messages. The others are nil.
	subscribers []*subscriptions
	// anyFilter means that numbers may be on any topic, and not only on Sparkplug's.
	anyFilter bool

	// gap is the last one in a whole source, which lasts until gapEnd. anyGap is the last of any sort.
	gap, anyGap session.Event
	gapEnd      tracefmt.Time
}

// client has the last event of each sort, or 0.
type client struct {
	broke, left   session.Event // ends of connections
	gapIn, gapOut session.Event
}

type subscriptions struct {
	filters     []string
	changed     session.Event
	unsubscribe session.Event // the last one that the client asked for
}

func (cs *clients) of(id session.ID) *client {
	cs.all = big.Extend(cs.all, int(id)+1)
	return &cs.all[id]
}

func (cs *clients) connect(id session.ID) *session.Event {
	cs.connects = big.Extend(cs.connects, int(id)+1)
	return &cs.connects[id]
}

func (cs *clients) subscriptionsOf(id session.ID) *subscriptions {
	cs.subscribers = big.Extend(cs.subscribers, int(id)+1)
	return cs.subscribers[id]
}

func (cs *clients) change(ch *session.Change) {
	switch ch.Kind {
	case session.Connected:
		*cs.connect(ch.Session) = ch.Connection.Event
	case session.Noticed, session.Moved:
		*cs.connect(ch.Session) = 0
	case session.Subscribed, session.Restored, session.Renewed, session.Unsubscribed:
		cs.changeSubscription(ch)
	}
}

// noteBreak takes a change that may come between two messages.
func (cs *clients) noteBreak(ch *session.Change) {
	switch ch.Kind {
	case session.Connected, session.Noticed, session.Moved:
		c := cs.of(ch.Session)
		if ch.Replaces || c.left <= c.broke {
			c.broke = ch.Event
		}
	case session.Disconnected:
		if ch.Cause == tracefmt.CauseDisconnect {
			cs.of(ch.Session).left = ch.Event
		} else {
			cs.of(ch.Session).broke = ch.Event
		}
	}
}

func (cs *clients) changeSubscription(ch *session.Change) {
	filter := ch.Subscription.Filter
	if !cs.anyFilter && !maySelectSparkplug(filter) {
		return
	}
	subs := cs.subscriptionsOf(ch.Session)
	if subs == nil {
		subs = new(subscriptions)
		cs.subscribers[ch.Session] = subs
	}
	subs.changed = ch.Event
	switch ch.Kind {
	case session.Subscribed, session.Restored:
		if len(subs.filters) < maxFilters {
			subs.filters = append(subs.filters, filter)
		}
	case session.Unsubscribed:
		subs.filters = slices.DeleteFunc(subs.filters, func(held string) bool { return held == filter })
		if ch.End == session.NotEnded {
			subs.unsubscribe = ch.Event
		}
	}
}

// maxFilters is how many of a client's subscriptions are kept. The rest count as not in the trace.
const maxFilters = 1024

func maySelectSparkplug(filter string) bool {
	_, filter = mqtt.Shared(filter)
	first, _, _ := strings.Cut(filter, "/")
	return first == sparkplug.Namespace || first == "+" || first == "#"
}

// noteGap takes a row that says that the trace lacks events.
func (cs *clients) noteGap(v *observe.View, row int) {
	event := eventOf(v, row)
	cs.anyGap = event
	if v.Steps[row].Session != 0 {
		cs.noteUnseen(v, row)
		return
	}
	cs.gap = event
	if until, ok := v.AttrsAt(row).Num(tracefmt.KeyUntil); ok {
		cs.gapEnd = max(cs.gapEnd, tracefmt.Time(until))
	}
}

// noteUnseen takes a row that may stand for any message of its client, in its direction.
func (cs *clients) noteUnseen(v *observe.View, row int) {
	c, dir := cs.of(v.Steps[row].Session), v.Head[row].Dir
	if dir != tracefmt.Out {
		c.gapIn = eventOf(v, row)
	}
	if dir != tracefmt.In {
		c.gapOut = eventOf(v, row)
	}
}

// sincePublished returns what a publisher went through after a counter's last message.
func (cs *clients) sincePublished(id session.ID, c *counter) interval {
	return cs.since(cs.of(id), cs.of(id).gapIn, c)
}

// sinceReceived is the same for a subscriber.
func (cs *clients) sinceReceived(id session.ID, c *counter) interval {
	return cs.since(cs.of(id), cs.of(id).gapOut, c)
}

func (cs *clients) since(who *client, gap session.Event, c *counter) interval {
	switch {
	case max(gap, cs.gap) > c.event, c.time.Known() && c.time < cs.gapEnd:
		return unseen
	case who.broke > c.event:
		return broken
	case who.left > c.event:
		return left
	}
	return connected
}

// coverage is how much of some topics a subscriber has asked for.
type coverage uint8

const (
	unknownShare coverage = iota // no subscription in the trace matches
	partial                      // some of them, or a shared subscription
	whole
)

// cover returns how the subscriptions, which may be nil, cover all of some topics.
func (s *subscriptions) cover(topics ...string) coverage {
	if s == nil {
		return unknownShare
	}
	var own, shared int
	for _, topic := range topics {
		matches := func(wantShared bool) bool {
			return slices.ContainsFunc(s.filters, func(filter string) bool {
				group, rest := mqtt.Shared(filter)
				return (group != "") == wantShared && mqtt.Match(rest, topic)
			})
		}
		if matches(false) {
			own++
		} else if matches(true) {
			shared++
		}
	}
	switch {
	case own == len(topics):
		return whole
	case own+shared > 0:
		return partial
	}
	return unknownShare
}

func eventOf(v *observe.View, row int) session.Event { return v.Paired.First + session.Event(row) }
