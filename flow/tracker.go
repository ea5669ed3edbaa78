package flow

import (
	"cmp"
	"slices"
	"time"

	"github.com/msgtrace/msgtrace/evidence"
	"github.com/msgtrace/msgtrace/flow/step"
	"github.com/msgtrace/msgtrace/internal/base/big"
	"github.com/msgtrace/msgtrace/internal/base/hint"
	"github.com/msgtrace/msgtrace/internal/base/names"
	"github.com/msgtrace/msgtrace/session"
	"github.com/msgtrace/msgtrace/tracefmt"
)

// DefaultAckTimeout is the AckTimeout that the zero Options stand for.
const DefaultAckTimeout = 10 * time.Second

// Options adjust a Tracker.
type Options struct {
	// AckTimeout separates Stalled from InFlight. MQTT itself sets no deadline.
	AckTimeout time.Duration

	hints
}

// hints is what only this module may ask for. The alias keeps the field unexported.
type hints = hint.Tracker

// Tracker pairs MQTT packets into flows. Its memory follows the number of
// clients and open flows, not the length of the trace.
//
// It takes these steps for each event:
//
//  1. It applies the event's changes of session: a client that is offline does not
//     keep its flows waiting, and the end of a session ends them.
//  2. A PUBLISH opens a flow under its packet id. If a flow has that id, the PUBLISH is
//     either a resend of it, or takes the id, and the older flow is given up.
//  3. An acknowledgement takes the flow with its id a step on, and the last one reports
//     it. With no such flow it begins a partial one. A source with no packet ids is
//     paired by order.
//  4. A flow that has ended keeps its id for a minute if late answers may still come.
//
// A flow that gets no last acknowledgement is judged when it is given up, or at the
// end of input, by whether its source could have shown the answer.
type Tracker struct {
	opts   Options
	report func(*Flow)
	flow   Flow // lent to report

	sessions *session.Engine
	store
	clients   []client // by session
	histories big.Pool[history]
	sourceTable
	order    packetOrder
	filtered bool // by tracecat; known at the end
	wanted   int  // live flows with the Wanted mark

	lingering []lingerer    // oldest first
	due       tracefmt.Time // when the first has lingered enough

	checkpoints map[ID]checkpoint // of open flows

	batch   *tracefmt.Batch
	paired  step.Batch
	applied int // how many of the batch's changes
	event   ID  // the present event's number
	now     tracefmt.Time
	cold    big.Cold[session.ID]
	loaded  [stride]packet
}

// NewTracker returns a Tracker that calls report, unless it is nil, once for
// each flow, as soon as its outcome is certain. The Flow and its strings are
// valid only during the call.
func NewTracker(opts Options, report func(*Flow)) *Tracker {
	opts.AckTimeout = cmp.Or(opts.AckTimeout, DefaultAckTimeout)
	if report == nil {
		opts.Omit = hint.AllFlowNames
	}
	t := &Tracker{
		opts: opts, report: report, sessions: session.NewEngine(!opts.NoSubscriptions),
		store: newStore(opts.Omit&hint.FlowTopic != 0),
		order: packetOrder{}, due: never, checkpoints: map[ID]checkpoint{},
	}
	t.histories.Extend(0)
	return t
}

// Track pairs the events of the stream's next batch. marks is nil or has a Mark
// for each row. The result is valid until the next call.
func (t *Tracker) Track(b *tracefmt.Batch, marks []session.Mark) *step.Batch {
	t.declare(b.Sources)
	if !names.Continues(&b.Names, &t.names) {
		t.keepTopics()
	}
	t.batch, t.names = b, b.Names
	t.begin(t.sessions.Follow(b, marks))
	t.fetchClients(t.paired.Sessions)
	for lo := 0; lo < b.Len(); lo += stride {
		packets := t.load(lo, min(lo+stride, b.Len()), marks)
		t.pair(packets)
		steps := t.paired.Steps[lo:][:len(packets)]
		for i := range steps {
			steps[i] = packets[i].Step
		}
	}
	if !names.Stable(&b.Names) {
		t.keepTopics()
	}
	return &t.paired
}

// begin makes room for the result of a batch, and for its new clients.
func (t *Tracker) begin(account *session.Account) {
	p := &t.paired
	p.Account, t.applied = account, 0
	p.Open, p.Displacing = p.Open[:0], p.Displacing[:0]
	p.Steps = slices.Grow(p.Steps[:0], len(account.Sessions))[:len(account.Sessions)]
	t.clients = big.Extend(t.clients, account.Clients()+1)
}

func (t *Tracker) pair(packets []packet) {
	nextChange := t.nextChange()
	for i := range packets {
		p := &packets[i]
		t.event++
		t.now = p.time
		c := &t.clients[p.Session]
		if t.event == nextChange || t.due < p.time || !t.sources[p.source].isRoutine(&p.Head) {
			t.prepare(p, c)
			nextChange = t.nextChange()
		}
		switch p.Type {
		case tracefmt.Publish:
			t.publish(p, c)
		case tracefmt.Puback:
			t.acknowledge(p, 1, c)
		case tracefmt.Pubrec, tracefmt.Pubrel, tracefmt.Pubcomp:
			t.acknowledge(p, 2, c)
		}
	}
}

// prepare does all that an event means beyond its own flow. Most mean nothing more.
func (t *Tracker) prepare(p *packet, c *client) {
	src := &t.sources[p.source]
	if !src.Seen.Has(p.Type, p.Dir) {
		t.firstOfType(src, p)
	}
	t.expireLingering()
	if evidence.Traffic.Has(p.Type, p.Dir) {
		t.noteTraffic(src, p)
	} else {
		t.otherEvent(p, src, c)
	}
	t.applyChanges(p)
}

// firstOfType gives their verdict to the flows that waited for p's type to occur.
func (t *Tracker) firstOfType(src *source, p *packet) {
	src.Seen = src.Seen.With(p.Type, p.Dir)
	if !p.Type.IsAck() {
		return
	}
	waiting := src.waiting
	src.waiting = nil
	for _, i := range waiting {
		t.giveUp(i, t.at(i))
	}
}

// row returns the present event's place in the batch.
func (t *Tracker) row() int { return int(t.event - t.paired.First) }

// Finish reports the flows that are still open, oldest first. info is the stream's
// Info after its end. The result has no rows, but the last changes of the sessions.
func (t *Tracker) Finish(info tracefmt.Info) *step.Batch {
	t.finishSources(info.Sources)
	t.filtered = len(info.Filters) > 0
	t.begin(t.sessions.Finish(info))
	t.event++
	t.applyChanges(new(packet))
	t.index, t.borrows = nil, nil // the report of a million flows can use their room
	left := make([]slot, 0, t.used())
	for i := slot(1); i <= t.used(); i++ {
		if o := t.at(i); o.id != 0 && !o.is(reported) {
			left = append(left, i)
		}
	}
	slices.SortFunc(left, func(a, b slot) int { return cmp.Compare(t.at(a).id, t.at(b).id) })
	for _, i := range left {
		o := t.at(i)
		outcome, waited := t.verdict(o)
		t.emit(o, outcome, waited)
	}
	return &t.paired
}
