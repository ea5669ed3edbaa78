package main

import (
	"slices"
	"testing"
	"time"

	"github.com/msgtrace/msgtrace/fixtures/sim"
)

func TestCompareFlowsCatchesWrongAnswers(t *testing.T) {
	exact := sim.Latency{Count: 9, Min: time.Millisecond, P50: 100 * time.Millisecond, Max: time.Second}
	truth := []sim.Row{{Direction: "in"}, {Direction: "in", QoS: 1, Started: 10, Complete: 9, Stalled: 1, Latency: &exact}}
	tests := map[string]struct {
		change func(*sim.Row)
		right  bool
	}{
		"equal":            {func(*sim.Row) {}, true},
		"percentile close": {func(r *sim.Row) { r.Latency.P50 += time.Millisecond }, true},
		"percentile far":   {func(r *sim.Row) { r.Latency.P50 += 2 * time.Millisecond }, false},
		"maximum off":      {func(r *sim.Row) { r.Latency.Max++ }, false},
		"no latency":       {func(r *sim.Row) { r.Latency = nil }, false},
		"other outcome":    {func(r *sim.Row) { r.Stalled, r.InFlight = 0, 1 }, false},
		"row missing":      {func(r *sim.Row) { r.Direction = "out" }, false},
	}
	for name, test := range tests {
		got := slices.Clone(truth[1:])
		got[0].Latency = new(exact)
		test.change(&got[0])
		if err := compareFlows(truth, got, sim.HiveMQ); (err == nil) != test.right {
			t.Errorf("%s: got error %v", name, err)
		}
	}
}

func TestPublishesInFrame(t *testing.T) {
	for line, want := range map[string]int64{"3,4,13,3\t3.5\t3\t1": 2, "\t3\t\t": 0} {
		if got := publishesInFrame([]byte(line)); got != want {
			t.Errorf("%q has %d publishes, want %d", line, got, want)
		}
	}
}
