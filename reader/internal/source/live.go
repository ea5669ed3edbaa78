package source

import (
	"context"
	"errors"
	"io"
	"time"
)

// liveDelay is how long live text waits for more before it is parsed: enough
// for the lines of one record to arrive, and too short for a person to notice.
const liveDelay = 30 * time.Millisecond

// errIdle says that the text read so far has waited long enough.
var errIdle = errors.New("input is idle")

// liveReader turns a pause in its input, or a trickle that has gone on for a
// while, into errIdle.
type liveReader struct {
	ctx     context.Context
	pieces  chan []byte
	err     error // valid once pieces is closed
	pending []byte
	oldest  time.Time // arrival of the first byte since the last errIdle
}

func newLiveReader(ctx context.Context, r io.Reader) *liveReader {
	l := &liveReader{ctx: ctx, pieces: make(chan []byte)}
	go func() {
		defer close(l.pieces)
		// One buffer is filled while the other is being read.
		bufs := [2][]byte{make([]byte, chunkBytes), make([]byte, chunkBytes)}
		for turn := 0; l.err == nil; turn ^= 1 {
			var n int
			n, l.err = r.Read(bufs[turn])
			select {
			case l.pieces <- bufs[turn][:n]:
			case <-ctx.Done():
				return
			}
		}
	}()
	return l
}

func (l *liveReader) Read(p []byte) (int, error) {
	if len(l.pending) == 0 {
		var idle <-chan time.Time
		if !l.oldest.IsZero() {
			idle = time.After(liveDelay)
		}
		select {
		case piece, ok := <-l.pieces:
			if !ok {
				return 0, l.err
			}
			l.pending = piece
		case <-idle:
			l.oldest = time.Time{}
			return 0, errIdle
		case <-l.ctx.Done():
			return 0, l.ctx.Err()
		}
	}
	n := copy(p, l.pending)
	l.pending = l.pending[n:]
	switch {
	case n >= chunkBytes/16 || l.oldest.IsZero():
		// Bulk input soon fills a chunk, which is then cut between records.
		l.oldest = time.Now()
	case time.Since(l.oldest) > 10*liveDelay:
		l.oldest = time.Now()
		return n, errIdle
	}
	return n, nil
}
