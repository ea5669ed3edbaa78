package flow

// explain accounts for a copy that no new message called for.
func (l *Linker) explain(s *subscriber, c *outbound) {
	t := &l.topics[c.topic]
	cursor := *l.cursor(t, s)
	switch {
	case c.retain:
		l.replay(t, s, c, cursor)
		return
	case len(l.wills) > 0 && l.wills[groupKey{l.scopes[c.source], l.topicName(c.topic)}] != nil:
		c.origin, c.link, c.via = 0, Unlinked, Will
		return
	case c.origin != 0, c.digest == 0 && !l.twice && cursor != s.claimed:
		return
	}
	seq := cursor
	if c.digest != 0 && l.byDigest != nil {
		seq = l.equal(*l.bucket(c.topic, c.digest), c.topic, c.digest)
	}
	m := l.message(seq)
	if c.link = Unlinked; m == nil || !c.fits(m) {
		return
	}
	if c.repeat = l.repeatOf(t, s, c, m, seq == cursor); c.repeat == Overlapping && t.extra != nil {
		if lane := t.extra.laneOf(s); lane != nil && lane.filters > 1 {
			c.filter = lane.sub.filter
		}
	}
	switch {
	case c.repeat != First || c.proves(m):
		c.origin, c.link = seq, c.linkTo(m)
	case seq == s.claimed && c.time-m.time < s.lead:
		// The copy that claimed m had an origin outside the trace.
		c.origin, c.link = seq, Ambiguous
	}
}

// repeatOf tells why s got m again, or First if the trace does not show that it did.
func (l *Linker) repeatOf(t *topic, s *subscriber, c *outbound, m *message, latest bool) Repeat {
	var lane *lane
	if t.extra != nil {
		lane = t.extra.laneOf(s)
	}
	subscribed := lane != nil && lane.filters > 0 && m.time > lane.sub.since
	switch had := latest || m.to == s.id || subscribed; {
	case c.proves(m) && m.is(shared) && m.to != s.id && len(s.shares) > 0:
		return Reassigned
	case !had:
		return First
	case m.is(sentTwice) && m.qos == 1:
		return Republished
	case subscribed && lane.filters > 1:
		return Overlapping
	case c.digest == 0 || m.digest == 0 || !l.scopes[c.source].whole() || c.time-m.time > l.timeout(l.scopes[c.source]):
		return First // it may be another message, from a publisher that was not recorded
	case s.began != 0 && subscribed && len(s.shares) == 0:
		return Doubled
	}
	return Overlapping
}

// replay accounts for a copy of a retained message.
func (l *Linker) replay(t *topic, s *subscriber, c *outbound, cursor uint64) {
	c.origin, c.link, c.via = 0, Unlinked, Retained
	seq := l.extra(t).retained
	c.filter = s.askedFor(l.topicName(c.topic))
	if m := l.message(seq); m != nil && c.fits(m) {
		if c.origin, c.link = seq, c.linkTo(m); cursor == seq || m.to == s.id {
			c.repeat = Replayed
		}
	}
	lane := l.lane(t, s)
	if c.origin == 0 && c.digest != 0 && lane.replayed == c.digest {
		c.repeat = Replayed
	}
	lane.replayed, t.extra.replayed = c.digest, c.digest != 0
}
