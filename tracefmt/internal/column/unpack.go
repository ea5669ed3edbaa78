package column

import (
	"slices"

	"github.com/klauspost/compress/zstd"
)

// maxRatio is the most that zstd can expand: a 4-byte block to 128 KiB.
const maxRatio = 32 << 10

// Unpacker decompresses columns. The zero Unpacker is ready to use, by one goroutine.
type Unpacker struct {
	zstd   *zstd.Decoder
	planes []byte
}

// Resize returns s with length n. The elements that it gains hold stale values.
func Resize[T any](s []T, n int) []T { return slices.Grow(s, max(0, n-len(s)))[:n] }

// Bytes appends to dst a byte column of at most limit bytes.
func (u *Unpacker) Bytes(dst []byte, r *Reader, limit int) []byte {
	return u.appendRun(dst, r, r.Count(limit))
}

// Unpack reads an integer column of at most limit values into the memory of dst.
func Unpack[T Integer](u *Unpacker, dst []T, r *Reader, limit int) []T {
	dst = Resize(dst, r.Count(limit))
	planes := r.Count(8)
	if planes == 0 {
		clear(dst)
	}
	// Two planes at a time, which halves the passes over dst.
	for rank := 0; rank < planes; rank += 2 {
		u.planes = u.appendRun(u.planes[:0], r, len(dst))
		if rank+1 < planes {
			u.planes = u.appendRun(u.planes, r, len(dst))
		} else {
			u.planes = appendRepeated(u.planes, []byte{0}, len(dst))
		}
		if !r.OK() {
			return dst[:0]
		}
		mergePlanes(dst, u.planes[:len(dst)], u.planes[len(dst):], rank)
	}
	return dst
}

func mergePlanes[T Integer](dst []T, low, high []byte, rank int) {
	low, high = low[:len(dst)], high[:len(dst)]
	if rank == 0 {
		for i := range dst {
			dst[i] = T(low[i]) | T(high[i])<<8
		}
		return
	}
	weight := T(1) << (8 * rank)
	for i := range dst {
		dst[i] |= (T(low[i]) | T(high[i])<<8) * weight
	}
}

func (u *Unpacker) appendRun(dst []byte, r *Reader, size int) []byte {
	switch r.Count(compressed) {
	case constant:
		return appendRepeated(dst, r.take(1), size)
	case compressed:
		return u.decompress(dst, r, size)
	default:
		return append(dst, r.take(size)...)
	}
}

func appendRepeated(dst, one []byte, size int) []byte {
	if len(one) == 0 {
		return dst
	}
	out := slices.Grow(dst, size)[:len(dst)+size]
	run := out[len(dst):]
	for done := copy(run, one); done < size; {
		done += copy(run[done:], run[:done])
	}
	return out
}

func (u *Unpacker) decompress(dst []byte, r *Reader, size int) []byte {
	packed := r.Bytes()
	if !r.Check(size/maxRatio <= len(packed)) {
		return dst
	}
	if u.zstd == nil {
		// Only an invalid option makes NewReader fail.
		u.zstd, _ = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecodeAllCapLimit(true))
	}
	// With a little room to spare, zstd copies in whole words.
	const slack = 32
	dst = slices.Grow(dst, size+slack)
	out, err := u.zstd.DecodeAll(packed, dst[len(dst):len(dst):len(dst)+size+slack])
	if !r.Check(err == nil && len(out) == size) {
		return dst
	}
	return append(dst, out...)
}
