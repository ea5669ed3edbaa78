// Package emqx reads the log traces and debug logs of EMQX 3 to 6, in text and JSON.
package emqx

import (
	"iter"
	"path"
	"strings"

	"github.com/msgtrace/msgtrace/reader/internal/brokerlog"
	"github.com/msgtrace/msgtrace/reader/internal/source"
	"github.com/msgtrace/msgtrace/tracefmt"
)

// Format is a trace or a log, which can be mixed in one file.
var Format = source.Format{
	Source: tracefmt.Source{Kind: "emqx", Cluster: "emqx", Traits: tracefmt.ShowsCloses, Unit: tracefmt.Line},
	Detect: grammar.Detect,
	Node:   node,
	Read: func(files iter.Seq[source.File], opts source.Options, out *source.Sink) error {
		return grammar.Read(files, opts, out, new(parser).parse)
	},
}

var grammar = brokerlog.Grammar{
	Follows: func(text string) bool { return strings.HasPrefix(text, " [") },
	Recognises: func(l *brokerlog.Line) bool {
		var r record
		return r.read(l) && (r.packet != "" || r.trace || r.peer != "" || r.erlang)
	},
	Starts: func(l *brokerlog.Line) bool {
		return l.Own || strings.HasPrefix(l.Text, "{") && strings.Contains(l.Text, `"msg"`)
	},
	// A line can repeat one that many other connections' lines stand after.
	Serial:      true,
	EveryPacket: true,
}

// node reads "<node>-trace_<name>_<date>.log", an entry of the download.
func node(_ []byte, file string) string {
	if name, _, ok := strings.Cut(path.Base(file), "-trace_"); ok {
		return name
	}
	return ""
}

// parser reads one node's files.
type parser struct {
	*brokerlog.Scanner
	record record
	event  tracefmt.Event
	repeats
	trace   bool   // the source is known to be a trace
	decoded []byte // a payload that was not written as it is
	// echo is the last payload of several lines, which publish_to writes again.
	echo []byte
}

func (p *parser) parse(s *brokerlog.Scanner) {
	p.Scanner = s
	// A trace of 4.x differs from a log only by its name.
	p.sawTrace(strings.Contains(path.Base(s.File.Path), "trace_"))
	for s.Scan() {
		p.line()
	}
	p.releaseAll()
}

func (p *parser) sawTrace(trace bool) {
	if trace && !p.trace {
		p.trace = true
		p.Describe(func(s *tracefmt.Source) { s.Traits |= tracefmt.SomeClients })
	}
}

func (p *parser) line() {
	r, e := &p.record, &p.event
	p.Begin(e)
	if !r.read(&p.Current) {
		if isDamaged(&p.Current) {
			p.Malformed(e)
		} else if p.Current.Own && p.note(e) {
			p.Add(e)
		}
		return
	}
	if p.sawTrace(r.trace); r.json {
		p.Restamp(r.time)
		p.Begin(e)
	}
	if r.dir == 0 || isTerm(r.packet) {
		p.statement(r, e)
	} else if !p.packet(r, e) {
		p.Malformed(e)
		return
	}
	if e.Peer = brokerlog.Peer(r.peer); r.client != "" {
		e.Client = r.client
	}
	if p.Accept(e) {
		p.addOnce(e, r.client != "")
	}
}

// note keeps a stamped line that is in none of the known shapes.
func (p *parser) note(e *tracefmt.Event) bool {
	brokerlog.State(e, tracefmt.Note, tracefmt.CauseUnknown, brokerlog.Scrub(strings.TrimSpace(p.Current.Text)))
	return p.Accept(e)
}

// isDamaged reports whether a line that is no record began as one that may be a packet.
func isDamaged(l *brokerlog.Line) bool {
	if l.Own {
		return strings.HasPrefix(l.Text, " [MQTT] ") || strings.HasPrefix(l.Text, " [WS-MQTT] ")
	}
	return strings.HasPrefix(l.Text, `{"time":`) && (strings.Contains(l.Text, "mqtt_packet_") || !strings.HasSuffix(brokerlog.TrimEnd(l.Text), "}"))
}

// isTerm reports whether a packet field holds an Erlang term, as after a frame error.
func isTerm(packet string) bool { return strings.HasPrefix(packet, "{") }
