package table

import (
	"math"
	"time"
)

// Field is a column and the way to get its value from a T.
type Field[T any] struct {
	column Column
	get    func(T) Value
}

func field[T any](name string, kind Kind, get func(T) Value) Field[T] {
	return Field[T]{Column{Name: name, Kind: kind}, get}
}

// Detail marks the column as one that screens may leave out.
func (f Field[T]) Detail() Field[T] {
	f.column.Detail = true
	return f
}

// Rare marks the column as one that screens may leave out while it is all zero or null.
func (f Field[T]) Rare() Field[T] {
	f.column.Rare = true
	return f
}

// When makes the column null in the rows for which known is false.
func (f Field[T]) When(known func(T) bool) Field[T] {
	get := f.get
	f.get = func(item T) Value {
		if !known(item) {
			return Value{Null: true}
		}
		return get(item)
	}
	return f
}

// Text is a column of strings, in which "" is null.
func Text[T any](name string, get func(T) string) Field[T] {
	return field(name, KindText, func(item T) Value {
		s := get(item)
		return Value{Text: s, Null: s == ""}
	})
}

// List is a column of string lists.
func List[T any](name string, get func(T) []string) Field[T] {
	return field(name, KindList, func(item T) Value { return Value{List: get(item)} })
}

// Count is a column of quantities.
func Count[T any](name string, get func(T) int64) Field[T] {
	return field(name, KindCount, func(item T) Value { return Value{Int: get(item)} })
}

// Number is a column of identifiers or codes, which are shown without grouping.
func Number[T any](name string, get func(T) int64) Field[T] {
	return field(name, KindNumber, func(item T) Value { return Value{Int: get(item)} })
}

// Bool is a column of flags.
func Bool[T any](name string, get func(T) bool) Field[T] {
	return field(name, KindBool, func(item T) Value {
		if get(item) {
			return Value{Int: 1}
		}
		return Value{}
	})
}

// Time is a column of Unix nanoseconds, in which the lowest int64 is null.
func Time[T any, N ~int64](name string, get func(T) N) Field[T] {
	return field(name, KindTime, func(item T) Value {
		t := int64(get(item))
		return Value{Int: t, Null: t == math.MinInt64}
	})
}

// Duration is a column of durations, null where get returns false.
// By convention its name ends in "_ns", which screens leave out.
func Duration[T any](name string, get func(T) (time.Duration, bool)) Field[T] {
	return field(name, KindDuration, func(item T) Value {
		d, ok := get(item)
		return Value{Int: int64(d), Null: !ok}
	})
}

// Float is a column of real numbers, null where get returns false.
func Float[T any](name string, get func(T) (float64, bool)) Field[T] {
	return field(name, KindFloat, func(item T) Value {
		f, ok := get(item)
		return Value{Float: f, Null: !ok}
	})
}

// Ratio is like Float for shares, which screens show as percentages.
func Ratio[T any](name string, get func(T) (float64, bool)) Field[T] {
	f := Float(name, get)
	f.column.Kind = KindRatio
	return f
}

// Latencies is a column of latency summaries, in which nil is null.
// By convention its name ends in "_ns".
func Latencies[T any](name string, get func(T) *Latency) Field[T] {
	return field(name, KindLatency, func(item T) Value {
		l := get(item)
		return Value{Latency: l, Null: l == nil}
	})
}
