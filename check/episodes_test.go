package check

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/msgtrace/msgtrace/observe"
	"github.com/msgtrace/msgtrace/tracefmt"
)

func scopeWith(cause *fold, effect Kind) scope {
	return scope{cause: cause, effects: []Effect{{Kind: effect}}}
}

type scopedSpan struct {
	span
	scope scopeID
}

func TestEpisodesAgreeWithAPlainSearch(t *testing.T) {
	rng := rand.New(rand.NewPCG(3, 4))
	moment := func() tracefmt.Time {
		if rng.IntN(20) == 0 {
			return tracefmt.NoTime
		}
		return tracefmt.Time(rng.IntN(100))
	}
	scopes := []scope{
		scopeWith(new(fold), StuckFlow), scopeWith(new(fold), StuckFlow), scopeWith(new(fold), Takeover),
	}
	for range 300 {
		var all episodes
		var added []scopedSpan
		for range rng.IntN(12) {
			from := moment()
			one := scopedSpan{span: spanOf(from, from.Add(10)), scope: scopeID(rng.IntN(len(scopes)))}
			if rng.IntN(8) == 0 {
				one.span = spanOf(from, moment())
			}
			all.add(one.scope, "n1", one.span)
			added = append(added, one)
		}
		for range 30 {
			f := &Finding{Kind: StuckFlow, Occurrences: observe.Occurrences{First: moment(), Last: moment()}}
			var want *fold
			for _, begins := range slices.Backward(added) {
				ends := func(other scopedSpan) bool { return other.scope == begins.scope && other.holds(f.Last) }
				if begins.scope != 2 && begins.holds(f.First) && slices.ContainsFunc(added, ends) {
					want = scopes[begins.scope].cause
				}
			}
			if got, _ := all.explain(f, "n1", scopes); got != want {
				t.Fatalf("%d to %d among %v: cause %v, want %v", f.First, f.Last, added, got, want)
			}
			if got, _ := all.explain(f, "n2", scopes); got != nil {
				t.Fatal("a cause reaches another node")
			}
		}
	}
}

func TestAnEffectEndsWithinItsOwnReach(t *testing.T) {
	restart := new(fold)
	scopes := []scope{scopeWith(restart, StuckFlow), scopeWith(restart, Refused)}
	var all episodes
	all.add(0, "n1", spanOf(0, 100))
	all.add(1, "n1", spanOf(0, 10))
	for last, want := range map[tracefmt.Time]*fold{8: restart, 50: nil} {
		f := &Finding{Kind: Refused, Occurrences: observe.Occurrences{First: 5, Last: last}}
		if got, _ := all.explain(f, "n1", scopes); got != want {
			t.Errorf("refusals until %d: cause %v, want %v", last, got, want)
		}
	}
}
