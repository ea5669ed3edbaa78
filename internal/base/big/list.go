package big

import "github.com/msgtrace/msgtrace/internal/base/view"

// List holds items in pages, so that growing copies nothing and items stay in place.
// They are numbered from 1. Item 0 exists once any does, so that a caller who uses
// 0 for "none" can write to it without a check. The zero List is empty.
type List[T any] struct {
	pages []*[pageItems]T
	spare []T // for the next pages
	last  uint32
}

const pageItems = 256

// Len returns the number of the last item.
func (l *List[T]) Len() int { return int(l.last) }

// At returns item i.
func (l *List[T]) At(i uint32) *T { return &l.pages[i/pageItems][i%pageItems] }

// Add appends a zero item, and returns its number.
func (l *List[T]) Add() uint32 {
	l.last++
	if int(l.last/pageItems) == len(l.pages) {
		l.addPage()
	}
	return l.last
}

// Extend adds zero items until item i exists.
func (l *List[T]) Extend(i int) {
	l.last = max(l.last, uint32(i))
	for int(l.last/pageItems) >= len(l.pages) {
		l.addPage()
	}
}

func (l *List[T]) addPage() {
	if len(l.spare) == 0 {
		l.spare = make([]T, pageItems*l.morePages())
	}
	page := l.spare[:pageItems]
	clear(view.Memory(page)) // it is zero already, but this brings it into the cache in one sweep
	l.pages = append(l.pages, (*[pageItems]T)(page))
	l.spare = l.spare[pageItems:]
}

// morePages returns how many to reserve at once. A large fleet has a dozen lists, whose spare room would add up.
func (l *List[T]) morePages() int {
	const mostSpare = 256 << 10
	return max(1, min(len(l.pages), mostSpare/(pageItems*sizeOf[T]())))
}
