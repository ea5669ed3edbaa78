package source

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"

	"github.com/msgtrace/msgtrace/internal/base/names"
	"github.com/msgtrace/msgtrace/internal/base/view"
	"github.com/msgtrace/msgtrace/tracefmt"
)

var buffers = sync.Pool{New: func() any { return new([]byte) }}

func (c *chunker) newBuffer(start []byte) *[]byte {
	buf := buffers.Get().(*[]byte)
	if cap(*buf) > 2*c.size {
		*buf = nil
	}
	*buf = append(slices.Grow((*buf)[:0], max(c.size, len(start)+c.size/2)), start...)
	return buf
}

// chunker cuts one file into chunks.
type chunker struct {
	Lines
	file    *File
	out     *Sink
	r       io.Reader
	size    int
	helpers int

	reading chan struct{} // taken for a turn at reading, which can wait for long
	buf     *[]byte
	line    int64 // lines passed on so far
	err     error // ends the file
}

// run has workers take turns at reading a chunk, which each then parses itself.
// Handing the text to another core would cost as much as parsing it.
func (c *chunker) run() error {
	c.buf, c.reading = c.newBuffer(nil), make(chan struct{}, 1)
	c.reading <- struct{}{}
	if !c.Serial {
		c.helpers = (parsers() - 1) / c.out.peers
	}
	var helpers sync.WaitGroup
	if c.turn() {
		for range c.helpers {
			helpers.Go(c.work)
		}
		c.work()
	}
	helpers.Wait()
	buffers.Put(c.buf)
	if errors.Is(c.err, io.EOF) {
		return nil
	}
	return c.err
}

func (c *chunker) work() {
	for c.turn() {
	}
}

// turn reads and parses one chunk, and reports whether there may be more.
func (c *chunker) turn() bool {
	<-c.reading
	if c.err != nil {
		c.reading <- struct{}{}
		return false
	}
	// Any wait for the stream comes first, while there is no text to go cold.
	p := c.out.reserve()
	defer p.filled.Done()
	var n int
	n, c.err = c.read()
	buf, first, more := c.buf, c.line, c.err == nil
	text := (*buf)[:n]
	if n == 0 {
		c.reading <- struct{}{}
		return more
	}
	c.buf = c.newBuffer((*buf)[n:])
	chunk := Chunk{Output: c.out.into(p), File: c.file, Line: first, rest: view.String(text)}
	if c.helpers > 0 {
		c.pass(&chunk)
		c.Parse(&chunk)
	} else {
		c.Parse(&chunk) // which counts the lines
		c.pass(&chunk)
	}
	if c.file.Rewritten {
		p.renumber(c.file, first, view.String(text))
	}
	names.Prepare(&p.Names)
	if cap(*buf) <= 2*chunkBytes {
		buffers.Put(buf)
	}
	return more
}

// pass lets the next worker read, with the number of the chunk's last whole line.
func (c *chunker) pass(chunk *Chunk) {
	c.line = chunk.Line + int64(strings.Count(chunk.rest, "\n"))
	c.reading <- struct{}{}
}

// fail reports the error that ended the file. A rewritten one has no line for it.
func (c *chunker) fail(err error) {
	if c.file.Rewritten {
		c.out.batch.addProblem(tracefmt.Problem{File: c.file.Path, Err: err})
		return
	}
	c.out.Problem(c.file, c.line+1, err)
}

// read fills the buffer, and returns how much of it is ready to be parsed.
func (c *chunker) read() (int, error) {
	err := c.fill()
	text := *c.buf
	whole := bytes.LastIndexByte(text, '\n') + 1
	switch {
	case errors.Is(err, errIdle):
		if whole < len(text) {
			// A pause within a line says nothing of where the record ends.
			whole, _ = c.lastRecord(whole)
		}
		return whole, nil
	case errors.Is(err, io.EOF):
		return len(text), err
	case err != nil:
		return whole, err
	}
	return c.cut(whole)
}

// fill reads until the buffer is full.
func (c *chunker) fill() error {
	for buf := c.buf; len(*buf) < cap(*buf); {
		n, err := c.r.Read((*buf)[len(*buf):cap(*buf)])
		*buf = (*buf)[:len(*buf)+n]
		if err != nil {
			return err
		}
	}
	return nil
}

// lastRecord returns where the last record starts in the buffer's first end
// bytes, which are whole lines, and whether one starts there at all.
func (c *chunker) lastRecord(end int) (start int, found bool) {
	if c.Starts == nil {
		return end, end > 0
	}
	text := *c.buf
	for ; end > 0; end = start {
		start = bytes.LastIndexByte(text[:end-1], '\n') + 1
		if line, _ := cutLine(view.String(text[start:end])); c.Starts(line) {
			return start, true
		}
	}
	return 0, false
}

// cut returns how much of a full buffer is whole records, given how much is
// whole lines. If it holds just one record, cut makes room for the rest of it.
func (c *chunker) cut(whole int) (int, error) {
	text := *c.buf
	start, found := c.lastRecord(whole)
	switch {
	case start > 0:
		return start, nil
	case whole > 0 && !found:
		return whole, nil
	case len(text) < MaxLine && bytes.Count(text, []byte{'\n'}) < maxRecordLines:
		*c.buf = slices.Grow(text, min(len(text), MaxLine-len(text)))
		return 0, nil
	case whole > 0:
		return whole, nil
	}
	return 0, c.skipLine()
}

// skipLine discards the over-long line at the buffer's start. One that is many
// times too long is no log line at all, and ends the file.
func (c *chunker) skipLine() error {
	for range 4 {
		*c.buf = (*c.buf)[:0]
		err := c.fill()
		if _, rest, found := bytes.Cut(*c.buf, []byte{'\n'}); found {
			c.line++
			c.out.Problem(c.file, c.line, errLongLine)
			*c.buf = append((*c.buf)[:0], rest...)
			return nil
		}
		if err != nil {
			break
		}
	}
	return fmt.Errorf("%w; the rest of the file was not read", errLongLine)
}
