package merge

import (
	"errors"
	"io"

	"github.com/msgtrace/msgtrace/tracefmt"
)

// cursor is the unread part of one stream's current batch.
type cursor struct {
	stream tracefmt.Stream
	order  int // breaks ties

	lent *tracefmt.Batch
	// rows is lent with its sources and names translated to the merged stream's.
	rows  tracefmt.Batch
	at    int
	next  tracefmt.Time // rows.Time[at]
	names [4][]tracefmt.NameID
	remap tracefmt.Remap

	known []tracefmt.Source   // the stream's sources as last seen
	ids   []tracefmt.SourceID // their ids in the merged stream
}

func (c *cursor) before(other *cursor) bool {
	return c.next < other.next || c.next == other.next && c.order < other.order
}

// advance fetches the next batch, and reports false at the stream's end.
func (c *cursor) advance() (bool, error) {
	b, err := c.stream.Next()
	if errors.Is(err, io.EOF) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	c.lent, c.rows, c.at, c.next = b, *b, 0, b.Time[0]
	return true, nil
}

// intern puts the unread rows' names into dict.
func (c *cursor) intern(dict *tracefmt.Dict) {
	b := c.lent
	for i, ids := range [...][]tracefmt.NameID{b.Client, b.Topic, b.Peer, b.Group} {
		c.names[i] = c.remap.Append(c.names[i][:c.at], ids[c.at:], &b.Names, dict)
	}
	c.rows.Client, c.rows.Topic, c.rows.Peer, c.rows.Group = c.names[0], c.names[1], c.names[2], c.names[3]
}

// copyRun moves rows to out, from row n, for as long as they come before rival's.
// It returns out's new length.
func (c *cursor) copyRun(out *tracefmt.Batch, n int, rival *cursor) int {
	from, i := &c.rows, c.at
	last := rival.next // the latest time that still comes first
	tie := c.order < rival.order
	for end := min(from.Len(), i+out.Len()-n); i < end && len(out.Data) < batchBytes; i, n = i+1, n+1 {
		t := from.Time[i]
		if t > last || t == last && !tie {
			break
		}
		out.Time[n], out.Head[n], out.Source[n], out.Pos[n] = t, from.Head[i], from.Source[i], from.Pos[i]
		out.Client[n], out.Topic[n], out.Peer[n], out.Group[n] = from.Client[i], from.Topic[i], from.Peer[i], from.Group[i]
		out.Attrs[n], out.Payload[n] = out.Store(from.Bytes(from.Attrs[i])), out.Store(from.Bytes(from.Payload[i]))
	}
	if c.at = i; i < from.Len() {
		c.next = from.Time[i]
	}
	return n
}

// rest lends the unread rows as they are.
func (c *cursor) rest() *tracefmt.Batch {
	b, i := &c.rows, c.at
	b.Time, b.Head, b.Source, b.Pos = b.Time[i:], b.Head[i:], b.Source[i:], b.Pos[i:]
	b.Client, b.Topic, b.Peer, b.Group = b.Client[i:], b.Topic[i:], b.Peer[i:], b.Group[i:]
	b.Attrs, b.Payload = b.Attrs[i:], b.Payload[i:]
	return b
}
