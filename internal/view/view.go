// Package view deals with shared memory: it converts between strings and bytes
// without copying, and compares slices by identity. It is the project's only use of unsafe.
package view

import "unsafe"

// String returns b as a string, which is valid only while b is unchanged.
func String(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }

// Bytes returns s as bytes, which must not be written to.
func Bytes(s string) []byte { return unsafe.Slice(unsafe.StringData(s), len(s)) }

// Same reports whether a and b are one slice, not merely equal ones. For slices
// that are copied on change, that tells in constant time that nothing has changed.
func Same[T any](a, b []T) bool { return len(a) == len(b) && (len(a) == 0 || &a[0] == &b[0]) }
