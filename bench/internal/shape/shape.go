// Package shape names the kinds of recording that the benchmark runs on, and writes them.
package shape

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/msgtrace/msgtrace/fixtures/sim"
	"github.com/msgtrace/msgtrace/tracefmt"
)

// Shape is a departure from the default benchmark recording.
type Shape struct {
	Name, About string
	Format      sim.Format
	// Plain says that the peers' queries can read it.
	Plain  bool
	change func(*sim.Config)
}

// All lists the shapes. The first is the default.
var All = []Shape{
	{"default", "3 nodes, 20,000 clients, 100,000 topics", sim.HiveMQ, true, func(*sim.Config) {}},
	{"unique-topics", "every message has a topic of its own", sim.HiveMQ, true, func(c *sim.Config) { c.UniqueTopics = true }},
	{"million-clients", "publishers drawn from a million clients", sim.HiveMQ, true, func(c *sim.Config) { c.Clients = 1_000_000 }},
	{"hot-clients", "ten clients", sim.HiveMQ, true, func(c *sim.Config) { c.Clients = 10 }},
	{"one-node", "one node, and one big file", sim.HiveMQ, true, func(c *sim.Config) { c.Nodes, c.RollBytes = 1, 1<<31-1 }},
	{"fifty-nodes", "fifty nodes", sim.HiveMQ, true, func(c *sim.Config) { c.Nodes = 50 }},
	{"small-files", "about 4,000 small files", sim.HiveMQ, true, func(c *sim.Config) { c.RollBytes = max(4096, c.Messages/5) }},
	{"no-acks", "no acknowledgement is recorded", sim.HiveMQ, true, func(c *sim.Config) {
		c.Hide = tracefmt.SetOf(tracefmt.Puback, tracefmt.Pubrec, tracefmt.Pubrel, tracefmt.Pubcomp)
	}},
	{"other-keys", "HiveMQ lines with other keys, in another order", sim.HiveMQOtherKeys, false, func(*sim.Config) {}},
	{"sessions", "connects, subscriptions, reconnects and every fault", sim.HiveMQ, false, func(c *sim.Config) {
		c.Sessions, c.Roam, c.Messages = true, 500, c.Messages*2/3
		c.Faults.Reuse, c.Faults.Resend, c.Faults.Drop, c.Faults.Leave = 20_000, 20_000, 20_000, 20_000
	}},
	{"mosquitto", "a Mosquitto log", sim.Mosquitto, false, func(c *sim.Config) { c.Payload = 64 }},
	{"emqx", "an EMQX 5 text trace with 64-byte payloads", sim.EMQX, false, func(c *sim.Config) { c.Payload = 64 }},
	{"big-payloads", "an EMQX 5 text trace with 100 KB payloads", sim.EMQX, false, func(c *sim.Config) {
		c.Payload, c.Messages = 100_000, max(1, c.Messages/250)
	}},
}

// Named returns the shape with the given name.
func Named(name string) (Shape, error) {
	i := slices.IndexFunc(All, func(s Shape) bool { return s.Name == name })
	if i < 0 {
		return Shape{}, fmt.Errorf("there is no shape %q", name)
	}
	return All[i], nil
}

// The names of what Write puts in its folder.
const (
	Recording = "incident"
	TruthFile = "truth.json"
)

// Write applies the shape to cfg and saves that run in dir, which must not hold
// one yet. The truth is written last, so it marks a finished recording.
func (s Shape) Write(dir string, cfg sim.Config) error {
	s.change(&cfg)
	recording := filepath.Join(dir, Recording)
	if err := errors.Join(os.MkdirAll(dir, 0o755), os.Mkdir(recording, 0o755)); err != nil {
		return err
	}
	truth, err := sim.Write(recording, s.Format, cfg)
	if err != nil {
		return err
	}
	text, err := json.MarshalIndent(truth, "", " ")
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, TruthFile), append(text, '\n'), 0o644)
}

// Zip packs the recording in dir into a new file.
func Zip(file, dir string) error {
	w, err := os.Create(file)
	if err != nil {
		return err
	}
	return errors.Join(sim.Zip(w, filepath.Join(dir, Recording)), w.Close())
}
