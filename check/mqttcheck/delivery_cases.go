package mqttcheck

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/msgtrace/msgtrace/check"
	"github.com/msgtrace/msgtrace/delivery"
	"github.com/msgtrace/msgtrace/evidence"
	"github.com/msgtrace/msgtrace/filter"
	"github.com/msgtrace/msgtrace/observe"
	"github.com/msgtrace/msgtrace/session"
)

// deliveryCases gathers deliveries by client, or else by shared subscription, and by
// a cause of type C. Each case keeps its first.
type deliveryCases[C comparable] struct {
	all []*deliveryCase[C] // in order of arrival
	// These have the newest case of each.
	byClient []*deliveryCase[C]
	byFilter map[string]*deliveryCase[C]
}

type deliveryCase[C comparable] struct {
	older *deliveryCase[C] // of the same subscriber
	cause C
	first delivery.Delivery
	observe.Occurrences
}

func placeOf(h *delivery.Hop) observe.Place { return observe.Place{Source: h.Source, Pos: h.Pos} }

// add counts a delivery for a client, or for its Filter if that is 0.
func (c *deliveryCases[C]) add(id session.ID, cause C, d *delivery.Delivery) *deliveryCase[C] {
	found := c.find(id, cause, d)
	if d.To.Flow != 0 {
		found.Cite(placeOf(&d.From))
		found.Add(d.To.Time, placeOf(&d.To))
	} else {
		found.AddMany(1+d.Others, d.Earliest().Time, placeOf(d.Earliest()))
	}
	return found
}

func (c *deliveryCases[C]) find(id session.ID, cause C, d *delivery.Delivery) *deliveryCase[C] {
	c.byClient = grown(c.byClient, int(id)+1)
	own := c.byClient[id]
	if id == 0 {
		own = c.byFilter[d.Filter]
	}
	for other := own; other != nil; other = other.older {
		if other.cause == cause {
			return other
		}
	}
	added := &deliveryCase[C]{older: own, cause: cause, first: *d}
	added.first.Topic = strings.Clone(d.Topic) // it would keep its whole table alive
	c.all = append(c.all, added)
	switch {
	case id != 0:
		c.byClient[id] = added
	case c.byFilter == nil:
		c.byFilter = map[string]*deliveryCase[C]{d.Filter: added}
	default:
		c.byFilter[d.Filter] = added
	}
	return added
}

// unworded begins the case's Finding, as proved.
func (c *deliveryCase[C]) unworded(kind check.Kind, cause string, room *findingRoom) check.Finding {
	return check.Finding{
		Kind: kind, Cause: cause, Certainty: evidence.Proved, Occurrences: c.Occurrences, Unit: "message",
		Clients: room.client(cmp.Or(c.first.Subscriber(), c.first.From.Client)),
	}
}

// finding is unworded with Packets.
func (c *deliveryCase[C]) finding(kind check.Kind, cause string) check.Finding {
	f := c.unworded(kind, cause, new(findingRoom))
	f.Packets = c.packets()
	return f
}

// packets selects those of the subscriber and of the first message's publisher.
func (c *deliveryCase[C]) packets() filter.Spec {
	d, span := &c.first, c.Occurrences
	if d.From.Time.Known() && span.First.Known() {
		span.First = min(span.First, d.From.Time)
	}
	if d.To.Session == 0 && d.Topic != "" {
		spec := span.PacketsOf(time.Second)
		spec.Whole = true
		spec.Include.Topics = []string{filter.Literal(d.Topic)}
		return spec
	}
	parties := slices.DeleteFunc([]string{d.To.Client, d.From.Client}, func(name string) bool { return name == "" })
	return span.PacketsOf(time.Second, slices.Compact(parties)...)
}

// onTopic names the topic of a case's first message.
func (c *deliveryCase[C]) onTopic() string {
	if c.first.Topic == "" {
		return ""
	}
	return either(c.Count == 1, " on ", ", the first on ") + c.first.Topic
}
