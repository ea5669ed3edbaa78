package cli

import (
	"os"
	"runtime"
	"runtime/debug"
)

// ballast counts as live memory but is never touched, so it takes none. It spares
// a small heap a collection after every few megabytes.
var ballast []byte

// tuneCollector trades a little time for a third of the peak memory. Most of our
// heap is large buffers with no pointers, so collecting it costs little.
func tuneCollector() {
	if os.Getenv("GOGC") == "" {
		ballast = make([]byte, 32<<20)
		runtime.KeepAlive(ballast)
		debug.SetGCPercent(40)
	}
}
