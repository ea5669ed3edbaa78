package tracefmt

import (
	"errors"
	"strings"
	"time"
)

var errLineTime = errors.New("want a time such as 2026-03-09T23:57:00.001Z")

// lineClock parses RFC 3339, working out each second only once.
type lineClock struct {
	stamp  []byte // the last time, without its fraction
	second int64
}

func (c *lineClock) parse(s string) (Time, error) {
	const whole = len(time.DateTime)
	if s == "-" {
		return NoTime, nil
	}
	if len(s) <= whole {
		return NoTime, errLineTime
	}
	fraction, zone := cutLineFraction(s[whole:])
	if len(c.stamp) == 0 || string(c.stamp[:whole]) != s[:whole] || string(c.stamp[whole:]) != zone {
		t, err := time.Parse(lineLayout(zone), strings.Replace(s, " ", "T", 1))
		if err != nil || t.Nanosecond() != int(fraction) {
			return NoTime, errLineTime
		}
		c.stamp, c.second = append(append(c.stamp[:0], s[:whole]...), zone...), t.Unix()
	}
	ns := c.second*1e9 + fraction
	if time.Unix(0, ns).Unix() != c.second {
		return NoTime, errLineRange
	}
	return Time(ns), nil
}

// lineLayout also allows the offsets that strftime, Java and SQL write: +0000 and +00.
func lineLayout(zone string) string {
	const local = "2006-01-02T15:04:05"
	switch len(zone) {
	case len("+00"):
		return local + "Z07"
	case len("+0000"):
		return local + "Z0700"
	}
	return time.RFC3339
}

// cutLineFraction reads a point and its digits, if s begins with them.
func cutLineFraction(s string) (ns int64, rest string) {
	if len(s) < 2 || s[0] != '.' || s[1]-'0' > 9 {
		return 0, s
	}
	i := 1
	for ; i < len(s) && s[i]-'0' <= 9; i++ {
		if i <= 9 {
			ns = 10*ns + int64(s[i]-'0')
		}
	}
	for digits := i - 1; digits < 9; digits++ {
		ns *= 10
	}
	return ns, s[i:]
}
