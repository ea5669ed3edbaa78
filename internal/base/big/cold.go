package big

// Cold picks, from the ids of some rows, those whose items are likely not to be in the processor's
// cache. Their misses overlap far better in a loop of their own than among all rows.
type Cold[ID ~uint32] struct {
	recent [512]ID // by their lowest bits
	list   []ID
}

// Among returns the ids, but 0, that it has not been given lately. The list is valid until the next call.
func (c *Cold[ID]) Among(ids []ID) []ID {
	c.list = Grow(c.list[:0], len(ids))
	list, n := c.list[:len(ids)], 0
	for _, id := range ids {
		recent := &c.recent[id%ID(len(c.recent))]
		list[n] = id
		n += int(min(id^*recent, id, 1)) // a branch would often be mispredicted
		*recent = id
	}
	return list[:n]
}
