// Command library reads a trace one event at a time, as the plainest user of the
// library would, and prints how many there were. The benchmark times it.
package main

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/msgtrace/msgtrace/merge"
	"github.com/msgtrace/msgtrace/reader"
	"github.com/msgtrace/msgtrace/tracefmt"
)

func main() {
	log.SetFlags(0)
	if len(os.Args) != 2 {
		log.Fatal("usage: library INPUT")
	}
	n, err := count(os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(n)
}

func count(input string) (n int64, err error) {
	streams, err := reader.Open(context.Background(), reader.Options{}, reader.Path(input))
	if err != nil {
		return 0, err
	}
	events := merge.Streams(merge.Options{}, streams...)
	defer events.Close()
	for _, err := range tracefmt.Events(events) {
		if err != nil {
			return 0, err
		}
		n++
	}
	return n, nil
}
