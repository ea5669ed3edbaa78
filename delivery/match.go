package delivery

import "slices"

// match looks for the origin of a copy, and reports whether it is settled.
func (l *Linker) match(s *subscriber, c *outbound) bool {
	t := l.topic(c.topic)
	if s.getsOverlaps && l.takeOverlap(t.inboxOf(s), c) {
		return true
	}
	if own := t.inboxOf(s); own != nil && l.takeExpected(own, c) {
		return true
	}
	for _, in := range t.rare().groups {
		if member := in.sub.owner.rare.group.member(s); member != nil && l.takeExpected(in, c) {
			l.assign(member, c)
			return true
		}
	}
	return !c.retain && l.search(t, s, c)
}

// stillDue reports whether c has the payload of a message that s has yet to get. A broker
// sets DUP on a first copy if it had tried to write it to a socket that was already closed.
func (l *Linker) stillDue(s *subscriber, c *outbound) bool {
	in := l.topic(c.topic).inboxOf(s)
	if in == nil {
		return false
	}
	for q := in.queues; q != nil; q = q.sibling {
		for i := 0; i < len(q.due) && l.affords(i); i++ {
			if c.proves(l.message(q.due[i].seq)) {
				return true
			}
		}
	}
	return false
}

// takeOverlap links c to the message that an inbox, or nil, got last, if another filter
// calls for it too. Such copies come together, so c is not that of a later, equal message.
func (l *Linker) takeOverlap(in *inbox, c *outbound) bool {
	if in == nil || in.again == 0 {
		return false
	}
	m := l.message(in.rare.lastSent)
	if m == nil || !c.fits(m) {
		return false
	}
	in.again--
	c.origin, c.link = in.rare.lastSent, c.linkTo(m)
	c.repeat, c.filter = Overlapping, in.sub.filter
	return true
}

// takeExpected links c to a copy that an inbox expects, if one fits. The broker keeps
// order within a QoS, so the queue of c's own comes first, and the unlikely copies last.
func (l *Linker) takeExpected(in *inbox, c *outbound) bool {
	q := l.takeFromQueues(in, c)
	if q == nil {
		return false
	}
	if q.empty() {
		l.removeQueue(q, in, c.sub.owner)
	}
	in.again = max(c.filters, 1) - 1
	if in.again > 0 {
		in.details().lastSent = c.origin
	}
	l.expected--
	return true
}

// takeFromQueues returns the queue that c was taken from, or nil.
func (l *Linker) takeFromQueues(in *inbox, c *outbound) *queue {
	const levels = 3 // of QoS
	if in.queues == nil {
		return nil
	}
	for i := range uint8(levels) {
		if q := in.queue((c.qos + i) % levels); q != nil && l.takeDue(q, c) {
			return q
		}
	}
	for i := range uint8(levels) {
		if q := in.queue((c.qos + i) % levels); q != nil && l.takeUnlikely(q, c) {
			return q
		}
	}
	return nil
}

func (l *Linker) takeDue(q *queue, c *outbound) bool {
	at := l.choose(q.due, c)
	if at < 0 {
		return false
	}
	c.origin, c.sub, c.filters = q.due[at].seq, q.due[at].sub, q.due[at].filters
	q.takeDue(at)
	return true
}

// takeUnlikely takes the newest that fits.
func (l *Linker) takeUnlikely(q *queue, c *outbound) bool {
	for at := len(q.unlikely) - 1; at >= 0 && l.affords(len(q.unlikely)-at); at-- {
		e := q.unlikely[at]
		m := l.message(e.seq)
		if !c.fits(m) {
			continue
		}
		c.origin, c.sub, c.filters = e.seq, e.sub, e.filters
		c.link = c.linkTo(m)
		if c.link != Exact && len(q.unlikely) > 1 {
			c.link = Ambiguous
		}
		q.unlikely = slices.Delete(q.unlikely, at, at+1)
		return true
	}
	return false
}

// affords reports whether a search may take this step, and charges for one past shortSearch.
func (l *Linker) affords(step int) bool {
	if step <= shortSearch {
		return true
	}
	l.credit = max(0, l.credit-1)
	return l.credit > 0
}

// choose returns the oldest copy that fits c and was not passed over, or else the
// oldest that fits, or -1. It sets c.link.
func (l *Linker) choose(due []expectedCopy, c *outbound) int {
	oldest := -1
	for i := 0; i < len(due) && l.affords(i); i++ {
		m := l.message(due[i].seq)
		switch {
		case !c.fits(m):
		case c.proves(m):
			c.link = Exact
			return i
		case m.time >= c.stale && !due[i].expired(m, c.time):
			c.link = Inferred
			if oldest >= 0 || l.hasRival(due[i+1:], m, c) {
				c.link = Ambiguous
			}
			return i
		case oldest < 0:
			oldest = i
		}
	}
	c.link = Inferred
	if oldest >= 0 && l.hasRival(due[oldest+1:], l.message(due[oldest].seq), c) {
		c.link = Ambiguous
	}
	return oldest
}

// hasRival reports whether another publisher's message fits too. Only those of
// one publisher on one node are sure to keep their order.
func (l *Linker) hasRival(later []expectedCopy, m *message, c *outbound) bool {
	return slices.ContainsFunc(later[:min(len(later), rivalSearch)], func(e expectedCopy) bool {
		rival := l.message(e.seq)
		return (rival.publisher != m.publisher || rival.source != m.source) && c.fits(rival)
	})
}

// search looks for the origin of a copy that nobody expected. It reports false if the
// best that it found is one that the broker had passed over.
func (l *Linker) search(t *topic, s *subscriber, c *outbound) bool {
	origin, candidates := l.oldestUnreceived(t, s, c)
	c.origin, c.link = origin, Unlinked
	if origin == 0 {
		return false
	}
	m := l.at(origin)
	c.link = Ambiguous
	if candidates == 1 {
		c.link = c.linkTo(m)
	}
	if c.link == Exact && m.is(sentToMember) && len(s.rare.memberships) > 0 {
		c.repeat = Reassigned
	}
	m.flags |= sentUnasked
	// s may be a member whose SUBSCRIBE is older than the trace.
	if c.link != Exact {
		for _, in := range t.rare().groups {
			in.sub.owner.rare.group.hasUnseen = true
		}
	}
	return candidates > 0
}

// oldestUnreceived goes back through the topic's messages, as far as the last that s
// got. It returns the oldest that fits c, or 0, and how many fit that are not stale.
func (l *Linker) oldestUnreceived(t *topic, s *subscriber, c *outbound) (origin uint64, candidates int) {
	cursor := t.addInbox(s).cursor
	byDigest := c.digest != 0 && t.newest >= l.first && l.at(t.newest).digest != 0
	seq := t.newest
	if byDigest {
		seq = l.newestEqual(c.topic, c.digest)
	}
	for steps := 0; seq > cursor && seq >= l.first; steps++ {
		if steps == shortSearch {
			return origin, 2 * candidates // the rest may hold more
		}
		m := l.at(seq)
		if m.time < s.began || m.time < c.stale && candidates > 0 {
			break
		}
		if c.fits(m) {
			if c.proves(m) {
				return seq, 1
			}
			origin = seq
			if m.time >= c.stale {
				candidates++
			}
		}
		if byDigest {
			seq = l.equalFrom(back(seq, *l.digestLink(seq)), c.topic, c.digest)
		} else {
			seq = back(seq, m.previous)
		}
	}
	return origin, candidates
}
