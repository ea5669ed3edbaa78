package big

// Pool is a List whose places are used again. The zero Pool is empty.
type Pool[T any] struct {
	List[T]
	vacant []uint32
}

// Take returns a place that is not in use. Its item is zero, or as it was released.
func (p *Pool[T]) Take() uint32 {
	last := len(p.vacant) - 1
	if last < 0 {
		return p.Add()
	}
	place := p.vacant[last]
	p.vacant = p.vacant[:last]
	return place
}

// Release gives a place back.
func (p *Pool[T]) Release(place uint32) { p.vacant = Append(p.vacant, place) }
