package reader

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"sync/atomic"

	"github.com/msgtrace/msgtrace/reader/internal/source"
	"github.com/msgtrace/msgtrace/tracefmt"
)

// content is the bytes of a file, an archive's entry or a pipe.
type content struct {
	// open reads from the start, and tells count of the stored bytes it uses.
	open func(count func(int)) (io.ReadCloser, error)
	// at is nil unless the bytes can be read at any offset.
	at *io.SectionReader
	// pipe is set if the bytes can be read only once.
	pipe *source.Pipe
	// stored is the size before decompression, and size that after it, where
	// it is known, or else the same. Both are 0 for a pipe.
	stored, size int64
}

func uncounted(int) {}

func seekable(r io.ReaderAt, off, size int64) content {
	at := io.NewSectionReader(r, off, size)
	return content{at: at, stored: size, size: size, open: func(count func(int)) (io.ReadCloser, error) {
		return io.NopCloser(counted{io.NewSectionReader(at, 0, size), count}), nil
	}}
}

func piped(p *source.Pipe) content {
	return content{pipe: p, open: func(func(int)) (io.ReadCloser, error) { return p, nil }}
}

// through returns c as it comes out of a filter, such as a decompressor.
// Closing the filter's reader must not close the reader that it was given.
func (c content) through(filter func(io.Reader) (io.ReadCloser, error)) content {
	open := func(count func(int)) (io.ReadCloser, error) {
		in, err := c.open(count)
		if err != nil {
			return nil, err
		}
		out, err := filter(in)
		if err != nil {
			return nil, errors.Join(err, in.Close())
		}
		return readCloser{out, func() error { return errors.Join(out.Close(), in.Close()) }}, nil
	}
	if c.pipe != nil {
		return piped(c.pipe.Then(func() (io.ReadCloser, error) { return open(uncounted) }))
	}
	return content{open: open, stored: c.stored, size: c.size}
}

// endingIn returns c with err in place of its end, so that a parser neither
// takes a last, partial record for a whole one nor misses the loss.
func (c content) endingIn(err error) content {
	cut := c.through(func(r io.Reader) (io.ReadCloser, error) {
		return io.NopCloser(io.MultiReader(r, failing{err})), nil
	})
	cut.at = c.at
	return cut
}

type failing struct{ err error }

func (f failing) Read([]byte) (int, error) { return 0, f.err }

// head reads the start of c into buf. A pipe that pauses gives less, as soon as
// enough accepts it. The error is io.EOF if that is all of c.
func (c content) head(buf []byte, enough func([]byte) bool) ([]byte, error) {
	if c.pipe != nil {
		return c.pipe.Peek(len(buf), enough)
	}
	r, err := c.open(uncounted)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	// io.ReadFull would not tell a short file from one that is cut short.
	n := 0
	for n < len(buf) && err == nil {
		var more int
		more, err = r.Read(buf[n:])
		n += more
	}
	return buf[:n], err
}

// buffered spares a file the small reads of a decoder.
func buffered(r io.Reader) *bufio.Reader { return bufio.NewReaderSize(r, 32<<10) }

type readCloser struct {
	io.Reader
	close func() error
}

func (r readCloser) Close() error { return r.close() }

type counted struct {
	r     io.Reader
	count func(int)
}

func (c counted) Read(p []byte) (int, error) {
	n, err := c.r.Read(p)
	c.count(n)
	return n, err
}

// budget bounds what one file on disk, or one pipe, may grow to through all its layers.
type budget struct{ stored, expanded, spilled atomic.Int64 }

func (b *budget) store(n int) { b.stored.Add(int64(n)) }

func (b *budget) expand(n int64) error {
	if limit := freeBytes + maxExpansion*b.stored.Load(); n > limit || b.expanded.Add(n) > limit {
		return fmt.Errorf("expands %w of %d times its size; if that is meant, unpack it first", tracefmt.ErrLimit, maxExpansion)
	}
	return nil
}

func (b *budget) spill(n int) error {
	if b.spilled.Add(int64(n)) > freeBytes+maxSpill*b.stored.Load() {
		return fmt.Errorf("needs temporary space %w of %d times its size; if that is meant, unpack it first", tracefmt.ErrLimit, maxSpill)
	}
	return nil
}
