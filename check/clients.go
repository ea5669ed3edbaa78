package check

import (
	"cmp"
	"iter"
	"slices"
	"strings"

	"github.com/msgtrace/msgtrace/internal/base/big"
	"github.com/msgtrace/msgtrace/internal/base/names"
)

// clientLedger has what a Report keeps for each client that a finding names. That can
// be a million, so its tables hold no pointers.
type clientLedger struct {
	names   names.Dict
	ends    big.List[listEnds] // by id in names
	shares  big.List[share]
	reached big.List[clientReach]

	// One finding asks for its client several times.
	latest   string
	latestID names.ID
	// Names are looked up much faster in groups, so entries wait until the ledger is read.
	queue  names.Queue
	queued []entry
}

// entry is a weight in a fold or, if that is nil, a reach.
type entry struct {
	in     *fold
	weight int64
	reach  clientReach
}

// listEnds leads to a client's two lists.
type listEnds struct{ share, firstReach, lastReach uint32 }

// share is a client's part in a fold.
type share struct {
	weight int64
	client names.ID
	fold   foldID
	next   uint32
}

type clientReach struct {
	span
	scope scopeID
	next  uint32
}

func (l *clientLedger) listsOf(id names.ID) *listEnds {
	l.ends.Extend(int(id))
	return l.ends.At(uint32(id))
}

// weigh adds to a client's share in a fold.
func (l *clientLedger) weigh(name string, in *fold, weight int64) {
	l.enter(name, entry{in: in, weight: weight})
}

func (l *clientLedger) addReach(name string, scope scopeID, s span) {
	l.enter(name, entry{reach: clientReach{span: s, scope: scope}})
}

func (l *clientLedger) enter(name string, e entry) {
	if name == l.latest && len(l.queued) == 0 {
		l.apply(l.latestID, &e)
		return
	}
	l.queue.Add(name)
	l.queued = append(l.queued, e)
	if len(l.queued) == names.QueueSize {
		l.applyQueued()
	}
}

func (l *clientLedger) applyQueued() {
	var room [names.QueueSize]names.ID
	for i, id := range l.queue.Resolve(room[:0], &l.names) {
		l.apply(id, &l.queued[i])
	}
	l.queued = l.queued[:0]
}

func (l *clientLedger) apply(id names.ID, e *entry) {
	if e.in != nil {
		l.applyWeight(id, e.in, e.weight)
		return
	}
	ends, added := l.listsOf(id), l.reached.Add()
	*l.reached.At(added) = e.reach
	l.reached.At(ends.lastReach).next = added
	ends.firstReach, ends.lastReach = cmp.Or(ends.firstReach, added), added
}

func (l *clientLedger) applyWeight(id names.ID, in *fold, weight int64) {
	ends := l.listsOf(id)
	link := &ends.share
	for *link != 0 && l.shares.At(*link).fold != in.id {
		link = &l.shares.At(*link).next
	}
	if *link == 0 {
		*link = l.shares.Add()
		*l.shares.At(*link) = share{client: id, fold: in.id}
		in.shares = big.Append(in.shares, *link)
	}
	l.shares.At(*link).weight += weight
}

// heaviest returns the clients that a fold names, in order.
func (l *clientLedger) heaviest(in *fold) []string {
	l.applyQueued()
	compare := func(a, b *share) int {
		if a.weight != b.weight {
			return cmp.Compare(b.weight, a.weight)
		}
		return strings.Compare(l.names.Get(a.client), l.names.Get(b.client))
	}
	var top []*share
	for _, i := range in.shares {
		s := l.shares.At(i)
		if len(top) == maxListed && compare(s, top[maxListed-1]) > 0 {
			continue
		}
		place, _ := slices.BinarySearchFunc(top, s, compare)
		top = slices.Insert(top, place, s)
		top = top[:min(len(top), maxListed)]
	}
	var listed []string
	for _, s := range top {
		listed = append(listed, l.names.Get(s.client))
	}
	return listed
}

// reaches yields a client's, in order of arrival.
func (l *clientLedger) reaches(name string) iter.Seq[*clientReach] {
	return func(yield func(*clientReach) bool) {
		if len(l.queued) > 0 {
			l.applyQueued()
		}
		l.latest, l.latestID = name, l.names.Intern(name)
		for i := l.listsOf(l.latestID).firstReach; i != 0 && yield(l.reached.At(i)); {
			i = l.reached.At(i).next
		}
	}
}
