package big

import "golang.org/x/sys/unix"

// adviseHuge asks for huge pages. Go starts so large a slice on a page, and a refusal costs only time.
func adviseHuge(memory []byte) { _ = unix.Madvise(memory, unix.MADV_HUGEPAGE) }
