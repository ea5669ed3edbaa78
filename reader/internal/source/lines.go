package source

import (
	"bytes"
	"fmt"
	"io"
	"iter"
	"strings"

	"github.com/msgtrace/msgtrace/tracefmt"
)

// chunkBytes is how much text is parsed at a time: little enough to stay in cache.
const chunkBytes = 512 << 10

// With many sources, chunks shrink to share allChunksBytes, down to minChunkBytes.
const (
	allChunksBytes = 4 << 20
	minChunkBytes  = 8 << 10
)

// MaxLine is the longest line read, far above a line that spells out the largest
// usual payload. A longer one is reported and skipped.
const MaxLine = 64 << 20

// maxRecordLines is how many lines of one record are sure to be parsed together.
// More are likelier a flood of unreadable lines than a payload.
const maxRecordLines = 250_000

// maxStubs is how many blank or nearly blank lines may follow each other. They
// compress to nothing, yet each takes as long as a record.
const maxStubs = 2_000_000

// Lines reads a line-based format in chunks, on up to eight cores.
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

// Rest returns all that Next has still to return.
func (c *Chunk) Rest() string { return c.rest }

// Pass moves on by some whole lines of Rest, which take the given bytes.
func (c *Chunk) Pass(lines int64, bytes int) { c.Line, c.rest = c.Line+lines, c.rest[bytes:] }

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
		c := chunker{Lines: l, file: &f, out: out, r: f.Reader, line: f.Skipped}
		c.size = max(minChunkBytes, min(chunkBytes, allChunksBytes/out.peers))
		if f.Live {
			c.r = &impatient{pipe: pipeOf(out.ctx, f.Reader)}
		}
		nuls := nulFilter{r: c.r, keepInLines: !out.format.NoPayloads}
		if out.format.IsLog() {
			c.r = &nuls
		}
		c.r = &stubGuard{r: c.r}
		if err := c.run(); err != nil && out.ctx.Err() == nil {
			c.fail(err)
		}
		if nuls.dropped > 0 {
			out.Notice(&f, fmt.Errorf("%d NUL bytes were passed over, as a crash or logrotate's copytruncate leaves them", nuls.dropped))
		}
	}
	return nil
}

var errStubs = fmt.Errorf("a run of nearly empty lines is %w of %d; the rest of the file was not read", tracefmt.ErrLimit, maxStubs)

// stubGuard fails after maxStubs. To cost nothing, it judges each read by its start.
type stubGuard struct {
	r     io.Reader
	stubs int
}

func (g *stubGuard) Read(p []byte) (int, error) {
	const sampleBytes, stubBytes = 1 << 10, 16
	if g.stubs > maxStubs {
		return 0, errStubs
	}
	n, err := g.r.Read(p[:min(len(p), 2*chunkBytes)])
	if sample := p[:min(n, sampleBytes)]; bytes.Count(sample, []byte{'\n'})*stubBytes < len(sample) {
		g.stubs = 0
	} else {
		g.stubs += bytes.Count(p[:n], []byte{'\n'})
	}
	return n, err
}
