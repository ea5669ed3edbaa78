package analyze_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/msgtrace/msgtrace/analyze"
	"github.com/msgtrace/msgtrace/filter"
	"github.com/msgtrace/msgtrace/fixtures/sim"
	"github.com/msgtrace/msgtrace/merge"
	"github.com/msgtrace/msgtrace/tracefmt"
)

func TestDeliveriesShowClockSkew(t *testing.T) {
	for _, payload := range []int{0, 20} {
		for _, sessions := range []bool{false, true} {
			cfg := sim.Config{Seed: 2, Messages: 1500, Clients: 200, Sessions: sessions, Payload: payload, Quiet: 20 * time.Second, Ahead: []time.Duration{0, 400 * milli}}
			got := deliveryFindings(t, sim.New(cfg), analyze.SeverityWarning, true)
			if len(got) != 1 || !strings.HasPrefix(got[0], "clock-skew/offset warning 1 ") {
				t.Errorf("payload %d, sessions %v: %q", payload, sessions, got)
			}
			// However far apart the clocks are, they are all that is blamed.
			for _, ahead := range []time.Duration{3 * time.Second, 40 * time.Second} {
				cfg.Ahead[1] = ahead
				for _, f := range deliveryFindings(t, sim.New(cfg), analyze.SeverityWarning, true) {
					if !strings.HasPrefix(f, "clock-skew") {
						t.Errorf("payload %d, sessions %v, %v ahead: %s", payload, sessions, ahead, f)
					}
				}
			}
		}
	}
}

func TestHealthyDeliveriesRaiseNoAlarm(t *testing.T) {
	specs := healthySpecs()
	for n := range 16 {
		i := n + int(*healthySeed)
		cfg := sim.Config{
			Seed: int64(i), Messages: 400, Rate: []float64{8, 60, 600}[i%3], Clients: 2 + 3*n, Subscribers: 1 + n, Sessions: i%4 > 0, Payload: i / 4 % 2 * 20,
			Roam: sim.OneIn(i % 5 * 10), LowIDs: i%7 == 0, Quiet: 15 * time.Second, Traits: tracefmt.Traits(i/8%2) * tracefmt.ShowsCloses,
		}
		quiet := func(variant string, events tracefmt.Stream) {
			if got := deliveryFindings(t, events, analyze.SeverityWarning, true); len(got) > 0 {
				t.Errorf("run %d, %s: %q", i, variant, got)
			}
		}
		for _, cfg.Resolution = range []time.Duration{milli, time.Second} {
			run := keepRun(t, sim.New(cfg))
			quiet(fmt.Sprint("tick ", cfg.Resolution), run.merged(merge.Options{}))
			quiet(fmt.Sprint("tick ", cfg.Resolution, ", second half"), run.slice(len(run.events)/2, len(run.events)))
			cut := cfg
			for part := range 3 {
				cut.Cut = time.Duration(float64(part+1)*130/cfg.Rate*float64(time.Second)) + time.Duration(n)*37*milli
				quiet(fmt.Sprint("tick ", cfg.Resolution, ", cut at ", cut.Cut), keepRun(t, sim.New(cut)).merged(merge.Options{}))
			}
			for _, spec := range []filter.Spec{specs[i%len(specs)], specs[(7*i+5)%len(specs)]} {
				quiet(fmt.Sprint("tick ", cfg.Resolution, ", ", spec), applySpec(t, run.stream(), spec))
			}
		}
	}
}

// Stalled and refused flows and broken connections are for other checks to report.
func TestOtherFaultsRaiseNoAlarmAboutDeliveries(t *testing.T) {
	for _, payload := range []int{0, 20} {
		cfg := sim.Config{
			Seed: *healthySeed, Messages: 6000, Rate: 400, Sessions: true, Payload: payload, Traits: tracefmt.ShowsCloses,
			Faults: sim.Faults{Stall: 500, Reject: 200, Drop: 700, Leave: 3000}, Quiet: 20 * time.Second,
		}
		if got := deliveryFindings(t, sim.New(cfg), analyze.SeverityWarning, true); len(got) > 0 {
			t.Errorf("payload %d: %q", payload, got)
		}
	}
}

func TestBenchmarkFaultsAreNotAboutDeliveries(t *testing.T) {
	cfg := sim.Benchmark()
	cfg.Messages, cfg.Clients, cfg.Faults = 20_000, 200, sim.Faults{Stall: 200, Reject: 100}
	if got := deliveryFindings(t, sim.New(cfg), analyze.SeverityInfo, true); len(got) > 0 {
		t.Error(got)
	}
}
