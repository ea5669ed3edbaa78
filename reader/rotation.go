package reader

import (
	"cmp"
	"net/netip"
	"path"
	"regexp"
	"strconv"
	"strings"
	"sync"
)

// rotation is a file's name taken apart, as in "broker.log.2".
type rotation struct {
	stem string // "broker"
	// age orders the files of one stem, oldest first, when their times cannot.
	age  int
	date string
}

var suffixes = sync.OnceValue(func() *regexp.Regexp {
	const (
		date    = `(?:_\d{5})?[._-]((?:19|20)\d\d-?[01]\d-?[0-3]\d(?:[T_.-]?\d\d(?:[:_.-]?\d\d){0,2}Z?)?|1\d{9})`
		number  = `\.(\d{1,4})`
		capture = `\.(?:pcap|pcapng|cap)(\d*)`
		ext     = `\.(?:log|txt|text|trace|json|jsonl|ndjson|out|old|bak|bin|dump)`
	)
	return regexp.MustCompile(`(?i)(?:` + date + `|` + number + `|` + capture + `|` + ext + `)$`)
})

func rotationOf(name string) rotation {
	r := rotation{stem: path.Base(name)}
	for !endsInAddress(r.stem) {
		m := suffixes().FindStringSubmatch(r.stem)
		if m == nil || len(m[0]) == len(r.stem) {
			break
		}
		r.stem, r.date = strings.TrimSuffix(r.stem, m[0]), cmp.Or(m[1], r.date)
		// logrotate counts back in time, and tcpdump forward.
		back, _ := strconv.Atoi(m[2])
		forward, _ := strconv.Atoi(m[3])
		r.age += forward - back
	}
	return r
}

// plainName drops the extension that a compressor adds.
func plainName(name string) string {
	switch ext := path.Ext(name); strings.ToLower(ext) {
	case ".gz", ".gzip", ".zst", ".zstd":
		return strings.TrimSuffix(name, ext)
	}
	return name
}

// endsInAddress keeps "10.0.0.1" and "emqx@10.0.0.2" from being read as rotations.
func endsInAddress(name string) bool {
	_, err := netip.ParseAddr(name[strings.LastIndexAny(name, "@_-")+1:])
	return err == nil
}

// compare orders files as their names suggest. The one with no date is current.
func (r rotation) compare(other rotation) int {
	const current = "~"
	return cmp.Or(strings.Compare(cmp.Or(r.date, current), cmp.Or(other.date, current)), cmp.Compare(r.age, other.age))
}
