package reader_test

import (
	"context"
	"fmt"
	"log"
	"strings"
	"testing/fstest"

	"github.com/msgtrace/msgtrace/reader"
	"github.com/msgtrace/msgtrace/tracefmt"
)

func ExampleOpen() {
	text := strings.NewReader(`1700000000: Received PUBLISH from pump-7 (d0, q1, r0, m12, 'plant/flow', ... (4 bytes))
1700000001: Sending PUBACK to pump-7 (m12, rc0)
`)
	streams, err := reader.Open(context.Background(), reader.Options{}, reader.Reader("mosquitto.log", text).As("edge"))
	if err != nil {
		log.Fatal(err)
	}
	defer streams[0].Close()
	for e, err := range tracefmt.Events(streams[0]) {
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(e.Node, e.Client, e.Dir, e.Type, e.PacketID)
	}
	// Output:
	// edge pump-7 in PUBLISH 12
	// edge pump-7 out PUBACK 12
}

// Rolled files become one source, and what is not a trace is reported and passed over.
func ExampleFS() {
	logs := fstest.MapFS{
		"edge.log":   {Data: []byte("1700000060: Received PINGREQ from pump-7\n")},
		"edge.log.1": {Data: []byte("1700000000: Received PINGREQ from pump-7\n")},
		"error.log":  {},
	}
	opts := reader.Options{Report: func(p *tracefmt.Problem) { fmt.Println(p) }}
	streams, err := reader.Open(context.Background(), opts, reader.FS(logs, "."))
	if err != nil {
		log.Fatal(err)
	}
	for _, s := range streams {
		for _, source := range s.Info().Sources {
			fmt.Println(source.Node, source.Files)
		}
		s.Close()
	}
	// Output:
	// error.log: passed over: empty
	// edge [edge.log.1 edge.log]
}
