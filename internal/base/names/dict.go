package names

import (
	"hash/maphash"
	"slices"

	"github.com/msgtrace/msgtrace/internal/base/view"
)

// Dict gives equal names equal ids, counting from 1 in order of arrival.
// The zero Dict is ready to use.
type Dict struct {
	names Table
	ids   Map[ID]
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
	d.ids.empty()
}

// Intern returns name's id, and stores a copy if the name is new.
func (d *Dict) Intern(name string) ID {
	if name == "" {
		return 0
	}
	d.reserve(1)
	key := FingerprintOf(name)
	slot := &d.ids.slots[d.ids.place(key)]
	if slot.value == 0 {
		d.ids.fill(slot, key, d.names.push(name))
	}
	return slot.value
}

// internGroup is how many look-ups overlap their waits for memory.
const internGroup = 256

// internAll sets known[id] for a group of ids.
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
	d.ids.Warm(prints)
	for i, key := range prints {
		slot := &d.ids.slots[d.ids.place(key)]
		if slot.value == 0 {
			d.ids.fill(slot, key, d.names.push(names.Get(ids[i])))
		}
		known[ids[i]] = slot.value
	}
}

// reserve makes room for n more names.
func (d *Dict) reserve(n int) {
	if d.ids.slots == nil {
		d.names.beginScope()
	}
	d.ids.reserve(n)
}
