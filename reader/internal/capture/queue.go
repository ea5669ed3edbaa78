package capture

import (
	"bytes"
	"cmp"
	"container/heap"
)

// kind says what an entry stands for.
type kind uint8

const (
	kindPacket kind = iota
	kindMalformed
	kindGap
	kindClosed   // by a FIN or RST
	kindVanished // its ports were used anew
	kindWait     // no event, but the place of those in a waiting segment
)

// entry is an event that is yet to be made.
type entry struct {
	conn    *conn
	packet  []byte
	segment *segment
	at      stamp
	order   int64
	number  int64 // breaks ties in order
	epoch   uint32
	from    side
	kind    kind
}

// queue holds events back while later frames may tell whether their connection
// is MQTT, which side is the broker, its version and its client id, or may fill a
// hole. The events of all connections wait alike, so that they keep their order.
type queue struct {
	entries entries
	bytes   int
	pushed  int64
}

// entries is a heap. It is grown and shrunk in place, since heap.Push and
// heap.Pop would allocate for each entry.
type entries []entry

func (h entries) Len() int      { return len(h) }
func (h entries) Swap(i, j int) { h[i], h[j] = h[j], h[i] }
func (h entries) Less(i, j int) bool {
	return cmp.Or(cmp.Compare(h[i].order, h[j].order), cmp.Compare(h[i].number, h[j].number)) < 0
}
func (h *entries) Push(e any) { *h = append(*h, e.(entry)) }
func (h *entries) Pop() any {
	last := len(*h) - 1
	(*h)[last], *h = entry{}, (*h)[:last]
	return nil
}

func (q *queue) push(e entry) {
	q.pushed++
	e.number = q.pushed
	q.bytes += len(e.packet)
	q.entries = append(q.entries, e)
	heap.Fix(&q.entries, len(q.entries)-1)
}

func (q *queue) pop() entry {
	e := q.entries[0]
	heap.Pop(&q.entries)
	q.bytes -= len(e.packet)
	return e
}

// post makes an event now if it can, and otherwise queues it. A packet has just
// been decoded into r.event.
func (r *reader) post(c *conn, from side, k kind, packet []byte) {
	if len(r.queue.entries) == 0 && (c.settled || r.settle(c, false)) {
		r.emit(c, from, k, &r.at)
		return
	}
	c.order = max(c.order, r.at.serial)
	r.queue.push(entry{
		conn: c, from: from, kind: k, packet: bytes.Clone(packet),
		at: r.at, order: c.order, epoch: c.halves[from].epoch,
	})
}

// drain makes the events that need wait no longer, or all of them.
func (r *reader) drain(all bool) {
	for q := &r.queue; len(q.entries) > 0; {
		force := all || len(q.entries) > maxQueued || q.bytes > maxQueuedBytes
		switch next := &q.entries[0]; {
		case next.kind == kindWait:
			if waited, _ := r.latest.time.Since(next.at.time); !next.segment.released && !force && waited < reorderWindow {
				return
			}
			// A hole that the receiver has too stays open, for the sender will fill it.
			for e := q.pop(); !e.segment.released && e.conn.holeIsFinal(); {
				r.skipHole(e.conn)
			}
		case next.epoch != next.conn.halves[next.from].epoch:
			q.pop()
		case next.conn.settled || r.settle(next.conn, force):
			e := q.pop()
			if decoder := e.conn.decoder; e.kind != kindPacket || decoder.Decode(e.packet, &r.event) == nil {
				r.emit(e.conn, e.from, e.kind, &e.at)
			}
		case force:
			e := q.pop()
			e.conn.halves[e.from].gapOwed = true
		default:
			return
		}
	}
}

// settle reports whether enough is known of a connection to make its events. If
// forced it makes do with less, but never without reason to take it for MQTT.
func (r *reader) settle(c *conn, force bool) bool {
	expected := r.brokers.recognise(c)
	if force && expected && !c.noisy {
		c.proven = true
	}
	if !c.proven || !force && (!c.sided || c.needsID || c.decoder.Guessing()) {
		return false
	}
	if !c.sided {
		r.count(c, guessedSide)
		c.setClient(likelyClient)
	}
	if c.peer == "" {
		c.peer = c.key[c.client].String()
	}
	if c.name == "" {
		c.name = "@" + c.peer
	}
	c.broker, c.settled = r.brokers.at(c.server()), true
	return true
}
