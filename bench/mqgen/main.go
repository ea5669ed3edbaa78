// Command mqgen writes a simulated RocketMQ commit log of trace records to
// DIR/commitlog, and the right answers about it to DIR/truth.json.
//
//	go run ./bench/mqgen -out DIR -mb 1024
package main

import (
	"encoding/json"
	"errors"
	"flag"
	"log"
	"os"
	"path/filepath"

	"github.com/msgtrace/msgtrace/fixtures/mqsim"
)

func main() {
	log.SetFlags(0)
	if err := run(); err != nil {
		log.Fatal("mqgen: ", err)
	}
}

func run() error {
	cfg := mqsim.Config{Faults: mqsim.Faults{Retried: 10, DeadLetter: 1, Hung: 1, Skipped: 1}}
	out := flag.String("out", "", "folder to create")
	mb := flag.Int64("mb", 1024, "size of the log in MiB")
	mixed := flag.Bool("mixed", false, "store the messages too, as a broker does that is not set aside for traces")
	flag.Uint64Var(&cfg.Seed, "seed", 1, "random seed")
	flag.Parse()
	if *out == "" || *mb < 1 {
		return errors.New("-out is required, and -mb must be above zero")
	}
	cfg.Bytes, cfg.TracesOnly = *mb<<20, !*mixed
	cfg.SegmentBytes = min(cfg.Bytes, 1<<30)
	truth, err := mqsim.Write(*out, cfg)
	if err != nil {
		return err
	}
	text, err := json.MarshalIndent(truth, "", " ")
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(*out, "truth.json"), append(text, '\n'), 0o666)
}
