package observe

import (
	"encoding/binary"
	"math/bits"
	"slices"

	"github.com/msgtrace/msgtrace/internal/base/view"
	"github.com/msgtrace/msgtrace/tracefmt"
)

// packer squeezes fields into a string, or reads them back. One list of the fields serves both ways.
//
// The string has the count of numbers, half a byte for the length of each, their bytes
// without leading zeros, and the texts. Unlike varints, that takes no branch for each number.
type packer struct {
	unpacks bool
	numbers []int64
	next    int // of numbers, while it unpacks
	texts   []byte
	unread  string // texts
	bytes   []byte
}

// begin starts to pack.
func (p *packer) begin() { p.unpacks, p.numbers, p.texts = false, p.numbers[:0], p.texts[:0] }

// end returns all that was packed since begin.
func (p *packer) end() string {
	if len(p.numbers)%2 == 1 {
		p.numbers = append(p.numbers, 0)
	}
	pairs := len(p.numbers) / 2
	out := binary.AppendUvarint(p.bytes[:0], uint64(pairs))
	head := len(out)
	out = slices.Grow(out, pairs*(1+2*8))
	out, at := out[:cap(out)], head+pairs
	numbers := p.numbers
	for i := range pairs {
		first := putNumber(out[at:], numbers[2*i])
		second := putNumber(out[at+first:], numbers[2*i+1])
		out[head+i] = byte(first | second<<4)
		at += first + second
	}
	p.bytes = append(out[:at], p.texts...)
	return string(p.bytes)
}

// open starts to unpack what end returned. Anything after that is left in unread.
func (p *packer) open(packed string) {
	count, head := binary.Uvarint(view.Bytes(packed))
	// Each number is read as eight bytes, so the last needs some after it.
	p.bytes = binary.LittleEndian.AppendUint64(append(p.bytes[:0], packed...), 0)
	in, at := p.bytes, head+int(count)
	numbers := slices.Grow(p.numbers[:0], 2*int(count))[:2*count]
	for i, sizes := range in[head:at] {
		first, second := int(sizes&15), int(sizes>>4)
		numbers[2*i], numbers[2*i+1] = numberAt(in[at:], first), numberAt(in[at+first:], second)
		at += first + second
	}
	p.unpacks, p.numbers, p.next, p.unread = true, numbers, 0, packed[at:]
}

// putNumber writes eight bytes, and returns how many of them count.
func putNumber(out []byte, n int64) int {
	zigzag := uint64(n<<1 ^ n>>63)
	binary.LittleEndian.PutUint64(out, zigzag)
	return int(uint(bits.Len64(zigzag)+7) / 8)
}

func numberAt(in []byte, size int) int64 {
	zigzag := binary.LittleEndian.Uint64(in) & (1<<uint(8*size) - 1)
	return int64(zigzag>>1) ^ -int64(zigzag&1)
}

type integer interface {
	~int | ~int64 | ~uint8 | ~uint16 | ~uint32 | ~uint64
}

// offset packs a number as its distance from base, which is short for one near it.
func offset[T integer](p *packer, n *T, base T) {
	if p.unpacks {
		*n = base + T(p.numbers[p.next])
		p.next++
	} else {
		p.numbers = append(p.numbers, int64(*n-base))
	}
}

func number[T integer](p *packer, n *T) { offset(p, n, 0) }

// bits packs some flags together.
func (p *packer) bits(flags ...*bool) {
	var set uint32
	for i := 0; !p.unpacks && i < len(flags); i++ {
		if *flags[i] {
			set |= 1 << i
		}
	}
	number(p, &set)
	for i := 0; p.unpacks && i < len(flags); i++ {
		*flags[i] = set>>i&1 != 0
	}
}

// time packs one that is near base, or is NoTime or 0.
func (p *packer) time(t *tracefmt.Time, base tracefmt.Time) {
	const unknown, zero, near = 0, 1, 2
	form := near
	switch *t {
	case tracefmt.NoTime:
		form = unknown
	case 0:
		form = zero
	}
	number(p, &form)
	switch {
	case form == near:
		offset(p, t, base)
	case form == unknown && p.unpacks:
		*t = tracefmt.NoTime
	}
}

func (p *packer) text(s *string) {
	size := len(*s)
	number(p, &size)
	switch {
	case size == 0:
	case p.unpacks:
		*s, p.unread = p.unread[:size], p.unread[size:]
	default:
		p.texts = append(p.texts, *s...)
	}
}
