// Package column stores numbers, bytes and columns of them inside the frames of
// a .trace file. docs/format.md gives the layout.
package column

import "encoding/binary"

// Buffer builds a frame's body.
type Buffer []byte

// Uint appends a varint.
func (b *Buffer) Uint(n uint64) { *b = binary.AppendUvarint(*b, n) }

// Count appends a varint that is a length or an index.
func (b *Buffer) Count(n int) { b.Uint(uint64(n)) }

// Int appends a zigzag varint.
func (b *Buffer) Int(n int64) { *b = binary.AppendVarint(*b, n) }

// Bool appends 0 or 1.
func (b *Buffer) Bool(on bool) {
	if on {
		b.Uint(1)
	} else {
		b.Uint(0)
	}
}

// Bytes appends p after its length.
func (b *Buffer) Bytes(p []byte) {
	b.Count(len(p))
	*b = append(*b, p...)
}

// Text appends s after its length.
func (b *Buffer) Text(s string) { b.Bytes([]byte(s)) }

// Texts appends a list after its length.
func (b *Buffer) Texts(list []string) {
	b.Count(len(list))
	for _, s := range list {
		b.Text(s)
	}
}

// Reader reads what a Buffer holds. After the first malformed value it returns
// only zeros, so one look at OK at the end is enough.
type Reader struct {
	rest []byte
	bad  bool
}

// NewReader returns a Reader that borrows p.
func NewReader(p []byte) *Reader { return &Reader{rest: p} }

// OK reports whether all that was read was well formed.
func (r *Reader) OK() bool { return !r.bad }

// Len returns the number of bytes left.
func (r *Reader) Len() int { return len(r.rest) }

// Check fails the reader unless ok, and reports whether it is still sound.
func (r *Reader) Check(ok bool) bool {
	if !ok {
		r.rest, r.bad = nil, true
	}
	return !r.bad
}

// Uint reads a varint.
func (r *Reader) Uint() uint64 {
	n, size := binary.Uvarint(r.rest)
	if !r.Check(size > 0) {
		return 0
	}
	r.rest = r.rest[size:]
	return n
}

// Count reads a varint that may be at most limit.
func (r *Reader) Count(limit int) int {
	if n := r.Uint(); r.Check(limit >= 0 && n <= uint64(limit)) {
		return int(n)
	}
	return 0
}

// Int reads a zigzag varint.
func (r *Reader) Int() int64 { return Unzigzag(r.Uint()) }

// Bool reads 0 or 1.
func (r *Reader) Bool() bool { return r.Count(1) == 1 }

// Bytes reads a length and borrows that many bytes.
func (r *Reader) Bytes() []byte { return r.take(r.Count(r.Len())) }

// Text is Bytes, copied to a string.
func (r *Reader) Text() string { return string(r.Bytes()) }

// Texts reads a list of at most limit strings.
func (r *Reader) Texts(limit int) []string {
	var list []string
	for n := r.Count(limit); n > 0 && r.OK(); n-- {
		list = append(list, r.Text())
	}
	return list
}

func (r *Reader) take(n int) []byte {
	if !r.Check(n <= len(r.rest)) {
		return nil
	}
	p := r.rest[:n:n]
	r.rest = r.rest[n:]
	return p
}

// Zigzag maps numbers near zero to small ones.
func Zigzag(n int64) uint64 { return uint64(n<<1 ^ n>>63) }

// Unzigzag is the inverse of Zigzag.
func Unzigzag(n uint64) int64 { return int64(n>>1) ^ -int64(n&1) }
