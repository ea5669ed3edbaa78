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
func (q *Queue) Add(name string) {
	id := ID(q.names.Len() - 1)
	if q.names.Get(id) != name { // one often comes several times in a row
		id = q.names.Add(name)
	}
	q.ids = append(q.ids, id)
}

// Resolve appends to dst the id that d gives to each name, and empties q.
func (q *Queue) Resolve(dst []ID, d *Dict) []ID {
	dst = q.remap.Append(dst, q.ids, &q.names, d)
	q.ids = q.ids[:0]
	Reset(&q.names)
	return dst
}
