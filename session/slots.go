package session

import (
	"iter"

	"github.com/msgtrace/msgtrace/internal/base/big"
	"github.com/msgtrace/msgtrace/internal/base/names"
	"github.com/msgtrace/msgtrace/tracefmt"
)

// slot is a place in a subscriptionTable. Slot 0 means none.
type slot uint32

// listedSlots is how many subscriptions of a client are searched one by one.
const listedSlots = 8

// subscriptionTable holds the subscriptions whose SUBSCRIBE is in the trace.
type subscriptionTable struct {
	slots  big.List[subscription]
	vacant slot // a list, through next
	// A client's subscriptions are a list from newest on or, once they have been many, in byFilter.
	newest   []slot // by ID
	byFilter map[ID]*names.Map[slot]
	hub      ID // the one in byFilter that subscribed last
	requests requestTable
	keys     []names.Fingerprint // for warm
}

func newSubscriptionTable() *subscriptionTable {
	return &subscriptionTable{byFilter: map[ID]*names.Map[slot]{}}
}

func (t *subscriptionTable) at(i slot) *subscription { return t.slots.At(uint32(i)) }

// listed yields those of a client's subscriptions that are in its list.
func (t *subscriptionTable) listed(id ID) iter.Seq[slot] {
	return func(yield func(slot) bool) {
		if int(id) >= len(t.newest) {
			return
		}
		for i := t.newest[id]; i != 0 && yield(i); {
			i = t.at(i).next
		}
	}
}

// appendAll appends a client's subscriptions, in no particular order.
func (t *subscriptionTable) appendAll(slots []slot, id ID) []slot {
	for i := range t.listed(id) {
		slots = append(slots, i)
	}
	if index := t.byFilter[id]; index != nil {
		for _, i := range index.All {
			slots = append(slots, i)
		}
	}
	return slots
}

// find returns a client's subscription to a filter, or 0.
func (t *subscriptionTable) find(id ID, filter string) slot {
	for i := range t.listed(id) {
		if t.at(i).filter == filter {
			return i
		}
	}
	if index := t.byFilter[id]; index != nil {
		return index.Get(names.FingerprintOf(filter))
	}
	return 0
}

// warm brings into the cache where a client with very many subscriptions will look up those
// of a batch. In a loop of their own the misses overlap.
func (t *subscriptionTable) warm(b *tracefmt.Batch, ids []ID) {
	const many = 1 << 14
	hub := t.byFilter[t.hub]
	if hub == nil || hub.Len() < many {
		return
	}
	t.keys = t.keys[:0]
	for row, id := range ids {
		if b.Head[row].Type == tracefmt.Subscribe && id == t.hub {
			t.keys = append(t.keys, names.FingerprintOf(b.AttrsAt(row).Text(tracefmt.KeyFilter)))
		}
	}
	hub.Warm(t.keys)
}

// add gives a client a slot for a filter that it lacks.
func (t *subscriptionTable) add(id ID, filter string) slot {
	added := t.vacant
	if added == 0 {
		added = slot(t.slots.Add())
	}
	sub := t.at(added)
	t.vacant = sub.next
	*sub = subscription{filter: filter}
	if index := t.byFilter[id]; index != nil {
		index.Add(names.FingerprintOf(filter), added)
		t.hub = id
		return added
	}
	t.newest = big.Extend(t.newest, int(id)+1)
	sub.next = t.newest[id]
	t.newest[id] = added
	t.indexIfMany(id)
	return added
}

func (t *subscriptionTable) indexIfMany(id ID) {
	var room [listedSlots + 1]slot
	slots := t.appendAll(room[:0], id)
	if len(slots) <= listedSlots {
		return
	}
	t.newest[id] = 0
	t.byFilter[id] = new(names.Map[slot])
	for _, i := range slots {
		t.byFilter[id].Add(names.FingerprintOf(t.at(i).filter), i)
	}
}

func (t *subscriptionTable) remove(id ID, removed slot) {
	sub := t.at(removed)
	if index := t.byFilter[id]; index != nil {
		index.Remove(names.FingerprintOf(sub.filter))
	} else {
		link := &t.newest[id]
		for *link != removed {
			link = &t.at(*link).next
		}
		*link = sub.next
	}
	*sub = subscription{next: t.vacant}
	t.vacant = removed
}
