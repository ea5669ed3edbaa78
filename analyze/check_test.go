package analyze_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/msgtrace/msgtrace/analyze"
	"github.com/msgtrace/msgtrace/check"
	"github.com/msgtrace/msgtrace/fixtures/sim"
	"github.com/msgtrace/msgtrace/internal/tracetest"
	"github.com/msgtrace/msgtrace/merge"
	"github.com/msgtrace/msgtrace/tracefmt"
)

// amongHealthy puts a script among healthy traffic.
func amongHealthy(traits tracefmt.Traits, script func(*sim.Script)) sim.Config {
	return sim.Config{Seed: 9, Messages: 60, Clients: 5, Rate: 2, Sessions: true, Quiet: 15 * time.Second, Traits: traits, Script: script}
}

func TestPlantedTroublesAreFound(t *testing.T) {
	const id, n = `dev (1) $x`, 6
	type plant = func(*sim.Script, string, int)
	resends := func(version int) plant {
		return func(s *sim.Script, id string, n int) { sim.PlantResends(s, id, n, version) }
	}
	for _, c := range []struct {
		plant    plant
		kind     check.Kind
		cause    string
		severity check.Severity
		count    int64
		words    string
		also     check.Kind // another kind that is true of it as well
	}{
		{sim.PlantFullWindow, check.StuckFlow, "window-full", analyze.SeverityError, n, "MQTT-4.3.2-4", ""},
		{sim.PlantLeak, check.StuckFlow, "leak", analyze.SeverityError, n, "(id 1, QoS 1", ""},
		{sim.PlantPause, check.StuckFlow, "paused", analyze.SeverityWarning, n, "15 s with 3 messages", check.SlowConsumer},
		{sim.PlantUnreleased, check.StuckFlow, "not-released", analyze.SeverityError, n, "for PUBREL", ""},
		{sim.PlantSharedID, check.Takeover, "shared-id", analyze.SeverityError, n, "192.0.2.2", ""},
		{sim.PlantTimeout, check.KeepAlive, "timeout", analyze.SeverityWarning, n, "silent for 30 s", ""},
		{sim.PlantIdleClose, check.KeepAlive, "idle-close", analyze.SeverityWarning, n, "60 s of silence", ""},
		{sim.PlantUnansweredPing, check.KeepAlive, "ping-unanswered", analyze.SeverityWarning, n, "MQTT-3.12.4-1", ""},
		{sim.PlantRefusedPublish, check.Refused, "publish-not-authorized", analyze.SeverityError, n, "on planted/", ""},
		{sim.PlantRefusedSubscribe, check.Refused, "subscribe-not-authorized", analyze.SeverityError, n, "planted/secret/#", ""},
		{sim.PlantRefusedConnect, check.Refused, "connect-bad-user-name-or-password", analyze.SeverityError, n, "password", check.ReconnectLoop},
		{sim.PlantRefusedConnect, check.ReconnectLoop, "refused", analyze.SeverityWarning, n, "6 times in 5 s", check.Refused},
		{sim.PlantLostSession, check.LostSession, "not-subscribed", analyze.SeverityError, n, "clean flag", ""},
		{sim.PlantReconnectLoop, check.ReconnectLoop, "broken", analyze.SeverityWarning, n, "500 ms each with pauses of 500 ms", ""},
		{sim.PlantReusedID, check.PacketID, "client-reuses", analyze.SeverityError, n, "MQTT 3.1.1 [MQTT-2.3.1-2]", ""},
		{sim.PlantStrayAck, check.PacketID, "client-stray-ack", analyze.SeverityWarning, n, "MQTT 5 [MQTT-2.2.1-5]", ""},
		{resends(4), check.Redelivery, "resent-often", analyze.SeverityWarning, n, "4 more times", check.Duplicate},
		{resends(5), check.Redelivery, "resent-while-connected", analyze.SeverityWarning, 4 * n, "MQTT-4.4.0-1", check.Duplicate},
		{sim.PlantPoisonMessage, check.ReconnectLoop, "poison-message", analyze.SeverityError, n, "packet too large", "*"},
		{sim.PlantGap, check.TraceGap, "missing-packets", analyze.SeverityInfo, n, "6 gaps", ""},
	} {
		cfg := amongHealthy(tracefmt.ShowsCloses, func(s *sim.Script) { c.plant(s, id, n) })
		d := diagnosisOf(t, sim.New(cfg), analyze.Options{})
		f := findingOf(d, c.kind, c.cause)
		if f.Count != c.count || f.Severity != c.severity || !slices.Equal(f.Clients, []string{id}) || !strings.Contains(f.Text+f.Statement, c.words) {
			t.Errorf("%s/%s: %v, %d times, %q: %s %s\nall: %q", c.kind, c.cause, f.Severity, f.Count, f.Clients, f.Text, f.Statement, faultsOf(d))
			continue
		}
		if c.cause == "paused" && f.Statement != "" {
			t.Errorf("answers that came late break no rule, but the finding cites %s", f.Statement)
		}
		for _, other := range d.Findings[:d.Count(analyze.SeverityWarning)] {
			if other.Kind != c.kind && other.Kind != c.also && c.also != "*" || !slices.Equal(other.Clients, f.Clients) {
				t.Errorf("%s/%s also gives %s: %s", c.kind, c.cause, other.Kind, other.Text)
			}
		}
		shown := keepRun(t, applySpec(t, sim.New(cfg), f.Packets))
		if !slices.ContainsFunc(shown.events, func(e tracefmt.Event) bool { return shown.sources[e.Source].Locate(e.Pos) == f.Evidence[0] }) {
			t.Errorf("%s/%s: %s does not show %s", c.kind, c.cause, f.Packets, f.Evidence[0])
		}
	}
}

func TestCausesAreToldApart(t *testing.T) {
	connect := func(at, settings, answer string) string {
		return at + " a c in CONNECT " + settings + "\n" + at + " a c out CONNACK reason_code=0 " + answer + "\n"
	}
	const (
		clean, kept = "version=4 clean=true keep_alive=20", "version=5 clean=false session_expiry=60"
		publish     = " a c in PUBLISH qos=0 topic=t\n"
		subscribe   = " a c in SUBSCRIBE packet_id=1 topic=t\n"
		lost        = "2s a c - CLOSED cause=lost\n"
		end         = "200s a z in PINGREQ\n200s a z out PINGRESP\n"
	)
	wire, recording := tracefmt.ShowsCloses|tracefmt.Wire, tracefmt.Selective|tracefmt.SomeTopics
	for _, c := range []struct {
		traits              tracefmt.Traits
		want, words, script string
	}{
		{wire, "stuck-flow/broker-owes", "for PUBACK", "1s a c in PUBLISH packet_id=1 qos=1 topic=t\n"},
		{recording, "stuck-flow/silent", "not heard again", "1s a c out PUBLISH packet_id=1 qos=1 topic=t\n1s a d in PUBACK packet_id=1\n"},
		{wire, "takeover/repeated", "3 times", connect("1s", clean, "") + connect("2s", clean, "") + connect("3s", clean, "") + connect("4s", clean, "")},
		{recording, "takeover/shared-id", "keep-alive 20 s", connect("1s", clean, "") + connect("2s", kept, "") + connect("3s", clean, "") + connect("4s", kept, "")},
		{wire, "keep-alive/early-timeout", "only 5 s after", connect("1s", clean, "") + "4s" + publish + "9s a c - CLOSED cause=keep_alive\n"},
		{wire, "keep-alive/timeout", "MQTT-3.1.2-23", connect("1s", clean, "") + "31s a c - CLOSED cause=broker_closed\n"},
		{wire, "keep-alive/overdue", "at most for 40 s", connect("1s", clean, "") + "41s" + publish},
		{wire, "keep-alive/ping-unanswered", "MQTT 3.1.1 [MQTT-3.12.4-1], MQTT 5", "1s a c in PINGREQ\n"},
		{wire, "refused/close-on-publish", "2 connections", connect("1s", clean, "") + "2s" + publish + "2s a c - CLOSED cause=broker_closed\n" +
			connect("3s", clean, "") + "4s" + publish + "4s a c - CLOSED cause=broker_closed\n"},
		{wire, "refused/subscribe-not-authorized", "to t", "1s" + subscribe + "1s a c in DENIED topic=t cause=not_authorized\n"},
		{wire, "lost-session/not-subscribed", "had expired", connect("1s", kept, "") + "1s" + subscribe + lost + connect("70s", kept, "session_present=false")},
		{wire, "lost-session/subscribed-late", "the broker no longer had", connect("1s", kept, "") + "1s" + subscribe + lost +
			connect("9s", kept, "session_present=false") + "30s" + subscribe},
		{wire, "packet-id/client-reuses", "(id 4)", "1s a c out PUBREC packet_id=4 reason_code=145\n"},
		{wire, "clock-skew/time-zone", "--shift b=-2h0m0s", "1s" + publish + end + "7202s b d in PUBLISH qos=0 topic=u\n7399s b d in PUBLISH qos=0 topic=u\n"},
	} {
		if !strings.Contains(c.script, end) {
			c.script += end
		}
		d := diagnosisOf(t, tracetest.Stream(t, tracefmt.Source{Traits: c.traits}, c.script), analyze.Options{})
		if d.Count(analyze.SeverityWarning) != 1 {
			t.Errorf("%s: %q", c.want, faultsOf(d))
		} else if f := d.Findings[0]; string(f.Kind)+"/"+f.Cause != c.want || !strings.Contains(f.Text+f.Statement+f.Advice, c.words) {
			t.Errorf("%s: %+v", c.want, f)
		}
	}
}

func TestStormIsFound(t *testing.T) {
	cfg := sim.Config{Quiet: time.Minute, Script: func(s *sim.Script) {
		sim.PlantMoves(s, "early", 1)
		sim.PlantStorm(s, "meter", 300)
	}}
	f := findingOf(diagnosisOf(t, sim.New(cfg), analyze.Options{}), check.ReconnectLoop, "storm")
	if f.Count != 300 || f.Severity != analyze.SeverityWarning || !strings.Contains(f.Text, "refused 150") {
		t.Errorf("%+v", f)
	}
}

func TestLookalikesStayQuiet(t *testing.T) {
	const sec, ms = time.Second, time.Millisecond
	const recording = tracefmt.Selective | tracefmt.SomeClients | tracefmt.SomeTopics
	one, two := sim.Message{Topic: "t", QoS: 1}, sim.Message{Topic: "t", QoS: 2}
	clean, kept, resumed := sim.Session{Clean: true}, sim.Session{Expiry: time.Hour}, sim.Session{Expiry: time.Hour, Present: true}
	repeat := func(n int, period time.Duration, do func(at time.Duration, i int)) {
		for i := range n {
			do(sec+time.Duration(i)*period, i)
		}
	}
	note := func(h tracefmt.Head) tracefmt.Event {
		h.Flags |= tracefmt.HasID | tracefmt.HasReason
		return tracefmt.Event{Head: h}
	}
	for _, c := range []struct {
		name   string
		kind   check.Kind
		traits tracefmt.Traits
		hide   tracefmt.TypeSet
		script func(*sim.Client)
	}{
		{"acknowledgements not recorded", check.StuckFlow, recording, tracefmt.SetOf(tracefmt.Puback), func(c *sim.Client) {
			c.Deliver(sec, one).Complete(ms)
		}},
		{"offline with a flow open", check.StuckFlow, tracefmt.ShowsCloses, 0, func(c *sim.Client) {
			c.Connect(0, sim.Session{Expiry: time.Hour, ReceiveMax: 1})
			f := c.Deliver(sec, one)
			c.Close(2*sec, tracefmt.CauseLost)
			c.Connect(60*sec, sim.Session{Expiry: time.Hour, ReceiveMax: 1, Present: true})
			f.Ack(61*sec, tracefmt.Puback, 0)
			c.Deliver(62*sec, one)
			c.Close(63*sec, tracefmt.CauseLost)
		}},
		{"full but draining", check.StuckFlow, 0, 0, func(c *sim.Client) {
			c.Connect(0, sim.Session{Clean: true, ReceiveMax: 12})
			repeat(12, 0, func(at time.Duration, i int) { c.Deliver(at, one).Complete(time.Duration(i+1) * sec) })
			repeat(30, sec, func(at time.Duration, _ int) { c.Deliver(at+sec+ms, one).Complete(12*sec - ms) })
		}},
		{"a device replaces its own dead socket", check.Takeover, tracefmt.ShowsCloses, 0, func(c *sim.Client) {
			repeat(6, 50*sec, func(at time.Duration, i int) {
				c.Connect(at, sim.Session{Clean: true, Peer: fmt.Sprintf("192.0.2.%d:%d", i%2, 4000+i)})
			})
		}},
		{"closes not recorded, new address each time", check.Takeover, recording, 0, func(c *sim.Client) {
			repeat(9, sec, func(at time.Duration, i int) {
				c.Connect(at, sim.Session{Clean: true, Peer: fmt.Sprintf("192.0.2.%d:4000", i)})
			})
		}},
		{"any packet counts as a sign of life", check.KeepAlive, tracefmt.ShowsCloses, 0, func(c *sim.Client) {
			c.Connect(0, sim.Session{Clean: true, KeepAlive: 10 * sec})
			repeat(9, 10*sec, func(at time.Duration, _ int) { c.Deliver(at, one).Complete(ms) })
			c.Disconnect(85 * sec)
		}},
		{"keep-alive 0", check.KeepAlive, tracefmt.ShowsCloses, 0, func(c *sim.Client) {
			c.Connect(0, clean)
			c.Ping(300 * sec)
		}},
		{"server keep-alive", check.KeepAlive, tracefmt.ShowsCloses, 0, func(c *sim.Client) {
			c.Emit(0, tracefmt.Event{Head: tracefmt.Head{Type: tracefmt.Connect, Dir: tracefmt.In}, Attrs: tracefmt.Attrs{}.AddNum(tracefmt.KeyKeepAlive, 5)})
			c.Emit(0, tracefmt.Event{Head: tracefmt.Head{Type: tracefmt.Connack, Dir: tracefmt.Out}, Attrs: tracefmt.Attrs{}.AddNum(tracefmt.KeyKeepAlive, 60)})
			c.Ping(59 * sec)
		}},
		{"pings filtered", check.KeepAlive, tracefmt.ShowsCloses, tracefmt.SetOf(tracefmt.Pingreq), func(c *sim.Client) {
			c.Connect(0, sim.Session{Clean: true, KeepAlive: 10 * sec})
			repeat(9, 9*sec, func(at time.Duration, _ int) { c.Ping(at) })
			c.Disconnect(80 * sec)
		}},
		{"codes that mean success", check.Refused, 0, 0, func(c *sim.Client) {
			c.Connect(0, clean)
			c.SubscribeAnswered(sec, "a", 2, 1)
			c.Publish(2*sec, one).Ack(2*sec+ms, tracefmt.Puback, 0x10)
			c.Kick(3*sec, 0x8B)
		}},
		{"a balancer's probes", check.Refused, tracefmt.ShowsCloses, 0, func(c *sim.Client) {
			repeat(9, sec, func(at time.Duration, _ int) { c.Close(at, tracefmt.CauseClientClosed) })
		}},
		{"session present", check.LostSession, tracefmt.ShowsCloses, 0, func(c *sim.Client) {
			c.Connect(0, kept)
			c.Subscribe(sec, "a", 1)
			c.Disconnect(2 * sec)
			c.Connect(3*sec, resumed)
		}},
		{"publishes only", check.LostSession, tracefmt.ShowsCloses, 0, func(c *sim.Client) {
			c.Connect(0, clean)
			c.Disconnect(2 * sec)
			c.Connect(3*sec, clean)
		}},
		{"unsubscribed first", check.LostSession, tracefmt.ShowsCloses, 0, func(c *sim.Client) {
			c.Connect(0, clean)
			c.Subscribe(sec, "a", 1)
			c.Emit(2*sec, tracefmt.Event{Head: tracefmt.Head{Type: tracefmt.Unsubscribe, Dir: tracefmt.In}, Topic: "a"})
			c.Disconnect(3 * sec)
			c.Connect(4*sec, clean)
		}},
		{"subscribes before CONNACK", check.LostSession, tracefmt.ShowsCloses, 0, func(c *sim.Client) {
			repeat(3, 30*sec, func(at time.Duration, _ int) {
				c.Connect(at, clean)
				c.Subscribe(at+time.Microsecond, "a", 1)
				c.Disconnect(at + 25*sec)
			})
		}},
		{"connects, publishes and leaves by design", check.ReconnectLoop, tracefmt.ShowsCloses, 0, func(c *sim.Client) {
			repeat(20, sec, func(at time.Duration, i int) {
				c.Connect(at, clean)
				if c.Publish(at+ms, one).Complete(ms); i%2 == 0 {
					c.Disconnect(at + 5*ms)
				} else {
					c.Close(at+5*ms, tracefmt.CauseClientClosed)
				}
			})
		}},
		{"takeovers", check.ReconnectLoop, tracefmt.ShowsCloses, 0, func(c *sim.Client) {
			repeat(20, sec, func(at time.Duration, _ int) { c.Connect(at, clean) })
		}},
		{"an acknowledgement at the trace's start", check.PacketID, 0, 0, func(c *sim.Client) {
			c.Emit(sec, note(tracefmt.Head{Type: tracefmt.Puback, Dir: tracefmt.In, PacketID: 5}))
		}},
		{"both directions, fast reuse and wrap", check.PacketID, 0, 0, func(c *sim.Client) {
			c.Connect(0, clean)
			for i, id := range []uint16{65535, 65535, 1} {
				m, at := sim.Message{Topic: "t", QoS: 2, ID: id}, time.Duration(1+3*i)*ms
				c.Publish(at, m).Complete(3 * ms)
				c.Deliver(at, m).Complete(3 * ms)
			}
		}},
		{"PUBREL again after a reconnect", check.PacketID, tracefmt.ShowsCloses, 0, func(c *sim.Client) {
			c.Connect(0, kept)
			c.Publish(sec, two).Complete(3 * ms)
			c.Close(2*sec, tracefmt.CauseLost)
			c.Connect(3*sec, resumed)
			c.Emit(4*sec, note(tracefmt.Head{Type: tracefmt.Pubrel, Dir: tracefmt.In, PacketID: 1}))
			c.Emit(4*sec, note(tracefmt.Head{Type: tracefmt.Pubcomp, Dir: tracefmt.Out, PacketID: 1, Reason: 0x92}))
		}},
		{"a resend after a reconnect", check.Redelivery, tracefmt.ShowsCloses, 0, func(c *sim.Client) {
			c.Connect(0, kept)
			f := c.Deliver(sec, one)
			c.Close(2*sec, tracefmt.CauseLost)
			c.MoveTo(1).Connect(3*sec, resumed)
			f.Resend(4*sec).Ack(5*sec, tracefmt.Puback, 0)
		}},
	} {
		cfg := amongHealthy(c.traits, func(s *sim.Script) { c.script(s.Client("device", 0)) })
		cfg.Hide = c.hide
		d := diagnosisOf(t, sim.New(cfg), analyze.Options{})
		for _, f := range d.Findings {
			if f.Kind == c.kind && (f.Severity > analyze.SeverityInfo || c.kind != check.Takeover) {
				t.Errorf("%s: %s %s/%s: %s", c.name, f.Severity, f.Kind, f.Cause, f.Text)
			}
		}
	}
}

func TestClockOffsetIsBoundedAndItsShiftMendsIt(t *testing.T) {
	for _, ahead := range []time.Duration{5 * time.Second, time.Hour} {
		cfg := sim.Config{Nodes: 2, Quiet: time.Second, Ahead: []time.Duration{0, ahead}, Script: func(s *sim.Script) { sim.PlantMoves(s, "van", 3) }}
		run := keepRun(t, sim.New(cfg))
		d := diagnosisOf(t, run.stream(), analyze.Options{})
		i := slices.IndexFunc(d.Findings, func(f analyze.Finding) bool { return f.Kind == check.ClockSkew })
		if i < 0 {
			t.Fatalf("%v ahead: %q", ahead, faultsOf(d))
		}
		node, by, _ := strings.Cut(strings.TrimPrefix(d.Findings[i].Advice, "Run again with --shift "), "=")
		shift, err := time.ParseDuration(by)
		if gap := map[string]time.Duration{run.sources[0].Node: shift - ahead, run.sources[1].Node: shift + ahead}[node]; err != nil || gap.Abs() > 1250*time.Millisecond {
			t.Errorf("%v ahead: %s %s", ahead, d.Findings[i].Text, d.Findings[i].Advice)
		}
		mended := run.merged(merge.Options{Shift: map[string]time.Duration{node: shift}})
		if faults := faultsOf(diagnosisOf(t, mended, analyze.Options{})); len(faults) > 0 {
			t.Errorf("%v ahead, after --shift %s=%v: %q", ahead, node, shift, faults)
		}
	}
}

func TestTroublesOfOneSource(t *testing.T) {
	run := keepRun(t, sim.New(sim.Config{Messages: 3000, Rate: 10}))
	node := run.sources[0].Node
	within := func(e tracefmt.Event, from, to time.Duration) bool {
		return e.Source == 0 && e.Time >= sim.Start.Add(from) && e.Time < sim.Start.Add(to)
	}
	without := func(from, to time.Duration) []tracefmt.Event {
		return slices.DeleteFunc(slices.Clone(run.events), func(e tracefmt.Event) bool { return within(e, from, to) })
	}
	stepped := slices.Clone(run.events)
	for i, e := range stepped {
		if within(e, 2*time.Minute, time.Hour) {
			stepped[i].Time = e.Time.Add(-5 * time.Second)
		}
	}
	for _, c := range []struct {
		kind   check.Kind
		cause  string
		events []tracefmt.Event
	}{
		{check.ClockSkew, "step-back", stepped},
		{check.TraceGap, "silent-node", without(2*time.Minute, 3*time.Minute)},
		{check.TraceGap, "ends-early", without(3*time.Minute, time.Hour)},
	} {
		d := diagnosisOf(t, tracefmt.FromEvents(run.sources, c.events), analyze.Options{})
		if f := findingOf(d, c.kind, c.cause); f.Count != 1 || !slices.Equal(f.Clients, []string{node}) {
			t.Errorf("%s: %+v", c.cause, d.Findings)
		}
	}
}

// A CONNECT with no keys may have had the clean flag, which frees every packet id.
func TestAReconnectOfUnknownKindProvesNoViolation(t *testing.T) {
	const before = `0s a c out PUBLISH packet_id=1 qos=1 topic=old
		1s a c in CONNECT
		1s a c out CONNACK
		`
	for _, id := range []string{"1", "2"} {
		after := strings.ReplaceAll("60s a c out PUBLISH packet_id=N qos=1 topic=new\n60s a c in PUBACK packet_id=N", "=N", "="+id)
		d := diagnosisOf(t, tracetest.Stream(t, tracefmt.Source{Traits: tracefmt.Selective}, before+after), analyze.Options{})
		if f := findingOf(d, check.StuckFlow, "not-resumed"); f.Count != 1 || f.Certainty != analyze.Suspected || d.Count(analyze.SeverityWarning) != 1 {
			t.Errorf("next id %s: %q", id, faultsOf(d))
		}
	}
}

func TestClocksApartMakeNoSlowConsumer(t *testing.T) {
	for _, offset := range []time.Duration{-3 * time.Second, 3 * time.Second} {
		var published, delivered strings.Builder
		at := 5 * time.Second
		for i := 1; i < 200; i++ {
			at += time.Duration(i*i%97) * 10 * time.Millisecond
			const exchange = "%[1]v %[2]s PUBLISH packet_id=%[4]d qos=1 topic=t/%[5]d\n%[1]v %[3]s PUBACK packet_id=%[4]d\n"
			fmt.Fprintf(&published, exchange, at, "a pub in", "a pub out", i, i%3)
			fmt.Fprintf(&delivered, exchange, at+offset, "b sub out", "b sub in", i, i%3)
		}
		like := tracefmt.Source{Traits: tracefmt.Selective, Resolution: time.Millisecond}
		d := diagnosisOf(t, merge.Streams(merge.Options{}, tracetest.Stream(t, like, published.String()), tracetest.Stream(t, like, delivered.String())), analyze.Options{})
		if f := findingOf(d, check.SlowConsumer, "backlog"); f.Count > 0 && f.Severity != analyze.SeverityInfo {
			t.Errorf("%v apart: %v: %s", offset, f.Severity, f.Text)
		}
	}
}
