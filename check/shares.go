package check

import (
	"cmp"
	"math/bits"
	"strings"

	"github.com/msgtrace/msgtrace/internal/base/big"
	"github.com/msgtrace/msgtrace/internal/base/names"
)

// share is a client's part in a fold.
type share struct {
	client string
	weight int64
}

// shares lists those of one fold as they come. They can be a million, of which few have the same client.
type shares struct{ list big.List[share] }

func (s *shares) add(client string, weight int64) { *s.list.At(s.list.Add()) = share{client, weight} }

func (s *shares) all(yield func(*share) bool) {
	for before := range uint32(s.list.Len()) {
		if !yield(s.list.At(before + 1)) {
			return
		}
	}
}

// summed yields one share for each client, in no particular order. A table of all clients would
// overflow the processor's cache, so it has only those whose hash meets another's in a bit set.
func (s *shares) summed(yield func(share) bool) {
	type marks struct{ once, twice uint64 }
	set := make([]marks, 1<<bits.Len(uint(s.list.Len()/8)))
	markOf := func(client string) (*marks, uint64) {
		key := names.FingerprintOf(client)
		return &set[int(key/64)&(len(set)-1)], 1 << (key % 64)
	}
	for one := range s.all {
		m, bit := markOf(one.client)
		m.twice |= m.once & bit
		m.once |= bit
	}
	sums := map[string]int64{}
	for one := range s.all {
		if m, bit := markOf(one.client); m.twice&bit != 0 {
			sums[one.client] += one.weight
		} else if !yield(*one) {
			return
		}
	}
	for client, weight := range sums {
		if !yield(share{client, weight}) {
			return
		}
	}
}

// heaviest returns the clients that a fold names, in order, and counts all.
func (s *shares) heaviest() (listed []string, count int64) {
	var top []share
	for one := range s.summed {
		count++
		top = big.Rank(top, one, maxListed, compareShares)
	}
	for _, one := range top {
		listed = append(listed, one.client)
	}
	return listed, count
}

func compareShares(a, b share) int {
	if a.weight != b.weight {
		return cmp.Compare(b.weight, a.weight)
	}
	return strings.Compare(a.client, b.client)
}
