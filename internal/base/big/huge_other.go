//go:build !linux

package big

func adviseHuge([]byte) {}
