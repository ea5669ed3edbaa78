// Package capture reads MQTT from pcap and pcapng files.
//
// A frame passes through these steps, each in a file of its own:
//
//	file.go       frames, from gopacket
//	link.go       the TCP segment in a frame
//	conn.go       the connection that it belongs to
//	tcp.go        each direction's bytes in order, with holes marked
//	opening.go    what comes before MQTT: PROXY, HTTP, or TLS instead of it
//	websocket.go  the bytes inside WebSocket frames
//	framer.go     packets, where their boundaries are known
//	hunt.go       a boundary, where none is known
//	queue.go      a wait, while later frames may still tell more
//	event.go      events
package capture

import (
	"encoding/binary"
	"iter"

	"github.com/msgtrace/msgtrace/reader/internal/source"
	"github.com/msgtrace/msgtrace/tracefmt"
)

// Format is pcap and pcapng.
var Format = &source.Format{
	Source: tracefmt.Source{Kind: "capture", Traits: tracefmt.Wire | tracefmt.ShowsCloses, Unit: tracefmt.Frame},
	Binary: true,
	Detect: func(head []byte, _ string) bool { return isPcap(head) || isPcapng(head) },
	Read:   read,
}

func isPcap(head []byte) bool {
	if len(head) < 4 {
		return false
	}
	switch binary.BigEndian.Uint32(head) {
	case 0xa1b2c3d4, 0xd4c3b2a1, 0xa1b23c4d, 0x4d3cb2a1:
		return true
	}
	return false
}

// isPcapng also looks at the byte-order mark, since the magic alone is blank lines.
func isPcapng(head []byte) bool {
	return len(head) >= 12 && string(head[:4]) == "\n\r\r\n" &&
		(string(head[8:12]) == "\x1a\x2b\x3c\x4d" || string(head[8:12]) == "\x4d\x3c\x2b\x1a")
}

// stamp is a frame's place in the capture.
type stamp struct {
	time   tracefmt.Time
	pos    tracefmt.Pos
	serial int64 // counts on from file to file
}

// reader is the state of one capture, which may span several files.
type reader struct {
	out       *source.Sink
	noPayload bool
	file      source.File // the one being read
	latest    stamp       // of the last frame read
	at        stamp       // of the bytes being decoded, which may have had to wait
	emitted   tracefmt.Time
	firstNode *source.Node
	event     tracefmt.Event
	buffered  int    // bytes in unfinished packets and waiting segments
	spare     []byte // a finished packet's buffer

	table   table
	brokers brokers
	queue   queue
	tally   tally
}

func read(files iter.Seq[source.File], opts source.Options, out *source.Sink) error {
	r := reader{out: out, noPayload: opts.NoPayload, emitted: tracefmt.NoTime, table: table{conns: map[connKey]*conn{}}}
	for r.file = range files {
		if r.brokers.scope == "" {
			r.brokers = newBrokers(r.file.Path)
		}
		r.readFile()
	}
	for _, c := range r.table.sorted((*conn).holdsBytes) {
		r.forget(c)
	}
	r.drain(true)
	r.report()
	// The capture watched until its last frame, even if MQTT fell silent long before.
	if end := r.latest.time; r.tally.packets > 0 && end.Known() {
		out.Describe(func(s *tracefmt.Source) { s.First, s.Last, s.Timed = end, end, true })
	}
	return nil
}
