package delivery_test

import (
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/msgtrace/msgtrace/delivery"
	"github.com/msgtrace/msgtrace/tracefmt"
)

func TestSubscribersOfOneTopicComeAndGo(t *testing.T) {
	var c crowd
	for _, client := range []string{"first", "second", "third", "typo"} {
		c.connect(client, 0)
		c.subscribe(client, map[bool]string{false: "door", true: "gate"}[client == "typo"], 0)
	}
	unsubscribe := func(client string) {
		c.line("Received UNSUBSCRIBE from %s", client)
		c.line("\tdoor")
		c.line("Sending UNSUBACK to %s", client)
	}
	publish := func(topic string) {
		c.second += 60
		c.send(true, "pub", topic, 0, false)
		c.second += 60
	}
	publish("door")
	unsubscribe("first")
	publish("door")
	c.subscribe("typo", "door", 0)
	unsubscribe("second")
	publish("door")
	publish("Gate")
	c.line("Received PINGREQ from pub")
	got, _ := c.counts(t, false)
	missed := map[string]int64{}
	for key, n := range got {
		var client string
		_, _ = fmt.Sscan(key, &client)
		missed[client] += n
	}
	want := map[string]int64{"first": 1, "second": 2, "third": 3, "typo": 2}
	if diff := cmp.Diff(want, missed); diff != "" || got["typo near_miss  "] != 1 {
		t.Errorf("%v\n%s", got, diff)
	}
}

func TestACopyGoesToTheExactFilterOrTheOlderGroup(t *testing.T) {
	for want, filters := range map[string][]string{
		"a/b":          {"a/b/#", "a/b"},
		"$share/x/a/b": {"$share/x/a/b", "$share/y/a/b"},
	} {
		events := generate(len(filters)+2, func(i int, e *tracefmt.Event) {
			switch e.Type, e.Topic = tracefmt.Publish, "a/b"; {
			case i < len(filters):
				subscribeTo(e, "sub", filters[i])
			case i == len(filters):
				e.Dir, e.Client = tracefmt.In, "pub"
			default:
				e.Dir, e.Client = tracefmt.Out, "sub"
			}
		})
		var got string
		linkAll(events, delivery.Options{}, func(d *delivery.Delivery) {
			if d.To.Flow != 0 {
				got = d.Filter
			}
		})
		if got != want {
			t.Errorf("of %q, the copy is for %q", filters, got)
		}
	}
}

func TestASubscriptionOutlastsTheTopicsAroundIt(t *testing.T) {
	const others = 2 * delivery.RecentMessages
	events := generate(others+3, func(i int, e *tracefmt.Event) {
		e.Type, e.Dir, e.Client, e.Topic = tracefmt.Publish, tracefmt.In, "pub", fmt.Sprint("unique/", i)
		switch i {
		case 0:
			subscribeTo(e, "patient", "rare")
		case others + 1:
			e.Topic = "rare"
		case others + 2:
			e.Dir, e.Client, e.Topic = tracefmt.Out, "patient", "rare"
		}
	})
	var got []string
	linkAll(events, delivery.Options{}, func(d *delivery.Delivery) {
		if d.To.Client != "" {
			got = append(got, fmt.Sprint(d.To.Client, " ", d.Topic, " ", d.Filter, " ", d.Link))
		}
	})
	if diff := cmp.Diff([]string{"patient rare rare inferred"}, got); diff != "" {
		t.Error(diff)
	}
}

func TestANewcomerMissesAMessageFromJustOneTimeoutBefore(t *testing.T) {
	var c crowd
	c.connect("other", 0)
	c.subscribe("other", "noise", 0)
	c.send(true, "pub", "door", 0, false)
	c.second += 11 // the timeout and a tick
	c.send(true, "pub", "noise", 0, false)
	c.send(false, "other", "noise", 0, false)
	c.connect("newcomer", 0)
	c.subscribe("newcomer", "door", 0)
	if got, _ := c.counts(t, false); got["newcomer subscribed_late  "] != 1 {
		t.Errorf("%v", got)
	}
}
