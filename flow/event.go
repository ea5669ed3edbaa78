package flow

import "github.com/msgtrace/msgtrace/tracefmt"

// event is one row as the pairing reads it, in one cache line.
type event struct {
	tracefmt.Head
	Step
	now    tracefmt.Time
	pos    tracefmt.Pos
	topic  tracefmt.NameID
	hash   uint32 // of key
	source tracefmt.SourceID
	flow   tracefmt.Direction // of its flow's PUBLISH
	_      [12]byte
}

func (e *event) key() key { return keyOf(e.Session, e.flow, e.PacketID) }

// stride is how many rows are loaded together: so few that they, their sessions
// and their places in the index stay in the nearest cache.
const stride = 128

// load makes events of the rows from lo up to hi. Each loop has few variables, and
// no branch that depends on a row, so the processor fetches for many rows at once.
// Inlined, they would share their registers.
func (t *Tracker) load(b *tracefmt.Batch, lo, hi int) []event {
	events := t.loaded[:hi-lo]
	copyRows(events, b, lo)
	watchClocks(events, t.sources, t.first+ID(lo))
	t.sessions.identify(b, lo, t.sources, len(t.clusters) == 1, events)
	t.fetch(events)
	t.fetchStories(events)
	return events
}

//go:noinline
func copyRows(events []event, b *tracefmt.Batch, lo int) {
	hi := lo + len(events)
	heads, times, places, topics, sources := b.Head[lo:hi], b.Time[lo:hi], b.Pos[lo:hi], b.Topic[lo:hi], b.Source[lo:hi]
	for i := range heads {
		events[i].Head, events[i].now, events[i].pos, events[i].topic, events[i].source = heads[i], times[i], places[i], topics[i], sources[i]
	}
}

//go:noinline
func watchClocks(events []event, sources []source, first ID) {
	for i := range events {
		src, now := &sources[events[i].source], events[i].now
		if src.latest = now; now >= src.peak {
			src.peak, src.peakEvent = now, first+ID(i)
		}
	}
}

// fetch finds each event's place in the index, and brings it into the cache.
//
//go:noinline
func (s *store) fetch(events []event) {
	// These answer a PUBLISH from the other side.
	const answers = 1<<tracefmt.Puback | 1<<tracefmt.Pubrec | 1<<tracefmt.Pubcomp
	index, mix, sum := s.index, s.mix, slot(0)
	for i := range events {
		events[i].flow = events[i].Dir ^ 3*tracefmt.Direction(uint32(answers)>>(events[i].Type&31)&1)
		events[i].hash = events[i].key().hash(mix)
	}
	for i := range events {
		sum += index[home(events[i].hash, len(index))].slot
	}
	s.fetched = sum
}

// fetchStories brings the sessions' stories into the cache, if there are many.
func (t *Tracker) fetchStories(events []event) {
	all, stories, sum := t.sessions.all, t.sessions.stories, int64(0)
	for i := 0; i < len(events) && len(stories) > manyStories; i++ {
		sum += stories[all[events[i].Session].story].offline
	}
	t.fetched = slot(sum)
}

const manyStories = 4096
