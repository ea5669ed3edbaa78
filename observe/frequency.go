package observe

import (
	"cmp"
	"slices"
	"strings"

	"github.com/msgtrace/msgtrace/internal/base/big"
	"github.com/msgtrace/msgtrace/internal/base/names"
)

// Frequency is how often something happened, by a client's Origin or by words.
type Frequency struct {
	Name  string `json:"name"`
	Count int64  `json:"count"`
}

// Ranking sums up many frequencies.
type Ranking struct {
	// Most holds the ten highest, in order.
	Most []Frequency
	// Names is how many there are, and Total the sum of their counts.
	Names, Total int64
}

const mostRanked = 10

func (r *Ranking) add(name string, count int64) {
	if count == 0 {
		return
	}
	r.Names++
	r.Total += count
	r.Most = big.Rank(r.Most, Frequency{name, count}, mostRanked, compareFrequencies)
}

func compareFrequencies(a, b Frequency) int {
	return cmp.Or(cmp.Compare(b.Count, a.Count), strings.Compare(a.Name, b.Name))
}

type frequencies struct {
	names  names.Dict
	counts big.List[int64] // by id in names
	// A flood has a million names, which are looked up much faster in groups.
	queue  names.Queue
	queued []int64
}

func (t *frequencies) add(name string, n int64) {
	if last := len(t.queued) - 1; last >= 0 && t.queue.Last() == name {
		t.queued[last] += n
		return
	}
	t.queue.Add(name)
	t.queued = append(t.queued, n)
	if t.queue.Len() == names.QueueSize {
		t.countQueued()
	}
}

func (t *frequencies) countQueued() {
	var room [names.QueueSize]names.ID
	ids := t.queue.Resolve(room[:0], &t.names)
	t.counts.Extend(t.names.Len() - 1)
	for i, id := range ids {
		*t.counts.At(uint32(id)) += t.queued[i]
	}
	t.queued = t.queued[:0]
}

// all yields the names that have a count.
func (t *frequencies) all(yield func(Frequency) bool) {
	t.countQueued()
	for id := range uint32(t.names.Len()) {
		if n := *t.counts.At(id); n > 0 && !yield(Frequency{t.names.Get(names.ID(id)), n}) {
			return
		}
	}
}

func (t *frequencies) ranked() (r Ranking) {
	for f := range t.all {
		r.add(f.Name, f.Count)
	}
	return r
}

func (t *frequencies) sorted() []Frequency {
	all := slices.AppendSeq(make([]Frequency, 0, t.names.Len()+t.queue.Len()), t.all)
	slices.SortFunc(all, compareFrequencies)
	return all
}
