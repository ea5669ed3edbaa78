package delivery

// explain accounts for a copy that no new message called for.
func (l *Linker) explain(s *subscriber, c *outbound) {
	t := l.topic(c.topic)
	in := t.addInbox(s)
	switch {
	case c.retain:
		l.explainRetained(t, s, c, in)
	case l.willSender(c) != 0:
		c.origin, c.link, c.via = 0, Unlinked, Will
	case c.origin == 0 && (c.digest != 0 || t.repeats || in.cursor == s.rare.claimed):
		l.explainRepeat(s, c, in)
	}
}

// explainRepeat links a copy to a message that s has had: the latest with its payload, or else the last.
func (l *Linker) explainRepeat(s *subscriber, c *outbound, in *inbox) {
	seq := in.cursor
	if c.digest != 0 && l.byDigest != nil {
		seq = l.newestEqual(c.topic, c.digest)
	}
	c.link = Unlinked
	m := l.message(seq)
	if m == nil || !c.fits(m) {
		return
	}
	c.repeat = l.repeatOf(in, s, c, m, seq == in.cursor)
	if c.repeat == Overlapping && in.filters > 1 {
		c.filter = in.sub.filter
		in.again = max(in.again, 1) - 1
		s.getsOverlaps = true
	}
	switch {
	case c.repeat != First || c.proves(m):
		c.origin, c.link = seq, c.linkTo(m)
	case seq == s.rare.claimed && c.time-m.time < s.rare.lead:
		// The copy that claimed m had an origin outside the trace.
		c.origin, c.link = seq, Ambiguous
	}
}

// repeatOf tells why s got m again, or First if the trace does not show that it did.
func (l *Linker) repeatOf(in *inbox, s *subscriber, c *outbound, m *message, gotLast bool) Repeat {
	b := l.brokers[c.source]
	subscribed := in.filters > 0 && in.sub.precedes(m) && in.sub.ended == 0
	hadIt := gotLast || m.lastTo == s.id || subscribed
	switch {
	case c.proves(m) && m.is(sentToMember) && m.lastTo != s.id && len(s.rare.memberships) > 0:
		return Reassigned
	case !hadIt:
		return First
	case m.is(sentTwice) && m.qos == 1:
		return Republished
	case subscribed && in.filters > 1:
		return Overlapping
	case c.digest == 0 || m.digest == 0 || !b.showsAllCopies() || c.time-m.time > l.timeout(b):
		return First // it may be another message, from a publisher that was not recorded
	case s.began != 0 && subscribed && len(s.rare.memberships) == 0:
		return Doubled
	}
	return Overlapping
}

// explainRetained accounts for a copy of a retained message.
func (l *Linker) explainRetained(t *topic, s *subscriber, c *outbound, in *inbox) {
	c.origin, c.link, c.via = 0, Unlinked, Retained
	c.filter = s.askedFor(l.topicName(c.topic))
	var seq uint64
	if t.more != nil {
		seq = t.more.retained
	}
	if m := l.message(seq); m != nil && c.fits(m) {
		c.origin, c.link = seq, c.linkTo(m)
		if in.cursor == seq || m.lastTo == s.id {
			c.repeat = Replayed
		}
	}
	t.replayed = c.digest != 0
	if c.digest == 0 && in.rare == nil {
		return
	}
	rare := in.details()
	if c.origin == 0 && c.digest != 0 && rare.replayed == c.digest {
		c.repeat = Replayed
	}
	rare.replayed = c.digest
}
