package flow

import (
	"cmp"
	"slices"
	"time"

	"github.com/msgtrace/msgtrace/internal/view"
	"github.com/msgtrace/msgtrace/tracefmt"
)

// DefaultAckTimeout is the AckTimeout that the zero Options stand for.
const DefaultAckTimeout = 10 * time.Second

// Options adjust a Tracker.
type Options struct {
	// AckTimeout separates Stalled from InFlight. MQTT itself sets no deadline.
	AckTimeout time.Duration
}

// Tracker pairs MQTT packets into flows. Its memory follows the number of
// clients and open flows, not the length of the trace.
type Tracker struct {
	timeout time.Duration
	report  func(*Flow)
	flow    Flow // lent to report

	store
	sessions  sessionTable
	sources   []source
	declared  []tracefmt.Source
	clusters  map[string]*cluster
	lingering []lingerer // flows of ended sessions, oldest first
	queues    map[key][]uint16
	filtered  bool // by tracecat; known at the end
	refusal   refusal
	wanted    int // live flows with the Wanted mark

	checkpoints map[ID]checkpoint // of open flows

	batch *tracefmt.Batch
	steps []Step
	turns []Turn
	first ID // the number of the batch's first event
	head  tracefmt.Head
	event ID // the current event's number
	now   tracefmt.Time
}

// source is what the tracker knows of one source so far.
type source struct {
	cluster *cluster
	traits  tracefmt.Traits
	hidden  tracefmt.TypeSet
	seen    tracefmt.TypeSet
	last    tracefmt.Time
	codes   bool        // some acknowledgement had a reason code
	online  []SessionID // who a Restart would cut off
	// waiting holds flows that are abandoned only if the type that they await
	// turns out to be recorded.
	waiting []slot
	// latest is the time of its latest event. That is below peak, the time of
	// peakEvent, if its clock has gone back since.
	latest, peak tracefmt.Time
	peakEvent    ID
}

// cluster is a set of sources that share their client ids.
type cluster struct {
	id        uint16
	connects  bool // some source shows CONNECT or CONNACK
	anonymous bool // some PUBLISH had neither client nor packet id
	gap       ID   // the latest Gap for all clients
	gapEnd    tracefmt.Time
	// lastPacket is the time of the latest traffic, and in the end where the last source of packets ends.
	lastPacket tracefmt.Time
}

// NewTracker returns a Tracker that calls report, unless it is nil, once for
// each flow, as soon as its outcome is certain. The Flow and its strings are
// valid only during the call.
func NewTracker(opts Options, report func(*Flow)) *Tracker {
	t := &Tracker{
		timeout: cmp.Or(opts.AckTimeout, DefaultAckTimeout), report: report,
		clusters: map[string]*cluster{}, queues: map[key][]uint16{}, checkpoints: map[ID]checkpoint{},
	}
	// A roomy index has short runs, and this one still fits the cache.
	t.resize(1 << 13)
	t.sessions.all = make([]session, 1)
	return t
}

// Track pairs the events of the stream's next batch. marks is nil or has a Mark
// for each row. The result has a Step for each row, until the next call.
func (t *Tracker) Track(b *tracefmt.Batch, marks []Mark) []Step {
	t.declare(b.Sources)
	if !b.Names.Continues(&t.names) {
		t.keepTopics()
	}
	t.batch, t.names, t.turns, t.first = b, b.Names, t.turns[:0], t.event+1
	t.steps = slices.Grow(t.steps[:0], b.Len())[:b.Len()]
	t.identify(b, marks)
	for i := range b.Head {
		// Pairing completes its own copy of the head.
		t.head = b.Head[i]
		h := &t.head
		src := &t.sources[b.Source[i]]
		t.event++
		t.now = b.Time[i]
		if src.latest = t.now; t.now >= src.peak {
			src.peak, src.peakEvent = t.now, t.event
		}
		if !src.seen.Has(h.Type, h.Dir) {
			t.firstOfType(src, h)
		}
		if len(t.lingering) > 0 && t.lingering[0].until < t.now {
			t.expireLingering()
		}
		t.apply(i, h, src, &t.steps[i])
	}
	if !b.Names.Stable() {
		t.keepTopics()
	}
	return t.steps
}

// identify finds each row's session. As a loop of its own, it lets the processor
// fetch many sessions at once, which the pairing then finds in the cache.
func (t *Tracker) identify(b *tracefmt.Batch, marks []Mark) {
	known := t.sessions.memo.For(&b.Names)
	for i, client := range b.Client {
		id, cluster := known[client], t.sources[b.Source[i]].cluster.id
		if id == 0 || t.sessions.all[id].cluster != cluster {
			id = t.sessions.lookup(b.Names.Get(client), cluster)
			known[client] = id
		}
		t.steps[i] = Step{Session: id}
	}
	for i, mark := range marks {
		t.steps[i].Mark = mark
	}
}

// Turns returns, in order, the connections that began or ended in the batch last
// tracked. The result is valid until the next call of Track.
func (t *Tracker) Turns() []Turn { return t.turns }

func (t *Tracker) turn(id SessionID, s *session, change TurnKind) {
	t.turns = append(t.turns, Turn{int(t.event - t.first), id, change, int(s.depth[0] + s.depth[1])})
}

func (t *Tracker) apply(row int, h *tracefmt.Head, src *source, step *Step) {
	s := &t.sessions.all[step.Session]
	if !traffic.Has(h.Type, h.Dir) {
		t.connectionEvent(row, h, src, s, step)
		return
	}
	src.cluster.lastPacket = t.now
	if step.Session != 0 && (s.link != online || s.pending || s.source != t.batch.Source[row]) {
		t.touch(row, h, src, s, step)
	}
	switch {
	case h.Type == tracefmt.Publish:
		t.publish(row, h, src, s, step)
	case h.Type.IsAck() && step.Session != 0:
		t.acknowledge(row, h, src, s, step)
	}
}

// traffic is every packet that shows a connection to be up.
var traffic = tracefmt.SetOf(
	tracefmt.Publish, tracefmt.Puback, tracefmt.Pubrec, tracefmt.Pubrel, tracefmt.Pubcomp, tracefmt.Subscribe,
	tracefmt.Suback, tracefmt.Unsubscribe, tracefmt.Unsuback, tracefmt.Pingreq, tracefmt.Pingresp,
)

// declare takes over the stream's sources, if they are not the ones last seen.
func (t *Tracker) declare(sources []tracefmt.Source) {
	if len(sources) == 0 || view.Same(sources, t.declared) {
		return
	}
	t.declared = sources
	t.sources = append(t.sources, make([]source, max(0, len(sources)-len(t.sources)))...)
	for i := range sources {
		from, src := &sources[i], &t.sources[i]
		if src.cluster = t.clusters[from.Cluster]; src.cluster == nil {
			src.cluster = &cluster{id: uint16(len(t.clusters)), gapEnd: tracefmt.NoTime}
			t.clusters[from.Cluster] = src.cluster
		}
		src.traits, src.hidden = from.Traits, from.Hidden
	}
}

// firstOfType gives their verdict to the flows that waited for h's type to occur.
func (t *Tracker) firstOfType(src *source, h *tracefmt.Head) {
	src.seen = src.seen.With(h.Type, h.Dir)
	if h.Type == tracefmt.Connect || h.Type == tracefmt.Connack {
		src.cluster.connects = true
	}
	if h.Type.IsAck() {
		waiting := src.waiting
		src.waiting = nil
		for _, i := range waiting {
			t.giveUp(i, t.at(i))
		}
	}
}

// Finish reports the flows that are still open, oldest first. info is the
// stream's Info after its end, which tells when each source ended.
func (t *Tracker) Finish(info tracefmt.Info) {
	t.declare(info.Sources)
	t.filtered = len(info.Filters) > 0
	for i := range info.Sources {
		src, seen := &t.sources[i], info.Sources[i].Coverage
		src.seen, src.last = src.seen|seen.Seen, tracefmt.NoTime
		if seen.Timed {
			src.last = seen.Last
		}
		if !src.connectionsOnly() {
			src.cluster.lastPacket = max(src.cluster.lastPacket, src.last)
		}
	}
	for id := range t.sessions.all {
		if s := &t.sessions.all[id]; s.pending && !t.sources[t.sessions.attempts[SessionID(id)].source].showsConnack() {
			t.accept(SessionID(id), s, unknown)
		}
	}
	type aged struct {
		id   ID
		slot slot
	}
	var left []aged
	for i := slot(1); i <= t.used; i++ {
		if o := t.at(i); o.id != 0 && !o.is(reported) {
			left = append(left, aged{o.id, i})
		}
	}
	slices.SortFunc(left, func(a, b aged) int { return cmp.Compare(a.id, b.id) })
	for _, a := range left {
		o := t.at(a.slot)
		outcome, waited := t.verdict(o)
		t.emit(o, outcome, waited)
	}
}

func (s *source) showsConnack() bool { return s.seen.Has(tracefmt.Connack, tracefmt.Out) }

// Client returns the client id of a session.
func (t *Tracker) Client(id SessionID) string {
	return t.sessions.names.Get(t.sessions.all[id].name)
}

// Sessions returns the highest SessionID so far.
func (t *Tracker) Sessions() int { return len(t.sessions.all) - 1 }
