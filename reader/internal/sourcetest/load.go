package sourcetest

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"testing"
	"time"

	"github.com/msgtrace/msgtrace/reader/internal/source"
)

// Benchmark measures the parser alone, on some megabytes of sample over and over.
func Benchmark(b *testing.B, format *source.Format, sample []byte) {
	input := bytes.Repeat(sample, 1+8<<20/len(sample))
	b.SetBytes(int64(len(input)))
	b.ReportAllocs()
	for b.Loop() {
		files := slices.Values([]source.File{{Reader: bytes.NewReader(input), Path: "file"}})
		stream := source.Open(b.Context(), source.Job{Format: format, Source: format.Source, Files: files, Options: source.Options{Zone: time.UTC}})
		var err error
		for err == nil {
			_, err = stream.Next()
		}
		if closed := stream.Close(); !errors.Is(err, io.EOF) || closed != nil {
			b.Fatal(err, closed)
		}
	}
}

// FuzzScripts checks that a parser of logs survives changes to the scripts'
// input, and places each event on a line that exists.
func FuzzScripts(f *testing.F, format *source.Format, scripts ...string) {
	for _, script := range scripts {
		input, _ := SplitScript(script)
		f.Add(input)
		for line := range bytes.Lines(input) {
			f.Add(line)
		}
	}
	f.Fuzz(func(t *testing.T, input []byte) {
		format.Detect(input, "file0")
		res := Read(t, format, source.Options{}, input)
		if res.Err != nil {
			t.Fatal(res.Err)
		}
		lines := int64(bytes.Count(input, []byte("\n")) + 1)
		for _, e := range res.Events {
			if e.Type == 0 || e.QoS > 2 || e.Pos.At() < 1 || e.Pos.At() > lines {
				t.Fatalf("impossible event %+v", e)
			}
		}
	})
}
