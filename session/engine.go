package session

import (
	"math"
	"slices"

	"github.com/msgtrace/msgtrace/evidence"
	"github.com/msgtrace/msgtrace/internal/base/big"
	"github.com/msgtrace/msgtrace/internal/base/view"
	"github.com/msgtrace/msgtrace/tracefmt"
)

// Engine follows the sessions of one merged stream. Its memory follows the number
// of clients and subscriptions.
type Engine struct {
	clientTable
	declared []tracefmt.Source
	nodes    []tracefmt.SourceID // by source
	sources  []source
	clusters map[string]*cluster

	// requests holds each CONNECT until its CONNACK.
	requests map[ID]*Connection
	// earlier holds the unanswered CONNECTs of sockets that a client has given up.
	earlier     map[ID][]earlierRequest
	lastRefusal refusal
	// subscriptions is nil unless they are followed.
	subscriptions *subscriptionTable
	slots         []slot // lent by slotsOf

	lent  []lentConnection
	spare big.Spares[Connection]

	account Account
	now     event
}

// source is what the engine knows of one source so far.
type source struct {
	cluster *cluster
	seen    tracefmt.TypeSet
	// routine is the part of seen that tells nothing of a connected client's session.
	routine tracefmt.TypeSet
	due     tracefmt.Time // the earliest of timers
	timers  timerQueue
	// connected holds whoever has connected, or asked to, since its last restart.
	// It is nil before the first, which most sources never show.
	connected []ID
}

// cluster is a set of sources that share their client ids.
type cluster struct {
	id       uint16
	connects bool // some source shows CONNECT or CONNACK
}

// event is the row that the engine is at.
type event struct {
	tracefmt.Head
	row     int
	number  Event
	time    tracefmt.Time
	source  tracefmt.SourceID
	pos     tracefmt.Pos
	address string
	topic   string
	attrs   tracefmt.Attrs
	mark    Mark
}

const never = tracefmt.Time(math.MaxInt64)

var requestTypes = tracefmt.SetOf(tracefmt.Subscribe, tracefmt.Suback, tracefmt.Unsubscribe, tracefmt.Unsuback)

// NewEngine returns an Engine. Without subscriptions it passes over SUBSCRIBE,
// UNSUBSCRIBE and their answers, but as signs of life.
func NewEngine(subscriptions bool) *Engine {
	e := &Engine{
		clientTable: newClientTable(), clusters: map[string]*cluster{},
		requests: map[ID]*Connection{}, earlier: map[ID][]earlierRequest{},
	}
	e.account.First = 1
	if subscriptions {
		e.subscriptions = newSubscriptionTable()
	}
	return e
}

// Follow reads the stream's next batch. marks is nil or has a Mark for each row.
// The result is valid until the next call.
func (e *Engine) Follow(b *tracefmt.Batch, marks []Mark) *Account {
	e.declare(b.Sources)
	ids := e.begin(b.Len())
	e.identify(b, e.sources, len(e.clusters) == 1, ids)
	if e.subscriptions != nil {
		e.subscriptions.warm(b, ids)
	}
	for row := e.skipRoutine(b, ids, 0); row < len(ids); row = e.skipRoutine(b, ids, row+1) {
		if !b.Head[row].Type.IsRecord() {
			e.load(b, row, marks)
			e.read(ids[row], &e.sources[b.Source[row]])
		}
	}
	return e.result()
}

// skipRoutine returns the first row, from the given one on, that is more than the traffic
// of a connected client. With no call in it, the loop keeps all its state in registers.
func (e *Engine) skipRoutine(b *tracefmt.Batch, ids []ID, row int) int {
	heads, times, from := b.Head[:len(ids)], b.Time[:len(ids)], b.Source[:len(ids)]
	steady, sources := e.steady, e.sources
	for ; uint(row) < uint(len(ids)); row++ {
		source, head := from[row], &heads[row]
		src := &sources[source]
		if steady[ids[row]] != source+1 || !src.routine.Has(head.Type, head.Dir) || times[row] >= src.due {
			break
		}
	}
	return row
}

// Finish ends the input, given the stream's final Info. It accepts the CONNECTs that
// no CONNACK could have answered, and runs the timers up to each source's end.
func (e *Engine) Finish(info tracefmt.Info) *Account {
	e.declare(info.Sources)
	e.begin(0)
	for i := range info.Sources {
		e.sources[i].seen |= info.Sources[i].Seen
	}
	e.now = event{number: e.account.First, time: tracefmt.NoTime}
	for id := range e.clients {
		if e.clients[id].pending {
			e.acceptUnanswered(ID(id))
		}
	}
	for i := range info.Sources {
		if src := &info.Sources[i]; src.Timed {
			e.now.source = tracefmt.SourceID(i)
			e.now.time = src.Last
			e.runTimers(&e.sources[i])
		}
	}
	return e.result()
}

// begin starts the account of the next rows, and returns the room for their clients.
func (e *Engine) begin(rows int) []ID {
	a := &e.account
	a.First += Event(len(a.Sessions))
	a.Sessions = slices.Grow(a.Sessions[:0], rows)[:rows]
	a.Changes = a.Changes[:0]
	e.takeBack()
	return a.Sessions
}

func (e *Engine) result() *Account {
	e.account.names = e.names.Names()
	e.account.labels = e.labels
	return &e.account
}

// declare takes over the stream's sources, if they are not the ones last seen.
func (e *Engine) declare(sources []tracefmt.Source) {
	if len(sources) == 0 || view.Same(sources, e.declared) {
		return
	}
	e.declared = sources
	e.nodes = evidence.Nodes(sources)
	for len(e.sources) < len(sources) {
		e.sources = append(e.sources, source{due: never})
	}
	for i := range sources {
		name := sources[i].Cluster
		if e.clusters[name] == nil {
			e.clusters[name] = &cluster{id: uint16(len(e.clusters))}
		}
		e.sources[i].cluster = e.clusters[name]
	}
}

func (e *Engine) load(b *tracefmt.Batch, row int, marks []Mark) {
	now := &e.now
	now.Head = b.Head[row]
	now.row = row
	now.number = e.account.First + Event(row)
	now.time = b.Time[row]
	now.source = b.Source[row]
	now.pos = b.Pos[row]
	now.address = b.Names.Get(b.Peer[row])
	now.attrs = b.AttrsAt(row)
	now.topic = ""
	now.mark = 0
	if e.subscriptions != nil {
		now.topic = b.Names.Get(b.Topic[row])
	}
	if marks != nil {
		now.mark = marks[row]
	}
}

// read applies an event that is more than routine.
func (e *Engine) read(id ID, src *source) {
	if !src.seen.Has(e.now.Type, e.now.Dir) {
		e.firstOfType(src)
	}
	e.runTimers(src)
	switch t := e.now.Type; {
	case id == 0:
		e.readBroker()
		return
	case evidence.Traffic.Has(t, e.now.Dir):
		if !e.onRefusedSocket(id) {
			e.traffic(id)
			e.readRequest(id)
		}
	case t == tracefmt.Connect:
		e.connect(id)
	case t == tracefmt.Connack:
		e.connack(id)
	case t == tracefmt.Opened:
		e.opened(id, src)
	case t == tracefmt.Disconnect, t == tracefmt.Closed:
		e.closed(id)
	case t == tracefmt.Expired:
		e.expired(id)
	case t == tracefmt.Denied:
		e.readRequest(id)
	case t == tracefmt.Note:
		e.readNote(id)
	}
	e.refresh(id)
}

func (e *Engine) firstOfType(src *source) {
	src.seen = src.seen.With(e.now.Type, e.now.Dir)
	src.routine = src.seen & evidence.Traffic
	if e.subscriptions != nil {
		src.routine &^= requestTypes
	}
	if e.now.Type == tracefmt.Connect || e.now.Type == tracefmt.Connack {
		src.cluster.connects = true
	}
}

// readBroker applies an event that names no client.
func (e *Engine) readBroker() {
	switch {
	case e.now.Type == tracefmt.Restart:
		e.restart(&e.sources[e.nodes[e.now.source]])
	case e.now.Type == tracefmt.Connack && e.now.Failed():
		e.emitRefusal(0, e.lend(0, e.newConnection()))
	}
}

// emit adds a change at the present event, and returns it for its other fields to
// be set. It is valid until the next one.
func (e *Engine) emit(kind Kind, id ID) *Change {
	a := &e.account
	a.Changes = append(a.Changes, Change{}) // a literal would be built elsewhere and copied
	c := &a.Changes[len(a.Changes)-1]
	c.Kind, c.Session = kind, id
	c.Row, c.Event, c.Time, c.Source = e.now.row, e.now.number, e.now.time, e.now.source
	return c
}
