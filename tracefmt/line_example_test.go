package tracefmt_test

import (
	"fmt"
	"log"
	"os"

	"github.com/msgtrace/msgtrace/tracefmt"
)

// A line of text becomes JSON Lines.
func ExampleLineParser() {
	var (
		parser tracefmt.LineParser
		event  tracefmt.Event
	)
	const line = `2026-03-09T23:57:00.001Z node1 "pump 7" in PUBLISH packet_id=4 qos=1 topic=plant/7 property.unit=bar`
	if _, err := parser.ParseText(line, &event); err != nil {
		log.Fatal(err)
	}
	fmt.Println(event.Client)

	stream := tracefmt.FromEvents([]tracefmt.Source{{Node: event.Node}}, []tracefmt.Event{event})
	if err := tracefmt.Copy(tracefmt.NewJSONWriter(os.Stdout), stream); err != nil {
		log.Fatal(err)
	}
	// Output:
	// pump 7
	// {"time":"2026-03-09T23:57:00.001000000Z","node":"node1","client":"pump 7","direction":"in","type":"PUBLISH","packet_id":4,"qos":1,"topic":"plant/7","retain":null,"dup":null,"reason_code":null,"property":[{"name":"unit","value":"bar"}]}
}
