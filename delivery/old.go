package delivery

import "github.com/msgtrace/msgtrace/internal/base/big"

// oldMessages holds some of the messages that have left the ring. They come in long
// runs, and are asked for in order, so neighbours share a page and one look-up.
type oldMessages struct {
	pages    map[uint64]*oldPage
	latest   *oldPage
	messages big.Pool[message]
}

const oldPageSize = 64

type oldPage struct {
	number uint64
	count  int
	places [oldPageSize]uint32 // in messages, or 0
}

// page returns the one for seq, or nil.
func (o *oldMessages) page(seq uint64) *oldPage {
	if o.latest == nil || o.latest.number != seq/oldPageSize {
		o.latest = o.pages[seq/oldPageSize]
	}
	return o.latest
}

func (o *oldMessages) add(seq uint64, m *message) {
	p := o.page(seq)
	if p == nil {
		p = &oldPage{number: seq / oldPageSize}
		o.pages[p.number] = p
	}
	place := o.messages.Take()
	*o.messages.At(place) = *m
	p.places[seq%oldPageSize] = place
	p.count++
}

// find returns a message, or nil.
func (o *oldMessages) find(seq uint64) *message {
	if p := o.page(seq); p != nil && p.places[seq%oldPageSize] != 0 {
		return o.messages.At(p.places[seq%oldPageSize])
	}
	return nil
}

// remove drops a message that is there. It can be read until the next is added.
func (o *oldMessages) remove(seq uint64) {
	p := o.page(seq)
	o.messages.Release(p.places[seq%oldPageSize])
	p.places[seq%oldPageSize] = 0
	p.count--
	if p.count == 0 {
		delete(o.pages, p.number)
		o.latest = nil
	}
}

func (o *oldMessages) all(yield func(*message) bool) {
	for _, p := range o.pages {
		for _, place := range p.places {
			if place != 0 && !yield(o.messages.At(place)) {
				return
			}
		}
	}
}
