package delivery

import (
	"slices"
	"strings"

	"github.com/msgtrace/msgtrace/internal/base/mqtt"
)

// filterTable holds the subscriptions that messages go to. Many filters are plain topics. One
// subscription to such a filter is kept with its topic, which each message has looked up anyway.
type filterTable struct {
	trie   mqtt.Trie[*subscription] // all others
	direct int                      // how many are kept with their topics
}

func (t *filterTable) empty() bool { return t.direct == 0 && t.trie.Empty() }

func isTopic(pattern string) bool {
	return pattern != "" && !strings.Contains(pattern, "#") && !strings.Contains(pattern, "+")
}

// addFilter enters a subscription under its filter, less any group.
func (l *Linker) addFilter(pattern string, sub *subscription) {
	if isTopic(pattern) {
		id := l.intern(sub.owner.broker.keyOf(pattern), pattern, nameLasts)
		if label := l.label(id); label.direct == nil {
			label.direct = sub
			l.subscribed.direct++
			return
		}
	}
	l.subscribed.trie.Add(pattern, sub)
}

// removeFilter takes it out again, if it is there.
func (l *Linker) removeFilter(pattern string, sub *subscription) {
	if isTopic(pattern) {
		if label := l.label(l.ids.Get(sub.owner.broker.keyOf(pattern))); label.direct == sub {
			label.direct = nil
			l.subscribed.direct--
			return
		}
	}
	l.subscribed.trie.Remove(pattern, sub)
}

// findMatches lists the subscriptions that match a topic, and some of other brokers. id is 0 if the topic has none.
func (l *Linker) findMatches(id topicID, name string) {
	l.matches = l.subscribed.trie.AppendMatches(l.matches[:0], name)
	if l.subscribed.direct == 0 || l.label(id).direct == nil {
		return
	}
	// The order breaks ties, so it goes where the trie would have it: before later ones, and name/#.
	at := len(l.matches)
	for ; at > 0; at-- {
		if _, pattern := mqtt.Shared(l.matches[at-1].filter); strings.TrimSuffix(pattern, "/#") != name {
			break
		}
	}
	l.matches = slices.Insert(l.matches, at, l.label(id).direct)
}
