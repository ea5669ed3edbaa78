package big

// List holds items in pages, so that growing copies nothing and items stay in place.
// They are numbered from 1. Item 0 exists once any does, for the caller to write
// in vain. The zero List is empty.
type List[T any] struct {
	pages []*[pageItems]T
	last  uint32
}

const (
	pageItems   = 256
	maxNewPages = 512
)

// Len returns the number of the last item.
func (l *List[T]) Len() int { return int(l.last) }

// At returns item i.
func (l *List[T]) At(i uint32) *T { return &l.pages[i/pageItems][i%pageItems] }

// Add appends an item, and returns its number.
func (l *List[T]) Add(item T) uint32 {
	if l.last++; int(l.last/pageItems) == len(l.pages) {
		l.grow()
	}
	*l.At(l.last) = item
	return l.last
}

func (l *List[T]) grow() {
	more := Make[[pageItems]T](min(max(1, len(l.pages)), maxNewPages))
	for i := range more {
		l.pages = append(l.pages, &more[i])
	}
}
