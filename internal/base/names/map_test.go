package names

import (
	"maps"
	"math/rand/v2"
	"testing"
)

func TestMapAgreesWithGos(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var got Map[int]
	want := map[Fingerprint]int{}
	for step := 1; step <= 20_000; step++ {
		// Keys crowd around both ends of the table, so that runs are long and wrap.
		key := Fingerprint(random.IntN(16)-8) + Fingerprint(random.IntN(12))<<32
		if got.Get(key) != want[key] || got.Len() != len(want) {
			t.Fatalf("step %d: %d of %d values, want %d of %d", step, got.Get(key), got.Len(), want[key], len(want))
		}
		if step%100 == 0 {
			got.RemoveFunc(func(value int) bool { return value%3 == 0 })
			maps.DeleteFunc(want, func(_ Fingerprint, value int) bool { return value%3 == 0 })
		}
		if want[key] == 0 {
			got.Add(key, step)
			want[key] = step
		} else {
			got.Remove(key)
			delete(want, key)
		}
	}
	if all := maps.Collect(got.All); !maps.Equal(all, want) {
		t.Errorf("it holds %v, want %v", all, want)
	}
}
