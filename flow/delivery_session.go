package flow

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/msgtrace/msgtrace/tracefmt"
)

// subscriber is a client that connects, subscribes or gets messages, or a group.
// Its times are 0 where they are unknown.
type subscriber struct {
	active tracefmt.Time    // its last copy or acknowledgement
	heard  tracefmt.Time    // the last sign that it was connected
	front  [2]tracefmt.Time // when the latest message that it got was published: at QoS 0, and above
	began  tracefmt.Time    // no message before this can be for its session
	// It was ready, and was sent nothing, for the timeout after clear, and from
	// drained to drainedUntil.
	clear, drained, drainedUntil tracefmt.Time

	id             SessionID
	source         tracefmt.SourceID
	depth, deepest uint16
	online         bool
	served         bool // it was sent something on this connection
	catchingUp     bool // it resumed a session, and has had no prompt message since
	resumed        bool // this connection took up an older session
	presumed       bool // its session was taken to end with its connection
	orphans        bool // it got a live copy whose origin was not found
	dropping       bool // the broker said that it drops its messages

	connected, left, end tracefmt.Time
	connection           ID // the event that began it
	settings
	asked settings // by a CONNECT that awaits its answer

	subs     map[string]*subscription // also those that its last session had
	requests []request
	newest   []*subscription // those of its last SUBSCRIBE
	fresh    []stream        // of the first new copies on a resumed connection
	resent   ID              // the newest flow that was repeated on it
	shares   []*member
	group    *group // if it stands for one
	queues   []*queue
	spare    []*queue
	latest   *queue // has its newest debt

	// While a message is routed: its number, and the filters that match.
	routed  uint64
	best    *subscription
	filters int
	// The last message that came after its copy, and by how much.
	claimed uint64
	lead    tracefmt.Time
	absent  ID // the last message that it was reported absent for
}

// stream is what a broker keeps in order.
type stream struct {
	topic string
	qos   uint8
}

// resend tells whether the repeat of an older connection's copy comes too late.
func (s *subscriber) resend(flow ID, of stream) Disorder {
	late := flow < s.connection && flow > s.resent && slices.Contains(s.fresh, of)
	if s.resent = max(s.resent, flow); late {
		return ByResend
	}
	return InOrder
}

// settings are those of a CONNECT.
type settings struct {
	event      ID
	expiry     int64 // seconds, or -1 if unknown
	maxPacket  int64
	receiveMax int64
	will       string
	clean      bool
	noFlag     bool // MQTT 3.1 has no Session Present
}

func (l *Linker) subscriber(id SessionID) *subscriber {
	if l.readers[id] == nil {
		l.readers[id] = &subscriber{id: id, online: true, active: l.now, settings: settings{expiry: -1}}
	}
	return l.readers[id]
}

func (l *Linker) eachSubscriber(visit func(*subscriber)) {
	for _, s := range l.readers {
		if s != nil {
			visit(s)
		}
	}
	for _, g := range l.allGroups {
		visit(g.owner)
	}
}

// drainTime is how long a broker that is emptying a queue may pause.
const drainTime = tracefmt.Time(20 * time.Millisecond)

// rest notes for how long, up to now, s was ready and was sent nothing. It returns that time.
func (l *Linker) rest(s *subscriber, now tracefmt.Time) tracefmt.Time {
	idle := now - s.active
	if idle < drainTime || !s.online || s.depth > 0 || s.active == 0 {
		return 0
	}
	tick := l.scopes[s.source].tick
	if timeout := tracefmt.Time(l.opts.Timeout) + tick; idle >= timeout {
		s.clear = now - timeout
	}
	if idle >= drainTime+tick && s.served {
		s.drained, s.drainedUntil = s.active, now
	}
	return idle
}

// serve notes that s is sent a copy, and finds what the broker has passed over.
func (l *Linker) serve(s *subscriber, c *outbound, scope *scope) {
	c.stale = s.front[min(c.qos, 1)] - scope.slack()
	if idle := l.rest(s, l.now) > scope.slack(); idle && s.served || !s.served && !s.resumed {
		c.stale, s.catchingUp = l.now-scope.slack(), false
	}
	if !s.online && l.now-s.left > scope.slack() {
		l.setOnline(s, true)
	}
	s.active, s.source, s.served = l.now, c.source, true
	if c.qos > 0 {
		s.depth, s.deepest, s.dropping = c.depth, max(s.deepest, c.depth), false
	}
}

func (l *Linker) setOnline(s *subscriber, online bool) {
	s.online = online
	for _, m := range s.shares {
		sub := s.subs[m.group.filter]
		m.setPresent(online && sub != nil && sub.ended == 0)
	}
}

// sessionEvent takes all that is not part of a flow.
func (l *Linker) sessionEvent(row int, h tracefmt.Head, step *Step) {
	if h.Type == tracefmt.Pingreq || h.Type == tracefmt.Pingresp {
		if l.owed > 0 && l.readers[step.Session] != nil {
			l.readers[step.Session].heard = l.now
		}
		return
	}
	source := l.batch.Source[row]
	scope, attrs := l.scopes[source], l.batch.AttrsAt(row)
	scope.seen = scope.seen.With(h.Type, h.Dir)
	switch {
	case h.Type == tracefmt.Gap:
		scope.damaged = true
	case h.Type == tracefmt.Restart:
		l.restart(source)
	case h.Type == tracefmt.Dropped, h.Type == tracefmt.Denied && h.Dir == tracefmt.Out:
		l.dropped(row, h, step)
	case step.Session == 0 || h.Type == tracefmt.Note || h.Type.IsRecord():
	case h.Type == tracefmt.Connect && h.Dir == tracefmt.In, h.Type == tracefmt.Opened && step.Role != NoRole:
		s := l.subscriber(step.Session)
		if s.asked = l.settingsOf(attrs); h.Type == tracefmt.Opened {
			l.connect(s, source, nil)
		}
	case h.Type == tracefmt.Connack && h.Dir == tracefmt.Out:
		l.answered(l.subscriber(step.Session), source, h, attrs)
	case step.Role == Disconnects:
		l.disconnect(l.subscriber(step.Session), attrs)
	case h.Type == tracefmt.Subscribe && h.Dir == tracefmt.In:
		l.request(l.subscriber(step.Session), source, h, attrs)
	case l.readers[step.Session] != nil:
		l.subscriptionEvent(l.readers[step.Session], row, h, step)
	case h.Type == tracefmt.Denied:
		l.deny(step.Flow)
	}
}

func (l *Linker) deny(flow ID) {
	if m := l.byFlow(flow); m != nil {
		m.facts |= denied
	}
}

func (l *Linker) settingsOf(attrs tracefmt.Attrs) settings {
	s := settings{event: l.event, expiry: -1}
	var version int64
	for a := range attrs.All() {
		switch a.Key {
		case tracefmt.KeyVersion:
			version = a.Num
		case tracefmt.KeyClean:
			s.clean = a.Num != 0
		case tracefmt.KeySessionExpiry:
			s.expiry = a.Num
		case tracefmt.KeyMaxPacketSize:
			s.maxPacket = a.Num
		case tracefmt.KeyReceiveMax:
			s.receiveMax = a.Num
		case tracefmt.KeyWillTopic:
			s.will = strings.Clone(a.Text)
		}
	}
	if s.noFlag = version == 3; s.clean && (version == 3 || version == 4) {
		s.expiry = 0
	}
	return s
}

func (l *Linker) answered(s *subscriber, source tracefmt.SourceID, h tracefmt.Head, attrs tracefmt.Attrs) {
	if !h.Failed() {
		l.connect(s, source, attrs)
		return
	}
	if s.connection == 0 && !s.served {
		l.setOnline(s, false)
	}
	// What the client asked for without waiting is void.
	for _, r := range s.requests {
		for _, sub := range r.subs {
			if s.asked.event != 0 && sub.event > s.asked.event {
				l.forget(sub)
			}
		}
	}
}

// connect begins an accepted connection.
func (l *Linker) connect(s *subscriber, source tracefmt.SourceID, connack tracefmt.Attrs) {
	asked, scope := s.asked, l.scopes[source]
	if asked.event == 0 {
		asked = settings{event: l.event, expiry: -1}
	}
	if s.online {
		s.left = s.heard
	}
	if present := answerOf(connack, tracefmt.KeySessionPresent); asked.clean || present == no && !asked.noFlag {
		l.endSession(s, asked.event)
		s.began, s.depth, s.catchingUp = max(0, l.now-scope.slack()), 0, false
	} else {
		s.catchingUp = true
	}
	if s.presumed && s.catchingUp {
		l.revive(s)
	}
	s.presumed = false
	s.resumed, s.fresh, s.resent = s.catchingUp, s.fresh[:0], 0
	if key := (groupKey{scope, s.will}); s.will != asked.will && l.wills[key] == s && !s.online {
		delete(l.wills, key)
	}
	if s.settings, s.asked = asked, (settings{}); s.will != "" {
		l.wills[groupKey{scope, s.will}] = s
	}
	if expiry, ok := connack.Num(tracefmt.KeySessionExpiry); ok {
		s.expiry = expiry
	}
	s.connection, s.connected, s.active, s.heard, s.source, s.served = l.event, l.now, l.now, l.now, source, false
	s.requests = slices.DeleteFunc(s.requests, func(r request) bool { return r.subs[0].event < asked.event })
	l.setOnline(s, true)
}

func (l *Linker) disconnect(s *subscriber, attrs tracefmt.Attrs) {
	if l.rest(s, l.now); s.will != "" {
		l.wills[groupKey{l.scopes[s.source], s.will}] = s
	}
	if expiry, ok := attrs.Num(tracefmt.KeySessionExpiry); ok && s.expiry != 0 {
		s.expiry = expiry
	}
	s.left, s.end = l.now, l.now
	// A log may not show the expiry. With a clean start it is mostly 0.
	s.presumed = s.expiry < 0 && s.clean
	if l.setOnline(s, false); s.expiry == 0 || s.presumed {
		l.endSession(s, cmp.Or(s.asked.event, l.event))
	}
}

func (l *Linker) restart(source tracefmt.SourceID) {
	for _, s := range l.readers {
		if s != nil && s.online && s.source == source {
			l.disconnect(s, nil)
		}
	}
}

// endSession ends the subscriptions that were made before an event. They are
// remembered through the next session, which may make them again.
func (l *Linker) endSession(s *subscriber, before ID) {
	if len(s.subs)+len(s.queues) == 0 {
		return
	}
	for _, sub := range s.subscriptions() {
		if sub.ended != 0 && sub.ended < s.connection {
			delete(s.subs, sub.filter)
		} else if sub.event < before {
			l.unsubscribe(sub)
		}
	}
	l.settle(s)
	s.dropping = false
}
