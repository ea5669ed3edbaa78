package tracefmt

import (
	"hash/maphash"
	"slices"

	"github.com/msgtrace/msgtrace/internal/view"
)

// Dict gives equal names equal ids, counting from 1 in order of arrival.
// The zero Dict is ready to use.
type Dict struct {
	names Names
	slots []dictSlot // open addressing, at most half full
	warm  byte       // keeps the loads of internAll from being optimised away
}

// dictSlot repeats where its name is, which saves a look-up that misses the cache.
type dictSlot struct {
	hash       uint32
	id         NameID
	start, end uint32
}

// A seed that differs between runs keeps chosen names from colliding.
var dictSeed = maphash.MakeSeed()

func hashName(name string) uint32 { return uint32(maphash.String(dictSeed, name)) }

// Len returns one more than the highest id.
func (d *Dict) Len() int { return d.names.Len() }

// Get returns the name for id. The string stays valid.
func (d *Dict) Get(id NameID) string { return d.names.Get(id) }

// Names returns the table as it is now, for a Batch.
func (d *Dict) Names() Names { return d.names.snapshot() }

// Full reports whether d holds a segment's worth of names. It still takes more.
func (d *Dict) Full() bool {
	return len(d.names.ends) >= segmentNames || len(d.names.data) >= segmentBytes
}

// Intern returns name's id, and stores a copy if the name is new.
func (d *Dict) Intern(name string) NameID {
	if name == "" {
		return 0
	}
	d.reserve(1)
	return d.intern(name, hashName(name))
}

func (d *Dict) intern(name string, hash uint32) NameID {
	mask := uint32(len(d.slots) - 1)
	for i := hash & mask; ; i = (i + 1) & mask {
		slot := &d.slots[i]
		if slot.id == 0 {
			start := uint32(len(d.names.data))
			*slot = dictSlot{hash, d.names.push(name), start, start + uint32(len(name))}
			return slot.id
		}
		if slot.hash == hash && view.String(d.names.data[slot.start:slot.end]) == name {
			return slot.id
		}
	}
}

// internGroup is how many look-ups overlap their waits for memory.
const internGroup = 64

// internAll sets known[id] for a group of ids. It goes over them three times, so
// that all their slots, and then all their names, are fetched at once.
func (d *Dict) internAll(ids []NameID, names *Names, known []NameID) {
	d.reserve(len(ids))
	var hashes [internGroup]uint32
	for i, id := range ids {
		hashes[i] = hashName(names.Get(id))
	}
	if data, mask := d.names.data, uint32(len(d.slots)-1); len(data) > 0 {
		var slots [internGroup]struct{ first, last uint32 }
		for i, hash := range hashes[:len(ids)] {
			slot := &d.slots[hash&mask]
			slots[i].first, slots[i].last = slot.start, max(slot.end, 1)-1
		}
		var warm byte
		for _, slot := range slots[:len(ids)] {
			warm += data[slot.first] + data[slot.last]
		}
		d.warm = warm
	}
	for i, id := range ids {
		known[id] = d.intern(names.Get(id), hashes[i])
	}
}

// reserve makes room for n more names.
func (d *Dict) reserve(n int) {
	for 2*(len(d.names.ends)+n) > len(d.slots) {
		d.grow()
	}
}

func (d *Dict) grow() {
	if d.slots == nil {
		d.names.detach()
	}
	old := d.slots
	d.slots = make([]dictSlot, max(64, 2*len(old)))
	mask := uint32(len(d.slots) - 1)
	for _, slot := range old {
		if slot.id == 0 {
			continue
		}
		i := slot.hash & mask
		for d.slots[i].id != 0 {
			i = (i + 1) & mask
		}
		d.slots[i] = slot
	}
}

// Remap translates one stream's name ids into a Dict's, looking up each only once.
// The zero Remap is ready to use.
type Remap struct {
	memo Memo[NameID]
	into uint64 // scope of the Dict that memo is about
}

// Append appends to dst the ids that d gives to the names of ids.
// Only those names are added to d.
func (r *Remap) Append(dst, ids []NameID, names *Names, d *Dict) []NameID {
	d.reserve(1)
	if r.into != d.names.scope {
		r.into, r.memo.values = d.names.scope, r.memo.values[:0]
	}
	known := r.memo.For(names)
	var group [internGroup]NameID
	n := 0
	for _, id := range ids {
		if id != 0 && known[id] == 0 {
			if group[n], n = id, n+1; n == internGroup {
				d.internAll(group[:], names, known)
				n = 0
			}
		}
	}
	if n > 0 {
		d.internAll(group[:n], names, known)
	}
	dst = slices.Grow(dst, len(ids))
	out := dst[len(dst):][:len(ids)]
	for i, id := range ids {
		out[i] = known[id]
	}
	return dst[:len(dst)+len(ids)]
}
