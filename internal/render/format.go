// Package render shows values and tables to people, and wraps them as JSON.
// The commands, the browser and the report spell numbers and times through it.
package render

import (
	"strconv"
	"strings"
	"time"

	"github.com/msgtrace/msgtrace/internal/spell"
	"github.com/msgtrace/msgtrace/internal/text"
	"github.com/msgtrace/msgtrace/table"
	"github.com/msgtrace/msgtrace/tracefmt"
)

// None stands for a value that is unknown or does not apply.
const None = "-"

// Count groups n's digits in threes.
func Count(n int64) string { return spell.Count(n) }

// Plural counts things whose name takes an s.
func Plural(n int64, thing string) string { return spell.Plural(n, thing) }

// Duration spells d to three digits. Less than a clock's tick is not zero, but "< 1 s".
func Duration(d, tick time.Duration) string { return spell.Duration(d, tick) }

// Percent spells a share. It shows 100% and 0% only where they are exact.
func Percent(share float64) string { return spell.Percent(share) }

// Time spells t in UTC, with as many digits as a clock of that tick has, or as t needs.
func Time(t tracefmt.Time, tick time.Duration) string { return spell.Time(t, tick) }

// Value spells one cell, safely for a terminal. A latency gives its median.
func Value(kind table.Kind, v table.Value, tick time.Duration) string {
	if v.Null {
		return None
	}
	switch kind {
	case table.KindText:
		return text.Safe(v.Text)
	case table.KindList:
		return text.Safe(strings.Join(v.List, ", "))
	case table.KindCount:
		return Count(v.Int)
	case table.KindBool:
		return [...]string{"no", "yes"}[v.Int&1]
	case table.KindTime:
		return Time(tracefmt.Time(v.Int), tick)
	case table.KindDuration:
		return Duration(time.Duration(v.Int), tick)
	case table.KindFloat:
		return strconv.FormatFloat(v.Float, 'f', 2, 64)
	case table.KindRatio:
		return Percent(v.Float)
	case table.KindLatency:
		return Duration(v.Latency.P50, tick)
	default:
		return strconv.FormatInt(v.Int, 10)
	}
}
