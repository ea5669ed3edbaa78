package mqtt

import (
	"errors"
	"slices"
	"strings"

	"github.com/msgtrace/msgtrace/internal/base/view"
)

// Match reports whether an MQTT topic filter selects a topic name.
func Match(filter, topic string) bool {
	if strings.HasPrefix(topic, "$") && (strings.HasPrefix(filter, "+") || filter == "#") {
		return false
	}
	if above, all := strings.CutSuffix(filter, "/#"); all && strings.HasPrefix(topic, filter[:len(above)+1]) {
		return true
	}
	for filter != "#" {
		want, filterRest, filterMore := cutLevel(filter)
		level, topicRest, topicMore := cutLevel(topic)
		switch {
		case want == "#":
			return true
		case want != "+" && want != level:
			return false
		case !topicMore:
			return !filterMore || filterRest == "#"
		case !filterMore:
			return false
		}
		filter = filterRest
		topic = topicRest
	}
	return true
}

// CheckFilter returns an error if filter is not a valid topic filter.
func CheckFilter(filter string) error {
	if filter == "" {
		return errors.New("a topic filter cannot be empty")
	}
	levels := strings.Split(filter, "/")
	for i, level := range levels {
		if len(level) > 1 && strings.ContainsAny(level, "+#") {
			return errors.New("+ and # must each be a whole level")
		}
		if level == "#" && i < len(levels)-1 {
			return errors.New("# must be the last level")
		}
	}
	return nil
}

// Shared splits a shared subscription into its group and the filter that it
// matches on. group is "" for any other filter.
func Shared(filter string) (group, rest string) {
	if rest, ok := strings.CutPrefix(filter, "$queue/"); ok {
		return "$queue", rest
	}
	if named, ok := strings.CutPrefix(filter, "$share/"); ok {
		if group, rest, ok := strings.Cut(named, "/"); ok {
			return group, rest
		}
	}
	return "", filter
}

// Overlap reports whether some topic may match both filters.
func Overlap(a, b string) bool {
	ours, theirs := strings.Split(a, "/"), strings.Split(b, "/")
	for i := range min(len(ours), len(theirs)) {
		if ours[i] == "#" || theirs[i] == "#" {
			return true
		}
		if ours[i] != theirs[i] && ours[i] != "+" && theirs[i] != "+" {
			return false
		}
	}
	rest := slices.Concat(ours[min(len(ours), len(theirs)):], theirs[min(len(ours), len(theirs)):])
	return len(rest) == 0 || rest[0] == "#"
}

// Loose returns a topic or filter without what people commonly get wrong: upper
// case, a leading $, and slashes that make an empty level.
func Loose(name string) string {
	name = strings.Trim(strings.TrimPrefix(name, "$"), "/")
	if mayHaveUpper(name) {
		name = strings.ToLower(name)
	}
	for strings.Contains(name, "//") {
		name = strings.ReplaceAll(name, "//", "/")
	}
	return name
}

// mayHaveUpper tests eight bytes at a time. Byte by byte, the digits and letters of an id defeat the branch predictor.
func mayHaveUpper(name string) bool {
	const each = 0x0101010101010101
	var found uint64 // in the top bit of each byte
	for at := 0; at < len(name) && len(name) >= 8; at += 8 {
		w := view.Word(name, min(at, len(name)-8))
		fromA, pastZ := w+(0x80-'A')*each, w+(0x7f-'Z')*each
		found |= w | fromA&^pastZ
	}
	return len(name) < 8 || found&(0x80*each) != 0
}
