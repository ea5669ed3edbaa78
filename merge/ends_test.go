package merge_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/msgtrace/msgtrace/merge"
	"github.com/msgtrace/msgtrace/tracefmt"
)

// losses lists the packets that were lost in transit, as "in PUBACK 3".
func (all told) losses() (lost []string) {
	for _, e := range all.events {
		if e.Attrs.Cause() == tracefmt.CauseLostInTransit {
			lost = append(lost, fmt.Sprint(e.Dir, " ", e.Attrs.Text(tracefmt.KeyText), " ", e.PacketID))
		}
	}
	slices.Sort(lost)
	return lost
}

func TestClientsLogBesideBrokersCountsOnce(t *testing.T) {
	const client, broker = "clients/client-and-broker/client.log", "clients/client-and-broker/broker.log"
	const capture = "clients/paho-python/client.pcap"
	want := tellFixtures(t, merge.Options{}, broker).packets()
	delete(want, " out CONNACK") // the client's log names the refused login
	want["press-07 out CONNACK"]++
	// The capture is of the same run, in front of a proxy.
	for _, clients := range [][]string{{client}, {capture}, {client, capture}} {
		both := tellFixtures(t, merge.Options{}, append(clients, broker)...)
		if diff := cmp.Diff(want, both.packets()); diff != "" {
			t.Error(clients, diff)
		}
		if diff := cmp.Diff([]string{"in PUBACK 3", "out PUBACK 6", "out PUBCOMP 7"}, both.losses()); diff != "" {
			t.Error(clients, diff)
		}
	}
}

func TestClientsLogBesideItsCaptureCountsOnce(t *testing.T) {
	for _, library := range []string{"libmosquitto", "paho-python", "paho-c"} {
		log, capture := "clients/"+library+"/client.log", "clients/"+library+"/client.pcap"
		both := tellFixtures(t, merge.Options{}, log, capture)
		if diff := cmp.Diff(tellFixtures(t, merge.Options{}, capture).packets(), both.packets()); diff != "" || both.losses() != nil {
			t.Errorf("%s: lost %v\n%s", library, both.losses(), diff)
		}
	}
}

// record reads packets such as "in PUBLISH 3", a millisecond apart from start. A PUBLISH with no id has QoS 0.
func record(client string, start tracefmt.Time, packets []string) []tracefmt.Event {
	events := make([]tracefmt.Event, len(packets))
	for i, packet := range packets {
		e := &events[i]
		var dir, kind string
		_, _ = fmt.Sscan(packet, &dir, &kind, &e.PacketID)
		e.Time, e.Client = start.Add(time.Duration(i)*time.Millisecond), client
		e.Dir, _ = tracefmt.ParseDirection(dir)
		e.Type, _ = tracefmt.ParseType(kind)
		if e.PacketID != 0 {
			e.Flags = tracefmt.HasID
		}
		if e.Type == tracefmt.Publish {
			e.QoS, e.Topic = uint8(min(e.PacketID, 1)), "t"
		}
	}
	return events
}

const noon = tracefmt.Time(1709640000e9)

func tellEnds(t *testing.T, client, broker []tracefmt.Event) told {
	return tell(t, merge.Options{},
		tracefmt.FromEvents([]tracefmt.Source{{Node: "client", Cluster: "c", Traits: tracefmt.AtClient}}, client),
		tracefmt.FromEvents([]tracefmt.Source{{Node: "broker", Cluster: "b"}}, broker))
}

func (all told) messages() (n int) {
	for _, e := range all.events {
		if e.Type == tracefmt.Publish {
			n++
		}
	}
	return n
}

func TestLossNeedsBothRecords(t *testing.T) {
	const hello, one, two = "in CONNECT,out CONNACK,", "in PUBLISH 1,out PUBACK 1,", "in PUBLISH 2,out PUBACK 2,"
	const bye = "in DISCONNECT,"
	for name, c := range map[string]struct {
		client, broker string
		messages       int
		lost           []string
	}{
		"QoS 0 is lost with the connection":     {hello + "in PUBLISH,in PUBLISH,in PUBLISH", hello + "in PUBLISH,- CLOSED", 1, []string{"in PUBLISH 0", "in PUBLISH 0"}},
		"the broker's record ends first":        {hello + one + two, hello + one, 2, nil},
		"the client's record ends first":        {hello + one, hello + one + two + "- CLOSED", 2, nil},
		"the broker's record begins later":      {hello + one + two + bye, two + bye, 2, nil},
		"the client's record begins later":      {two + bye, hello + one + two + bye, 2, nil},
		"a message crosses the goodbye":         {hello + one + bye, hello + one + "out PUBLISH," + bye, 2, nil},
		"an answer is logged after the goodbye": {hello + one + bye + "out PUBLISH 7,in PUBACK 7," + hello + bye, hello + one + "out PUBLISH 7," + bye + hello + bye, 2, nil},
		"an answer is lost before the goodbye":  {hello + one + "out PUBLISH 7,in PUBACK 7," + bye, hello + one + "out PUBLISH 7," + bye, 2, []string{"in PUBACK 7"}},
		"threads log out of order":              {hello + "in PUBLISH 2,in PUBLISH 1,out PUBACK 1,out PUBACK 2," + bye, hello + one + two + bye, 2, nil},
		"the client's buffer was lost":          {hello + one + hello + one + bye, hello + one + two + "- CLOSED," + hello + one + bye, 3, nil},
		"a gap hides the packet":                {hello + one + two + bye, hello + one + "- GAP," + bye, 1, nil},
		"connections that look alike": {
			hello + one + bye + hello + "in PUBLISH 1," + hello + one + bye,
			strings.Repeat(hello+one+bye, 3) + hello + one + "- CLOSED," + hello + one + bye, 5, []string{"out PUBACK 1"},
		},
	} {
		split := func(packets string) []string { return strings.Split(strings.TrimSuffix(packets, ","), ",") }
		for _, start := range []tracefmt.Time{tracefmt.NoTime, noon, noon.Add(2*time.Hour + 40*time.Second)} {
			both := tellEnds(t, record("a", start, split(c.client)), record("a", noon, split(c.broker)))
			if both.messages() != c.messages || !slices.Equal(both.losses(), c.lost) {
				t.Errorf("%s, from %v: %d messages, lost %v", name, start, both.messages(), both.losses())
			}
		}
	}
}

func TestWhoseRecordItIs(t *testing.T) {
	packets := []string{"in CONNECT", "out CONNACK", "in PUBLISH 1", "out PUBACK 1", "in DISCONNECT"}
	for _, c := range []struct {
		client   string
		start    tracefmt.Time
		messages int
	}{{"a", noon, 1}, {"@client", tracefmt.NoTime, 1}, {"b", noon, 2}, {"a", noon.Add(50 * time.Hour), 2}} {
		if got := tellEnds(t, record(c.client, c.start, packets), record("a", noon, packets)).messages(); got != c.messages {
			t.Errorf("%+v: %d messages", c, got)
		}
	}
}

// Each connection ends with packets under way. The longest runs exceed what is read ahead.
func TestPlantedLossesAreFoundExactly(t *testing.T) {
	for seed := range uint64(40) {
		random := rand.New(rand.NewPCG(seed, 1))
		var client, broker, want []string
		send := func(packet string, arrives bool) {
			isIn := strings.HasPrefix(packet, "in")
			if isIn || arrives {
				client = append(client, packet)
			}
			if !isIn || arrives {
				broker = append(broker, packet)
			}
			if !arrives {
				want = append(want, packet)
			}
		}
		longest := 30
		if seed == 0 {
			longest = 18_000
		}
		for range 12 {
			send("in CONNECT 0", true)
			send("out CONNACK 0", true)
			flows, underWay := 1+random.IntN(longest), random.IntN(4)
			for i := range flows + underWay {
				dirs, id := []string{"in", "out"}, (i+1)*random.IntN(2)
				random.Shuffle(2, func(a, b int) { dirs[a], dirs[b] = dirs[b], dirs[a] })
				arrives := i < flows || id != 0 && random.IntN(2) == 0
				send(fmt.Sprint(dirs[0], " PUBLISH ", id), arrives)
				if id != 0 && arrives {
					send(fmt.Sprint(dirs[1], " PUBACK ", id), i < flows)
				}
			}
			broker = append(broker, "- CLOSED")
		}
		send("in CONNECT 0", true)
		send("out CONNACK 0", true)
		slices.Sort(want)
		theirs := record("a", noon, broker)
		both := tellEnds(t, record("a", tracefmt.NoTime, client), theirs)
		if diff := cmp.Diff(want, both.losses()); diff != "" || both.messages() != (told{events: theirs}).messages() {
			t.Errorf("seed %d: %d messages\n%s", seed, both.messages(), diff)
		}
	}
}

func TestUnrelatedRecordsKeepTheBrokersPackets(t *testing.T) {
	kinds := []string{"in CONNECT", "out CONNACK", "in PUBLISH", "out PUBLISH 1", "in PUBACK 1", "in PUBLISH 2", "in DISCONNECT", "- CLOSED", "- GAP"}
	for seed := range uint64(500) {
		random := rand.New(rand.NewPCG(seed, 2))
		draw := func(start tracefmt.Time) []tracefmt.Event {
			packets := make([]string, 1+random.IntN(40))
			for i := range packets {
				packets[i] = kinds[random.IntN(len(kinds))]
			}
			events := record("a", start, packets)
			for i := range events {
				events[i].Client = []string{"a", "a", "a", "b", "@client", ""}[random.IntN(6)]
				events[i].Flags |= tracefmt.HasReason
				events[i].Reason = uint8(random.IntN(2))
			}
			return events
		}
		broker := draw(noon)
		both := tellEnds(t, draw([]tracefmt.Time{noon, tracefmt.NoTime}[seed%2]), broker)
		kept := slices.DeleteFunc(both.events, func(e tracefmt.Event) bool { return e.Node != "broker" || e.Type == tracefmt.Note })
		if len(kept) != len(broker) {
			t.Errorf("seed %d: %d events of %d", seed, len(kept), len(broker))
		}
	}
}

// captured is a connection from a port of loopback with two messages, less its first packets.
func captured(client string, port int, start time.Duration, skipped int) []tracefmt.Event {
	packets := []string{"in CONNECT", "out CONNACK", "in PUBLISH 1", "out PUBACK 1", "in PUBLISH 2", "out PUBACK 2", "in DISCONNECT"}
	peer := fmt.Sprint("127.0.0.1:", port)
	if client == "" || skipped > 0 {
		client = "@" + peer
	}
	events := record(client, noon.Add(start), packets)[skipped:]
	for i := range events {
		events[i].Peer = peer
	}
	return events
}

func TestCapturesOfOneConnectionCountOnce(t *testing.T) {
	const later, hop = time.Second, 100 * time.Microsecond
	other := captured("b", 2, 3*time.Millisecond, 0)
	var history []tracefmt.Event // several batches
	for i := range 2000 {
		history = append(history, captured("c", 1000+i, time.Duration(i-2000)*later, 0)...)
	}
	for name, c := range map[string]struct {
		client, broker []tracefmt.Event
		brokerTraits   tracefmt.Traits
	}{
		"both ends":                 {captured("a", 1, 0, 0), slices.Concat(captured("a", 1, 0, 0), other), tracefmt.Wire},
		"the client's begins later": {captured("a", 1, 0, 2), captured("a", 1, 0, 0), tracefmt.Wire},
		"the broker's begins later": {captured("a", 1, 0, 0), slices.Concat(captured("a", 1, 0, 2), other), tracefmt.Wire},
		"a proxy between":           {captured("a", 1, 0, 0), captured("a", 3, hop, 0), tracefmt.Wire},
		"a proxy and a long log":    {captured("a", 1, 0, 0), slices.Concat(history, captured("a", 3, hop, 0)), 0},
		"a proxy and no client id": {
			slices.Concat(captured("a", 1, 0, 0), captured("", 2, later, 0)),
			slices.Concat(captured("a", 3, hop, 0), captured("auto-1", 4, later+hop, 0)), 0,
		},
	} {
		for _, brokerFirst := range []bool{false, true} {
			streams := []tracefmt.Stream{
				tracefmt.FromEvents([]tracefmt.Source{{Node: "client", Cluster: "c", Traits: tracefmt.Wire}}, c.client),
				tracefmt.FromEvents([]tracefmt.Source{{Node: "broker", Cluster: "b", Traits: c.brokerTraits}}, c.broker),
			}
			if brokerFirst {
				slices.Reverse(streams)
			}
			both := tell(t, merge.Options{}, streams...)
			atBroker := told{events: slices.DeleteFunc(slices.Clone(both.events), func(e tracefmt.Event) bool { return e.Node != "broker" })}
			if want := (told{events: c.broker}).messages(); both.messages() != want || atBroker.messages() != want || both.losses() != nil {
				t.Errorf("%s: %d messages, %d at the broker, want %d; lost %v", name, both.messages(), atBroker.messages(), want, both.losses())
			}
		}
	}
}

// The broker's capture has more events before the client's begins than are kept in memory.
func TestALateOverlapOfCapturesCountsOnce(t *testing.T) {
	var broker []tracefmt.Event
	for i := range 50_000 {
		broker = append(broker, captured("c", 1000+i, time.Duration(i-50_000)*time.Second, 0)...)
	}
	broker = slices.Concat(broker, captured("a", 1, 0, 0), captured("b", 2, 3*time.Millisecond, 0))
	both := tell(t, merge.Options{},
		tracefmt.FromEvents([]tracefmt.Source{{Node: "client", Cluster: "c", Traits: tracefmt.Wire}}, captured("a", 1, 0, 0)),
		tracefmt.FromEvents([]tracefmt.Source{{Node: "broker", Cluster: "b", Traits: tracefmt.Wire}}, broker))
	isSame := func(got, want tracefmt.Event) bool {
		return got.Node == "broker" && got.Time == want.Time && got.Type == want.Type && got.Peer == want.Peer
	}
	if !slices.EqualFunc(both.events, broker, isSame) {
		t.Errorf("%d events, want the broker's %d", len(both.events), len(broker))
	}
}

func TestAClientOfTwoBrokersCountsAtEach(t *testing.T) {
	var streams []tracefmt.Stream
	for port, node := range []string{"east", "west"} {
		events := captured("a", port, 0, 0)
		for i := range events {
			events[i].Peer = fmt.Sprint("192.0.2.1:", 5000+port)
		}
		streams = append(streams, tracefmt.FromEvents([]tracefmt.Source{{Node: node, Cluster: node, Traits: tracefmt.Wire}}, events))
	}
	if got := tell(t, merge.Options{}, streams...).messages(); got != 4 {
		t.Errorf("%d messages", got)
	}
}
