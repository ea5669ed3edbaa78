package mqttcheck

import (
	"hash/maphash"
	"strings"
	"time"

	"github.com/msgtrace/msgtrace/check"
	"github.com/msgtrace/msgtrace/evidence"
	"github.com/msgtrace/msgtrace/filter"
	"github.com/msgtrace/msgtrace/observe"
	"github.com/msgtrace/msgtrace/tracefmt"
)

// originCases is like cases, for occurrences that may have an address or a node and no client.
// A flood brings a million of those, so it holds no pointers unless C or T does.
type originCases[C comparable, T any] struct {
	// index finds a case with one miss of the cache, where Go's map would take a third of a flood's time.
	index  []caseSlot // open addressing, at most three quarters full
	count  uint32
	pages  [][]originCase[C, T] // in order of arrival
	names  tracefmt.Names
	hashes []uint32 // for warm
}

type originCase[C comparable, T any] struct {
	name  tracefmt.NameID
	cause C
	observe.Occurrences
	detail T
}

type caseSlot struct {
	hash   uint32 // of name and cause
	number uint32 // from 1, or 0 while it is vacant
}

const pageCases = 256

var caseSeed = maphash.MakeSeed()

func caseHash[C comparable](name string, cause C) uint32 {
	return uint32(maphash.String(caseSeed, name) + maphash.Comparable(caseSeed, cause))
}

// warm brings into the cache where n cases will be looked up. In a loop of their own the misses overlap.
func (c *originCases[C, T]) warm(n int, key func(int) (string, C)) {
	c.hashes = c.hashes[:0]
	for i := 0; i < n && c.index != nil; i++ {
		c.hashes = append(c.hashes, caseHash(key(i)))
	}
	const run = 4 // a search often goes on so far, which may be in the next cache line
	for i, hash := range c.hashes {
		c.hashes[i] = c.index[int(hash)&(len(c.index)-1)].hash + c.index[int(hash+run)&(len(c.index)-1)].hash
	}
}

// get returns the case of a name and a cause. A new one has a Count of 0.
func (c *originCases[C, T]) get(name string, cause C) *originCase[C, T] {
	if 4*int(c.count) >= 3*len(c.index) {
		c.grow()
	}
	hash := caseHash(name, cause)
	slot := c.find(hash, func(other *originCase[C, T]) bool { return other.cause == cause && c.names.Get(other.name) == name })
	if slot.number == 0 {
		if c.count%pageCases == 0 {
			c.pages = append(c.pages, make([]originCase[C, T], pageCases))
		}
		c.count++
		*slot = caseSlot{hash, c.count}
		*c.at(c.count) = originCase[C, T]{name: c.names.Add(name), cause: cause}
	}
	return c.at(slot.number)
}

// find returns the slot of the wanted case, or else the vacant one where it belongs.
func (c *originCases[C, T]) find(hash uint32, wanted func(*originCase[C, T]) bool) *caseSlot {
	for i := hash; ; i++ {
		slot := &c.index[int(i)&(len(c.index)-1)]
		if slot.number == 0 || slot.hash == hash && wanted(c.at(slot.number)) {
			return slot
		}
	}
}

func (c *originCases[C, T]) grow() {
	old := c.index
	c.index = make([]caseSlot, max(16, 2*len(old)))
	clear(c.index) // a fresh page that is read before it is written faults twice
	for _, slot := range old {
		if slot.number != 0 {
			*c.find(slot.hash, func(*originCase[C, T]) bool { return false }) = slot
		}
	}
}

func (c *originCases[C, T]) at(number uint32) *originCase[C, T] {
	return &c.pages[(number-1)/pageCases][(number-1)%pageCases]
}

// all yields each case with its name.
func (c *originCases[C, T]) all(yield func(string, *originCase[C, T]) bool) {
	for before := range c.count {
		if one := c.at(before + 1); !yield(c.names.Get(one.name), one) {
			return
		}
	}
}

// statedWarning begins a Finding about a name, which may be empty.
func statedWarning(kind check.Kind, name, cause string, o *observe.Occurrences) check.Finding {
	f := check.Finding{Kind: kind, Cause: cause, Severity: check.Warning, Certainty: evidence.Stated, Occurrences: *o}
	if name != "" {
		f.Clients = []string{name}
	}
	return f
}

// packetsAround selects the events of some types around a finding's occurrences.
func packetsAround(f *check.Finding, types ...tracefmt.Type) filter.Spec {
	spec := f.PacketsOf(time.Second)
	spec.Include.Types = types
	return spec
}

// quoted ends a finding's text with the source's own words, if there are any.
func quoted(words string) string {
	if words == "" {
		return ""
	}
	return ` The trace says: "` + strings.TrimSuffix(words, ".") + `".`
}
