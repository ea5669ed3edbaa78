package flow

import (
	"slices"

	"github.com/msgtrace/msgtrace/tracefmt"
)

const (
	// shortSearch is how many messages any search may look at. Each copy earns as
	// many steps of credit for longer ones, so that the total stays linear.
	shortSearch = 64
	// rivalSearch is how far past a fitting message a second one is looked for.
	rivalSearch = 8
)

// outbound is a PUBLISH from the broker, and what is known of its origin.
type outbound struct {
	content
	flow    ID
	time    tracefmt.Time
	pos     tracefmt.Pos
	stale   tracefmt.Time // the broker had passed over the messages before this
	origin  uint64
	sub     *subscription // whose debt it paid
	filter  string
	topic   topicID
	session SessionID
	source  tracefmt.SourceID
	depth   uint16
	qos     uint8
	mark    Mark
	retain  bool
	dup     bool

	link     Link
	via      Via
	repeat   Repeat
	disorder Disorder
}

func (c *outbound) fits(m *message) bool {
	return c.qos <= m.qos && (!c.retain || m.is(retain)) && c.carries(m) || c.proves(m) && !c.retain
}

func (c *outbound) carries(m *message) bool {
	return !m.is(denied) && (c.digest == m.digest || c.digest == 0 || m.digest == 0) && (c.size == m.size || c.size < 0 || m.size < 0)
}

func (c *outbound) proves(m *message) bool {
	return c.digest == m.digest && c.digest != 0 && !m.is(common|denied)
}

func (c *outbound) linkTo(m *message) Link {
	if c.proves(m) {
		return Exact
	}
	return Inferred
}

// forwarded takes an outbound PUBLISH.
func (l *Linker) forwarded(row int, h *tracefmt.Head, step *Step) {
	var c outbound
	c.content, c.flow, c.time, c.pos, c.source = l.contentAt(row, h), step.Flow, l.now, l.batch.Pos[row], l.batch.Source[row]
	c.topic, c.session, c.depth, c.qos, c.mark = l.topicAt[row], step.Session, step.Depth, h.QoS, step.Mark
	c.retain, c.dup = h.Flags&tracefmt.Retain != 0, h.Flags&tracefmt.Dup != 0
	s, scope := l.subscriber(step.Session), l.scopes[c.source]
	if l.waitsUntil != 0 && l.now > l.waitsUntil {
		l.stopWaiting(l.now)
	}
	l.serve(s, &c, scope)
	l.credit += shortSearch
	if s.resumed && step.Role != Resends && !c.dup && len(s.fresh) < rivalSearch {
		s.fresh = append(s.fresh, stream{l.topicName(c.topic), c.qos})
	}
	switch {
	case step.Role == Resends:
		c.repeat, c.disorder = Resent, s.resend(c.flow, stream{l.topicName(c.topic), c.qos})
	case c.topic == 0 || l.match(s, &c):
	default:
		if l.explain(s, &c); scope.sources > 1 && c.via == Live && (c.link != Exact || c.repeat != First) && l.wait(&c) {
			return
		}
	}
	l.deliver(s, &c)
}

// match looks for the origin of a copy, and reports whether it is settled.
func (l *Linker) match(s *subscriber, c *outbound) bool {
	t := &l.topics[c.topic]
	if l.owed > 0 && t.extra != nil {
		if own := t.extra.laneOf(s); own != nil && l.collect(own, c) {
			return true
		}
		for _, lane := range t.extra.groups {
			if member := lane.owner.group.members[s.id]; member != nil && l.collect(lane, c) {
				l.assign(lane, member, c)
				return true
			}
		}
	}
	return !c.retain && l.search(t, s, c)
}

// collect settles the debt that c pays, if a lane has one. The broker keeps order
// within a QoS, so each has its own queue.
func (l *Linker) collect(lane *lane, c *outbound) bool {
	for _, behind := range [...]bool{false, true} {
		for i := range lane.queues {
			qos := (int(c.qos) + i) % len(lane.queues)
			if q := lane.queues[qos]; q != nil && (!behind && l.payAhead(q, c) || behind && l.payBehind(q, c)) {
				lane.tidy(qos)
				return true
			}
		}
	}
	return false
}

func (l *Linker) payAhead(q *queue, c *outbound) bool {
	at := l.choose(q.ahead, c)
	if at >= 0 {
		l.pay(q.ahead[at], c)
		q.pass(at)
	}
	return at >= 0
}

func (l *Linker) payBehind(q *queue, c *outbound) bool {
	for at := len(q.behind) - 1; at >= 0 && l.affords(len(q.behind)-at); at-- {
		if m := l.message(q.behind[at].seq); c.fits(m) {
			if c.link = c.linkTo(m); c.link != Exact && len(q.behind) > 1 {
				c.link = Ambiguous
			}
			l.pay(q.behind[at], c)
			q.behind = slices.Delete(q.behind, at, at+1)
			return true
		}
	}
	return false
}

func (l *Linker) affords(step int) bool {
	if step <= shortSearch {
		return true
	}
	l.credit = max(0, l.credit-1)
	return l.credit > 0
}

// choose returns the oldest debt that fits c and was not passed over, or else the
// oldest that fits, or -1. It sets c.link.
func (l *Linker) choose(debts []debt, c *outbound) int {
	oldest := -1
	for i := 0; i < len(debts) && l.affords(i); i++ {
		m := l.message(debts[i].seq)
		switch {
		case !c.fits(m):
		case c.proves(m):
			c.link = Exact
			return i
		case m.time >= c.stale && !debts[i].expired(m, c.time):
			c.link = Inferred
			if oldest >= 0 || l.hasRival(debts[i+1:], m, c) {
				c.link = Ambiguous
			}
			return i
		case oldest < 0:
			oldest = i
		}
	}
	if c.link = Inferred; oldest >= 0 && l.hasRival(debts[oldest+1:], l.message(debts[oldest].seq), c) {
		c.link = Ambiguous
	}
	return oldest
}

// hasRival reports whether another publisher's message fits too. Only those of
// one publisher on one node are sure to keep their order.
func (l *Linker) hasRival(debts []debt, m *message, c *outbound) bool {
	return slices.ContainsFunc(debts[:min(len(debts), rivalSearch)], func(d debt) bool {
		rival := l.message(d.seq)
		return (rival.session != m.session || rival.source != m.source) && c.fits(rival)
	})
}

// pay links c to the message of a debt. deliver releases that.
func (l *Linker) pay(d debt, c *outbound) {
	c.origin, c.sub = d.seq, d.sub
	l.owed--
}

// search looks among the recent messages that came after the last one that s got
// on the topic. It reports false if the best that it found is doubtful.
func (l *Linker) search(t *topic, s *subscriber, c *outbound) bool {
	cursor := l.cursor(t, s)
	byDigest := c.digest != 0 && t.newest >= l.first && l.at(t.newest).digest != 0
	seq, fresh := t.newest, 0
	if byDigest {
		seq = l.equal(*l.bucket(c.topic, c.digest), c.topic, c.digest)
	}
	c.origin, c.link = 0, Unlinked
	for steps := 0; seq > *cursor && seq >= l.first; steps++ {
		m := l.at(seq)
		if steps == shortSearch {
			fresh += fresh
			break
		}
		if m.time < s.began || m.time < c.stale && fresh > 0 {
			break
		}
		if c.fits(m) {
			if c.origin = seq; c.proves(m) {
				fresh = 1
				break
			}
			if m.time >= c.stale {
				fresh++
			}
		}
		if byDigest {
			seq = l.equal(back(seq, *l.digestLink(seq)), c.topic, c.digest)
		} else {
			seq = back(seq, m.previous)
		}
	}
	if c.origin == 0 {
		return false
	}
	m := l.at(c.origin)
	if c.link = Ambiguous; fresh == 1 {
		c.link = c.linkTo(m)
	}
	if c.link == Exact && m.is(shared) && len(s.shares) > 0 {
		c.repeat = Reassigned
	}
	if m.facts |= stray; len(l.allGroups) > 0 && t.extra != nil && c.link != Exact {
		for _, lane := range t.extra.groups {
			lane.owner.group.open = true
		}
	}
	return fresh > 0
}

// cursor returns the latest message that s got on t.
func (l *Linker) cursor(t *topic, s *subscriber) *uint64 {
	if t.reader == s.id || t.reader == 0 {
		t.reader = s.id
		return &t.cursor
	}
	return &l.lane(t, s).cursor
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
		s.orphans = true
	}
	to := &d.To
	to.Flow, to.Client, to.Time, to.Pos = c.flow, l.clients[s.id], unclock(c.time), c.pos
	to.Session, to.Source, to.QoS, to.Mark = s.id, c.source, c.qos, c.mark
	d.Via, d.Repeat, d.Disorder, d.Depth, d.Backlog = c.via, c.repeat, c.disorder, c.depth, s.catchingUp || m != nil && m.time < s.connected
	if c.via == Will {
		if owner := l.wills[groupKey{l.scopes[c.source], d.Topic}]; owner != nil {
			d.From.Client, d.From.Session = l.clients[owner.id], owner.id
		}
	}
	if d.Filter = c.filter; c.sub != nil {
		d.Filter = c.sub.filter
		l.release(c.origin, m)
	}
	l.report(d)
}

// overtakenBy reports whether c, a copy of m, was due before that of a later message.
func (c *outbound) overtakenBy(later, m *message) bool {
	first := c.link == Exact && c.via == Live && c.repeat == First && !c.dup && (c.sub != nil || m.to == 0)
	return first && later != nil && later.session == m.session && later.qos == m.qos && later.source == m.source && !later.is(common|retain)
}

// received notes that s was sent m.
func (l *Linker) received(s *subscriber, c *outbound, m *message) {
	cursor := l.cursor(&l.topics[c.topic], s)
	if m.is(secondTry) && *cursor != 0 && *cursor >= back(c.origin, m.previous) && c.repeat == First {
		c.repeat = Republished
	}
	// A copy that waited for its origin is reported after later ones.
	if *cursor > c.origin && c.flow == l.event && len(s.shares) == 0 && c.overtakenBy(l.message(*cursor), m) {
		c.disorder = ByBroker
	}
	if m.is(outOfTurn) && c.via == Live && c.link != Ambiguous {
		c.disorder = ByPublisher
	}
	*cursor, m.to = max(*cursor, c.origin), s.id
	m.facts |= heard
	if c.via == Live && c.link != Ambiguous {
		front := &s.front[min(c.qos, 1)]
		*front = max(*front, min(m.time, c.time))
		if s.catchingUp && m.time > s.connected && c.time-m.time < l.scopes[c.source].slack() {
			s.catchingUp = false
		}
	}
}
