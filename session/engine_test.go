package session_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/msgtrace/msgtrace/internal/tracetest"
	"github.com/msgtrace/msgtrace/session"
	"github.com/msgtrace/msgtrace/tracefmt"
)

var kindNames = map[session.Kind]string{
	session.Requested: "requested", session.Refused: "refused", session.Connected: "connected", session.Noticed: "noticed",
	session.Amended: "amended", session.Moved: "moved", session.Disconnected: "disconnected", session.Explained: "explained",
	session.Disordered: "disordered", session.Ended: "ended", session.Revived: "revived", session.Subscribed: "subscribed",
	session.Renewed: "renewed", session.Granted: "granted", session.Rejected: "rejected", session.Unsubscribed: "unsubscribed",
	session.Restored: "restored", session.Answered: "answered",
}

var endNames = map[session.End]string{
	session.WithConnection: "with-connection", session.CleanStart: "clean-start", session.Expired: "expired",
	session.Forgotten: "forgotten", session.NotPresent: "not-present", session.Presumed: "presumed",
	session.TimedOut: "timed-out", session.Doubted: "doubted",
}

func follow(t *testing.T, source tracefmt.Source, script string, each func(client string, change *session.Change)) {
	t.Helper()
	engine, events := session.NewEngine(true), tracetest.Stream(t, source, script)
	take := func(account *session.Account) {
		for i := range account.Changes {
			each(account.Client(account.Changes[i].Session), &account.Changes[i])
		}
	}
	for b := range tracefmt.Batches(events) {
		marks := make([]session.Mark, b.Len())
		for row, h := range b.Head {
			if h.Dir == tracefmt.In {
				marks[row] = 1
			}
		}
		take(engine.Follow(b, marks))
	}
	take(engine.Finish(events.Info()))
}

func spell(change *session.Change) string {
	word := kindNames[change.Kind]
	if filter := change.Subscription.Filter; filter != "" {
		word += ":" + filter
	}
	if change.Kind == session.Ended {
		word += ":" + endNames[change.End]
	}
	if change.Replaces {
		word += "+replaces"
	}
	return word
}

// connects spells a CONNECT of the client c and its CONNACK.
func connects(at, node, settings string, present bool) string {
	return fmt.Sprintf("%s %s c in CONNECT %s\n%[1]s %[2]s c out CONNACK reason_code=0 session_present=%[4]t\n", at, node, settings, present)
}

const (
	clean4   = "version=4 clean=true"
	kept4    = "version=4 clean=false"
	minute5  = "version=5 clean=false session_expiry=60"
	hasX     = "1s a c in SUBSCRIBE packet_id=1 filter=x options=1\n1s a c out SUBACK packet_id=1 code=1\n"
	leaves   = "10s a c - CLOSED cause=lost\n"
	hourGone = "1h a other in PINGREQ\n"
)

// Each script is a setup, whose changes are passed over, and then the events under test.
// The expected changes follow MQTT 3.1.1 and 5, sections 3.1.2.4, 3.1.4, 3.2.2, 3.8.4 and 3.14.2.
func TestChanges(t *testing.T) {
	var (
		log     = tracefmt.Source{Traits: tracefmt.ShowsCloses}
		capture = tracefmt.Source{Traits: tracefmt.ShowsCloses | tracefmt.Wire}
		chosen  = tracefmt.Source{Traits: tracefmt.Selective}
		kept    = connects("0s", "a", kept4, false)
		timed   = connects("0s", "a", minute5, false)
	)
	for _, tc := range []struct {
		name                string
		source              tracefmt.Source
		setup, script, want string
	}{
		{"a clean session ends with its connection", log, connects("0s", "a", clean4, false) + hasX, leaves, "disconnected unsubscribed:x ended:with-connection"},
		{"so does one with no expiry", capture, connects("0s", "a", "version=5 clean=false session_expiry=0", false), leaves, "disconnected ended:with-connection"},
		{"a persistent one is resumed", log, kept + hasX, leaves + hourGone + connects("2h", "b", kept4, true), "disconnected requested connected"},
		{"a clean start ends it", log, kept + hasX + leaves, connects("20s", "a", clean4, false), "requested unsubscribed:x ended:clean-start connected"},
		{"the broker forgets it", log, kept + leaves, connects("20s", "a", kept4, false), "requested ended:forgotten connected"},
		{"the broker forgets it before its expiry", capture, timed + leaves, connects("20s", "a", minute5, false), "requested ended:forgotten connected"},
		{"nothing shows why it is gone", log, "", kept, "requested ended:not-present connected"},
		{"MQTT 3.1 has no Session Present", log, kept + leaves, connects("20s", "a", "version=3 clean=false", false), "requested connected"},
		{"so with no version the end is in doubt", log, kept + leaves, connects("20s", "a", "clean=false", false), "requested ended:doubted connected"},
		{
			"a log hides the expiry of a clean start", log, connects("0s", "a", "version=5 clean=true", false) + hasX,
			leaves + connects("20s", "a", "version=5 clean=false", true),
			"disconnected unsubscribed:x ended:presumed requested revived restored:x connected",
		},

		{"the timer runs out", capture, timed + hasX + leaves, hourGone, "unsubscribed:x ended:timed-out"},
		{"not within its last second", capture, timed + leaves, "70.5s a other in PINGREQ\n", ""},
		{"not by another node's clock", capture, timed + leaves, "1h b other in PINGREQ\n", ""},
		{"not if the client is back", capture, timed + leaves + connects("20s", "b", minute5, true), hourGone, ""},
		{"nor if no CONNACK shows that", chosen, "0s a c in CONNECT " + minute5 + "\n10s a c in DISCONNECT\n20s b c in CONNECT " + minute5 + "\n", hourGone, "connected"},
		{"it starts again with each close", capture, timed + leaves + connects("50s", "a", minute5, true) + "60s a c - CLOSED\n", "100s a other in PINGREQ\n", ""},
		{"the CONNACK confirms the expiry", capture, timed + leaves + hourGone, connects("2h", "a", minute5, false), "requested ended:expired connected"},
		{"or takes it back", capture, timed + leaves + hourGone, connects("2h", "a", minute5, true), "requested revived connected"},
		{"a DISCONNECT sets the expiry", capture, timed, "5s a c in DISCONNECT session_expiry=0\n", "disconnected ended:with-connection"},
		{"but not from 0", capture, connects("0s", "a", "version=5 clean=true session_expiry=0", false), "5s a c in DISCONNECT session_expiry=60\n", "disconnected ended:with-connection"},
		{
			"the broker's expiry counts", capture, "0s a c in CONNECT " + minute5 + "\n0s a c out CONNACK reason_code=0 session_expiry=7200\n" + leaves,
			hourGone, "",
		},
		{"the broker says that it expired", log, kept + leaves, "1h a c - EXPIRED\n", "ended:expired"},
		{"too late to be of this session", log, kept, "1h a c - EXPIRED\n", ""},

		{"a takeover", log, kept, connects("5s", "a", kept4, true) + "5s a c - CLOSED cause=takeover\n", "requested connected+replaces explained"},
		{"a takeover ends a clean session", log, connects("0s", "a", clean4, false), connects("5s", "a", kept4, false), "requested ended:expired connected+replaces"},
		{"a close after a goodbye", log, kept, "5s a c in DISCONNECT\n5s a c - CLOSED\n", "disconnected explained"},
		{"a refusal spares the live connection", log, kept, "5s a c in CONNECT " + clean4 + "\n5s a c out CONNACK reason_code=5\n5s a c - CLOSED\n", "requested refused+replaces"},
		{"traffic with no CONNECT", chosen, "", "1s a c in PINGREQ\n2s b c in PINGREQ\n", "noticed moved"},
		{"a late line is no new connection", log, kept + leaves, "10.5s a c out PINGRESP\n", ""},
		{"a goodbye on the node that it has left", chosen, kept + connects("5s", "b", kept4, true), "6s a c in DISCONNECT\n", "disordered explained"},
		{"a CONNACK after the traffic", chosen, "", "0s a c in CONNECT " + kept4 + "\n0s a c in PINGREQ\n0s a c out CONNACK reason_code=0 session_present=true\n", "requested connected amended"},
		{"the last CONNECT, where none is answered", chosen, "", "0s a c in CONNECT " + kept4 + "\n", "requested connected"},

		{"a restart", log, kept, "5s a - - RESTART\n" + connects("9s", "a", kept4, true), "disconnected requested connected"},
		{"of another node", log, kept, "5s b - - RESTART\n", ""},
		{"of the node that it moved to", log, "0s b - - RESTART\n" + kept + leaves + connects("20s", "b", kept4, true), "30s b - - RESTART\n", "disconnected"},
		{"in a source that shows no closes", chosen, kept, "5s a - - RESTART\n6s a - - RESTART\n", "disconnected"},

		{"subscribing again", log, kept + hasX, hasX, "renewed:x answered granted:x"},
		{"unsubscribing", log, kept + hasX, "2s a c in UNSUBSCRIBE packet_id=2 filter=x\n2s a c out UNSUBACK packet_id=2\n", "unsubscribed:x answered"},
		{
			"SUBACKs go by packet id", log, kept + "1s a c in SUBSCRIBE packet_id=1 filter=x\n1s a c in SUBSCRIBE packet_id=2 filter=y\n",
			"2s a c out SUBACK packet_id=2 code=135\n2s a c out SUBACK packet_id=1 code=1\n", "answered unsubscribed:y rejected:y answered granted:x",
		},
		{
			"or else by order", log, kept + "1s a c in SUBSCRIBE filter=x\n1s a c in SUBSCRIBE filter=y\n",
			"2s a c out SUBACK code=128\n2s a c out SUBACK code=1\n", "answered unsubscribed:x rejected:x answered granted:y",
		},
		{
			"a code for each filter", log, kept + "1s a c in SUBSCRIBE packet_id=1 filter=x options=1 filter=y options=1\n",
			"2s a c out SUBACK packet_id=1 code=1 code=128\n", "answered granted:x unsubscribed:y rejected:y",
		},
		{"a refusal spares what is held", log, kept + hasX + "2s a c in SUBSCRIBE packet_id=2 filter=x\n", "2s a c out SUBACK packet_id=2 code=128\n", "answered rejected:x"},
		{"no answer to an earlier connection", log, kept + "1s a c in SUBSCRIBE filter=x\n" + leaves + connects("20s", "a", kept4, true), "21s a c out SUBACK code=1\n", ""},

		{
			"a SUBSCRIBE before the CONNACK outlasts a clean start", capture, kept + hasX + leaves + "20s a c in CONNECT " + clean4 + "\n",
			"20s a c in SUBSCRIBE packet_id=1 filter=x\n20s a c out CONNACK reason_code=0\n20s a c out SUBACK packet_id=1 code=1\n",
			"renewed:x unsubscribed:x subscribed:x ended:clean-start connected answered granted:x",
		},
		{
			"and a lost session", capture, kept + hasX + leaves + "20s a c in CONNECT " + kept4 + "\n",
			"20s a c in SUBSCRIBE packet_id=1 filter=x\n20s a c out CONNACK reason_code=0 session_present=false\n20s a c out SUBACK packet_id=1 code=1\n",
			"renewed:x unsubscribed:x subscribed:x ended:forgotten connected answered granted:x",
		},
		{
			"a refusal voids only what is new", capture, kept + hasX + leaves + "20s a c in CONNECT " + clean4 + "\n",
			"20s a c in SUBSCRIBE packet_id=1 filter=x options=1 filter=y options=1\n20s a c out CONNACK reason_code=5\n", "renewed:x subscribed:y unsubscribed:y refused",
		},
		{
			"also in a capture's first connection", capture, "",
			"0s a c in CONNECT " + clean4 + "\n0s a c in SUBSCRIBE packet_id=1 filter=x\n0s a c out CONNACK reason_code=5\n", "requested subscribed:x unsubscribed:x refused",
		},
		{
			"two sockets await their CONNACKs", capture, kept + leaves + "20s a c in CONNECT peer=h:1 " + clean4 + "\n25s a c in CONNECT peer=h:2 " + clean4 + "\n",
			"30s a c out CONNACK peer=h:1 reason_code=0\n30s a c out CONNACK peer=h:2 reason_code=0\n", "ended:clean-start connected ended:clean-start connected+replaces",
		},
		{
			"a CONNACK for a socket that is closed", capture, kept + leaves + "20s a c in CONNECT peer=h:1 " + kept4 + "\n25s a c - CLOSED peer=h:1 cause=client_closed\n",
			"30s a c out CONNACK peer=h:1 reason_code=0 session_present=true\n" + connects("40s", "a", kept4, true), "connected disconnected requested connected",
		},
		{
			"a CONNECT that got no answer shields nothing", capture,
			connects("0s", "a", "peer=h:1 "+clean4, false) + "0.5s a c in CONNECT peer=h:2 " + clean4 + "\n0.6s a c - CLOSED peer=h:2\n" + hasX,
			"9s a c - CLOSED peer=h:1\n", "disconnected unsubscribed:x ended:with-connection",
		},

		{
			"a filter's notes", chosen, "", "1s a c - NOTE session=online version=4 session_expiry=0\n2s a c - NOTE session=offline\n",
			"noticed amended disconnected ended:with-connection",
		},
	} {
		var words []string
		first := session.Event(strings.Count(tc.setup, "\n") + 1)
		follow(t, tc.source, tc.setup+tc.script, func(client string, change *session.Change) {
			if client == "c" && change.Event >= first {
				words = append(words, spell(change))
			}
		})
		if got := strings.Join(words, " "); got != tc.want {
			t.Errorf("%s:\n got %s\nwant %s", tc.name, got, tc.want)
		}
	}
}

func TestExpiryIsDatedAtItsDeadline(t *testing.T) {
	var ended tracefmt.Time
	follow(t, tracefmt.Source{}, connects("0s", "a", minute5, false)+leaves+hourGone, func(_ string, change *session.Change) {
		if change.End == session.TimedOut {
			ended = change.Time
		}
	})
	if want := tracefmt.Time(70 * time.Second); ended != want {
		t.Errorf("got %v, want %v", ended, want)
	}
}

func TestClustersKeepClientsApart(t *testing.T) {
	sessions := map[session.ID]bool{}
	follow(t, tracefmt.Source{}, "1s a c in PINGREQ cluster=x\n2s b c in PINGREQ cluster=y\n3s d c in PINGREQ cluster=x", func(_ string, change *session.Change) {
		sessions[change.Session] = true
	})
	if len(sessions) != 2 {
		t.Errorf("got the sessions %v, want two", sessions)
	}
}

func TestOnlyShownEndsAreCertain(t *testing.T) {
	for end, name := range endNames {
		if doubtful := end == session.Presumed || end == session.TimedOut || end == session.Doubted; end.Certain() == doubtful {
			t.Errorf("%s: certain is %t", name, end.Certain())
		}
	}
}

// A restart accepts the pending CONNECTs of a source without CONNACKs, while it goes through the connected clients.
func TestEachRestartCutsOffEveryClient(t *testing.T) {
	for clients := 1; clients <= 20; clients++ {
		script := "0s a - - RESTART\n"
		for i := range clients {
			script += fmt.Sprintf("1s a c%d in CONNECT %s\n", i, kept4)
			if i%2 == 1 {
				script += fmt.Sprintf("1s a c%d in PINGREQ\n", i)
			}
		}
		cutOff := 0
		follow(t, tracefmt.Source{Traits: tracefmt.ShowsCloses}, script+"2s a - - RESTART\n", func(_ string, change *session.Change) {
			if change.Kind == session.Disconnected {
				cutOff++
			}
		})
		if cutOff != clients {
			t.Errorf("%d of %d clients are cut off", cutOff, clients)
		}
	}
}
