package observe

import (
	"github.com/msgtrace/msgtrace/delivery"
	"github.com/msgtrace/msgtrace/filter"
	"github.com/msgtrace/msgtrace/tracefmt"
)

// deliveryPipe brings deliveries from a linker on another goroutine. One view can
// have any number of them, so they come in chunks, of which there are few.
type deliveryPipe struct {
	crew        *crew
	full, empty chan *deliveryChunk
	stopped     chan struct{}  // closed when nobody will read any more
	filling     *deliveryChunk // the linker's
	routine     *routine       // the linker's too, or nil
	unread      int            // views that the observers have begun, and whose chunks are still in the pipe
}

type deliveryChunk struct {
	deliveries []delivery.Delivery
	last       bool // of its view
}

const (
	chunkDeliveries = 512
	pipeChunks      = 4 * stagedViews
)

func newDeliveryPipe(c *crew) *deliveryPipe {
	pipe := &deliveryPipe{
		full: make(chan *deliveryChunk, pipeChunks), empty: make(chan *deliveryChunk, pipeChunks),
		stopped: make(chan struct{}), filling: new(deliveryChunk), crew: c,
	}
	for range pipeChunks - 1 {
		pipe.empty <- new(deliveryChunk)
	}
	return pipe
}

// linkAhead starts a goroutine that links some views before the observers see them.
func (l *Links) linkAhead(c *crew, views <-chan *stagedView, selector *filter.Selector) {
	l.ahead, l.selector = newDeliveryPipe(c), selector
	if !l.wantsAll {
		l.ahead.routine = &routine{slow: l.slow, filtered: !l.run.Filter.SelectsAll()}
	}
	linker := l.started()
	c.start(func() {
		for v := range views {
			linker.Link(&v.batch, &v.paired)
			l.ahead.send(true)
		}
	})
}

// finishAhead has a goroutine judge what is left, for End to read. stop ends it.
func (l *Links) finishAhead(info tracefmt.Info) (stop func()) {
	l.ahead = newDeliveryPipe(newCrew())
	l.ahead.unread++
	linker := l.started()
	l.ahead.crew.start(func() {
		linker.Finish(info)
		l.ahead.send(true)
	})
	return func() {
		close(l.ahead.stopped)
		l.ahead.crew.running.Wait()
		l.ahead = nil
	}
}

func (p *deliveryPipe) write(d *delivery.Delivery) {
	if p.routine.spares(d) {
		return
	}
	if len(p.filling.deliveries) == chunkDeliveries {
		p.send(false)
	}
	if p.filling.deliveries == nil {
		p.filling.deliveries = make([]delivery.Delivery, 0, chunkDeliveries)
	}
	p.filling.deliveries = append(p.filling.deliveries, *d)
}

func (p *deliveryPipe) send(last bool) {
	select {
	case next := <-p.empty:
		p.filling.last = last
		p.full <- p.filling
		p.filling = next
	case <-p.stopped:
	}
	clear(p.filling.deliveries)
	p.filling.deliveries = p.filling.deliveries[:0]
}

// read calls each for the deliveries of the view that the observers are at.
func (p *deliveryPipe) read(each func(*delivery.Delivery)) {
	for p.unread > 0 {
		chunk := receive(p.crew, p.full)
		for i := range chunk.deliveries {
			each(&chunk.deliveries[i])
		}
		if chunk.last {
			p.unread--
		}
		p.empty <- chunk
	}
}

func (p *deliveryPipe) skipUnread() { p.read(func(*delivery.Delivery) {}) }
