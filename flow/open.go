package flow

import (
	"math/bits"
	"math/rand/v2"
	"strings"

	"github.com/msgtrace/msgtrace/tracefmt"
)

// open is a flow that still holds its packet id. It has no pointers, since a
// recording without acknowledgements keeps millions.
type open struct {
	id                              ID
	progress                        ID // the event of its last step
	start, received, released, last tracefmt.Time
	pos                             tracefmt.Pos
	offline                         int64  // the session's offline total at its last step
	connection                      uint32 // the session's count of connections when it ended
	session                         SessionID
	topic                           tracefmt.NameID   // in the current Names, or in kept
	prev, next                      slot              // the session's live flows
	source, stepSource              tracefmt.SourceID // of its first and last step
	packetID                        uint16
	resends                         uint16
	state                           state
	dir                             tracefmt.Direction
	qos                             uint8
	step                            tracefmt.Type
	reason                          uint8
	mark                            Mark
}

type state uint16

const (
	partial   state = 1 << iota
	inferred        // its packet id is our own
	refused         // rejected, whatever follows
	live            // in its session's list and depth
	ended           // its session is over; only the old connection can still answer
	doubted         // its session is probably over, but any answer shows otherwise
	stranded        // its client connected again, and the source does not say whether the session lived on
	reported        // kept only so that late acknowledgements are not orphans
	reused          // lost its packet id
	blind           // the answer may be among events that are missing
	noCode          // its PUBREC had no reason code
	ownTopic        // topic is an index into kept
	inBorrows       // the slot is in borrows; outlives the flow
)

func (o *open) is(s state) bool { return o.state&s != 0 }

type key uint64

func keyOf(s SessionID, dir tracefmt.Direction, packetID uint16) key {
	return key(s)<<32 | key(dir)<<16 | key(packetID)
}

func (o *open) key() key { return keyOf(o.session, o.dir, o.packetID) }

// slot is a place in a store. Slot 0 means none.
type slot uint32

const pageSlots = 256

// store holds open flows in pages, so that growing copies nothing, and finds
// them by key. Go's map takes three times as long over this churn.
type store struct {
	pages []*[pageSlots]open
	used  slot
	free  []slot

	index []entry // open addressing, at most half full
	count int
	mix   uint64 // odd and random, so that chosen ids cannot collide
	shift uint

	names   tracefmt.Names
	borrows []slot // slots whose topic may be an id of names
	kept    []string
	vacant  []tracefmt.NameID // in kept
}

type entry struct {
	key  key
	slot slot
}

func (s *store) at(i slot) *open { return &s.pages[i/pageSlots][i%pageSlots] }

// add returns a slot for a new flow on the given topic, with its other fields to be set.
func (s *store) add(topic tracefmt.NameID) (slot, *open) {
	var i slot
	if n := len(s.free); n > 0 {
		i, s.free = s.free[n-1], s.free[:n-1]
	} else {
		s.used++
		if i = s.used; int(i/pageSlots) == len(s.pages) {
			s.pages = append(s.pages, new([pageSlots]open))
		}
	}
	o := s.at(i)
	if !o.is(inBorrows) {
		s.borrows = append(s.borrows, i)
	}
	*o = open{topic: topic, state: inBorrows}
	return i, o
}

func (s *store) release(i slot, o *open) {
	if o.is(ownTopic) {
		s.kept[o.topic], s.vacant = "", append(s.vacant, o.topic)
	}
	o.id, o.topic, o.state = 0, 0, o.state&inBorrows
	s.free = append(s.free, i)
}

func (s *store) topic(o *open) string {
	if o.is(ownTopic) {
		return s.kept[o.topic]
	}
	return s.names.Get(o.topic)
}

// keepTopics gives each flow its own copy of its topic, before names goes away.
func (s *store) keepTopics() {
	for _, i := range s.borrows {
		o := s.at(i)
		if o.state &^= inBorrows; o.topic == 0 {
			continue
		}
		name := strings.Clone(s.names.Get(o.topic))
		if n := len(s.vacant); n > 0 {
			o.topic, s.vacant = s.vacant[n-1], s.vacant[:n-1]
			s.kept[o.topic] = name
		} else {
			o.topic, s.kept = tracefmt.NameID(len(s.kept)), append(s.kept, name)
		}
		o.state |= ownTopic
	}
	s.borrows = s.borrows[:0]
}

func (s *store) home(k key) int {
	h := uint64(k) * s.mix
	return int((h ^ h>>32) * s.mix >> (s.shift & 63))
}

// probe returns the entry that holds k, or the empty one that would.
func (s *store) probe(k key) int {
	i := s.home(k)
	for s.index[i].key != k && s.index[i].slot != 0 {
		i = (i + 1) & (len(s.index) - 1)
	}
	return i
}

func (s *store) find(k key) slot { return s.index[s.probe(k)].slot }

// put enters a key that is not in the index.
func (s *store) put(k key, i slot) {
	s.index[s.probe(k)] = entry{k, i}
	if s.count++; 2*s.count > len(s.index) {
		s.resize(2 * len(s.index))
	}
}

func (s *store) resize(size int) {
	old := s.index
	s.index, s.mix, s.shift = make([]entry, size), rand.Uint64()|1, uint(64-bits.TrailingZeros(uint(size)))
	for _, e := range old {
		if e.slot != 0 {
			s.index[s.probe(e.key)] = e
		}
	}
}

// remove takes k out and moves later entries of its run back, so no tombstone is needed.
func (s *store) remove(k key) {
	hole, mask := s.probe(k), len(s.index)-1
	for i := (hole + 1) & mask; s.index[i].slot != 0; i = (i + 1) & mask {
		if (i-s.home(s.index[i].key))&mask >= (i-hole)&mask {
			s.index[hole], hole = s.index[i], i
		}
	}
	s.index[hole] = entry{}
	s.count--
}
