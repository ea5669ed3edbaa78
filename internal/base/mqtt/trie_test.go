package mqtt

import (
	"math/rand"
	"slices"
	"strconv"
	"strings"
	"testing"
)

func TestTrieAgreesWithMatch(t *testing.T) {
	rng := rand.New(rand.NewSource(1))
	name := func(levels ...string) string {
		parts := make([]string, 1+rng.Intn(4))
		for i := range parts {
			parts[i] = levels[rng.Intn(len(levels))]
		}
		return strings.Join(parts, "/")
	}
	var trie Trie[int]
	filters := map[int]string{}
	for i := 1; i <= 3000; i++ {
		if filter := name("a", "b", "", "$s", "+", "#"); CheckFilter(filter) == nil {
			filters[i] = filter
			trie.Add(filter, i)
		}
		if gone := rng.Intn(i + 1); filters[gone] != "" {
			trie.Remove(filters[gone], gone)
			delete(filters, gone)
		}
		if i%10 != 0 {
			continue
		}
		topic := name("a", "b", "", "$s")
		var want []int
		for id, filter := range filters {
			if Match(filter, topic) {
				want = append(want, id)
			}
		}
		got := trie.AppendMatches(nil, topic)
		slices.Sort(got)
		if slices.Sort(want); !slices.Equal(got, want) {
			t.Fatalf("%q matches %v, want %v", topic, got, want)
		}
	}
	for id, filter := range filters {
		trie.Remove(filter, id)
	}
	if !trie.Empty() {
		t.Error("nodes are left after the last value is gone")
	}
}

func TestAWideTrieMatchesAfterWarming(t *testing.T) {
	var trie Trie[int]
	const devices = 2 * wideFrom
	for id := 1; id <= devices; id++ {
		trie.Add("site/+/"+strconv.Itoa(id)+"/#", id)
	}
	if len(trie.wide) == 0 {
		t.Fatal("it does not know that it is wide")
	}
	for id := 1; id <= devices; id += 97 {
		topic := "site/north/" + strconv.Itoa(id)
		trie.Warm([]string{topic, "", "site", "site/+/#"})
		if got := trie.AppendMatches(nil, topic); !slices.Equal(got, []int{id}) {
			t.Fatalf("%s matches %v", topic, got)
		}
	}
}

func TestLooseLowersALetterAnywhere(t *testing.T) {
	for size := 1; size <= 20; size++ {
		for at := range size {
			for _, c := range []string{"@", "A", "Z", "[", "a", "z", "9", "Ä", "ä"} {
				name := strings.Repeat("x", at) + c + strings.Repeat("x", size-at-1)
				if got := Loose(name); got != strings.ToLower(name) {
					t.Errorf("Loose(%q) is %q", name, got)
				}
			}
		}
	}
}
