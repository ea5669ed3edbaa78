package e2e

import (
	"strings"
	"testing"

	"github.com/msgtrace/msgtrace/flow"
	"github.com/msgtrace/msgtrace/internal/tracetest"
	"github.com/msgtrace/msgtrace/reader"
	"github.com/msgtrace/msgtrace/tracefmt"
)

// follow returns the events and the flows of traces.
func follow(t *testing.T, inputs ...reader.Input) (events []tracefmt.Event, flows []flow.Flow) {
	t.Helper()
	stream := tracetest.Open(t, inputs...)
	tracker := flow.NewTracker(flow.Options{}, func(f *flow.Flow) {
		kept := *f
		kept.Client, kept.Topic = strings.Clone(f.Client), strings.Clone(f.Topic)
		flows = append(flows, kept)
	})
	var e tracefmt.Event
	for b, err := range tracefmt.Batches(stream) {
		if err != nil {
			t.Fatal(err)
		}
		for i := range b.Len() {
			b.Event(i, &e)
			events = append(events, e.Clone())
		}
		tracker.Track(b, nil)
	}
	tracker.Finish(stream.Info())
	return events, flows
}
