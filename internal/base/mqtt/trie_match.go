package mqtt

import (
	"slices"
	"strings"

	"github.com/msgtrace/msgtrace/internal/base/names"
)

// AppendMatches appends the values of the filters that Match topic.
func (t *Trie[T]) AppendMatches(dst []T, topic string) []T {
	if t.root.more == nil {
		return dst
	}
	return t.root.more.walk(dst, topic, !strings.HasPrefix(topic, "$"))
}

// walk appends the matches among b's children for the levels that are left of a topic.
// wild says that a wildcard may match the first, which none does at the start of a topic with a $.
func (b *branches[T]) walk(dst []T, levels string, wild bool) []T {
	if wild {
		dst = b.appendAll(dst)
	}
	level, rest, more := cutLevel(levels)
	if b.one != nil && wild {
		dst = b.one.follow(dst, len("+"), rest, more)
	}
	if same := b.namedChild(level); same != nil {
		dst = same.follow(dst, len(level), rest, more)
	}
	return dst
}

// appendAll appends the values of b's child #.
func (b *branches[T]) appendAll(dst []T) []T {
	if b.all == nil || b.all.path != "#" {
		return dst
	}
	return b.all.appendValues(dst)
}

// follow matches n's path, from the end of its first level, against the first of some levels, and goes on below it.
func (n *node[T]) follow(dst []T, matched int, levels string, hasLevel bool) []T {
	for matched < len(n.path) {
		path := n.path[matched+1:]
		if path == "#" {
			return n.appendValues(dst)
		}
		if !hasLevel {
			return dst
		}
		wanted := firstLevel(path)
		var level string
		level, levels, hasLevel = cutLevel(levels)
		if wanted != level && wanted != "+" || wanted == "#" {
			return dst
		}
		matched += 1 + len(wanted)
	}
	if !hasLevel {
		dst = n.appendValues(dst)
	}
	switch {
	case n.more == nil:
		return dst
	case hasLevel:
		return n.more.walk(dst, levels, true)
	}
	return n.more.appendAll(dst)
}

// wideLevel is a place where so many filters part, as by their devices' ids, that they overflow the processor's cache.
type wideLevel[T comparable] struct {
	children *names.Map[*node[T]]
	depth    int // how many levels are above it
}

// A level is wide from wideFrom children on. The latest mostWide are kept.
const wideFrom, mostWide = 1 << 14, 6

// noteWidth is told of each new child of b, with the levels above it.
func (t *Trie[T]) noteWidth(b *branches[T], above string) {
	if b.others.Len() != wideFrom {
		return
	}
	wide := wideLevel[T]{&b.others, strings.Count(above, "/")}
	if !slices.Contains(t.wide, wide) {
		t.wide = append(t.wide[max(0, len(t.wide)+1-mostWide):], wide)
	}
}

// Warm brings into the cache where some topics or filters will be looked up. It only
// saves time, and overwrites the list.
func (t *Trie[T]) Warm(all []string) {
	for depth, left := 0, len(t.wide); left > 0; depth++ {
		t.keys = t.keys[:0]
		wanted := slices.ContainsFunc(t.wide, func(wide wideLevel[T]) bool { return wide.depth == depth })
		for i, name := range all {
			var level string
			level, all[i], _ = cutLevel(name)
			if wanted && len(level) > len("+") {
				t.keys = append(t.keys, names.FingerprintOf(level))
			}
		}
		for _, wide := range t.wide {
			if wide.depth == depth {
				wide.children.Warm(t.keys)
				left--
			}
		}
	}
}
