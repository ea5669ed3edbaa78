package recording_test

import (
	"fmt"
	"log"
	"os"
	"strings"

	"github.com/msgtrace/msgtrace/recording"
	"github.com/msgtrace/msgtrace/tracefmt"
)

func ExampleFolder_Start() {
	dir, err := os.MkdirTemp("", "recordings")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)

	folder := recording.NewFolder(dir)
	definition := recording.Definition{Name: "presses", Clients: []string{"press-.*"}, Types: recording.PacketTypes()}
	recorder, err := folder.Start(definition, tracefmt.Source{Node: "edge-1"})
	if err != nil {
		log.Fatal(err)
	}

	// The broker calls Record for each packet, from any goroutine.
	recorder.Record(&tracefmt.Event{
		Head:   tracefmt.Head{Type: tracefmt.Publish, Dir: tracefmt.In, QoS: 1, Flags: tracefmt.HasID, PacketID: 41},
		Client: "press-07",
		Topic:  "plant/a/temp",
	})

	fmt.Println(recorder.State(), recorder.Stop())
	entries, err := folder.List()
	fmt.Println(entries[0].Name, entries[0].Node, entries[0].State, err)
	// Output:
	// active <nil>
	// presses edge-1 completed <nil>
}

func ExampleApply() {
	definition, err := recording.Parse(strings.NewReader(`{
		"name": "presses",
		"clientIdFilters": [{"regex": "press-.*"}],
		"events": ["MQTT_MESSAGE_PINGREQ"]
	}`), nil)
	if err != nil {
		log.Fatal(err)
	}
	ping := tracefmt.Head{Type: tracefmt.Pingreq, Dir: tracefmt.In}
	all := tracefmt.FromEvents([]tracefmt.Source{{Node: "edge-1"}}, []tracefmt.Event{
		{Head: ping, Client: "press-07"},
		{Head: ping, Client: "oven-2"},
	})

	recorded, err := recording.Apply(all, definition, nil)
	if err != nil {
		log.Fatal(err)
	}
	defer recorded.Close()
	for event, err := range tracefmt.Events(recorded) {
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(event.Client)
	}
	// Output: press-07
}
