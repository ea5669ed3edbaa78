package observe

import (
	"fmt"
	"runtime/debug"
	"sync"
)

// crew runs the goroutines of a Run. It hands a panic of one to the caller's, where it can be recovered.
type crew struct {
	running sync.WaitGroup
	failing sync.Once
	failed  chan struct{}
	failure error // valid once failed is closed
}

func newCrew() *crew { return &crew{failed: make(chan struct{})} }

func (c *crew) start(work func()) {
	c.running.Go(func() {
		defer c.catch()
		work()
	})
}

func (c *crew) catch() {
	cause := recover()
	if cause == nil {
		return
	}
	c.failing.Do(func() {
		c.failure = fmt.Errorf("%v\n\n%s", cause, debug.Stack())
		close(c.failed)
	})
}

// receive waits for what one of a crew sends, and panics if one has.
func receive[T any](c *crew, from <-chan T) T {
	select {
	case sent := <-from:
		return sent
	case <-c.failed:
		panic(c.failure)
	}
}
