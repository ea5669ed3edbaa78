package analyze

import (
	"github.com/msgtrace/msgtrace/flow"
	"github.com/msgtrace/msgtrace/tracefmt"
)

// groupKey has no padding, so that a map hashes it in one piece.
type groupKey struct {
	client, topic, node tracefmt.NameID
	dir, qos            uint16
}

// queuedFlows is how many flows find their groups together. Each takes several
// fetches from memory, one after the other; done stage by stage, those overlap.
const queuedFlows = 256

// flowQueue holds the flows that are still to be added to their groups.
type flowQueue struct {
	flows    []flow.Flow       // whose strings are no longer valid
	names    tracefmt.Batch    // only for its Names, which Reset recycles
	ids      []tracefmt.NameID // three for each flow
	remap    tracefmt.Remap
	interned []tracefmt.NameID
	stats    []*FlowStats
	warm     int64 // keeps the early loads from being optimised away
}

func (s *Flows) queue(f *flow.Flow) {
	q := &s.waiting
	for i, name := range [...]string{f.Client, f.Topic, f.Node} {
		if s.by&(ByClient<<i) == 0 {
			name = ""
		}
		q.ids = append(q.ids, q.names.Names.Add(name))
	}
	if q.flows = append(q.flows, *f); len(q.flows) == queuedFlows {
		s.drain()
	}
}

func (s *Flows) drain() {
	q := &s.waiting
	q.interned, q.stats = q.remap.Append(q.interned[:0], q.ids, &q.names.Names, &s.names), q.stats[:0]
	for i := range q.flows {
		ids := q.interned[3*i:]
		key := groupKey{ids[0], ids[1], ids[2], uint16(q.flows[i].Dir), uint16(q.flows[i].QoS)}
		stats := s.groups[key]
		if stats == nil {
			stats = new(FlowStats)
			s.groups[key] = stats
		}
		q.stats = append(q.stats, stats)
	}
	for _, stats := range q.stats {
		q.warm += stats.Started + stats.Latency.count
	}
	for _, stats := range q.stats {
		q.warm += stats.Latency.touch()
	}
	for _, stats := range q.stats {
		if steps := stats.Steps; steps != nil {
			q.warm += steps[0].touch() + steps[1].touch() + steps[2].touch()
		}
	}
	for i, stats := range q.stats {
		stats.add(&q.flows[i])
	}
	q.flows, q.ids = q.flows[:0], q.ids[:0]
	q.names.Reset()
}

// touch reads the buckets at which a search starts, to bring them into the cache.
func (h *Histogram) touch() int64 {
	n := len(h.sparse)
	if n == 0 {
		return 0
	}
	return h.sparse[0].count + h.sparse[n/4].count + h.sparse[n/2].count
}
