package delivery

import (
	"math"

	"github.com/msgtrace/msgtrace/session"
)

// apply draws what follows for the deliveries from a change of session. open is
// how many flows its client had open.
func (l *Linker) apply(change *session.Change, open int) {
	if change.Time.Known() {
		l.now = change.Time
	}
	s := l.subscribers[change.Session]
	if s != nil && s.rare.dormant != nil {
		l.wake(s)
	}
	switch change.Kind {
	case session.Connected:
		l.connect(l.subscriber(change.Session), change, open)
	case session.Noticed:
		if s != nil {
			s.setOnline(true)
		}
	case session.Disconnected:
		l.disconnect(l.subscriber(change.Session))
	case session.Ended:
		// While an end is in doubt the copies stay expected: the broker may yet send them.
		if s != nil && (change.End.Certain() || change.Connection != nil) {
			l.settleEnded(s)
			s.dropping = false
		}
	case session.Subscribed:
		l.subscribe(l.subscriber(change.Session), change)
	case session.Renewed:
		l.renew(*l.slotOf(change), change)
	case session.Granted:
		l.grant(*l.slotOf(change), change)
	case session.Unsubscribed:
		l.leave(*l.slotOf(change))
	case session.Restored:
		l.enter(*l.slotOf(change))
	}
}

func (l *Linker) connect(s *subscriber, change *session.Change, open int) {
	conn, b := change.Connection, l.brokers[change.Source]
	s.resumed = conn.Fresh == session.NotEnded
	s.showsConnect = conn.Clean != session.Unknown || conn.Present == 1
	s.catchingUp, s.owesAnswers = s.resumed, s.resumed && open > 0
	s.earlierID = s.lastID
	if !s.resumed {
		s.began = max(0, l.now-b.slack())
		s.depth, s.lastID = 0, 0
	}
	s.served = false
	if s.rare != &noDetails {
		s.rare.fresh, s.rare.resent = nil, 0
	}
	l.setWill(s, b, conn.Will)
	s.maxPacket = uint32(min(max(conn.MaxPacket, 0), math.MaxUint32))
	s.receiveMax = uint16(min(max(conn.ReceiveMax, 0), math.MaxUint16))
	s.connection, s.source = l.event, change.Source
	s.connected, s.active, s.heard = l.now, l.now, l.now
	l.registerWill(s)
	s.setOnline(true)
}

func (l *Linker) disconnect(s *subscriber) {
	l.noteIdle(s, l.now)
	l.registerWill(s)
	if s.owed != nil {
		s.owed.end = l.now
	}
	s.setOnline(false)
}
