package big

import (
	"os"
	"runtime/debug"
	"strings"

	"golang.org/x/sys/unix"
)

// adviseHuge asks for huge pages. Go starts so large a slice on a page, and a refusal costs only time.
func adviseHuge(memory []byte) { _ = unix.Madvise(memory, unix.MADV_HUGEPAGE) }

// PreferHugePages asks for them for the next bytes of the whole heap, which saves a tenth of a run.
// Go has no setting for that, but keeps the addresses of a table that was never used, with their advice.
func PreferHugePages(bytes int) {
	mode, _ := os.ReadFile("/sys/kernel/mm/transparent_hugepage/enabled")
	if !strings.Contains(string(mode), "[madvise]") || !mayReserve(2*bytes) {
		return
	}
	defer debug.SetGCPercent(debug.SetGCPercent(-1))
	reserve[byte](bytes)
	debug.FreeOSMemory()
}

// mayReserve reports whether the system grants so many addresses. A small machine may not, and Go would then stop.
func mayReserve(bytes int) bool {
	memory, err := unix.Mmap(-1, 0, bytes, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
	return err == nil && unix.Munmap(memory) == nil
}
