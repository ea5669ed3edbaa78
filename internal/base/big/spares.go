package big

// Spares holds items that are no longer in use. Unlike a sync.Pool it is for one
// goroutine, and costs a few instructions. The zero Spares is empty.
type Spares[T any] struct {
	items []*T
	// dropped counts the items that found no room, and regretted those of them that had to be made again.
	dropped, regretted int
}

// Get returns a zero item.
func (s *Spares[T]) Get() *T {
	last := len(s.items) - 1
	if last < 0 {
		s.regretted = min(s.regretted+1, s.dropped)
		return New[T]()
	}
	item := s.items[last]
	s.items = s.items[:last]
	return item
}

// firstSpares lets the collector have what a single wave has left. Waves that recur get more room.
const firstSpares = 1 << 12

// Put takes back an item that nothing refers to, unless it is nil.
func (s *Spares[T]) Put(item *T) {
	switch {
	case item == nil:
	case len(s.items) >= firstSpares+s.regretted:
		s.dropped++
	default:
		var zero T
		*item = zero
		s.items = append(s.items, item)
	}
}
