package delivery

import (
	"cmp"
	"math"
	"time"

	"github.com/msgtrace/msgtrace/flow/step"
	"github.com/msgtrace/msgtrace/internal/base/big"
	"github.com/msgtrace/msgtrace/internal/base/names"
	"github.com/msgtrace/msgtrace/session"
	"github.com/msgtrace/msgtrace/tracefmt"
)

const defaultTimeout = 10 * time.Second

// Options adjust a Linker.
type Options struct {
	// Timeout is how long a ready subscriber goes without a message before that
	// counts as missing. The default is 10 s.
	Timeout time.Duration
	// OtherMembers asks for a Delivery for each member of a shared subscription
	// that was not chosen.
	OtherMembers bool
	// Totals lets one Delivery stand for a run of messages that a subscriber was not sent,
	// by its Others. Time then does not grow with the product of those and their subscribers.
	Totals bool
	// Selects, unless nil, judges a copy that is for no client in particular. Under Totals,
	// the messages of a run all have the same answer, and the same Mark.
	Selects func(*tracefmt.Event, []tracefmt.Source) bool
}

// Linker ties each outbound PUBLISH to the inbound one that it is a copy of, and
// tells why a subscriber got none. Its memory follows clients and subscriptions;
// the messages and expected copies that it keeps are bounded.
type Linker struct {
	opts     Options
	report   func(*Delivery)
	delivery Delivery // lent to report

	history
	routes
	wills
	earlyCopies
	brokerTable
	bridges

	account        session.Account // has the client ids
	subscribers    []*subscriber   // by session; nil for a client that only publishes
	allSubscribers big.List[subscriber]
	spareBacklogs  big.Spares[backlog]
	spareQueues    *queue
	expected       int // copies in all queues
	credit         int // steps that long searches may still take
	finished       bool
	// firstTries has the first flow of each message that repeats another, and retried
	// the message that the latest of them repeats.
	firstTries map[session.Event]session.Event
	retried    uint64

	batch  *tracefmt.Batch
	warmer warmer
	// Rows often share their attributes: these are the latest, and what they say.
	attrs        tracefmt.Span
	attrsContent content

	event session.Event
	start tracefmt.Time
	now   tracefmt.Time // 0 without a clock, so that nothing ages
}

// NewLinker returns a Linker that calls report for each Delivery: for a copy, at
// once as a rule; for a missing one, when that is certain. The Delivery is
// overwritten by the next.
func NewLinker(opts Options, report func(*Delivery)) *Linker {
	opts.Timeout = cmp.Or(opts.Timeout, defaultTimeout)
	return &Linker{
		opts: opts, report: report, history: newHistory(), bridges: newBridges(),
		routes:      routes{feeds: feeds{byFilter: map[brokerKey]*feed{}}, belated: map[session.Event]map[session.ID]bool{}},
		wills:       wills{senders: map[names.Fingerprint]session.ID{}},
		earlyCopies: earlyCopies{lists: make([][]uint64, 1)},
	}
}

// Link takes the stream's next batch, with what a flow.Tracker made of it. After
// the last, give it an empty batch with what the tracker's Finish returned.
func (l *Linker) Link(b *tracefmt.Batch, paired *step.Batch) {
	l.prepare(b, paired.Account)
	changes, applied := paired.Changes, 0
	for row := range b.Head {
		if row%warmRows == 0 {
			l.warm(row, min(row+warmRows, b.Len()), changes[applied:])
		}
		l.event = paired.First + session.Event(row)
		for ; applied < len(changes) && changes[applied].Row == row; applied++ {
			l.apply(&changes[applied], paired.Open[applied].Flows)
		}
		l.now = clock(b.Time[row])
		switch h, s := &b.Head[row], &paired.Steps[row]; {
		case h.Type.IsAck():
			l.acknowledged(b.Source[row], h, s)
		case h.Type != tracefmt.Publish:
			l.otherEvent(row, h, s)
		case s.Flow == 0:
		case h.Dir == tracefmt.In:
			l.published(row, h, s)
		case s.Session != 0:
			l.forwarded(row, h, s)
		}
	}
	for ; applied < len(changes); applied++ {
		l.event = changes[applied].Event
		l.apply(&changes[applied], paired.Open[applied].Flows)
	}
}

func (l *Linker) prepare(b *tracefmt.Batch, account *session.Account) {
	l.declare(b.Sources)
	l.batch = b
	l.attrs, l.attrsContent = tracefmt.Span{}, content{size: -1}
	if l.start == 0 && b.Len() > 0 {
		l.start = clock(b.Time[0])
	}
	l.account = *account
	l.subscribers = big.Extend(l.subscribers, account.Clients()+1)
	l.forgetTopics()
	l.findTopics(b)
	l.warmClients()
}

// otherEvent takes what is neither part of a flow nor a change of session.
func (l *Linker) otherEvent(row int, h *tracefmt.Head, st *step.Step) {
	switch h.Type {
	case tracefmt.Pingreq, tracefmt.Pingresp:
		if l.expected > 0 && l.subscribers[st.Session] != nil {
			l.subscribers[st.Session].heard = l.now
		}
	case tracefmt.Connect, tracefmt.Connack:
		l.noticeBridge(row, st.Session)
	case tracefmt.Gap:
		l.brokers[l.batch.Source[row]].damaged = true
	case tracefmt.Dropped:
		l.dropped(row, h, st)
	case tracefmt.Denied:
		if h.Dir == tracefmt.Out {
			l.dropped(row, h, st)
		} else if m := l.byFlow(st.Flow); m != nil {
			m.flags |= denied
		}
	}
}

// clock turns NoTime into 0, with which times can be subtracted. unclock turns it back.
func clock(t tracefmt.Time) tracefmt.Time {
	if !t.Known() {
		return 0
	}
	return t
}

func unclock(t tracefmt.Time) tracefmt.Time {
	if t == 0 {
		return tracefmt.NoTime
	}
	return t
}

// Finish reports all that is still open. info is the stream's Info after its end.
func (l *Linker) Finish(info tracefmt.Info) {
	l.finishBrokers(info.Sources)
	l.stopWaiting(math.MaxInt64)
	l.releaseHeld(math.MaxInt64)
	for _, s := range l.subscribers {
		if s == nil || s.owed == nil {
			continue
		}
		src := &info.Sources[s.source]
		end := src.Last
		if !src.Has(tracefmt.ShowsCloses) {
			end = s.heard // it may have been gone since
		}
		l.noteIdle(s, end)
		s.owed.end = end
	}
	l.finished = true
	for seq := l.first; seq < l.next; seq++ {
		l.review(l.at(seq))
	}
	l.settleBefore(l.next)
	for l.first < l.next {
		l.evict()
	}
	l.finishAbsences()
}

// begin clears the Delivery that is lent to report, and fills in its origin.
func (l *Linker) begin(topic topicID, m *message) *Delivery {
	d := &l.delivery
	*d = Delivery{}
	d.Topic = l.topicName(topic)
	d.From.Time, d.To.Time = tracefmt.NoTime, tracefmt.NoTime
	if m != nil {
		from := &d.From
		from.Flow, from.Time = m.flow, unclock(m.time)
		from.Client, from.Session = l.account.Client(m.publisher), m.publisher
		from.Source, from.Pos = m.source, m.pos
		from.QoS, from.Mark = m.qos, m.mark
	}
	return d
}

// missing returns the Delivery which says that s, unless it is nil, was sent no copy of m.
func (l *Linker) missing(m *message, s *subscriber, filter string, reason Reason) *Delivery {
	d := l.begin(m.topic, m)
	d.Filter, d.Reason, d.Stated = filter, reason, reason == Refused
	if s != nil {
		d.To.Client, d.To.Session, d.To.Source = l.account.Client(s.id), s.id, s.source
		d.Depth = s.depth
	}
	return d
}

// miss reports such a Delivery.
func (l *Linker) miss(m *message, s *subscriber, filter string, reason Reason) {
	l.send(l.missing(m, s, filter, reason), m, nil)
}
