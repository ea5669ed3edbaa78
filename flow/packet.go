package flow

import (
	"github.com/msgtrace/msgtrace/flow/step"
	"github.com/msgtrace/msgtrace/session"
	"github.com/msgtrace/msgtrace/tracefmt"
)

// packet is one row as the pairing reads it, in one cache line.
type packet struct {
	tracefmt.Head
	step.Step
	time    tracefmt.Time
	pos     tracefmt.Pos
	topic   tracefmt.NameID
	hash    uint32 // of key
	source  tracefmt.SourceID
	flowDir tracefmt.Direction // of its flow's PUBLISH
	_       [12]byte
}

func (p *packet) key() key { return keyOf(p.Session, p.flowDir, p.PacketID) }

// stride is how many rows are loaded together: so few that they, their clients
// and their places in the index stay in the nearest cache.
const stride = 128

// load makes packets of the batch's rows from lo up to hi. No loop has a branch that
// depends on a row, so the processor waits for the memory of many rows at once.
func (t *Tracker) load(lo, hi int, marks []session.Mark) []packet {
	packets := t.loaded[:hi-lo]
	copyRows(packets, t.batch, lo)
	attachSessions(packets, t.paired.Sessions[lo:hi])
	if marks != nil {
		for i, mark := range marks[lo:hi] {
			packets[i].Mark = mark
		}
	}
	watchClocks(packets, t.sources, t.paired.First+ID(lo))
	t.hashKeys(packets)
	return packets
}

func copyRows(packets []packet, b *tracefmt.Batch, lo int) {
	hi := lo + len(packets)
	heads, times, places := b.Head[lo:hi], b.Time[lo:hi], b.Pos[lo:hi]
	topics, sources := b.Topic[lo:hi], b.Source[lo:hi]
	for i := range heads {
		p := &packets[i]
		p.Head, p.time, p.pos = heads[i], times[i], places[i]
		p.topic, p.source = topics[i], sources[i]
	}
}

func attachSessions(packets []packet, ids []session.ID) {
	for i, id := range ids[:len(packets)] {
		packets[i].Step = step.Step{Session: id}
	}
}

// fetchClients brings those of a batch into the cache.
func (t *Tracker) fetchClients(ids []session.ID) {
	clients, sum := t.clients, slot(0)
	for _, id := range t.cold.Among(ids) {
		sum += clients[id].newest
	}
	t.fetched = sum
}

func watchClocks(packets []packet, sources []source, first ID) {
	for i := range packets {
		src, now := &sources[packets[i].source], packets[i].time
		src.latest = now
		if now >= src.peak {
			src.peak, src.peakEvent = now, first+ID(i)
		}
	}
}

// hashKeys finds each packet's place in the index, and brings that into the cache.
func (s *store) hashKeys(packets []packet) {
	index, mix, sum := s.index, s.mix, slot(0)
	for i := range packets {
		p := &packets[i]
		p.flowDir = p.Dir ^ reversal(p.Type)
		p.hash = p.key().hash(mix)
	}
	for i := range packets {
		sum += index[home(packets[i].hash, len(index))].slot
	}
	s.fetched = sum
}

// reversal returns, without a branch, the bits that turn a direction round if the
// type answers a PUBLISH from the other side, and else 0.
func reversal(t tracefmt.Type) tracefmt.Direction {
	const answers uint32 = 1<<tracefmt.Puback | 1<<tracefmt.Pubrec | 1<<tracefmt.Pubcomp
	return (tracefmt.In | tracefmt.Out) * tracefmt.Direction(answers>>(t&31)&1)
}
