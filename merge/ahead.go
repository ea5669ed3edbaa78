package merge

import (
	"errors"
	"sync"
	"time"

	"github.com/msgtrace/msgtrace/tracefmt"
)

// batchesAhead evens out the turns that the goroutines get on the cores.
const batchesAhead = 8

// trialBatches is how many batches show whether the reader keeps the streams waiting.
const trialBatches = 128

// ahead runs a merger on a goroutine of its own, once that would help. While the
// cores are busy parsing, handing batches to another only costs time.
type ahead struct {
	mu     sync.Mutex // for merger
	merger *merger

	full    chan *tracefmt.Batch // nil until the goroutine starts
	free    chan *tracefmt.Batch
	closed  chan struct{}
	running sync.WaitGroup
	lent    *tracefmt.Batch
	tried   int       // batches
	since   time.Time // when the present trial began
	err     error     // valid once full is closed
}

var errClosed = errors.New("the merged stream is closed")

func (a *ahead) Next() (*tracefmt.Batch, error) {
	if m := a.merger; a.full == nil {
		if !a.helps() {
			return m.Next()
		}
		a.start()
	}
	if a.lent != nil {
		a.free <- a.lent
	}
	if a.lent = <-a.full; a.lent == nil {
		return nil, a.err
	}
	return a.lent, nil
}

// helps reports whether a trial has ended in which little time went to waiting for the streams.
func (a *ahead) helps() bool {
	m := a.merger
	if a.tried++; a.tried%trialBatches != 1 {
		return false
	}
	waited, spent := m.waited, time.Since(a.since)
	m.waited, a.since = 0, time.Now()
	return a.tried > 1 && waited < spent/12 && m.err == nil && !m.passesNames(m.all[0])
}

func (a *ahead) start() {
	a.full, a.free = make(chan *tracefmt.Batch, batchesAhead), make(chan *tracefmt.Batch, batchesAhead)
	for range batchesAhead {
		a.free <- new(tracefmt.Batch)
	}
	a.merger.copies = true
	a.running.Go(func() {
		defer close(a.full)
		for a.err == nil {
			select {
			case b := <-a.free:
				a.err = a.fill(b)
			case <-a.closed:
				a.err = errClosed
			}
		}
	})
}

// fill gives the merger b's memory in exchange for its next batch.
func (a *ahead) fill(b *tracefmt.Batch) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	merged, err := a.merger.Next()
	if err == nil {
		*b, *merged = *merged, *b
		a.full <- b
	}
	return err
}

func (a *ahead) Info() tracefmt.Info {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.merger.Info()
}

func (a *ahead) Narrow(need tracefmt.Need) { a.merger.Narrow(need) }

func (a *ahead) Close() error {
	select {
	case <-a.closed:
	default:
		close(a.closed)
	}
	a.running.Wait()
	return a.merger.Close()
}
