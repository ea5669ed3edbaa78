package observe_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/msgtrace/msgtrace/check"
	"github.com/msgtrace/msgtrace/check/mqttcheck"
	"github.com/msgtrace/msgtrace/delivery"
	"github.com/msgtrace/msgtrace/fixtures/sim"
	"github.com/msgtrace/msgtrace/observe"
)

func troubledFleet(seed int64) sim.Config {
	cfg := sim.Benchmark()
	cfg.Seed, cfg.Sessions = seed, true
	cfg.Clients, cfg.Messages = 200, 5000
	return cfg
}

func TestOnlyRoutineDeliveriesAreSpared(t *testing.T) {
	const slow = 300 * time.Millisecond
	var all, troubled []delivery.Delivery
	plain := observe.NewLinks(delivery.Options{}, func(d *delivery.Delivery) { all = append(all, *d) })
	spared := observe.NewLinks(delivery.Options{})
	spared.OnTroubledDelivery(slow, func(d *delivery.Delivery) { troubled = append(troubled, *d) })
	if err := observe.Run(sim.New(troubledFleet(1)), observe.Options{}, plain, spared); err != nil {
		t.Fatal(err)
	}
	if len(troubled) == 0 || len(troubled) == len(all) {
		t.Fatalf("%d of %d deliveries were passed on", len(troubled), len(all))
	}
	waited := map[string]bool{}
	for _, d := range all {
		wait, _ := d.Wait()
		waited[d.To.Client] = waited[d.To.Client] || wait >= slow
		if len(troubled) > 0 && troubled[0] == d {
			troubled = troubled[1:]
		} else if d.Reason != delivery.Sent || d.Repeat != delivery.First || d.Disorder != delivery.InOrder || d.Backlog || waited[d.To.Client] {
			t.Fatalf("spared %+v", d)
		}
	}
	if plain.Occurred != spared.Occurred || !cmp.Equal(plain.Offsets, spared.Offsets) {
		t.Errorf("links %v and clocks %v, want %v and %v", spared.Occurred, spared.Offsets, plain.Occurred, plain.Offsets)
	}
}

func TestSparingChangesNoFinding(t *testing.T) {
	for seed := range int64(4) {
		opts := observe.Options{Thresholds: observe.Thresholds{Slow: time.Duration(1+seed) * 20 * time.Millisecond}}
		spared, whole := check.NewDiagnosis(opts, mqttcheck.All()...), check.NewDiagnosis(opts, mqttcheck.All()...)
		whole.Shared.Links().OnDelivery(func(*delivery.Delivery) {})
		if err := observe.Run(sim.New(troubledFleet(seed)), opts, spared, whole); err != nil {
			t.Fatal(err)
		}
		texts := func(d *check.Diagnosis) (lines []string) {
			for _, f := range d.Findings {
				lines = append(lines, fmt.Sprint(f.Kind, f.Cause, f.Severity, f.Count, f.Clients, f.Text))
			}
			return lines
		}
		if diff := cmp.Diff(texts(whole), texts(spared)); diff != "" || len(whole.Findings) == 0 || !slices.Equal(whole.Skipped, spared.Skipped) {
			t.Errorf("seed %d, %d findings: %s", seed, len(whole.Findings), diff)
		}
	}
}
