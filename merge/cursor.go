package merge

import (
	"errors"
	"io"
	"math"
	"slices"

	"github.com/msgtrace/msgtrace/internal/view"
	"github.com/msgtrace/msgtrace/tracefmt"
)

// cursor is the unread part of one stream's current batch.
type cursor struct {
	stream tracefmt.Stream
	order  int // breaks ties

	lent *tracefmt.Batch
	// rows is lent with its sources and names translated to the merged stream's.
	rows tracefmt.Batch
	at   int
	next tracefmt.Time // rows.Time[at]
	// places is where the rows before at go in the merged batch, if they are still to be copied.
	places  []uint16
	names   [4][]tracefmt.NameID
	sources []tracefmt.SourceID
	remap   tracefmt.Remap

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

// renumber gives the rows their sources' ids in the merged stream.
func (c *cursor) renumber() {
	ids, column := c.ids, slices.Grow(c.sources[:0], c.rows.Len())[:c.rows.Len()]
	for i, id := range c.lent.Source[:len(column)] {
		column[i] = ids[id]
	}
	c.sources, c.rows.Source = column, column
}

// intern puts the unread rows' names into dict.
func (c *cursor) intern(dict *tracefmt.Dict) {
	b := c.lent
	for i, ids := range [...][]tracefmt.NameID{b.Client, b.Topic, b.Peer, b.Group} {
		c.names[i] = c.remap.Append(c.names[i][:c.at], ids[c.at:], &b.Names, dict)
	}
	c.rows.Client, c.rows.Topic, c.rows.Peer, c.rows.Group = c.names[0], c.names[1], c.names[2], c.names[3]
}

// takeRun gives rows their places, from n up to limit, for as long as they come
// before rival's. It returns the next place.
func (c *cursor) takeRun(n, limit int, rival *cursor) int {
	times, places := c.rows.Time, c.places
	last := rival.next // the latest time that still comes first
	if c.order > rival.order {
		last--
	}
	i, end := c.at, min(len(times), c.at+limit-n)
	for {
		places = append(places, uint16(n))
		if i, n = i+1, n+1; i >= end || times[i] > last {
			break
		}
	}
	if c.at, c.places = i, places; i < len(times) {
		c.next = times[i]
	}
	return n
}

// deliver copies the rows that have places to out, whose rows are blank. It goes
// column by column, which is several times faster than row by row.
func (c *cursor) deliver(out *tracefmt.Batch) {
	rows := c.rows.Slice(c.at-len(c.places), c.at)
	scatter(out.Time, rows.Time, c.places)
	scatter(out.Head, rows.Head, c.places)
	scatter(out.Source, rows.Source, c.places)
	scatter(out.Pos, rows.Pos, c.places)
	scatter(out.Client, rows.Client, c.places)
	scatter(out.Topic, rows.Topic, c.places)
	scatter(out.Peer, rows.Peer, c.places)
	scatter(out.Group, rows.Group, c.places)

	attrs, payloads := extentOf(rows.Attrs, rows.Data), extentOf(rows.Payload, rows.Data)
	if attrs.lo < payloads.hi && payloads.lo < attrs.hi {
		attrs = extent{min(attrs.lo, payloads.lo), max(attrs.hi, payloads.hi)}
		payloads = attrs
	}
	moved := attrs.copy(out, rows.Data)
	if attrs.hi > 0 {
		scatterSpans(out.Attrs, rows.Attrs, c.places, moved)
	}
	if payloads != attrs {
		moved = payloads.copy(out, rows.Data)
	}
	if payloads.hi > 0 {
		scatterSpans(out.Payload, rows.Payload, c.places, moved)
	}
	c.places = c.places[:0]
}

func scatter[T comparable](to, from []T, places []uint16) {
	if view.Zero(from) {
		return
	}
	room := (*[batchRows]T)(to)
	for i, v := range from[:len(places)] {
		room[places[i]%batchRows] = v
	}
}

func scatterSpans(to, from []tracefmt.Span, places []uint16, moved uint32) {
	room := (*[batchRows]tracefmt.Span)(to)
	for i, s := range from[:len(places)] {
		room[places[i]%batchRows] = tracefmt.Span{Off: s.Off + moved, Len: s.Len}
	}
}

// extent is the part of a batch's Data that some spans lie in.
type extent struct{ lo, hi uint32 }

func extentOf(spans []tracefmt.Span, data []byte) extent {
	if view.Zero(spans) {
		return extent{}
	}
	if len(data) <= len(spans) {
		return extent{0, uint32(len(data))} // less to copy than to search
	}
	lo, hi := uint32(math.MaxUint32), uint32(0)
	for _, s := range spans {
		empty := uint32((int64(s.Len) - 1) >> 63)
		lo, hi = min(lo, s.Off|empty), max(hi, (s.Off+s.Len)&^empty)
	}
	return extent{min(lo, hi), hi}
}

// copy appends the extent of data to out's, and returns how far that moves it.
func (e extent) copy(out *tracefmt.Batch, data []byte) uint32 {
	moved := uint32(len(out.Data)) - e.lo
	out.Data = append(out.Data, data[e.lo:e.hi]...)
	return moved
}

// lend returns up to n unread rows as they are.
func (c *cursor) lend(n int) tracefmt.Batch {
	from := c.at
	c.at = min(from+n, c.rows.Len())
	return c.rows.Slice(from, c.at)
}
