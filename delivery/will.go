package delivery

import (
	"github.com/msgtrace/msgtrace/internal/base/big"
	"github.com/msgtrace/msgtrace/internal/base/names"
	"github.com/msgtrace/msgtrace/session"
)

// wills knows the topics of the clients' wills.
type wills struct {
	willOf  []string                         // by session, as far as the last that has one
	senders map[names.Fingerprint]session.ID // by broker.keyOf
}

func (w *wills) will(s *subscriber) string {
	if int(s.id) < len(w.willOf) {
		return w.willOf[s.id]
	}
	return ""
}

func (w *wills) setWill(s *subscriber, b *broker, topic string) {
	old := w.will(s)
	if old == topic {
		return
	}
	// The will of a connection that is taken over may still be sent.
	if old != "" && !s.online && w.senders[b.keyOf(old)] == s.id {
		delete(w.senders, b.keyOf(old))
	}
	w.willOf = big.Extend(w.willOf, int(s.id)+1)
	w.willOf[s.id] = topic
}

// registerWill makes s the likeliest sender of a will on its topic.
func (l *Linker) registerWill(s *subscriber) {
	if topic := l.will(s); topic != "" {
		l.senders[l.brokers[s.source].keyOf(topic)] = s.id
	}
}

// willSender returns the client whose will c is likeliest to be, or 0.
func (l *Linker) willSender(c *outbound) session.ID {
	if len(l.senders) == 0 {
		return 0
	}
	return l.senders[l.brokers[c.source].keyOf(l.topicName(c.topic))]
}
