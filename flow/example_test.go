package flow_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/msgtrace/msgtrace/fixtures"
	"github.com/msgtrace/msgtrace/fixtures/sim"
	"github.com/msgtrace/msgtrace/flow"
	"github.com/msgtrace/msgtrace/merge"
	"github.com/msgtrace/msgtrace/reader"
	"github.com/msgtrace/msgtrace/tracefmt"
)

func ExampleTracker() {
	events := sim.New(sim.Incident())
	tracker := flow.NewTracker(flow.Options{}, func(f *flow.Flow) {
		if awaited, _ := f.Awaited(); f.Outcome == flow.Abandoned {
			fmt.Println(f.Client, "never sent", awaited)
		}
	})
	for batch, err := range tracefmt.Batches(events) {
		if err != nil {
			panic(err)
		}
		tracker.Track(batch, nil)
	}
	tracker.Finish(events.Info())
	// Output:
	// charger-north-12 never sent PUBREL
	// charger-north-12 never sent PUBREL
	// charger-north-12 never sent PUBREL
	// charger-north-12 never sent PUBREL
	// charger-north-12 never sent PUBREL
}

func ExampleMessages() {
	streams, err := reader.Open(context.Background(), reader.Options{}, reader.Path(fixtures.Path("rocketmq/live-4.9.8/commitlog")))
	if err != nil {
		log.Fatal(err)
	}
	events := merge.Streams(merge.Options{}, streams...)
	defer events.Close()
	for m, err := range flow.Messages(events, flow.MessageOptions{InOrder: true}) {
		if err != nil {
			log.Fatal(err)
		}
		for _, c := range m.Groups {
			if c.Status == flow.MessageDeadLetter {
				fmt.Println(c.Group, "gave up on", m.Keys, "after", len(c.Attempts), "attempts")
			}
		}
	}
	// Output:
	// billing gave up on ord-1011 after 3 attempts
	// billing gave up on ord-1040 after 3 attempts
}

func ExampleLinker() {
	events := sim.New(sim.Config{Script: func(s *sim.Script) {
		s.Route("door", sim.Session{Clean: true}).Subscribed().Pass(time.Second, 1)
	}})
	tracker := flow.NewTracker(flow.Options{}, nil)
	linker := flow.NewLinker(flow.LinkOptions{}, func(d *flow.Delivery) {
		fmt.Println(d.From.Client, "reached", d.To.Client, "by", d.Filter)
	})
	for batch, err := range tracefmt.Batches(events) {
		if err != nil {
			panic(err)
		}
		linker.Link(batch, tracker.Track(batch, nil))
	}
	linker.Finish(events.Info())
	// Output: door-pub reached door-sub by route/door/#
}
