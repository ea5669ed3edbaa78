package names

// QueueSize is how many names are worth resolving at once.
const QueueSize = internGroup

// Queue holds copies of names until they are interned together, so that their
// waits for memory overlap. The zero Queue is ready to use.
type Queue struct {
	names Table
	ids   []ID
	remap Remap
}

// Len returns how many names wait.
func (q *Queue) Len() int { return len(q.ids) }

// Add queues a name, which may be empty.
func (q *Queue) Add(name string) { q.ids = append(q.ids, q.names.Add(name)) }

// Last returns the name that was added last. Some must wait.
func (q *Queue) Last() string { return q.names.Get(q.ids[len(q.ids)-1]) }

// Resolve appends to dst the id that d gives to each name, and empties q.
func (q *Queue) Resolve(dst []ID, d *Dict) []ID {
	dst = q.remap.Append(dst, q.ids, &q.names, d)
	q.ids = q.ids[:0]
	Reset(&q.names)
	return dst
}
