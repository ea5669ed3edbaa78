package delivery

import (
	"github.com/msgtrace/msgtrace/flow/step"
	"github.com/msgtrace/msgtrace/session"
	"github.com/msgtrace/msgtrace/tracefmt"
)

// outbound is a PUBLISH from the broker, and what is known of its origin.
type outbound struct {
	content
	flow     session.Event
	time     tracefmt.Time
	pos      tracefmt.Pos
	stale    tracefmt.Time // the broker had passed over the messages before this
	origin   uint64
	sub      *subscription // that expected it
	filter   string
	filters  uint8 // how many of the subscriber's matched
	topic    topicID
	session  session.ID
	source   tracefmt.SourceID
	depth    uint16
	packetID uint16
	qos      uint8
	mark     session.Mark
	retain   bool
	dup      bool

	link     Link
	via      Via
	repeat   Repeat
	disorder Disorder
}

// fits reports whether c may be a copy of m. A broker lowers the QoS and clears the
// retain flag; only a payload shows that one has raised the QoS.
func (c *outbound) fits(m *message) bool {
	flagsAllow := c.qos <= m.qos && (!c.retain || m.is(retain))
	return flagsAllow && c.sameContent(m) || c.proves(m) && !c.retain
}

func (c *outbound) sameContent(m *message) bool {
	sameDigest := c.digest == m.digest || c.digest == 0 || m.digest == 0
	sameSize := c.size == m.size || c.size < 0 || m.size < 0
	return !m.is(denied) && sameDigest && sameSize
}

// proves reports whether c has a payload that only m has. That holds even if m was refused:
// RabbitMQ fails a message that some of its queues have taken.
func (c *outbound) proves(m *message) bool {
	return c.digest == m.digest && c.digest != 0 && !m.is(notUnique)
}

func (c *outbound) linkTo(m *message) Link {
	if c.proves(m) {
		return Exact
	}
	return Inferred
}

// forwarded takes an outbound PUBLISH.
func (l *Linker) forwarded(row int, h *tracefmt.Head, st *step.Step) {
	var c outbound
	c.content, c.topic = l.contentAt(row, h), l.topicAt[row]
	c.flow, c.session, c.depth, c.mark = st.Flow, st.Session, st.Depth, st.Mark
	c.time, c.source, c.pos = l.now, l.batch.Source[row], l.batch.Pos[row]
	c.qos, c.retain, c.dup = h.QoS, h.Has(tracefmt.Retain), h.Has(tracefmt.Dup)
	c.packetID = h.PacketID
	s, b := l.subscriber(st.Session), l.brokers[c.source]
	b.forwards = true
	if s.isBridge && c.topic != 0 {
		c.topic = l.localTopic(&c)
	}
	if l.waitsUntil != 0 && l.now > l.waitsUntil {
		l.stopWaiting(l.now)
	}
	if s.rare.dormant != nil {
		l.wakeTopic(s, c.topic)
		l.noteBusy(s, c.qos > 0 && c.depth > 0)
	}
	l.serve(s, &c, b)
	l.credit += shortSearch
	seemsResent := st.Role == step.Resends || s.sentBefore(h)
	if seemsResent && (st.Role == step.Resends && c.dup || !l.stillDue(s, &c)) {
		c.repeat = Resent
		c.disorder = s.orderOfResend(c.flow, stream{l.topicName(c.topic), c.qos})
		l.deliver(s, &c)
		return
	}
	if c.qos > 0 {
		s.lastID = h.PacketID
	}
	if s.owesAnswers && !c.dup && len(s.rare.fresh) < rivalSearch {
		s.edit().fresh = append(s.rare.fresh, stream{l.topicName(c.topic), c.qos})
	}
	if c.topic != 0 && !l.match(s, &c) {
		l.explain(s, &c)
		originMayFollow := b.sources > 1 && c.via == Live && (c.link != Exact || c.repeat != First)
		if originMayFollow && l.wait(&c) {
			return
		}
	}
	l.deliver(s, &c)
}

// deliver reports a copy.
func (l *Linker) deliver(s *subscriber, c *outbound) {
	var m *message
	if c.origin != 0 {
		m = l.message(c.origin)
	}
	d := l.begin(c.topic, m)
	if m != nil {
		l.received(s, c, m)
		d.Link, d.InTurn = c.link, m.time >= c.stale
	} else if c.via == Live && c.repeat == First {
		s.gotUnlinked = true
	}
	to := &d.To
	to.Flow, to.Time = c.flow, unclock(c.time)
	to.Client, to.Session = l.account.Client(s.id), s.id
	to.Source, to.Pos = c.source, c.pos
	to.QoS, to.Mark = c.qos, c.mark
	d.Via, d.Repeat, d.Disorder = c.via, c.repeat, c.disorder
	d.Depth, d.Filter = c.depth, c.filter
	d.InProxy = c.inProxy
	d.Backlog = s.catchingUp || m != nil && m.time < s.connected
	if c.via == Will {
		d.From.Session = l.willSender(c)
		d.From.Client = l.account.Client(d.From.Session)
	}
	if c.sub != nil {
		d.Filter = c.sub.filter
		l.release(c.origin, m)
	}
	l.send(d, m, c)
}

// received notes that s was sent m, and whether that was a repeat or out of order.
func (l *Linker) received(s *subscriber, c *outbound, m *message) {
	cursor := &l.topic(c.topic).addInbox(s).cursor
	if m.is(secondTry|superseded) && c.repeat == First {
		// Without a subscription in the trace, only its place on the topic tells what s has had.
		gotPrevious := c.sub == nil && m.is(secondTry) && *cursor != 0 && *cursor >= back(c.origin, m.previous)
		if l.hadAnotherTry(s, m) || gotPrevious {
			c.repeat = Republished
		}
	}
	// A copy that waited for its origin is reported after later ones, and is no disorder.
	atOnce := c.flow == l.event
	if *cursor > c.origin && atOnce && len(s.rare.memberships) == 0 && c.overtakenBy(l.message(*cursor), m) {
		c.disorder = ByBroker
	}
	*cursor = max(*cursor, c.origin)
	m.lastTo = s.id
	m.flags |= accounted
	if c.sub == nil && c.via == Live && s.asked != nil && m.flow < s.asked.granted {
		l.noteBelated(m, s)
	}
	if c.via != Live || c.link == Ambiguous {
		return
	}
	if m.is(outOfTurn) {
		c.disorder = ByPublisher
	}
	s.advanceFront(c, m)
	if s.catchingUp && m.time > s.connected && c.time-m.time < l.brokers[c.source].slack() {
		s.catchingUp = false
	}
}

func (s *subscriber) advanceFront(c *outbound, m *message) {
	front := &s.front[min(c.qos, 1)]
	*front = max(*front, min(m.time, c.time))
}

// overtakenBy reports whether c, a copy of m, was due before that of a later message.
func (c *outbound) overtakenBy(later, m *message) bool {
	surelyFirst := c.link == Exact && c.via == Live && c.repeat == First && !c.dup && (c.sub != nil || m.lastTo == 0)
	if !surelyFirst || later == nil {
		return false
	}
	sameStream := later.publisher == m.publisher && later.qos == m.qos && later.source == m.source
	return sameStream && !later.is(notUnique|retain)
}
