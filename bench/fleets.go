package main

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/msgtrace/msgtrace/bench/internal/fleet"
)

// fleetLimit stops a run on a fleet's log, since a quadratic one would take hours.
const fleetLimit = time.Minute

func fleetSection() section {
	var rows []row
	for _, s := range fleet.All {
		rows = append(rows, row{s.Name, s.Name + ": " + s.About, func(t *trial) result { return growthOnFleet(t, s.Name) }})
	}
	return section{"shapes", "The default command on fleets of many shapes, at two sizes ten times apart", rows}
}

// fleetLog returns the log that bench/fleet prints for a shape and a size flag.
func (t *trial) fleetLog(shape, flag string, size float64) string {
	value := strconv.FormatFloat(size, 'f', -1, 64)
	return t.input(fmt.Sprintf("fleet-%s%s%s.log", shape, flag, value), func(file string) {
		stages := []command{t.program("bench/fleet", "-shape", shape, flag, value)}
		if printed := t.measure(job{stages: stages, runs: 1, keep: true}); t.err == nil {
			t.fail(os.Rename(printed.output, file))
		}
	})
}

// onFleet times the default command and `flows`, and checks that each PUBLISH line starts a flow.
func (t *trial) onFleet(shape string, megabytes float64) (summary, flows figure) {
	log := t.fleetLog(shape, "-mb", megabytes)
	// The runs are short and the machine drifts, so the two commands take turns.
	const rounds = 3
	for round := range rounds {
		flows = flows.orFaster(t.measure(job{stages: []command{t.tracestat("flows", "--json", log)}, round: round, keep: true}))
		summary = summary.orFaster(t.measure(job{stages: []command{t.tracestat(log)}, round: round, limit: fleetLimit}))
	}
	t.expect("publishes", t.publishes(flows), t.count(log, func(line []byte) int64 {
		return int64(bytes.Count(line, []byte(" PUBLISH ")))
	}))
	return summary, flows
}

func growthOnFleet(t *trial, shape string) result {
	// Ten times the input may take twenty times as long, since larger tables miss the processor's cache more.
	const linear, largeCost, smallCost = 20, 2.5, 10
	small, smallFlows := t.onFleet(shape, t.fleetMB/10)
	large, largeFlows := t.onFleet(shape, t.fleetMB)
	if errors.Is(t.err, errTooSlow) {
		t.err = nil
		return result{ours: fmt.Sprintf("over %v", fleetLimit), target: verdict(false, "linear")}
	}
	growth := large.over(small)
	met := growth <= linear && large.over(largeFlows) <= largeCost && small.over(smallFlows) <= smallCost
	return result{
		ours:    fmt.Sprintf("%v; on a tenth %v", large, small),
		against: fmt.Sprintf("`flows`: %v; on a tenth %v", largeFlows, smallFlows),
		outcome: fmt.Sprintf("grows %.1fx; %.1fx and %.1fx `flows`", growth, large.over(largeFlows), small.over(smallFlows)),
		target:  verdict(met, "linear; %gx and %dx at most", largeCost, smallCost),
	}
}

func summaryOfDevices(t *trial) result { return memoryOnDevices(t, "summary") }

func reportOfDevices(t *trial) result {
	return memoryOnDevices(t, "report", "-o", filepath.Join(t.out, "devices.html"))
}

func memoryOnDevices(t *trial, args ...string) result {
	log := t.fleetLog("fleet", "-n", 200_000)
	ours := t.withMemory(t.time(append(t.tracestat(args...), log)))
	return result{ours: ours.String(), outcome: megabytes(ours.memory), target: verdict(ours.memory <= 300e6, "300 MB")}
}
