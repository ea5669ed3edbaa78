package e2e

import (
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/msgtrace/msgtrace/fixtures"
	"github.com/msgtrace/msgtrace/fixtures/sim"
	"github.com/msgtrace/msgtrace/tracefmt"
)

func flowRows(t *testing.T, stdin string, args ...string) map[[2]uint8]sim.Row {
	t.Helper()
	rows := map[[2]uint8]sim.Row{}
	for _, row := range decode[sim.Truth](t, output(t, stdin, append([]string{"tracestat", "flows", "--json"}, args...)...)).Flows {
		dir, _ := tracefmt.ParseDirection(row.Direction)
		rows[[2]uint8{uint8(dir), row.QoS}] = row
	}
	return rows
}

func wantTruth(t *testing.T, form string, truth *sim.Truth, rows map[[2]uint8]sim.Row) {
	t.Helper()
	for key, got := range rows {
		want := truth.Row(tracefmt.Direction(key[0]), key[1])
		if g, w := got.Latency, want.Latency; w != nil {
			near := func(a, b time.Duration) bool { return math.Abs(float64(a-b)) <= 0.01*float64(b) }
			if g.Count != w.Count || g.Min != w.Min || g.Max != w.Max || !near(g.P50, w.P50) || !near(g.P99, w.P99) {
				t.Errorf("%s: latency %+v, want %+v", form, g, w)
			}
		}
		if got.Latency, want.Latency = nil, nil; got != want {
			t.Errorf("%s: got %+v, want %+v", form, got, want)
		}
	}
	if len(rows) != len(truth.Flows) {
		t.Errorf("%s: got %d rows", form, len(rows))
	}
}

func TestEveryFormGivesTheTruth(t *testing.T) {
	for seed := range int64(3) {
		dir := t.TempDir()
		folder, zip, trace := filepath.Join(dir, "run"), filepath.Join(dir, "run.zip"), filepath.Join(dir, "run.trace")
		truth, err := sim.Write(folder, []sim.Format{sim.HiveMQ, sim.HiveMQ, sim.HiveMQOtherKeys}[seed], sim.Config{
			Seed: seed, Messages: 3000, Quiet: time.Minute, RollBytes: 300_000, Sessions: seed == 1, LowIDs: seed == 1,
			Faults: sim.Faults{Stall: 100, Reuse: 100, Reject: 100, Resend: 100, Drop: sim.OneIn(100 * (seed % 2))},
		})
		must(t, err)
		var zipped strings.Builder
		must(t, sim.Zip(&zipped, folder))
		must(t, os.WriteFile(zip, []byte(zipped.String()), 0o644))
		output(t, "", "tracecat", zip, "-o", trace)
		for _, path := range []string{folder, zip, trace} {
			wantTruth(t, path, truth, flowRows(t, "", path))
		}
		wantTruth(t, "piped zip", truth, flowRows(t, zipped.String()))
		for _, format := range []string{"text", "jsonl", "trace"} {
			wantTruth(t, format, truth, flowRows(t, output(t, "", "tracecat", "-f", format, folder)))
		}
		if got := decode[sim.Truth](t, output(t, "", "tracestat", "--json", trace)); got.Events != truth.Events || got.Types["PUBLISH"] != truth.Types["PUBLISH"] {
			t.Errorf("summary has %d events, %v; want %d, %v", got.Events, got.Types, truth.Events, truth.Types)
		}
	}
}

func TestLogsGiveTheirTruth(t *testing.T) {
	for _, dir := range fixtures.MosquittoDirs {
		truth := fixtures.MosquittoTruth(dir)
		if truth.Log.Flows == nil {
			truth.Log = fixtures.MosquittoTruth("transport/plain").Log // the same run
		}
		rows := flowRows(t, "", truth.LogPath)
		for _, direction := range []tracefmt.Direction{tracefmt.In, tracefmt.Out} {
			for qos := range uint8(3) {
				r, want := rows[[2]uint8{uint8(direction), qos}], truth.Log.Tally(direction, qos)
				unfinished := r.Stalled + r.Abandoned + r.Suspended + r.InFlight + r.Unobserved
				if int(r.Started) != want.Started || qos > 0 && (int(r.Complete) != want.Completed || int(r.Rejected) != want.Rejected ||
					int(unfinished) != want.Unfinished || int(r.Retransmitted) != want.PublishRetransmissions) {
					t.Errorf("%s: got %+v, want %+v", dir, r, want)
				}
			}
		}
	}
}

// Filtering first may make a verdict less certain, but must never add a failure.
func TestFilteredPipesRaiseNoAlarm(t *testing.T) {
	failed := func(rows map[[2]uint8]sim.Row) (n int64) {
		for _, r := range rows {
			n += r.Stalled + r.Abandoned + r.Rejected
		}
		return n
	}
	for _, input := range []string{fixtures.Path("incident.zip"), fixtures.MosquittoTruth("faults").LogPath, fixtures.MosquittoTruth("faults").CapturePath} {
		for _, filter := range []string{
			"--type PUBLISH", "--exclude-type PUBACK", "--direction in", "-t never|fleet", "-c gone|route|billing", "--qos 2", "--until +3s", "--since +3s",
		} {
			args := append(strings.Fields(filter), input)
			most := failed(flowRows(t, "", args...))
			if !strings.HasPrefix(filter, "-c") && !strings.HasPrefix(filter, "-t") {
				most = failed(flowRows(t, "", input))
			}
			for _, format := range []string{"text", "trace"} {
				piped := output(t, "", append([]string{"tracecat", "-f", format}, args...)...)
				if got := failed(flowRows(t, piped)); got > most {
					t.Errorf("%s %s through %s: %d failed flows, but only %d without the pipe", filepath.Base(input), filter, format, got, most)
				}
			}
		}
	}
}

func TestTraceKnowsThatClosesWereFilteredOut(t *testing.T) {
	log := fixtures.MosquittoTruth("faults").LogPath
	for filter, wantStalls := range map[string]bool{"--type=PUBLISH,PUBACK": false, "--topic=never_puback": true} {
		piped := output(t, "", "tracecat", "-f", "trace", filter, log)
		if row := flowRows(t, piped, "--ack-timeout", "1s")[[2]uint8{uint8(tracefmt.Out), 1}]; (row.Stalled > 0) != wantStalls {
			t.Errorf("%s: got %+v", filter, row)
		}
	}
}
