package names

import "github.com/msgtrace/msgtrace/internal/base/big"

// Map holds a value that is not zero for each of some Fingerprints. A look-up in a large
// one misses the cache once, where Go's map does so several times. The zero Map is empty.
type Map[V comparable] struct {
	slots  []mapSlot[V] // open addressing, at most four fifths full
	count  int32
	warmed uint32 // keeps the loads of Warm from being optimised away
}

type mapSlot[V comparable] struct {
	low, high uint32 // its key, in halves so that a small value needs no padding
	value     V
}

func (s *mapSlot[V]) key() Fingerprint { return Fingerprint(s.low) | Fingerprint(s.high)<<32 }

// Len returns how many values m holds.
func (m *Map[V]) Len() int { return int(m.count) }

// place returns where key is, or else the vacant slot where it belongs.
func (m *Map[V]) place(key Fingerprint) int {
	var none V
	mask := len(m.slots) - 1
	i := int(key) & mask
	for m.slots[i].key() != key && m.slots[i].value != none {
		i = (i + 1) & mask
	}
	return i
}

// Warm brings the places of some keys into the cache. In a loop of their own the misses overlap.
func (m *Map[V]) Warm(keys []Fingerprint) {
	slots, sum := m.slots, uint32(0)
	if len(slots) == 0 {
		return
	}
	for _, key := range keys {
		// A slot may reach into the next cache line, and a search often does.
		sum += slots[int(key)&(len(slots)-1)].low + slots[int(key+1)&(len(slots)-1)].low
	}
	m.warmed = sum
}

// Get returns key's value, or zero.
func (m *Map[V]) Get(key Fingerprint) (value V) {
	if m.count == 0 {
		return value
	}
	return m.slots[m.place(key)].value
}

// Add stores a value under a key that m lacks.
func (m *Map[V]) Add(key Fingerprint, value V) {
	m.reserve(1)
	m.fill(&m.slots[m.place(key)], key, value)
}

func (m *Map[V]) fill(vacant *mapSlot[V], key Fingerprint, value V) {
	*vacant = mapSlot[V]{uint32(key), uint32(key >> 32), value}
	m.count++
}

// reserve makes room for n more values.
func (m *Map[V]) reserve(n int) {
	for 5*(m.Len()+n) > 4*len(m.slots) {
		m.grow()
	}
}

func (m *Map[V]) grow() {
	old := *m
	*m = Map[V]{slots: big.Make[mapSlot[V]](max(4, 2*len(old.slots)))}
	for key, value := range old.All {
		m.fill(&m.slots[m.place(key)], key, value)
	}
}

// empty takes out all values, and keeps their room.
func (m *Map[V]) empty() {
	clear(m.slots)
	m.count = 0
}

// Remove takes out a key that m has.
func (m *Map[V]) Remove(key Fingerprint) { m.vacate(m.place(key)) }

// RemoveFunc takes out the values that are unwanted. It may ask about a wanted one twice.
func (m *Map[V]) RemoveFunc(unwanted func(V) bool) {
	var none V
	for i := range m.slots {
		for m.slots[i].value != none && unwanted(m.slots[i].value) {
			m.vacate(i)
		}
	}
}

// vacate empties a slot, and moves later ones of its run back.
func (m *Map[V]) vacate(hole int) {
	var none V
	mask := len(m.slots) - 1
	for i := (hole + 1) & mask; m.slots[i].value != none; i = (i + 1) & mask {
		if fromHome := (i - int(m.slots[i].low)) & mask; fromHome >= (i-hole)&mask {
			m.slots[hole] = m.slots[i]
			hole = i
		}
	}
	m.slots[hole] = mapSlot[V]{}
	m.count--
}

// All yields the keys and values, in an order that differs between runs.
func (m *Map[V]) All(yield func(Fingerprint, V) bool) {
	var none V
	for i := range m.slots {
		if slot := &m.slots[i]; slot.value != none && !yield(slot.key(), slot.value) {
			return
		}
	}
}
