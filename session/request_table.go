package session

import (
	"slices"

	"github.com/msgtrace/msgtrace/internal/base/big"
	"github.com/msgtrace/msgtrace/tracefmt"
)

// maxRequests bounds the unanswered requests kept for a client, in a trace with no answers.
const maxRequests = 256

// request is a SUBSCRIBE or UNSUBSCRIBE that awaits its answer.
type request struct {
	event    Event
	answer   tracefmt.Type
	packetID uint16 // 0 if the source does not show it
	mark     Mark
	filters  []string
}

// requestTable holds the unanswered requests of each client. Most are answered at
// once, so a few lists pass from client to client, with the room for their filters.
type requestTable struct {
	listOf []uint32 // by ID: a place in lists, or 0
	lists  big.Pool[[]request]
}

// of returns a client's requests, oldest first.
func (t *requestTable) of(id ID) []request {
	if int(id) >= len(t.listOf) || t.listOf[id] == 0 {
		return nil
	}
	return *t.lists.At(t.listOf[id])
}

// add returns a client's newest request, with no filters and its other fields still to be set.
func (t *requestTable) add(id ID) *request {
	if len(t.of(id)) == maxRequests {
		t.remove(id, 0)
	}
	t.listOf = big.Extend(t.listOf, int(id)+1)
	if t.listOf[id] == 0 {
		t.listOf[id] = t.lists.Take()
	}
	list := t.lists.At(t.listOf[id])
	*list = slices.Grow(*list, 1)[:len(*list)+1]
	r := &(*list)[len(*list)-1]
	r.filters = r.filters[:0]
	return r
}

// remove takes out one of a client's requests. It is left past the end of its list, for add to use again.
func (t *requestTable) remove(id ID, i int) {
	list := t.lists.At(t.listOf[id])
	last := len(*list) - 1
	if i < last {
		removed := (*list)[i]
		copy((*list)[i:], (*list)[i+1:])
		(*list)[last] = removed
	}
	*list = (*list)[:last]
	if last == 0 {
		t.lists.Release(t.listOf[id])
		t.listOf[id] = 0
	}
}
