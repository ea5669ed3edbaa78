// Package view deals with shared memory: it converts between strings and bytes
// without copying, and compares slices by identity or as raw memory. It is the project's only use of unsafe.
package view

import (
	"encoding/binary"
	"unsafe"
)

// String returns b as a string, which is valid only while b is unchanged.
func String(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }

// Bytes returns s as bytes, which must not be written to.
func Bytes(s string) []byte { return unsafe.Slice(unsafe.StringData(s), len(s)) }

// Word returns eight bytes of s as one number, the first lowest.
func Word(s string, at int) uint64 {
	_, _ = s[at], s[at+7]
	return binary.LittleEndian.Uint64((*[8]byte)(unsafe.Add(unsafe.Pointer(unsafe.StringData(s)), at))[:])
}

// Same reports whether a and b are one slice, not merely equal ones. For slices
// that are copied on change, that tells in constant time that nothing has changed.
func Same[T any](a, b []T) bool { return len(a) == len(b) && (len(a) == 0 || &a[0] == &b[0]) }

// Zero reports whether all of s is zero bytes, many times faster than a loop. T must have no padding.
func Zero[T comparable](s []T) bool {
	var zero T
	size := int(unsafe.Sizeof(zero))
	raw := unsafe.String((*byte)(unsafe.Pointer(unsafe.SliceData(s))), len(s)*size)
	return len(s) == 0 || s[0] == zero && raw[size:] == raw[:len(raw)-size]
}
