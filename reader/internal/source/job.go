package source

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"runtime"
	"sync/atomic"

	"github.com/msgtrace/msgtrace/tracefmt"
)

// Job is one source to read.
type Job struct {
	Format  *Format
	Source  tracefmt.Source // the format's, with Node, Cluster and Files filled in
	Files   iter.Seq[File]
	Options Options
	// Report is called for each problem, from the stream's Next.
	Report func(*tracefmt.Problem)
	// Peers is how many sources are read side by side, which share the cores.
	Peers int
	// Named means that the user chose Source.Node, so it holds whatever the records say.
	Named bool
}

// Open returns the job's events. Parsing starts with the first Next, and stops
// with ctx or Close: from then on the job's files fail to read.
func Open(ctx context.Context, job Job) tracefmt.Stream {
	ctx, cancel := context.WithCancel(ctx)
	return &stream{ctx: ctx, cancel: cancel, job: job, sources: []tracefmt.Source{job.Source}}
}

// parsers returns how many chunks are parsed at once. More would outrun any analysis, and each takes memory.
func parsers() int { return min(runtime.GOMAXPROCS(0), 8) }

func (s *stream) start() {
	// Streams that are merged share their room, and need more of it than one alone, as each may hold up the rest.
	ahead := max(1, 2*min(4*parsers(), parsers()+6)/max(2, s.job.Peers))
	s.queue = make(chan *parsedBatch, ahead)
	unordered := s.job.Source.Has(tracefmt.Unordered)
	sink := &Sink{
		Output: Output{batch: newParsed(), unit: s.job.Source.Unit, digests: s.digests && !unordered},
		ctx:    s.ctx, format: s.job.Format, queue: s.queue, peers: max(1, s.job.Peers), unordered: unordered,
	}
	var garbled atomic.Bool
	last := &stoppable{}
	files := func(yield func(File) bool) {
		for f := range s.job.Files {
			if f.AfterGap || last.failed.Load() {
				sink.Flush()
				sink.batch.afterGap = true
			}
			last = &stoppable{ctx: s.ctx, r: f.Reader, garbled: &garbled}
			f.Reader = last
			if s.ctx.Err() != nil || !yield(f) {
				return
			}
		}
	}
	go func() {
		defer close(s.queue)
		s.err = s.job.Format.Read(files, s.job.Options, sink)
		// Its clients may go on at other nodes of the cluster.
		s.cut = last.failed.Load() && s.job.Peers > 1 && s.job.Format.Source.Cluster != ""
		if garbled.Load() {
			sink.Describe(func(src *tracefmt.Source) { src.Traits |= tracefmt.Garbled })
		}
		sink.Flush()
	}()
}

type stoppable struct {
	ctx    context.Context
	r      io.Reader
	failed atomic.Bool
	// garbled is set by damage other than a cut. It shows only some way after its place.
	garbled *atomic.Bool
}

func (s *stoppable) Read(p []byte) (int, error) {
	if err := s.ctx.Err(); err != nil {
		return 0, fmt.Errorf("reading stopped: %w", err)
	}
	n, err := s.r.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		s.failed.Store(true)
		if errors.Is(err, tracefmt.ErrCorrupt) {
			s.garbled.Store(true)
		}
	}
	return n, err
}
