package cli

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync/atomic"
)

const (
	// A heap may double between two collections, and grow by spareBytes more.
	spareBytes = 12 << 20
	// Collecting a heap that is filling with live data frees little. So it may also grow by
	// growthRoom times what the last collection found new, not counting the buffers of any run.
	growthRoom, bufferBytes = 4, 32 << 20
	// Data with pointers is slow to collect, and earns scanRoom times its growth
	// past usualScanned. In a heap below smallHeap, that is only buffers.
	scanRoom, usualScanned, smallHeap = 24, 4 << 20, 24 << 20
	// budget is what Go's memory stays under while it can: with the program itself, 300 MB.
	// It needs leastRoom above the live heap, or collecting would take all the time.
	budget, leastRoom = 272 << 20, 14 << 20
)

// outputRoom is added to the budget.
var outputRoom atomic.Int64

// AllowMemory raises the budget for a command whose output takes as many bytes more.
func AllowMemory(bytes int64) { outputRoom.Store(bytes) }

// tuneCollector keeps a large fleet within the budget. Until the heap
// first reaches 50 MB nothing is collected, which a short run would notice.
func tuneCollector() {
	if os.Getenv("GOGC") != "" || os.Getenv("GOMEMLIMIT") != "" {
		return
	}
	debug.SetGCPercent(1000)       // of the 4 MB that Go starts with
	debug.SetMemoryLimit(96 << 20) // on busy cores the first adjustment can come late
	adjustAfterCollection(heap{})
}

// heap is what a collection found: the bytes that are live, and those of them that may hold pointers.
type heap struct{ live, scanned int64 }

// adjustAfterCollection relies on the cleanup of an object that nothing refers to.
func adjustAfterCollection(last heap) {
	runtime.AddCleanup(new([64]byte), adjustCollector, last)
}

func adjustCollector(before heap) {
	sample := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/heap:bytes"}}
	metrics.Read(sample)
	live, scanned := max(int64(sample[0].Value.Uint64()), 4<<20), int64(sample[1].Value.Uint64())
	room := growthRoom * max(0, live-max(before.live, bufferBytes))
	if live > smallHeap {
		room = max(room, scanRoom*(scanned-max(before.scanned, usualScanned)))
	}
	debug.SetGCPercent(int(100 + 100*(spareBytes+room)/live))
	limit := budget + outputRoom.Load()
	// What is allocated during a collection counts as live, so one alone does not show it.
	if cannotBeKept := min(live, before.live)+leastRoom > limit; cannotBeKept {
		limit = live * 3 / 2
	}
	debug.SetMemoryLimit(limit)
	adjustAfterCollection(heap{live, scanned})
}
