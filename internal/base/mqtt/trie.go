package mqtt

import (
	"slices"
	"strings"

	"github.com/msgtrace/msgtrace/internal/base/names"
)

// Trie holds values under topic filters, and finds those that match a topic in
// time that follows the topic's length. The zero Trie is empty.
type Trie[T comparable] struct {
	root node[T]
	wide []wideLevel[T]
	keys []names.Fingerprint // for Warm
}

// node is where filters end or part. A fleet has one for each device, so it is small.
type node[T comparable] struct {
	path string // the levels between its parent and it: at least one, but for the root
	only T      // its value, unless that is zero or it has had several at once
	more *branches[T]
}

// branches holds a node's children, by the first level of their paths.
type branches[T comparable] struct {
	one, all *node[T] // + and #
	named    *node[T] // many nodes have no other, and so need no map
	name     string
	others   names.Map[*node[T]]
	// values are the node's own, in a repeatable order. places indexes them once one of many is taken out.
	values []T
	places map[T]int
}

// indexedFrom is the number of values under one filter from which a scan is too slow.
const indexedFrom = 16

// Empty reports whether t holds nothing.
func (t *Trie[T]) Empty() bool { return t.root.empty() }

func (n *node[T]) empty() bool {
	b := n.more
	var none T
	return n.only == none && (b == nil || b.one == nil && b.all == nil && b.named == nil && b.others.Len()+len(b.values) == 0)
}

func (n *node[T]) branches() *branches[T] {
	if n.more == nil {
		n.more = new(branches[T])
	}
	return n.more
}

func firstLevel(name string) string {
	level, _, _ := cutLevel(name)
	return level
}

// cutLevel is strings.Cut at a slash, in half the time.
func cutLevel(name string) (level, rest string, more bool) {
	if slash := strings.IndexByte(name, '/'); slash >= 0 {
		return name[:slash], name[slash+1:], true
	}
	return name, "", false
}

func (b *branches[T]) child(level string) *node[T] {
	switch {
	case b == nil:
		return nil
	case level == "+":
		return b.one
	case level == "#":
		return b.all
	}
	return b.namedChild(level)
}

func (b *branches[T]) namedChild(level string) *node[T] {
	if b.named != nil && b.name == level {
		return b.named
	}
	if b.others.Len() == 0 {
		return nil // without hashing
	}
	return b.others.Get(names.FingerprintOf(level))
}

// setChild adds a level that b lacks, or with nil removes one that it has.
func (b *branches[T]) setChild(level string, child *node[T]) {
	switch {
	case level == "+":
		b.one = child
	case level == "#":
		b.all = child
	case child == nil && b.named != nil && b.name == level, child != nil && b.named == nil:
		b.name, b.named = level, child
	case child == nil:
		b.others.Remove(names.FingerprintOf(level))
	default:
		b.others.Add(names.FingerprintOf(level), child)
	}
}

// sharedLevels returns the length of the whole levels that begin both names.
func sharedLevels(a, b string) int {
	shared, i := 0, 0
	for ; i < len(a) && i < len(b) && a[i] == b[i]; i++ {
		if a[i] == '/' {
			shared = i
		}
	}
	if (i == len(a) || a[i] == '/') && (i == len(b) || b[i] == '/') {
		return i
	}
	return shared
}

// Add stores v, which is not zero and not in t yet, under filter.
func (t *Trie[T]) Add(filter string, v T) {
	for n, whole := &t.root, filter; ; {
		level := firstLevel(filter)
		child := n.more.child(level)
		if child == nil {
			n.branches().setChild(level, &node[T]{path: filter, only: v})
			t.noteWidth(n.more, whole[:len(whole)-len(filter)])
			return
		}
		shared := sharedLevels(child.path, filter)
		if shared < len(child.path) {
			child.split(shared)
		}
		if shared == len(filter) {
			child.add(v)
			return
		}
		n, filter = child, filter[shared+1:]
	}
}

// split ends n's path at a slash, and moves all else into a new child.
func (n *node[T]) split(slash int) {
	lower := *n
	lower.path = n.path[slash+1:]
	*n = node[T]{path: n.path[:slash]}
	n.branches().setChild(firstLevel(lower.path), &lower)
}

func (n *node[T]) appendValues(dst []T) []T {
	var none T
	switch {
	case n.only != none:
		return append(dst, n.only)
	case n.more != nil:
		return append(dst, n.more.values...)
	}
	return dst
}

func (n *node[T]) add(v T) {
	var none T
	if n.only == none && (n.more == nil || len(n.more.values) == 0) {
		n.only = v
		return
	}
	b := n.branches()
	if n.only != none {
		b.values = append(b.values, n.only)
		n.only = none
	}
	b.values = append(b.values, v)
}

// Remove takes v out from under filter, if it is there.
func (t *Trie[T]) Remove(filter string, v T) { t.root.remove(filter, v) }

func (n *node[T]) remove(filter string, v T) {
	level := firstLevel(filter)
	child := n.more.child(level)
	switch {
	case child == nil || sharedLevels(child.path, filter) < len(child.path):
		return
	case len(filter) > len(child.path):
		child.remove(filter[len(child.path)+1:], v)
	default:
		child.take(v)
	}
	if child.empty() {
		n.more.setChild(level, nil)
	}
}

func (n *node[T]) take(v T) {
	var none T
	if n.only == v {
		n.only = none
	} else if n.more != nil {
		n.more.take(v)
	}
}

func (b *branches[T]) take(v T) {
	if len(b.values) >= indexedFrom && b.places == nil {
		b.places = make(map[T]int, len(b.values))
	}
	for i := len(b.places); b.places != nil && i < len(b.values); i++ {
		b.places[b.values[i]] = i
	}
	i, found := b.places[v]
	if b.places == nil {
		i = slices.Index(b.values, v)
		found = i >= 0
	}
	if !found {
		return
	}
	last := len(b.values) - 1
	b.values[i] = b.values[last]
	if b.places != nil {
		b.places[b.values[i]] = i
		delete(b.places, v)
	}
	b.values = slices.Delete(b.values, last, last+1)
	if len(b.values) < indexedFrom/2 {
		b.places = nil
	}
}
