// Package payloadcheck holds the default checks that read MQTT payloads: of a counter
// in JSON, which Options.SequenceField names, and of Sparkplug B.
//
// A counter proves a loss where QoS 0 leaves no other sign. It is followed in three places:
//
//  1. On the way to the broker, by the numbers of each publisher.
//  2. From the broker to each subscriber, by the order in which the copies' originals
//     arrived. So a message that never reached the broker is missed only once.
//  3. Where the trace lacks the publisher, by the numbers that each subscriber gets.
//     The leg is then unknown.
package payloadcheck

import (
	"strings"

	"github.com/zeebo/xxh3"

	"github.com/msgtrace/msgtrace/check"
	"github.com/msgtrace/msgtrace/flow"
	"github.com/msgtrace/msgtrace/flow/step"
	"github.com/msgtrace/msgtrace/internal/base/names"
	"github.com/msgtrace/msgtrace/internal/base/sparkplug"
	"github.com/msgtrace/msgtrace/observe"
	"github.com/msgtrace/msgtrace/session"
	"github.com/msgtrace/msgtrace/tracefmt"
)

// All returns the checks. They come after those of package mqttcheck, which find their causes.
func All() []check.New { return []check.New{newPayloads} }

// payloads is one check for both sorts of payload, so that they share a pass over the rows.
type payloads struct {
	legs
	links *observe.Links
	field *fieldCounters // nil if no field is named
	nodes edgeNodes

	// hasSparkplug means that a topic of Sparkplug has come. Until then no row need be read.
	hasSparkplug bool
	searched     tracefmt.Names
}

func newPayloads(s *check.Shared) check.Check {
	k := &payloads{links: s.Links()}
	k.clients = clients{anyFilter: s.SequenceField != "", gapEnd: tracefmt.NoTime}
	k.nodes = edgeNodes{legs: &k.legs, options: s.Options, wills: map[session.ID]*will{}, byClient: map[session.ID][]*life{}}
	if s.SequenceField != "" {
		k.field = &fieldCounters{legs: &k.legs, path: s.SequenceField}
	}
	return k
}

// Needs declares that it reads MQTT events and subscriptions.
func (k *payloads) Needs() observe.Needs {
	return observe.Needs{Of: k, Events: true, Subscriptions: true}
}

func (*payloads) Flow(*flow.Flow, bool) {}
func (*payloads) End(tracefmt.Info)     {}

func (k *payloads) Events(v *observe.View) {
	if v.Paired == nil {
		return
	}
	k.hasSparkplug = k.hasSparkplug || k.findSparkplug(&v.Names)
	from := 0
	for i := range v.Paired.Changes {
		change := &v.Paired.Changes[i]
		k.readRows(v, from, change.Row)
		from = max(from, change.Row)
		k.clients.change(change)
		if k.readsMessages() {
			k.clients.noteBreak(change)
		}
		k.nodes.change(v, change)
	}
	k.readRows(v, from, v.Len())
}

// findSparkplug looks at the names that are new since the last batch.
func (k *payloads) findSparkplug(table *tracefmt.Names) bool {
	from := 0
	if names.Continues(table, &k.searched) {
		from = k.searched.Len()
	}
	k.searched = *table
	for id := from; id < table.Len(); id++ {
		if strings.HasPrefix(table.Get(tracefmt.NameID(id)), sparkplug.Prefix) {
			return true
		}
	}
	return false
}

func (k *payloads) readsMessages() bool { return k.hasSparkplug || k.field != nil }

func (k *payloads) readRows(v *observe.View, from, to int) {
	readsMessages := k.readsMessages()
	heads := v.Head[:to]
	for row := from; row < len(heads); row++ {
		switch t := heads[row].Type; {
		case t == tracefmt.Gap:
			k.clients.noteGap(v, row)
		case readsMessages && t == tracefmt.Publish && v.Steps[row].Session != 0:
			k.readMessage(v, row)
		}
	}
}

func (k *payloads) readMessage(v *observe.View, row int) {
	var topic *nodeTopic
	if k.hasSparkplug {
		topic = k.nodes.topicOf(v, row)
	}
	if topic == nil && k.field == nil {
		return
	}
	inbound := v.Head[row].Dir == tracefmt.In
	if !inbound && (v.Steps[row].Role == step.Resends || k.forward(v, row, k.links.Origin(row))) {
		return
	}
	switch {
	case topic != nil && inbound:
		k.nodes.publish(v, row, topic)
	case topic != nil:
		k.nodes.deliver(v, row, topic)
	case inbound:
		k.field.publish(v, row)
	default:
		k.field.deliver(v, row)
	}
}

func (k *payloads) Report(r *check.Report) {
	k.nodes.reportRules(r)
	words := wording{Report: r, arrivals: map[gapKey]string{}}
	k.nodes.reportCounters(&words)
	if k.field != nil {
		k.field.report(&words)
	}
	words.reportForwarded(&k.legs)
	words.reportSkipped()
}

// messageAt returns a PUBLISH without its number.
func messageAt(v *observe.View, row int) message {
	return message{
		event: eventOf(v, row), time: v.Time[row], place: v.Place(row), selected: v.Selects(row),
		resent: v.Steps[row].Role == step.Resends || v.Head[row].Has(tracefmt.Dup),
	}
}

// numberedAt returns a PUBLISH with the number that its payload holds.
func numberedAt(v *observe.View, row int, number int64) message {
	m := messageAt(v, row)
	m.number = number
	m.digest = uint32(xxh3.Hash(v.Bytes(v.Payload[row])))
	return m
}

func clusterOf(v *observe.View, row int) string { return v.Sources[v.Source[row]].Cluster }
