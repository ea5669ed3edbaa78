// Package names holds the tables that give clients, topics, peers and groups
// integer ids, so that the columns of a batch hold no strings.
//
// Package tracefmt shows [Table] and [ID] to users, with all their methods.
// What only this module needs of a Table is therefore a function.
package names

import (
	"slices"
	"sync/atomic"

	"github.com/msgtrace/msgtrace/internal/base/big"
	"github.com/msgtrace/msgtrace/internal/base/view"
)

// A segment of a stream ends when its table reaches either size. Both are far above
// the names of an ordinary trace, and small enough that a few tables fit in memory.
const (
	SegmentNames = 1 << 18
	SegmentBytes = 16 << 20
)

// ID stands for a name in one Table. Zero is "".
type ID uint32

// Table gives the names behind ids. One name may have several ids.
type Table struct {
	data   []byte
	ends   []uint32      // name i is data[ends[i-1]:ends[i]], and ends[0] is 0
	prints []Fingerprint // of the first names; see Prepare
	scope  uint64        // tables of equal scope agree on every id that both hold
	stable bool          // the memory is borrowed from a table that never overwrites it
}

var lastScope atomic.Uint64

// Len returns one more than the highest id.
func (t *Table) Len() int { return max(len(t.ends), 1) }

// Get returns the name for id, without copying.
func (t *Table) Get(id ID) string {
	if int32(id) <= 0 { // no name, or a digest
		return ""
	}
	return view.String(t.data[t.ends[id-1]:t.ends[id]])
}

// Add stores a copy of name under a new id. It does not look for an equal name.
func (t *Table) Add(name string) ID {
	if name == "" {
		return 0
	}
	return t.push(name)
}

func (t *Table) push(name string) ID {
	start, id := len(t.data), len(t.ends)
	end := start + len(name)
	if end > cap(t.data) || id == cap(t.ends) {
		return t.growAndPush(name)
	}
	t.data = t.data[:end]
	t.ends = t.ends[:id+1]
	t.ends[id] = uint32(end)
	copy(t.data[start:], name)
	return ID(id)
}

// growAndPush is push for a table that is full, as a new or stable one always is.
func (t *Table) growAndPush(name string) ID {
	if t.stable || len(t.ends) == 0 {
		t.beginScope()
	}
	// Both double however large they are, since a flood of names would copy them too often.
	if len(t.data)+len(name) > cap(t.data) {
		t.data = big.Grow(t.data, len(t.data)+len(name))
	}
	if len(t.ends) == cap(t.ends) {
		t.ends = big.Grow(t.ends, len(t.ends))
	}
	return t.push(name)
}

// beginScope marks t's ids as its own, since they are about to differ from any other table's.
func (t *Table) beginScope() {
	t.scope = lastScope.Add(1)
	t.stable = false
	if len(t.ends) == 0 {
		t.ends = append(t.ends, 0)
	}
}

// New returns an empty table that continues no other.
func New() Table {
	var t Table
	t.beginScope()
	return t
}

// Reset empties t, and keeps its memory unless that is borrowed.
func Reset(t *Table) {
	if t.stable {
		*t = Table{}
	}
	clear(t.prints)
	clear(t.ends)
	clear(t.data)
	*t = Table{data: t.data[:0], ends: t.ends[:0], prints: t.prints[:0]}
	if cap(t.ends) > 0 {
		t.beginScope()
	}
}

// Snapshot returns a stable view of t, which any goroutine may read while t grows.
// t must not be Reset afterwards.
func Snapshot(t *Table) Table {
	return Table{data: slices.Clip(t.data), ends: slices.Clip(t.ends), scope: t.scope, stable: true}
}

// Copy makes t equal to another table, whose memory it shares only if that is stable.
func Copy(t, from *Table) {
	if from.stable {
		*t = *from
		return
	}
	if t.stable {
		*t = Table{}
	}
	t.data = append(t.data[:0], from.data...)
	t.ends = append(t.ends[:0], from.ends...)
	t.prints = append(t.prints[:0], from.prints...)
	t.scope = from.scope
}

// Stable reports whether strings from t.Get outlive the batch. They then keep the
// whole table in memory, so clone those that are kept for long.
func Stable(t *Table) bool { return t.stable }

// Continues reports whether the ids of earlier mean the same in t.
func Continues(t, earlier *Table) bool { return t.scope == earlier.scope }

// Extend adds names of the given sizes to a table from New. fill gets the bytes of
// the names so far and appends those of the new ones, so that they can be
// decompressed in place. If the sizes do not add up, t is left as it was.
func Extend(t *Table, sizes []uint32, fill func(data []byte) []byte) (ok bool) {
	data := fill(t.data)
	ends := t.ends
	end := uint64(len(t.data))
	for _, size := range sizes {
		end += uint64(size)
		ends = append(ends, uint32(end))
	}
	if end != uint64(len(data)) {
		return false
	}
	t.data = data
	t.ends = ends
	return true
}
