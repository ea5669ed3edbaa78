package check

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestSharesAgreeWithAPlainSum(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	for _, size := range []int{0, 1, 7, 300, 20 * maxListed} {
		var all shares
		sums := map[string]int64{}
		for range size {
			client, weight := fmt.Sprint("c", rng.IntN(2*size)), 1+rng.Int64N(5)
			all.add(client, weight)
			sums[client] += weight
		}
		want := slices.SortedFunc(maps.Keys(sums), func(a, b string) int { return cmp.Or(cmp.Compare(sums[b], sums[a]), cmp.Compare(a, b)) })
		got, count := all.heaviest()
		if count != int64(len(want)) || !slices.Equal(got, want[:min(len(want), maxListed)]) {
			t.Errorf("of %d shares: %d clients, want %d, or another order", size, count, len(want))
		}
	}
}
