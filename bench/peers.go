package main

import (
	_ "embed"
	"fmt"
	"os/exec"
	"path/filepath"
)

//go:embed peers.py
var peersScript string

var engines = []string{"duckdb", "polars"}

// rival is what a row is compared with.
type rival struct {
	name string
	figure
}

func (r rival) String() string { return r.name + ": " + r.figure.String() }

// version returns an engine's name and version, or skips the row.
func (t *trial) version(engine string) string {
	if t.err != nil {
		return ""
	}
	version, err := exec.Command(t.python, "-c", fmt.Sprintf("import %s as e; print(e.__version__, end='')", engine)).Output()
	if err != nil {
		t.fail(missing(fmt.Sprintf("%s cannot import %s (see -python)", filepath.Base(t.python), engine)))
	}
	return engine + " " + string(version)
}

func (t *trial) peer(engine string, args ...string) command {
	return append(command{t.python, "-c", peersScript, engine}, args...)
}

// fasterPeer gives peers.py a job for each engine, and returns the faster one.
func (t *trial) fasterPeer(args func(engine string) []string) (best rival) {
	for i, engine := range engines {
		name := t.version(engine)
		f := t.measure(job{stages: []command{t.peer(engine, args(engine)...)}, ownClock: true})
		if i == 0 || f.wall < best.wall {
			best = rival{name, f}
		}
	}
	return best
}

func (t *trial) peerFlows(r recording) rival {
	return t.fasterPeer(func(string) []string { return []string{"flows", r.folder} })
}

func (t *trial) peerConvert(r recording) rival {
	return t.fasterPeer(func(engine string) []string {
		return []string{"convert", r.folder, filepath.Join(t.out, engine+".parquet")}
	})
}

// peerParquet returns r as the engine's own Parquet file.
func (t *trial) peerParquet(engine string, r recording) string {
	t.version(engine)
	return t.input(r.name+"-"+engine+".parquet", func(file string) { t.once(t.peer(engine, "convert", r.folder, file)) })
}
