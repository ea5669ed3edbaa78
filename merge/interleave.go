package merge

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/msgtrace/msgtrace/internal/base/names"
	"github.com/msgtrace/msgtrace/internal/base/view"
	"github.com/msgtrace/msgtrace/tracefmt"
)

// A merged batch ends at batchRows or at about batchBytes, which keeps it in the
// processor's cache. Its size is only estimated, but its Data is never more than that
// of the batches it takes rows from. Ending at sourceBytes of those keeps a Span in range.
const (
	batchRows   = 4096
	batchBytes  = 1 << 20
	sourceBytes = 1 << 30
)

// merger is a k-way merge, with a cursor on each stream's current batch:
//
//  1. The cursor whose next row is earliest gives that row its place in the merged
//     batch. This repeats until the batch is full, and the rows are then copied.
//  2. The batch also ends as soon as a cursor is exhausted. That stream is asked for
//     more only at the next call, so events of live input never wait for later ones.
//  3. When only one stream is still open, its rows are passed on without copying.
type merger struct {
	all        []*cursor
	ranking    ranking
	open       int       // streams that have not ended
	exhausted  []*cursor // those that need a new batch
	err        error
	alwaysCopy bool // skip step 3, since another goroutine will keep the batch

	out          tracefmt.Batch // of step 1
	lent         tracefmt.Batch // of step 3
	contributors []*cursor      // those with rows in out
	waited       time.Duration  // for the streams' Next

	sources     []tracefmt.Source
	sourcesLent bool // a batch holds sources, so it must be copied before a change
	dict        *names.Dict
	// rowsBeforeRenewal is how many rows must pass before dict may be emptied again.
	// Emptying it interns the names of all waiting rows anew. With many streams those
	// alone can fill it, and it would be emptied for every batch.
	rowsBeforeRenewal int
}

func interleave(streams []tracefmt.Stream) *merger {
	m := &merger{dict: new(names.Dict), ranking: newRanking(len(streams)), open: len(streams)}
	for i, s := range streams {
		c := &cursor{stream: s, order: i}
		m.all = append(m.all, c)
		m.exhausted = append(m.exhausted, c)
		m.register(c, s.Info().Sources)
	}
	return m
}

func (m *merger) Next() (*tracefmt.Batch, error) {
	if m.err == nil {
		m.err = m.refill()
	}
	if m.err != nil {
		return nil, m.err
	}
	b, last := &m.out, m.all[m.ranking.first()]
	if m.open == 1 && !m.alwaysCopy {
		b = &m.lent
		m.lent = last.lend()
	} else {
		last = m.gather()
	}
	if last.isExhausted() {
		m.exhausted = append(m.exhausted, last)
	}
	b.Names = last.lent.Names
	if !m.keepsOwnNames(last) {
		b.Names = m.dict.Names()
	}
	b.Sources = m.sources
	m.sourcesLent = true
	m.rowsBeforeRenewal -= b.Len()
	return b, nil
}

// keepsOwnNames reports whether c's names need no interning: there is no other
// stream to agree with, and they outlive the batch as a merged stream promises.
func (m *merger) keepsOwnNames(c *cursor) bool { return len(m.all) == 1 && names.Stable(&c.lent.Names) }

// gather fills out, and returns the cursor that gave the last row.
func (m *merger) gather() *cursor {
	rows, last := m.placeRows()
	out := &m.out
	out.Data = out.Data[:0]
	out.Resize(0)
	out.Extend(rows)      // blank, since copyTo skips the columns that a stream does not use
	out.Resize(batchRows) // scatter needs columns of a fixed length
	for _, c := range m.contributors {
		c.copyTo(out)
	}
	out.Resize(rows)
	return last
}

// placeRows gives the next rows their places in out, and lists the contributors.
func (m *merger) placeRows() (rows int, last *cursor) {
	size, sourceSize := 0, 0
	m.contributors = m.contributors[:0]
	for rows < batchRows && size < batchBytes && sourceSize < sourceBytes {
		last = m.all[m.ranking.first()]
		if len(last.places) == 0 {
			m.contributors = append(m.contributors, last)
			sourceSize += len(last.rows.Data)
		}
		taken := last.takeRun(rows)
		rows += taken
		size += taken * last.rowBytes
		if last.isExhausted() {
			break
		}
		m.ranking.set(last.order, rankOf(last.order, last.rows.Time[last.at]))
	}
	return rows, last
}

// refill makes sure that every cursor has a row, or has ended.
func (m *merger) refill() error {
	if len(m.exhausted) > 0 && m.rowsBeforeRenewal <= 0 && m.dict.Crowded() {
		m.newSegment()
	}
	for _, c := range m.exhausted {
		ok, err := m.load(c)
		switch {
		case err != nil:
			return err
		case ok:
			m.ranking.set(c.order, rankOf(c.order, c.rows.Time[0]))
		default:
			m.ranking.set(c.order, ended)
			m.open--
		}
	}
	m.exhausted = m.exhausted[:0]
	if m.open == 0 {
		return io.EOF
	}
	return nil
}

// newSegment empties dict, so that a trace of unique topics does not fill memory.
func (m *merger) newSegment() {
	m.dict.Renew()
	m.rowsBeforeRenewal = 0
	for _, c := range m.all {
		if !c.isExhausted() {
			c.intern(m.dict)
			m.rowsBeforeRenewal += c.rows.Len() - c.at
		}
	}
}

// load gives c its next batch, with the merged stream's ids. It reports false at the stream's end.
func (m *merger) load(c *cursor) (bool, error) {
	asked := time.Now()
	ok, err := c.advance()
	m.waited += time.Since(asked)
	if !ok {
		m.register(c, c.stream.Info().Sources)
		return false, err
	}
	m.register(c, c.lent.Sources)
	if len(m.sources) > tracefmt.MaxSources {
		return false, fmt.Errorf("the inputs are %w of %d sources", tracefmt.ErrLimit, tracefmt.MaxSources)
	}
	if len(m.all) > 1 {
		c.renumber()
	}
	if !m.keepsOwnNames(c) {
		c.intern(m.dict)
	}
	return true, nil
}

// register gives c's new sources their ids, and takes over changes to the others.
func (m *merger) register(c *cursor, sources []tracefmt.Source) {
	if len(sources) == 0 || view.Same(sources, c.known) {
		return
	}
	c.known = sources
	for i := range sources {
		if i == len(c.ids) {
			c.ids = append(c.ids, tracefmt.SourceID(len(m.sources)))
			m.sources = append(m.sources, sources[i])
			continue
		}
		if sameDeclaration(&m.sources[c.ids[i]], &sources[i]) {
			continue
		}
		if m.sourcesLent {
			m.sources = slices.Clone(m.sources)
			m.sourcesLent = false
		}
		m.sources[c.ids[i]] = sources[i]
	}
}

func sameDeclaration(a, b *tracefmt.Source) bool {
	return a.Node == b.Node && a.Kind == b.Kind && a.Cluster == b.Cluster && a.Traits == b.Traits &&
		a.Hidden == b.Hidden && a.Resolution == b.Resolution && a.Zone == b.Zone && a.Unit == b.Unit &&
		slices.Equal(a.Files, b.Files)
}

func (m *merger) Info() tracefmt.Info {
	var info tracefmt.Info
	parts := make([]tracefmt.Info, len(m.all))
	for i, c := range m.all {
		parts[i] = c.stream.Info()
		m.register(c, parts[i].Sources)
	}
	info.Sources = slices.Clone(m.sources)
	for i, part := range parts {
		for local, src := range part.Sources {
			info.Sources[m.all[i].ids[local]] = src
		}
		for _, f := range part.Filters {
			if !slices.Contains(info.Filters, f) {
				info.Filters = append(info.Filters, f)
			}
		}
		info.Recording = joinRecordings(info.Recording, part.Recording)
	}
	return info
}

// joinRecordings keeps the first declaration, and adds up what its nodes lost.
func joinRecordings(first, next *tracefmt.Recording) *tracefmt.Recording {
	if next == nil {
		return first
	}
	if first == nil {
		own := *next
		return &own
	}
	first.Lost += next.Lost
	return first
}

func (m *merger) Narrow(need tracefmt.Need) {
	for _, c := range m.all {
		tracefmt.Narrow(c.stream, need)
	}
}

func (m *merger) Close() error {
	var errs []error
	for _, c := range m.all {
		errs = append(errs, c.stream.Close())
	}
	return errors.Join(errs...)
}
