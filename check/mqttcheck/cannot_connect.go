package mqttcheck

import (
	"cmp"
	"fmt"
	"net/netip"
	"strings"
	"time"

	"github.com/msgtrace/msgtrace/check"
	"github.com/msgtrace/msgtrace/evidence"
	"github.com/msgtrace/msgtrace/internal/base/spell"
	"github.com/msgtrace/msgtrace/observe"
	"github.com/msgtrace/msgtrace/session"
	"github.com/msgtrace/msgtrace/tracefmt"
)

const (
	// leastTries is how often an address must fail to be a client and not a passing scanner.
	leastTries = 3
	// probeStep divides the usual periods of health probes. Clients mostly retry sooner, or back off.
	probeStep = 10 * time.Second
)

// failedSockets finds sockets and bridges that never become a connection, by address.
// A socket that is closed without a word is what a health probe leaves, and is passed over.
type failedSockets struct {
	conns    *observe.Connections
	cases    originCases[string, failedSocket]
	failed   int64
	accepted int64
}

type failedSocket struct {
	failure *failure
	words   string // of the first
	farEnd  string // of a bridge
	// periodic counts those that came a multiple of probeStep after the one before.
	periodic int64
	// acceptedBefore counts the connections of all clients up to the last.
	acceptedBefore int64
}

// failure is one way not to connect, in words. text follows who and how often.
type failure struct{ cause, title, text, advice string }

var failures = map[tracefmt.Cause]*failure{
	tracefmt.CauseNotMQTT: {
		"not-mqtt", "Clients speak another protocol on the MQTT port", "what it sent was not MQTT",
		"Match the client's scheme to the listener: mqtt://, mqtts://, ws:// and wss:// each need a port of their own.",
	},
	tracefmt.CauseProtocol: {
		"bad-first-packet", "The broker cannot read a client's first packet", "its first packet was not a CONNECT that the broker can read",
		"This is mostly TLS, WebSocket or HTTP on a plain MQTT port. Otherwise check the client's MQTT version and CONNECT.",
	},
	tracefmt.CauseTooLarge: {
		"first-packet-too-large", "A client's first packet is too large", "its first packet was over the broker's size limit",
		"TLS or HTTP on a plain MQTT port reads as a huge packet. Otherwise look at the size of the will.",
	},
	tracefmt.CauseKeepAlive: {
		"silent", "Sockets are opened and stay silent", "its socket timed out before a CONNECT was read",
		"Look for a client or a broker that hangs, a TLS handshake that stalls, or a network that loses large packets.",
	},
	tracefmt.CauseLost: {
		"socket-error", "Sockets fail before they log in", "the socket failed before a CONNECT was accepted",
		"Mosquitto before 2.0 logs a refused login, a wrong protocol and a health probe alike. Set log_type all to see a CONNACK.",
	},
	tracefmt.CauseQuota: {
		"too-many-connections", "The broker has no room for more connections", "the listener was at its limit of connections",
		"Raise the listener's limit, or find the clients that leave connections open.",
	},
	tracefmt.CauseNotAuthorized: {
		"address-denied", "The broker turns sockets away", "its address or origin is not allowed",
		"Check the listener's rules for addresses and WebSocket origins.",
	},
	tracefmt.CauseNoAnswer: {
		"no-answer", "Attempts to connect get no answer", "no attempt was answered",
		"Check the address and port, the firewall, that the broker runs, and whether it expects TLS.",
	},
}

func newFailedSockets(s *check.Shared) check.Check {
	k := &failedSockets{conns: s.Connections()}
	k.conns.OnEvent(tracefmt.SetOf(tracefmt.Closed), k.closed)
	k.conns.OnChange(func(*observe.Event, *session.Change) { k.accepted++ }, session.Connected)
	return k
}

func (k *failedSockets) closed(e *observe.Event) {
	cause := e.Attrs.Cause()
	if !e.Selected || cause == tracefmt.CauseNoConnect || !e.NeverConnected() {
		return
	}
	words := e.Attrs.Text(tracefmt.KeyText)
	how := failures[cause]
	if cause == tracefmt.CauseTLS {
		how = tlsFailure(words, e.Dir)
	}
	name := observe.Origin(k.conns.Client(e.Session), e.Peer)
	// A bridge's far end is another broker, so an outage of this one explains nothing.
	c := k.cases.get(name, either(cause == tracefmt.CauseNoAnswer && e.IsBridge(), "bridge-", "")+how.cause)
	if c.Count == 0 {
		c.detail = failedSocket{failure: how, words: strings.Clone(words), farEnd: strings.Clone(either(e.IsBridge(), e.Peer, ""))}
	} else if pause, timed := e.Time.Since(c.Last); timed && isProbePeriod(pause) {
		c.detail.periodic++
	}
	c.AddMany(e.Count(), e.Time, e.Place)
	c.detail.acceptedBefore = k.accepted
	k.failed += e.Count()
}

func isProbePeriod(pause time.Duration) bool {
	period := pause.Round(probeStep)
	return period > 0 && (pause-period).Abs() <= time.Second
}

func (k *failedSockets) Report(r *check.Report) {
	tries := map[string]int64{}
	for name, c := range k.cases.all {
		tries[name] += c.Count
	}
	for name, c := range k.cases.all {
		d := &c.detail
		f := statedWarning(check.CannotConnect, name, c.cause, &c.Occurrences)
		f.Packets = packetsAround(&f, tracefmt.Closed)
		f.Title, f.Advice, f.Unit = d.failure.title, d.failure.advice, "attempt"
		f.Severity = warningIf(tries[name] >= leastTries || k.failed > k.accepted)
		who := cmp.Or(name, "Clients whose address is not logged")
		if d.farEnd != "" {
			who = "The bridge to " + d.farEnd
		}
		f.Text = fmt.Sprintf("%s failed to connect %s: %s.", who, spell.Times(c.Count), d.failure.text)
		switch wire := r.Info.Sources[c.Places[0].Source].Has(tracefmt.Wire); {
		case wire:
			f.Certainty = evidence.Proved
			if d.failure == failures[tracefmt.CauseNoAnswer] && d.acceptedBefore < k.accepted {
				f.Severity = check.Info
				f.Text += " The broker took connections again later."
			}
		case d.failure == failures[tracefmt.CauseLost]:
			f.Certainty = evidence.Suspected
			if looksLikeProbe(name, c) {
				f.Severity = check.Info
				f.Text += " It comes as a health probe does."
			}
		case d.failure == failures[tracefmt.CauseNoAnswer]:
			f.Certainty = evidence.Suspected
			f.Severity = warningIf(tries[name] > 1 || k.accepted == 0)
			f.Text = fmt.Sprintf("%s failed %s, soon after it began to connect and with no sign of an answer.", who, spell.Times(c.Count))
		}
		f.Text += quoted(d.words)
		r.Add(f)
	}
}

// looksLikeProbe reports whether sockets come from the broker's own machine, or keep to a probe's period.
func looksLikeProbe(name string, c *originCase[string, failedSocket]) bool {
	address, err := netip.ParseAddr(name)
	return err == nil && address.IsLoopback() || c.Count >= leastTries && c.detail.periodic*10 >= (c.Count-1)*8
}
