package tracefmt_test

import (
	"bytes"
	"io"
	"strings"
	"sync"
	"testing"

	"github.com/msgtrace/msgtrace/fixtures/sim"
	"github.com/msgtrace/msgtrace/tracefmt"
)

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
