package check

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/msgtrace/msgtrace/tracefmt"
)

func TestAClientsEarliestCauseExplainsIt(t *testing.T) {
	type added struct {
		client string
		span
		cause *fold
	}
	rng := rand.New(rand.NewPCG(1, 2))
	var r Report
	var all []added
	causes := []*fold{{}, {}, {}}
	for range 2000 {
		client, now := fmt.Sprint("c", rng.IntN(40)), tracefmt.Time(1+rng.IntN(100))
		if rng.IntN(3) == 0 {
			one := added{client, spanOf(now, now+10), causes[rng.IntN(len(causes))]}
			r.addReach(client, r.scopeOf(one.cause, []Effect{{Kind: StuckFlow}}), one.span)
			all = append(all, one)
			continue
		}
		var want *fold
		if i := slices.IndexFunc(all, func(a added) bool { return a.client == client && a.holds(now) }); i >= 0 {
			want = all[i].cause
		}
		f := Finding{Kind: StuckFlow, Clients: []string{client}}
		f.Last = now
		if got, _ := r.explain(&f); got != want {
			t.Fatalf("%s at %d: cause %p, want %p", client, now, got, want)
		}
		f.Kind = Takeover
		if got, _ := r.explain(&f); got != nil {
			t.Fatal("a cause explains another kind")
		}
	}
}
