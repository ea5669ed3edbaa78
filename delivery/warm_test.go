package delivery_test

import (
	"testing"

	"github.com/msgtrace/msgtrace/delivery"
	"github.com/msgtrace/msgtrace/flow"
	"github.com/msgtrace/msgtrace/internal/base/names"
	"github.com/msgtrace/msgtrace/tracefmt"
)

// Our writer gives no id to an empty name, but the format allows one.
func TestAnEmptyTopicWithAnIDIsLinked(t *testing.T) {
	info := tracefmt.Info{Sources: []tracefmt.Source{{Node: "a"}}}
	b := &tracefmt.Batch{Sources: info.Sources}
	b.Append(&tracefmt.Event{Time: 1, Head: tracefmt.Head{Type: tracefmt.Publish, Dir: tracefmt.In}, Topic: "t"})
	b.Names = names.New()
	names.Extend(&b.Names, []uint32{0}, func(data []byte) []byte { return data })
	var topics []string
	linker := delivery.NewLinker(delivery.Options{}, func(d *delivery.Delivery) { topics = append(topics, d.Topic) })
	linker.Link(b, flow.NewTracker(flow.Options{}, nil).Track(b, nil))
	linker.Finish(info)
	if len(topics) != 1 || topics[0] != "" {
		t.Errorf("got deliveries on %q, want one with no topic", topics)
	}
}
