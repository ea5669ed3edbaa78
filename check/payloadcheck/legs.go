package payloadcheck

import (
	"github.com/msgtrace/msgtrace/observe"
	"github.com/msgtrace/msgtrace/session"
	"github.com/msgtrace/msgtrace/tracefmt"
)

// subject is what a counter belongs to: a topic, or an edge node with all its topics.
type subject struct {
	name, cluster string
	// topics are those that a subscriber must hold to get all of its messages.
	topics []string
	// parent is the edge node of a Sparkplug topic.
	parent *subject
	scheme scheme
	// published means that the trace shows a message of it on the way to the broker.
	published bool
	// untied is the last copy whose original is not known. It may be any that seems missing.
	untied session.Event

	// latestSender and latestReceiver spare most lookups.
	latestSender   *sender
	latestReceiver *receiver
}

type subjectKey struct{ cluster, name string }

// sender is one publisher's messages of a subject, on their way to the broker.
type sender struct {
	counter
	subject *subject
	session session.ID
	client  string
	// parent is the same publisher's sender of the edge node.
	parent *sender
	// overall has the client's other topics, for a field.
	overall *clientCounter
	// arrived counts the messages of each QoS. Only within one does a broker keep their order.
	arrived [3]uint32
}

// receiver is one subscriber's messages of a subject. If from is set, it counts that
// sender's messages in their order of arrival, and so misses only what the broker had.
// Otherwise the trace lacks the publisher, and it follows the payloads' own numbers.
type receiver struct {
	counter
	receiverKey
	client string

	subscriptions *subscriptions
	coverage      coverage
	covered       session.Event // the change of subscriptions that coverage is of
	// guessed means that some numbers came under no subscription that the trace shows.
	guessed bool
	// earlyBirth means that the last new run began with a DBIRTH, which may have overtaken its NBIRTH.
	earlyBirth bool
	// interrupted means that a death or an unreadable seq came after the last number.
	interrupted bool
}

type senderKey struct {
	subject *subject
	session session.ID
}

type receiverKey struct {
	subject *subject
	from    *sender
	session session.ID
	qos     uint8
}

// original is a numbered message that came to the broker.
type original struct {
	event         session.Event
	sender        *sender
	order, ofNode uint32 // its place among the arrivals of sender, and of sender's parent
	qos           uint8
	selected      bool
}

// keptEvents is how many events after its original a copy can be tied to it.
const keptEvents = 1 << 18

// legs follows numbered messages to the broker and from it.
type legs struct {
	clients   clients
	senders   index[senderKey, sender]
	receivers index[receiverKey, receiver]
	originals []original // by event, modulo keptEvents
	untied    int64
}

// index is a map that keeps the order in which its values were made.
type index[K comparable, V any] struct {
	byKey map[K]*V
	all   []*V
}

func (x *index[K, V]) add(key K, value *V) *V {
	if x.byKey == nil {
		x.byKey = map[K]*V{}
	}
	x.byKey[key] = value
	x.all = append(x.all, value)
	return value
}

// senderOf returns the sender of a row's client, and whether it is new.
func (l *legs) senderOf(v *observe.View, row int, s *subject) (*sender, bool) {
	key := senderKey{s, v.Steps[row].Session}
	if s.latestSender != nil && s.latestSender.session == key.session {
		return s.latestSender, false
	}
	from, known := l.senders.byKey[key]
	if !known {
		from = l.senders.add(key, &sender{subject: s, session: key.session, client: v.Paired.Client(key.session)})
		from.scheme = s.scheme
	}
	s.published = true
	s.latestSender = from
	return from, !known
}

// arrive keeps a message for its copies.
func (l *legs) arrive(from *sender, m *message, qos uint8) {
	if l.originals == nil {
		l.originals = make([]original, keptEvents)
	}
	o := original{event: m.event, sender: from, qos: min(qos, 2), selected: m.selected}
	from.arrived[o.qos]++
	o.order = from.arrived[o.qos]
	if node := from.parent; node != nil {
		node.arrived[o.qos]++
		o.ofNode = node.arrived[o.qos]
	}
	l.originals[m.event%keptEvents] = o
}

// receiverOf returns a receiver whose coverage is up to date, and what lay before this
// message of it. subscribed means that its subscriptions have changed since the last.
func (l *legs) receiverOf(v *observe.View, key receiverKey) (r *receiver, since interval, subscribed bool) {
	s := key.subject
	r = s.latestReceiver
	if r == nil || r.receiverKey != key {
		r = l.receivers.byKey[key]
	}
	if r == nil {
		r = l.receivers.add(key, &receiver{receiverKey: key, client: v.Paired.Client(key.session)})
		r.scheme = s.scheme
		if key.from != nil {
			r.scheme = arrivalOrder
		}
	}
	s.latestReceiver = r
	if r.subscriptions == nil {
		r.subscriptions = l.clients.subscriptionsOf(key.session)
	}
	since = l.clients.sinceReceived(key.session, &r.counter)
	subs := r.subscriptions
	if subs == nil || subs.changed == r.covered {
		return r, since, false
	}
	before := r.coverage
	r.coverage = subs.cover(s.topics...)
	r.covered = subs.changed
	if before == partial || subs.unsubscribe > r.event {
		since = unseen
	}
	return r, since, true
}

// take counts a message, unless the subscriber gets only some by design.
func (r *receiver) take(m *message, since interval) {
	if r.coverage != partial {
		r.guessed = r.guessed || r.coverage == unknownShare
		r.add(m, since)
	}
}

// forward counts a copy by its original, and reports whether that is known.
func (l *legs) forward(v *observe.View, row int, origin session.Event) bool {
	if origin == 0 || l.originals == nil || l.originals[origin%keptEvents].event != origin {
		return false
	}
	o := &l.originals[origin%keptEvents]
	m := messageAt(v, row)
	m.selected = m.selected || o.selected
	key := receiverKey{session: v.Steps[row].Session, qos: o.qos}
	// A subscriber of a whole edge node can also miss the last message of a topic.
	if node := o.sender.parent; node != nil && l.forwardTo(v, key, node, o.ofNode, &m) {
		return true
	}
	l.forwardTo(v, key, o.sender, o.order, &m)
	return true
}

func (l *legs) forwardTo(v *observe.View, key receiverKey, from *sender, order uint32, m *message) bool {
	key.subject = from.subject
	key.from = from
	r, since, _ := l.receiverOf(v, key)
	isNode := from.subject.scheme == sparkplugSeq && from.parent == nil
	if isNode && r.coverage != whole {
		return false
	}
	if from.subject.untied > r.event || !isNode && l.countedWithNode(r) {
		since = unseen
	}
	m.number = int64(order)
	r.take(m, since)
	return true
}

// countedWithNode reports whether messages after a topic's last were counted for its whole edge node.
func (l *legs) countedWithNode(r *receiver) bool {
	node := r.from.parent
	if node == nil || r.subscriptions == nil || r.subscriptions.changed < r.event {
		return false
	}
	return l.receivers.byKey[receiverKey{node.subject, node, r.session, r.qos}].event > r.event
}

// passUntied notes a copy of a published subject whose original is not known.
func (l *legs) passUntied(v *observe.View, row int, s *subject) {
	// A retained message is older than the subscription.
	if v.Head[row].Has(tracefmt.Retain) {
		return
	}
	l.untied++
	for ; s != nil; s = s.parent {
		s.untied = eventOf(v, row)
	}
}
