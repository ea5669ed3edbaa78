// Package big makes the tables that can grow to hundreds of megabytes. Getting
// such memory from the system costs more than filling it, so they waste little.
//
// They ask for no huge pages. Those save a tenth of a run, but add half on a
// virtual machine that hands its free memory back to the host.
package big

import (
	"reflect"

	"github.com/msgtrace/msgtrace/internal/base/view"
)

// Make is make for a table that will be used all over.
func Make[T any](n int) []T {
	s := make([]T, n)
	// s is zero already. But a fresh page that is read before it is written faults twice.
	clear(view.Memory(s))
	return s
}

// New is new for an item that may be read before it is written, as a check for nil does. Like Make, it spares a fault.
func New[T any]() *T {
	item := new([1]T)
	raw := view.Memory(item[:])
	raw[0], raw[len(raw)-1] = 0, 0
	return &item[0]
}

// room returns how many items a full table of n should gain. It doubles, where append
// would copy a million entries five times over. But a large fleet has a dozen tables
// of some megabytes, whose spare room would add up, so those gain only a half.
func room[T any](n int) int {
	if size := n * sizeOf[T](); 2<<20 <= size && size < 24<<20 {
		return n / 2
	}
	return n
}

func sizeOf[T any]() int { return int(reflect.TypeFor[T]().Size()) }

// Grow returns s with room for n more.
func Grow[T any](s []T, n int) []T {
	if n <= cap(s)-len(s) {
		return s
	}
	return grow(s, n)
}

func grow[T any](s []T, n int) []T {
	return append(make([]T, 0, len(s)+max(n, room[T](len(s)))), s...)
}

// Extend returns s with at least n items. Those that it adds are zero.
func Extend[T any](s []T, n int) []T {
	if n <= len(s) {
		return s
	}
	longer := Grow(s, n-len(s))[:n]
	clear(longer[len(s):])
	return longer
}

// Append is append by way of Grow.
func Append[T any](s []T, v T) []T {
	if len(s) == cap(s) {
		s = Grow(s, 1)
	}
	return append(s, v)
}
