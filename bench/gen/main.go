// Command gen writes a simulated recording to DIR/incident, and the flow outcomes
// and latencies that are in it to DIR/truth.json.
//
//	go run ./bench/gen -out DIR [-shape NAME] [-messages N] [-zip] ...
package main

import (
	"errors"
	"flag"
	"fmt"
	"log"
	"path/filepath"

	"github.com/msgtrace/msgtrace/bench/internal/shape"
	"github.com/msgtrace/msgtrace/fixtures/sim"
)

func main() {
	log.SetFlags(0)
	if err := run(); err != nil {
		log.Fatal("gen: ", err)
	}
}

func run() error {
	cfg := sim.Benchmark()
	out := flag.String("out", "", "folder to create")
	name := flag.String("shape", shape.All[0].Name, "kind of recording; it overrides the flags that it is about:"+shapeList())
	format := flag.String("format", "", "hivemq, hivemq-other-keys, mosquitto or emqx (default: the shape's)")
	zipped := flag.Bool("zip", false, "also write DIR/incident.zip")
	rollMB := flag.Int("roll-mb", 200, "size at which a node's file rolls")
	flag.IntVar(&cfg.Messages, "messages", cfg.Messages, "messages published; about five lines each")
	flag.IntVar(&cfg.Clients, "clients", cfg.Clients, "publishing clients")
	flag.IntVar(&cfg.Nodes, "nodes", cfg.Nodes, "cluster nodes")
	flag.Float64Var(&cfg.Rate, "rate", cfg.Rate, "messages a second")
	flag.BoolVar(&cfg.UniqueTopics, "unique-topics", false, "give every message its own topic")
	flag.BoolVar(&cfg.Sessions, "sessions", false, "add connects, subscriptions and keep-alive")
	flag.IntVar(&cfg.Payload, "payload", 0, "payload bytes, for the formats that show them")
	flag.Int64Var(&cfg.Seed, "seed", cfg.Seed, "random seed")
	flag.Parse()
	if *out == "" {
		return errors.New("-out is required")
	}
	if min(cfg.Messages, cfg.Clients, cfg.Nodes, *rollMB) < 1 || cfg.Rate <= 0 {
		return errors.New("-messages, -clients, -nodes, -rate and -roll-mb must be above zero")
	}
	s, err := shape.Named(*name)
	if err != nil {
		return err
	}
	if *format != "" {
		s.Format = sim.Format(*format)
	}
	cfg.RollBytes = *rollMB << 20
	if err := s.Write(*out, cfg); err != nil || !*zipped {
		return err
	}
	return shape.Zip(filepath.Join(*out, shape.Recording+".zip"), *out)
}

func shapeList() (list string) {
	for _, s := range shape.All {
		list += fmt.Sprintf("\n  %-16s %s", s.Name, s.About)
	}
	return list + "\n"
}
