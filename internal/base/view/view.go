// Package view deals with shared memory: it converts between strings, slices and
// bytes without copying, and compares slices by identity or as raw memory. It is
// the project's only use of unsafe.
package view

import (
	"bytes"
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

// Uniform reports whether all of s are equal, many times faster than a loop. T must have no padding or pointers.
func Uniform[T comparable](s []T) bool {
	return len(s) == 0 || bytes.Equal(Memory(s[1:]), Memory(s[:len(s)-1]))
}

// Zero is Uniform, for the zero value.
func Zero[T comparable](s []T) bool {
	var zero T
	return len(s) == 0 || s[0] == zero && Uniform(s)
}

// Memory returns the bytes of s, which must hold no pointers but nil if they are written to.
func Memory[T any](s []T) []byte {
	var one T
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(s))), len(s)*int(unsafe.Sizeof(one)))
}
