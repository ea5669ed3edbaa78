package render

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/msgtrace/msgtrace/table"
)

func TestSpelling(t *testing.T) {
	for want, got := range map[string]string{
		"-123,456":    Count(-123456),
		"< 1 s":       Duration(0, time.Second),
		"1 ms":        Duration(999_999, 0),
		"12.3 µs":     Duration(12_345, time.Microsecond),
		"-1.5 s":      Duration(-1500*time.Millisecond, time.Second),
		"2 h 5 min":   Duration(125*time.Minute, 0),
		"99.9999%":    Percent(0.999999),
		"100%":        Percent(1),
		"0.001%":      Percent(0.00001),
		`a\x1b[2J\nb`: Value(table.KindText, table.Value{Text: "a\x1b[2J\nb"}, 0),
	} {
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestTableAlignsWideNames(t *testing.T) {
	var out strings.Builder
	s := NewScreen(&out, false, 80)
	s.Table(table.Of("topics", slices.Values([]string{"温度", "abcdef"}),
		table.Text("topic", func(s string) string { return s }),
		table.Count("never", func(string) int64 { return 0 }).Rare(),
		table.Count("bytes", func(s string) int64 { return int64(len(s)) * 1000 }),
	))
	if want := "topic   bytes\n温度    6,000\nabcdef  6,000\n"; s.Flush() != nil || out.String() != want {
		t.Errorf("got\n%swant\n%s", out.String(), want)
	}
}
