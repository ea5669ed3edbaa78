package reader

import (
	"bytes"
	"io"
	"time"

	"github.com/msgtrace/msgtrace/reader/internal/source"
	"github.com/msgtrace/msgtrace/tracefmt"
)

const (
	// sampleBytes is how much of each end of a file is parsed to learn its span.
	sampleBytes = 4 << 10
	// searchBytes is how far a file is searched for its first time.
	searchBytes = 16 << 20
)

// span is the time that a file covers.
type span struct {
	timed       bool
	first, last tracefmt.Time
	// open means that the file goes on after last, and that only reading all of
	// it can tell how far. likely is a low guess of that.
	open   bool
	likely tracefmt.Time
}

// measure learns a file's span from its ends. Damage is left for the real read to report.
func (s *session) measure(f *file) {
	sample := int64(sampleBytes)
	c, more := s.sample(f, sample)
	for !c.Timed && more && sample < searchBytes {
		sample *= 8
		c, more = s.sample(f, sample)
	}
	f.span = span{timed: c.Timed, first: c.First, last: c.Last, open: more}
	if !c.Timed || !more {
		return
	}
	const caution, century = 4, float64(100 * 365 * 24 * time.Hour)
	f.span.likely = c.First.Add(time.Duration(min(century, float64(c.Last-c.First)*float64(f.size)/float64(sample)/caution)))
	if f.at != nil && !f.format.Binary {
		tail := make([]byte, min(sampleBytes, f.at.Size()))
		n, _ := f.at.ReadAt(tail, f.at.Size()-int64(len(tail)))
		_, lines, _ := bytes.Cut(tail[:n], []byte{'\n'})
		if end := s.parse(f, bytes.NewReader(lines), never); end.Timed {
			f.span.last, f.span.open = max(c.Last, end.Last), false
		}
	}
}

// sample parses up to n bytes from the start of f, and reports whether there are more.
func (s *session) sample(f *file, n int64) (c tracefmt.Coverage, more bool) {
	head, err := f.head(make([]byte, n), nil)
	if err == nil && !f.format.Binary {
		head = head[:bytes.LastIndexByte(head, '\n')+1]
	}
	return s.parse(f, bytes.NewReader(head), never), err == nil
}

// reaches reports whether f has an event at or after t, reading no more than it must.
func (s *session) reaches(f *file, t tracefmt.Time) bool {
	if f.span.last < t && f.span.open {
		r, err := f.open(uncounted)
		if err != nil {
			return false
		}
		defer r.Close()
		c := s.parse(f, r, t)
		f.span.last, f.span.open = max(f.span.last, c.Last), c.Last >= t
	}
	return f.span.last >= t
}

const never = tracefmt.Time(1<<63 - 1)

// parse returns the coverage of r, a part of f, stopping once it includes until.
func (s *session) parse(f *file, r io.Reader, until tracefmt.Time) tracefmt.Coverage {
	opts := s.opts.forParsers()
	opts.NoPayload = true
	stream := source.Open(s.ctx, source.Job{
		Format: f.format, Source: f.format.Source, Options: opts,
		Files: func(yield func(source.File) bool) { yield(source.File{Reader: r, Path: f.name}) },
	})
	defer stream.Close()
	var c tracefmt.Coverage
	for b, err := range tracefmt.Batches(stream) {
		if err != nil {
			break
		}
		for i, t := range b.Time {
			c.Observe(t, b.Head[i])
		}
		if c.Timed && c.Last >= until {
			break
		}
	}
	return c
}
