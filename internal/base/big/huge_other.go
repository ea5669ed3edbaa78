//go:build !linux

package big

func adviseHuge([]byte) {}

// PreferHugePages does nothing but on Linux.
func PreferHugePages(int) {}
