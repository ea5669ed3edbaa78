package source

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"
	"strings"
	"sync"

	"github.com/msgtrace/msgtrace/internal/view"
	"github.com/msgtrace/msgtrace/tracefmt"
)

// chunkBytes is how much text is parsed at a time: little enough to stay in cache.
const chunkBytes = 256 << 10

// With many sources, chunks shrink to share allChunksBytes, down to minChunkBytes.
const (
	allChunksBytes = 4 << 20
	minChunkBytes  = 8 << 10
)

// MaxLine is the longest line read, far above a line that spells out the largest
// usual payload. A longer one is reported and skipped.
const MaxLine = 64 << 20

// Lines reads a line-based format in chunks, on all cores.
type Lines struct {
	// Starts reports whether a line begins a record. Chunks are cut only before
	// such a line, so that a record of several lines is parsed whole. If it is
	// nil every line is a record.
	Starts func(line string) bool
	// Parse reads one chunk. Unless Serial is set, it runs on many chunks at once.
	Parse func(c *Chunk)
	// Serial parses in order on one goroutine, for a format that carries state.
	Serial bool
}

// Chunk is a run of whole records. Strings from it are valid only during Parse.
type Chunk struct {
	*Output
	File *File
	// Line is the number of the line that Next returned last.
	Line int64
	rest string
}

// Next returns the next line, without its line end.
func (c *Chunk) Next() (line string, ok bool) {
	if c.rest == "" {
		return "", false
	}
	c.Line++
	line, c.rest = cutLine(c.rest)
	return line, true
}

// Peek returns what Next would, and leaves it there.
func (c *Chunk) Peek() (line string, ok bool) {
	line, _ = cutLine(c.rest)
	return line, c.rest != ""
}

// Pos returns the position of the line that Next returned last.
func (c *Chunk) Pos() tracefmt.Pos { return tracefmt.PosOf(c.File.Index, c.Line) }

// Unread reports the line that Next returned last as unreadable.
func (c *Chunk) Unread(err error) { c.Problem(c.File, c.Line, err) }

func cutLine(text string) (line, rest string) {
	line = text
	if i := strings.IndexByte(text, '\n'); i >= 0 {
		line, rest = text[:i], text[i+1:]
	}
	// A file that went through text mode twice has two carriage returns.
	for len(line) > 0 && line[len(line)-1] == '\r' {
		line = line[:len(line)-1]
	}
	return line, rest
}

// Read parses all the files. An error in one is reported and costs only its rest.
func (l Lines) Read(files iter.Seq[File], out *Sink) error {
	for f := range files {
		c := chunker{Lines: l, file: &f, out: out, r: f.Reader}
		c.size = max(minChunkBytes, min(chunkBytes, allChunksBytes/out.peers))
		if f.Live {
			c.r = &impatient{pipe: pipeOf(out.ctx, f.Reader)}
		}
		if err := c.run(); err != nil && out.ctx.Err() == nil {
			out.Problem(&f, c.line+1, err)
		}
	}
	return nil
}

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
	file *File
	out  *Sink
	r    io.Reader
	buf  *[]byte
	size int
	line int64 // lines passed on so far
}

func (c *chunker) run() error {
	c.buf = c.newBuffer(nil)
	defer func() { buffers.Put(c.buf) }()
	for {
		err := c.fill()
		text := *c.buf
		whole := bytes.LastIndexByte(text, '\n') + 1
		switch {
		case errors.Is(err, errIdle):
			if whole < len(text) {
				// A pause within a line says nothing of where the record ends.
				whole = c.lastRecord(whole)
			}
			c.emit(whole)
			c.out.Flush()
		case errors.Is(err, io.EOF):
			c.emit(len(text))
			return nil
		case err != nil:
			c.emit(whole)
			return err
		default:
			if err := c.cut(whole); err != nil {
				return err
			}
		}
	}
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

// lastRecord returns how much of the buffer's first end bytes is surely whole records.
func (c *chunker) lastRecord(end int) int {
	text := *c.buf
	for c.Starts != nil && end > 0 {
		start := bytes.LastIndexByte(text[:end-1], '\n') + 1
		line, _ := cutLine(view.String(text[start:end]))
		if end = start; c.Starts(line) {
			break
		}
	}
	return end
}

// cut passes on a full buffer up to its last record, or makes room if it holds just one.
func (c *chunker) cut(whole int) error {
	switch text, end := *c.buf, c.lastRecord(whole); {
	case end > 0:
		c.emit(end)
	case len(text) < MaxLine:
		*c.buf = slices.Grow(text, min(len(text), MaxLine-len(text)))
	case whole > 0:
		c.emit(whole)
	default:
		return c.skipLine()
	}
	return nil
}

// skipLine discards the over-long line at the buffer's start. One that is many
// times too long is no log line at all, and ends the file.
func (c *chunker) skipLine() error {
	tooLong := fmt.Errorf("line is %w of %d MiB", tracefmt.ErrLimit, MaxLine>>20)
	for range 4 {
		*c.buf = (*c.buf)[:0]
		err := c.fill()
		if _, rest, found := bytes.Cut(*c.buf, []byte{'\n'}); found {
			c.line++
			c.out.Problem(c.file, c.line, tooLong)
			*c.buf = append((*c.buf)[:0], rest...)
			return nil
		}
		if err != nil {
			break
		}
	}
	return fmt.Errorf("%w; the rest of the file was not read", tooLong)
}

// emit parses the first n bytes of the buffer.
func (c *chunker) emit(n int) {
	if n == 0 {
		return
	}
	buf, first := c.buf, c.line
	text := (*buf)[:n]
	c.buf = c.newBuffer((*buf)[n:])
	c.line += int64(bytes.Count(text, []byte{'\n'}))
	parse := func(out *Output) {
		c.Parse(&Chunk{Output: out, File: c.file, Line: first, rest: view.String(text)})
		if cap(*buf) <= 2*chunkBytes {
			buffers.Put(buf)
		}
	}
	if c.Serial {
		parse(&c.out.Output)
		c.out.Flush()
	} else {
		c.out.Go(parse)
	}
}
