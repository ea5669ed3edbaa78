package tracetest

import (
	"testing"

	"github.com/msgtrace/msgtrace/filter"
	"github.com/msgtrace/msgtrace/merge"
	"github.com/msgtrace/msgtrace/reader"
	"github.com/msgtrace/msgtrace/tracefmt"
)

// Open reads and merges inputs, until the test ends. Damage is an error of the stream.
func Open(tb testing.TB, inputs ...reader.Input) tracefmt.Stream {
	tb.Helper()
	return OpenWith(tb, reader.Options{}, inputs...)
}

// OpenWith is Open with options.
func OpenWith(tb testing.TB, opts reader.Options, inputs ...reader.Input) tracefmt.Stream {
	tb.Helper()
	streams, err := reader.Open(tb.Context(), opts, inputs...)
	if err != nil {
		tb.Fatal(err)
	}
	events := merge.Streams(merge.Options{}, streams...)
	tb.Cleanup(func() { events.Close() })
	return events
}

// Filter compiles spec.
func Filter(tb testing.TB, spec filter.Spec) *filter.Filter {
	tb.Helper()
	f, err := filter.New(spec)
	if err != nil {
		tb.Fatal(err)
	}
	return f
}
