package delivery

import (
	"time"

	"github.com/msgtrace/msgtrace/evidence"
	"github.com/msgtrace/msgtrace/internal/base/names"
	"github.com/msgtrace/msgtrace/internal/base/view"
	"github.com/msgtrace/msgtrace/tracefmt"
)

// broker is one cluster, and what its sources can show together.
type broker struct {
	id       uint16
	sources  int
	tick     tracefmt.Time
	shows    evidence.Facts // what all its sources do
	unread   int64          // records, each of which may be a copy that seems missing
	answered tracefmt.Time  // when it last acknowledged a message
	damaged  bool           // events are missing
	// subscribed means that the trace shows some subscription.
	subscribed bool
	joined     bool // one of its nodes has several recordings
	forwards   bool // the trace has shown a copy
}

// brokerKey is a name within one broker.
type brokerKey struct {
	broker *broker
	name   string
}

// keyOf returns what stands for a name within b.
func (b *broker) keyOf(name string) names.Fingerprint {
	return names.FingerprintOf(name) + names.Fingerprint(b.id)
}

// showsAllCopies reports whether a copy that is not in the trace was not sent.
func (b *broker) showsAllCopies() bool {
	return b.shows.Has(evidence.Unselected|evidence.NoneHidden|evidence.AllTopics|evidence.AllClients) && !b.damaged
}

// showsOneHost reports whether the trace was made at a client, and has all of that host's sessions.
func (b *broker) showsOneHost() bool {
	return !b.shows.Has(evidence.BrokerSide) && b.shows.Has(evidence.AllPackets|evidence.Closes) && !b.damaged
}

// mayHideCopies reports whether only recordings that leave out the copies may have begun so far.
func (b *broker) mayHideCopies() bool { return b.joined && !b.forwards }

// slack is how far a healthy broker may reorder or hold messages.
func (b *broker) slack() tracefmt.Time { return tracefmt.Time(time.Second) + b.tick }

func (l *Linker) timeout(b *broker) tracefmt.Time { return tracefmt.Time(l.opts.Timeout) + b.tick }

type brokerTable struct {
	declared []tracefmt.Source
	brokers  []*broker // by source
	clusters map[string]*broker
}

// declare takes over the stream's sources, if they are not the ones last seen. What
// they show can change: a log that looked like a selection can turn out to be whole.
func (t *brokerTable) declare(sources []tracefmt.Source) {
	if len(sources) == 0 || view.Same(sources, t.declared) {
		return
	}
	if t.clusters == nil {
		t.clusters = map[string]*broker{}
	}
	t.declared, t.brokers = sources, t.brokers[:0]
	for _, b := range t.clusters {
		b.sources = 0
	}
	for i := range sources {
		src := &sources[i]
		if t.clusters[src.Cluster] == nil {
			t.clusters[src.Cluster] = &broker{id: uint16(len(t.clusters))}
		}
		b := t.clusters[src.Cluster]
		if b.sources == 0 {
			b.shows = evidence.Of(src)
		}
		b.sources++
		b.shows &= evidence.Of(src)
		b.tick = max(b.tick, tracefmt.Time(src.Resolution))
		t.brokers = append(t.brokers, b)
	}
	for i, node := range evidence.Nodes(sources) {
		if int(node) != i {
			t.brokers[i].joined = true
		}
	}
}

func (t *brokerTable) finishBrokers(final []tracefmt.Source) {
	t.declare(final)
	for i := range final {
		b := t.brokers[i]
		b.unread += final[i].Unread
		b.subscribed = b.subscribed || final[i].Seen.Has(tracefmt.Subscribe, tracefmt.In)
	}
}
