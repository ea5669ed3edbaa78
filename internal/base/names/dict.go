package names

import (
	"hash/maphash"
	"slices"

	"github.com/msgtrace/msgtrace/internal/base/big"
	"github.com/msgtrace/msgtrace/internal/base/view"
)

// Dict gives equal names equal ids, counting from 1 in order of arrival.
// The zero Dict is ready to use.
type Dict struct {
	names      Table
	slots      []dictSlot // open addressing, at most four fifths full
	prefetched ID         // keeps the early loads of Remap from being optimised away
}

type dictSlot struct {
	low, high uint32 // its fingerprint, in halves so that there is no padding
	id        ID
}

// Fingerprint stands for a name in a Dict, since comparing the bytes would miss
// the cache twice more. It is a hash whose key differs between runs: names cannot
// be chosen to collide, and the chance that any two of a million do is 1 in 37 million.
type Fingerprint uint64

var dictSeed = maphash.MakeSeed()

func FingerprintOf(name string) Fingerprint { return Fingerprint(maphash.Comparable(dictSeed, name)) }

// Prepare does now, on the goroutine that filled t, the part of interning its
// names that needs no Dict. It only saves time.
func Prepare(t *Table) {
	t.prints = slices.Grow(t.prints[:0], len(t.ends))[:len(t.ends)]
	data, start := view.String(t.data), uint32(0)
	for id, end := range t.ends {
		t.prints[id] = FingerprintOf(data[start:end])
		start = end
	}
}

// Len returns one more than the highest id.
func (d *Dict) Len() int { return d.names.Len() }

// Get returns the name for id. The string stays valid.
func (d *Dict) Get(id ID) string { return d.names.Get(id) }

// Names returns the table as it is now, for a Batch.
func (d *Dict) Names() Table { return Snapshot(&d.names) }

// Full reports whether d holds a segment's worth of names. It still takes more.
func (d *Dict) Full() bool {
	return len(d.names.ends) >= SegmentNames || len(d.names.data) >= SegmentBytes
}

// Crowded is like Full, but is reached before the index doubles for a segment's last names.
// That suits a Dict whose segments are not stored.
func (d *Dict) Crowded() bool { return len(d.names.ends) >= SegmentNames*3/4 || d.Full() }

// Renew empties d for the next segment. Names from before stay valid.
func (d *Dict) Renew() {
	// The next segment is likely to be as large, and growing to it would copy it several times.
	d.names = Table{data: make([]byte, 0, len(d.names.data)*17/16), ends: make([]uint32, 0, len(d.names.ends)*17/16)}
	d.names.beginScope()
	clear(d.slots)
}

// Intern returns name's id, and stores a copy if the name is new.
func (d *Dict) Intern(name string) ID {
	if name == "" {
		return 0
	}
	d.reserve(1)
	slot := d.find(FingerprintOf(name))
	if slot.id == 0 {
		slot.id = d.names.push(name)
	}
	return slot.id
}

// find returns f's slot. If its id is 0 the name is new, and the caller must set one.
func (d *Dict) find(f Fingerprint) *dictSlot {
	for slots, i := d.slots, uint32(f); ; i++ {
		slot := &slots[i&uint32(len(slots)-1)]
		if Fingerprint(slot.low)|Fingerprint(slot.high)<<32 == f {
			return slot
		}
		if slot.id == 0 {
			slot.low = uint32(f)
			slot.high = uint32(f >> 32)
			return slot
		}
	}
}

// internGroup is how many look-ups overlap their waits for memory.
const internGroup = 256

// internAll sets known[id] for a group of ids. It first touches all their slots,
// in a loop with no branch, so that they are fetched at once.
func (d *Dict) internAll(ids []ID, names *Table, known []ID) {
	d.reserve(len(ids))
	var room [internGroup]Fingerprint
	prints, prepared := room[:len(ids)], names.prints
	for i, id := range ids {
		if int(id) < len(prepared) {
			prints[i] = prepared[id]
		} else {
			prints[i] = FingerprintOf(names.Get(id))
		}
	}
	slots, prefetched := d.slots, ID(0)
	for _, f := range prints {
		prefetched += slots[uint32(f)&uint32(len(slots)-1)].id
	}
	d.prefetched = prefetched
	for i, f := range prints {
		slot := d.find(f)
		if slot.id == 0 {
			slot.id = d.names.push(names.Get(ids[i]))
		}
		known[ids[i]] = slot.id
	}
}

// reserve makes room for n more names.
func (d *Dict) reserve(n int) {
	for 5*(len(d.names.ends)+n) > 4*len(d.slots) {
		d.grow()
	}
}

func (d *Dict) grow() {
	if d.slots == nil {
		d.names.beginScope()
	}
	old := d.slots
	d.slots = big.Make[dictSlot](max(64, 2*len(old)))
	mask := uint32(len(d.slots) - 1)
	for _, slot := range old {
		if slot.id == 0 {
			continue
		}
		i := slot.low & mask
		for d.slots[i].id != 0 {
			i = (i + 1) & mask
		}
		d.slots[i] = slot
	}
}
