package mqttcheck

import (
	"fmt"
	"strings"

	"github.com/msgtrace/msgtrace/check"
	"github.com/msgtrace/msgtrace/internal/base/spell"
	"github.com/msgtrace/msgtrace/observe"
	"github.com/msgtrace/msgtrace/session"
	"github.com/msgtrace/msgtrace/tracefmt"
)

const (
	// manyErrors is how many errors of a backend, or of no known meaning, make a warning.
	manyErrors = 10
	// maxWordings bounds the different words that are counted for one cause.
	maxWordings = 64
)

// brokerErrors finds what brokers log about their own health.
type brokerErrors struct {
	cases []*brokerError // in order of arrival
}

type brokerError struct {
	source tracefmt.SourceID
	cause  tracefmt.Cause
	observe.Occurrences
	// words are the commonest of an assorted cause, and otherwise the first in the latest run that has any.
	words    string
	wordings map[string]int64 // how often an assorted cause has each
	// Since the last occurrence, the broker has started again, or has accepted a connection.
	restarted, accepted bool
}

var brokerTroubles = map[tracefmt.Cause]struct{ title, text, advice string }{
	tracefmt.CauseStorage: {
		"The broker cannot save or restore its data", "failed to save or restore its data",
		"Sessions and retained messages may not outlive a restart. Check the owner of the data folder, and the free space.",
	},
	tracefmt.CauseListener: {
		"The broker cannot take connections on a port", "failed to take connections on a port",
		"Look for another broker on that port, such as a system service, and at the limit of open files.",
	},
	tracefmt.CauseConfig: {
		"The broker cannot use its configuration", "could not use a setting or a file",
		"Check the setting, and that the file exists and the broker's user may read it.",
	},
	tracefmt.CauseLocalOnly: {
		"The broker listens only on its own machine", "started in local-only mode",
		"No other machine or container can connect. Add a listener to the configuration, and a way to log in.",
	},
	tracefmt.CauseOverload: {
		"The broker raises alarms about its load", "raised an alarm about memory or processor time",
		"Compare the alarms' times with those of any trouble.",
	},
	tracefmt.CauseQueueFull: {
		"The broker kills connections that use too much memory", "killed a connection for its backlog or its memory",
		"Look for a subscriber that reads too slowly, which EMQX's conn_congestion alarms name, or for large messages. The limits are in force_shutdown.",
	},
	tracefmt.CauseBackend: {
		"The broker cannot use a database or webhook", "failed to use a database, webhook or other backend",
		"Those lines name it. Check that it is up, and its address and login. Logins and rules that depend on it may fail.",
	},
	tracefmt.CauseBrokerError: {"The broker logs errors", "logged an error", "Read those lines in the log."},
}

func newBrokerErrors(s *check.Shared) check.Check {
	k := new(brokerErrors)
	s.Connections().OnEvent(tracefmt.SetOf(tracefmt.Note, tracefmt.Restart), k.event)
	s.Connections().OnChange(k.connected, session.Connected)
	return k
}

func (k *brokerErrors) event(e *observe.Event) {
	cause := e.Attrs.Cause()
	if e.Type == tracefmt.Restart && cause != tracefmt.CauseAdmin {
		k.start(e)
	}
	// A note with a direction is about one connection, as a capture's of a full TCP window is.
	if e.Type != tracefmt.Note || e.Dir != 0 || cause == tracefmt.CauseUnknown || brokerTroubles[cause].title == "" || !e.Selected {
		return
	}
	c := k.caseOf(e.Source, cause)
	if words := e.Attrs.Text(tracefmt.KeyText); words != "" {
		c.addWords(words, e.Count())
	}
	c.restarted = false
	c.accepted = false
	c.AddMany(e.Count(), e.Time, e.Place)
}

// assorted reports whether the cause gathers errors that need have nothing in common.
func (c *brokerError) assorted() bool {
	return c.cause == tracefmt.CauseBrokerError || c.cause == tracefmt.CauseBackend
}

func (c *brokerError) addWords(words string, count int64) {
	words = strings.Clone(words)
	if !c.assorted() {
		if c.words == "" || c.restarted {
			c.words = words
		}
		return
	}
	if c.wordings[words] > 0 || len(c.wordings) < maxWordings {
		c.wordings[words] += count
	}
	if c.wordings[words] > c.wordings[c.words] {
		c.words = words
	}
}

// quote gives the words, and how many of the errors have them if not all do.
func (c *brokerError) quote() string {
	if n := c.wordings[c.words]; n > 0 && n < c.Count {
		return fmt.Sprintf(` The trace says "%s" %s.`, strings.TrimSuffix(c.words, "."), spell.Times(n))
	}
	return quoted(c.words)
}

func (k *brokerErrors) caseOf(source tracefmt.SourceID, cause tracefmt.Cause) *brokerError {
	for _, c := range k.cases {
		if c.source == source && c.cause == cause {
			return c
		}
	}
	k.cases = append(k.cases, &brokerError{source: source, cause: cause, wordings: map[string]int64{}})
	return k.cases[len(k.cases)-1]
}

// start takes a broker's start. An error of the same second may belong to it, as the configuration is read first.
func (k *brokerErrors) start(e *observe.Event) {
	for _, c := range k.cases {
		if c.source == e.Source && (e.Time > c.Last || !e.Time.Known()) {
			c.restarted = true
		}
	}
}

func (k *brokerErrors) connected(_ *observe.Event, change *session.Change) {
	for _, c := range k.cases {
		if c.source == change.Source {
			c.accepted = true
		}
	}
}

func (k *brokerErrors) Report(r *check.Report) {
	for _, c := range k.cases {
		node, trouble := r.Info.Sources[c.source].Node, brokerTroubles[c.cause]
		f := statedWarning(check.BrokerError, node, strings.ReplaceAll(c.cause.String(), "_", "-"), &c.Occurrences)
		f.Packets = packetsAround(&f, tracefmt.Note, tracefmt.Restart)
		f.Title, f.Advice = trouble.title, trouble.advice
		var since string
		f.Severity, since = c.judge()
		f.Text = fmt.Sprintf("%s %s %s.%s%s", brokerOf(r, &r.Info.Sources[c.source]), trouble.text, spell.Times(c.Count), c.quote(), since)
		r.Add(f)
	}
}

// judge gives the severity, and words for what lowers it.
func (c *brokerError) judge() (check.Severity, string) {
	switch {
	case c.cause == tracefmt.CauseStorage, c.cause == tracefmt.CauseQueueFull:
		return check.Warning, ""
	case c.cause == tracefmt.CauseOverload:
		return check.Info, ""
	case c.assorted():
		return warningIf(c.Count >= manyErrors), ""
	case c.restarted:
		return check.Info, " Its last start was free of this."
	case c.cause == tracefmt.CauseLocalOnly && c.accepted:
		return check.Info, " Clients on that machine do connect."
	}
	return check.Warning, ""
}
