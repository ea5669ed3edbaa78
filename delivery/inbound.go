package delivery

import (
	"cmp"
	"hash/maphash"
	"math"
	"time"

	"github.com/msgtrace/msgtrace/flow/step"
	"github.com/msgtrace/msgtrace/session"
	"github.com/msgtrace/msgtrace/tracefmt"
)

var payloadSeed = maphash.MakeSeed()

// content is what tells the messages of one topic apart.
type content struct {
	digest  uint64        // of the payload, or 0 if unknown
	size    int32         // or -1
	expiry  uint32        // seconds, or 0
	inProxy time.Duration // of a copy, or 0 if the trace shows no proxy
}

func (l *Linker) contentAt(row int, h *tracefmt.Head) content {
	if l.warmer.hasContents {
		return l.warmer.contents[row%warmRows]
	}
	return l.readContent(row, h)
}

func (l *Linker) readContent(row int, h *tracefmt.Head) content {
	if span := l.batch.Attrs[row]; span != l.attrs {
		l.attrs, l.attrsContent = span, contentOf(l.batch.Bytes(span))
	}
	c := l.attrsContent
	if h.Has(tracefmt.Cut) {
		c.digest = 0
	} else if h.Has(tracefmt.HasPayload) {
		payload := l.batch.Bytes(l.batch.Payload[row])
		c.digest, c.size = maphash.Bytes(payloadSeed, payload)|1, int32(len(payload))
	}
	return c
}

func contentOf(attrs tracefmt.Attrs) content {
	c := content{size: -1}
	for a := range attrs.All() {
		switch {
		case a.Key == tracefmt.KeySize:
			c.size = int32(a.Num)
		case a.Key == tracefmt.KeyDigest:
			c.digest = cmp.Or(uint64(a.Num), 1)
		case a.Key == tracefmt.KeyProxyTime:
			c.inProxy = time.Duration(a.Num)
		case a.Key == tracefmt.KeyMessageExpiry && a.Num <= math.MaxUint32:
			c.expiry = uint32(a.Num)
		}
	}
	return c
}

// published takes an inbound PUBLISH.
func (l *Linker) published(row int, h *tracefmt.Head, st *step.Step) {
	if st.Role == step.Resends {
		if m := l.byFlow(st.Flow); m != nil && !m.is(sentTwice) {
			m.flags |= sentTwice
			l.topic(m.topic).repeats = true
			l.checkRepeat(m, false)
		}
		return
	}
	id := l.topicAt[row]
	if id == 0 {
		return
	}
	if l.next-l.first == recentMessages {
		l.evict()
	}
	c, t := l.contentAt(row, h), l.topic(id)
	seq, m := l.add(t, st.Flow)
	m.time = l.now
	m.source, m.pos = l.batch.Source[row], l.batch.Pos[row]
	m.topic, m.digest, m.size, m.expiry = id, c.digest, c.size, c.expiry
	m.publisher, m.mark = st.Session, st.Mark
	m.packetID, m.qos = h.PacketID, h.QoS
	if c.digest != 0 {
		l.index(seq, m)
	}
	if h.Flags&(tracefmt.Dup|tracefmt.Retain|tracefmt.Refused) != 0 {
		l.applyFlags(seq, m, h)
	}
	if (!l.subscribed.empty() || !l.feeds.fed.Empty()) && !l.brokers[m.source].mayHideCopies() {
		l.route(seq, m)
	}
	if !m.is(accounted) {
		l.unclaimed = max(l.unclaimed, m.time)
	}
	if len(l.clusters) > 1 {
		l.enterBridges(seq, m)
	}
	if t.early != 0 {
		l.offerToEarly(t, m)
	}
}

func (l *Linker) applyFlags(seq uint64, m *message, h *tracefmt.Head) {
	if h.Has(tracefmt.Refused) {
		m.flags |= denied
		return
	}
	if h.Has(tracefmt.Retain) {
		m.flags |= retain
		l.topic(m.topic).details().retained = seq
	}
	if h.Has(tracefmt.Dup | tracefmt.HasID) {
		m.flags |= hasDup
		l.checkRepeat(m, true)
	}
}

// checkRepeat looks at what the publisher of a DUP sent on its topic before. One that
// comes after its acknowledgement is anew: a new message to the broker.
func (l *Linker) checkRepeat(m *message, anew bool) {
	var connected session.Event
	if s := l.subscribers[m.publisher]; s != nil {
		connected = s.connection
	}
	firstSent, overtaken := m.flow, false
	if anew {
		firstSent = 0
	}
	seq := l.topic(m.topic).newest
	for steps := 0; seq >= l.first && steps < shortSearch; steps++ {
		other, otherSeq := l.at(seq), seq
		seq = back(seq, other.previous)
		if other == m || other.publisher != m.publisher || other.qos != m.qos {
			continue
		}
		if anew && other.packetID == m.packetID && other.digest == m.digest && other.size == m.size {
			firstSent = other.flow
			l.noteRetry(m, otherSeq)
			break
		}
		overtaken = overtaken || other.flow > connected && !other.is(hasDup)
	}
	if overtaken && firstSent < connected {
		m.flags |= outOfTurn
	}
}

// acknowledged follows a subscriber's window, and whether the broker took a message.
func (l *Linker) acknowledged(source tracefmt.SourceID, h *tracefmt.Head, st *step.Step) {
	// PUBREL goes the way of its PUBLISH, and the other steps go against it.
	if ofCopy := (h.Dir == tracefmt.Out) == (h.Type == tracefmt.Pubrel); ofCopy {
		if s := l.subscribers[st.Session]; s != nil {
			s.active, s.heard = l.now, l.now
			s.depth = st.Depth
			if s.rare.dormant != nil {
				l.noteBusy(s, s.depth > 0)
			}
		}
		return
	}
	l.brokers[source].answered = l.now
	if h.Reason == 0 && l.expected == 0 && l.subscribed.empty() && len(l.clusters) == 1 {
		return // nobody will ask whether it was taken
	}
	switch m := l.byFlow(st.Flow); {
	case m == nil:
	case h.Failed():
		m.flags |= denied
	case h.Type != tracefmt.Pubrec:
		m.flags |= taken
	}
}
