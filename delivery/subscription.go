package delivery

import (
	"github.com/msgtrace/msgtrace/internal/base/mqtt"
	"github.com/msgtrace/msgtrace/session"
	"github.com/msgtrace/msgtrace/tracefmt"
)

// subscription is one filter of a client or a group. It fills one cache line.
type subscription struct {
	owner  *subscriber
	filter string

	// It surely holds from the event granted, its SUBSCRIBE or SUBACK, at the time since on source.
	granted session.Event
	since   tracefmt.Time
	ended   session.Event // or 0 while it holds
	until   tracefmt.Time // when it ended

	source       tracefmt.SourceID
	options      uint8 // or unknownOptions
	qos          uint8
	afterConnect bool // the trace has the CONNECT of the connection that asked for it
	confirmed    bool // by a SUBACK
	used         bool // it has matched a message
	odd          bool // its filter is not in its loose form
}

// The bits of a SUBSCRIBE's options. No SUBSCRIBE may ask for QoS 3.
const qosBits, noLocalBit, unknownOptions = 3, 4, 3

func optionsByte(options session.Setting) uint8 {
	if options == session.Unknown {
		return unknownOptions
	}
	return uint8(options)
}

// shared reports whether it is a member's part in a group.
func (sub *subscription) shared() bool {
	group, _ := mqtt.Shared(sub.filter)
	return group != "" && sub.owner.group() == nil
}

// precedes reports whether the subscription surely held when m came. One source shows
// that by its order, even within a tick of its clock.
func (sub *subscription) precedes(m *message) bool {
	if m.source == sub.source {
		return m.flow > sub.granted
	}
	return m.time > sub.since
}

// setOptions takes over a SUBSCRIBE's options. If they are unknown, copies are
// expected at the QoS of their message.
func (l *Linker) setOptions(sub *subscription, options session.Setting) {
	sub.options = optionsByte(options)
	sub.qos = min(sub.options&qosBits, 2)
	if sub.shared() {
		g := l.memberOf(sub).group
		g.qos = max(g.qos, sub.qos)
	}
}

func (l *Linker) slotOf(change *session.Change) **subscription {
	return l.slots.At(uint32(change.Subscription.Slot))
}

func (l *Linker) subscribe(s *subscriber, change *session.Change) {
	asked := &change.Subscription
	l.slots.Extend(asked.Slot)
	var earlier *subscription
	if asked.Again {
		earlier = *l.slotOf(change)
	}
	sub := &subscription{
		owner: s, filter: asked.Filter, used: earlier != nil && earlier.used,
		granted: l.event, since: l.now, source: change.Source, afterConnect: s.showsConnect,
	}
	*l.slotOf(change) = sub
	s.broker = l.brokers[change.Source]
	s.broker.subscribed = true
	l.noteRequest(sub, change)
	group, pattern := mqtt.Shared(sub.filter)
	sub.odd = mqtt.Loose(pattern) != pattern
	if group == "" {
		l.noteAbsence(sub, earlier)
	}
	l.enter(sub)
	l.setOptions(sub, asked.Options)
}

func (l *Linker) renew(sub *subscription, change *session.Change) {
	l.noteRequest(sub, change)
	if options := change.Subscription.Options; optionsByte(options) != sub.options {
		l.setOptions(sub, options)
	}
}

// noteRequest keeps the filters of a client's last SUBSCRIBE, which brings retained messages.
func (l *Linker) noteRequest(sub *subscription, change *session.Change) {
	s := sub.owner
	s.source, s.heard = change.Source, l.now
	switch {
	case l.askedBy != change.Event || l.asker != s:
		l.askedBy, l.asker = change.Event, s
		s.asked = sub
		if s.rare.alsoAsked != nil {
			s.rare.alsoAsked = nil
		}
	case len(s.rare.alsoAsked) < shortSearch:
		s.edit().alsoAsked = append(s.rare.alsoAsked, sub.filter)
	}
}

// askedFor returns the filter of the last SUBSCRIBE that matches a topic, or "".
func (s *subscriber) askedFor(topic string) string {
	if s.asked != nil && mqtt.Match(s.asked.filter, topic) {
		return s.asked.filter
	}
	for _, filter := range s.rare.alsoAsked {
		if mqtt.Match(filter, topic) {
			return filter
		}
	}
	return ""
}

// grant applies a SUBACK. Only the first one says from when the subscription holds.
func (l *Linker) grant(sub *subscription, change *session.Change) {
	if !sub.confirmed {
		sub.granted, sub.since, sub.confirmed = l.event, l.now, true
	}
	if qos := change.Subscription.Options; qos != session.Unknown {
		sub.qos = uint8(min(qos, 2))
	}
}

// enter makes messages go to a subscription, and leave ends that.
func (l *Linker) enter(sub *subscription) {
	sub.ended = 0
	if sub.shared() {
		l.join(sub)
		return
	}
	_, pattern := mqtt.Shared(sub.filter)
	l.addFilter(pattern, sub)
	if sub.odd && !sub.used {
		l.unused.Add(mqtt.Loose(pattern), sub)
	}
}

func (l *Linker) leave(sub *subscription) {
	sub.ended, sub.until = l.event, l.now
	if sub.shared() {
		l.quit(l.memberOf(sub))
		return
	}
	_, pattern := mqtt.Shared(sub.filter)
	l.removeFilter(pattern, sub)
	l.forgetNearMiss(sub)
}

func (l *Linker) forgetNearMiss(sub *subscription) {
	if sub.odd {
		_, pattern := mqtt.Shared(sub.filter)
		l.unused.Remove(mqtt.Loose(pattern), sub)
	}
}
