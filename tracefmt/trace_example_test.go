package tracefmt_test

import (
	"bytes"
	"fmt"
	"io"
	"log"
	"strings"
	"sync"
	"testing"

	"github.com/msgtrace/msgtrace/fixtures/sim"
	"github.com/msgtrace/msgtrace/tracefmt"
)

func ExampleNewWriter() {
	events := tracefmt.FromEvents([]tracefmt.Source{{Node: "edge-1"}}, []tracefmt.Event{
		{Head: tracefmt.Head{Type: tracefmt.Publish, Dir: tracefmt.In}, Client: "press-07", Topic: "plant/a/temp"},
	})
	var file bytes.Buffer
	if err := tracefmt.Copy(tracefmt.NewWriter(&file, events.Info()), events); err != nil {
		log.Fatal(err)
	}

	trace := tracefmt.NewDecoder(&file, tracefmt.DecodeOptions{})
	defer trace.Close()
	for event, err := range tracefmt.Events(trace) {
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(event.Node, event.Client, event.Type, event.Topic)
	}
	// Output: edge-1 press-07 PUBLISH plant/a/temp
}

func ExampleOpenFile() {
	events := tracefmt.FromEvents([]tracefmt.Source{{Node: "edge-1"}}, make([]tracefmt.Event, 3))
	var file bytes.Buffer
	if err := tracefmt.Copy(tracefmt.NewWriter(&file, events.Info()), events); err != nil {
		log.Fatal(err)
	}
	file.Bytes()[30] ^= 1

	opts := tracefmt.DecodeOptions{Name: "x.trace", Report: func(p *tracefmt.Problem) { fmt.Println(p) }}
	trace, err := tracefmt.OpenFile(bytes.NewReader(file.Bytes()), int64(file.Len()), opts)
	if err != nil {
		log.Fatal(err)
	}
	var batch tracefmt.Batch
	for i := range trace.Blocks() {
		if err := trace.ReadBlock(i, &batch); err != nil {
			log.Fatal(err)
		}
		fmt.Println(batch.Len(), "events")
	}
	// Output:
	// x.trace, offset 0: damaged: 48 bytes fail their checksum
	// 3 events
}

// benchTrace is the first tenth of the benchmark recording.
var benchTrace = sync.OnceValue(func() []byte {
	cfg := sim.Benchmark()
	cfg.Messages /= 10
	run := sim.New(cfg)
	var file bytes.Buffer
	if err := tracefmt.Copy(tracefmt.NewWriter(&file, run.Info()), run); err != nil {
		panic(err)
	}
	return file.Bytes()
})

func benchmarkTrace(b *testing.B, use func(*tracefmt.File) error) {
	data := benchTrace()
	f, err := tracefmt.OpenFile(bytes.NewReader(data), int64(len(data)), tracefmt.DecodeOptions{})
	if err != nil {
		b.Fatal(err)
	}
	var events float64
	for _, block := range f.Blocks() {
		events += float64(block.Events)
	}
	pass := func() {
		if err := use(f); err != nil {
			b.Fatal(err)
		}
	}
	allocations := testing.AllocsPerRun(1, pass)
	for b.Loop() {
		pass()
	}
	b.ReportMetric(events*float64(b.N)/b.Elapsed().Seconds(), "events/s")
	b.ReportMetric(allocations/events, "allocs/event")
	b.ReportMetric(float64(len(data))/events, "bytes/event")
}

func iterate(need tracefmt.Need) func(*tracefmt.File) error {
	return func(f *tracefmt.File) error {
		s := f.Streams()[0]
		tracefmt.Narrow(s, need)
		for _, err := range tracefmt.Events(s) {
			if err != nil {
				return err
			}
		}
		return s.Close()
	}
}

func BenchmarkTraceEvents(b *testing.B) { benchmarkTrace(b, iterate(tracefmt.Need{})) }

func BenchmarkTraceFewClients(b *testing.B) {
	benchmarkTrace(b, iterate(tracefmt.Need{Client: func(name string) bool { return strings.HasPrefix(name, "vehicle-00") }}))
}

func BenchmarkTraceRewrite(b *testing.B) {
	benchmarkTrace(b, func(f *tracefmt.File) error {
		return tracefmt.Copy(tracefmt.NewWriter(io.Discard, f.Info()), f.Streams()[0])
	})
}
