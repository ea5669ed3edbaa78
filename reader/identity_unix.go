//go:build unix

package reader

import (
	"io/fs"
	"syscall"
)

// identify returns what all the names of a file have in common.
func identify(in Input, info fs.FileInfo) identity {
	if st, ok := info.Sys().(*syscall.Stat_t); ok {
		return identity{device: uint64(st.Dev), inode: st.Ino} //nolint:unconvert // Dev's type varies by system
	}
	return identifyByName(in)
}
