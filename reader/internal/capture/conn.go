package capture

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/msgtrace/msgtrace/internal/base/mqtt"
	"github.com/msgtrace/msgtrace/reader/internal/capture/link"
	"github.com/msgtrace/msgtrace/reader/internal/capture/tls"
	"github.com/msgtrace/msgtrace/tracefmt"
)

// side is an end of a connection: an index into its key and its halves.
type side uint8

func (s side) other() side { return s ^ 1 }

// connKey holds a connection's two ends, the one with the lower port first.
type connKey [2]link.Endpoint

// set makes k the key for traffic from src to dst, and returns src's side.
func (k *connKey) set(src, dst *link.Endpoint) side {
	if src.Port < dst.Port || src.Port == dst.Port && bytes.Compare(src.IP[:], dst.IP[:]) < 0 {
		k[0], k[1] = *src, *dst
		return 0
	}
	k[0], k[1] = *dst, *src
	return 1
}

// conn is one TCP connection.
type conn struct {
	key     connKey
	ends    connKey // key with the true client and broker in place of translated addresses and proxies
	isn     uint32  // of the client's SYN, if fromStart
	halves  [2]half
	decoder mqtt.Decoder

	client      side // valid if sided
	sided       bool
	guessed     bool // client is only likely
	fromStart   bool // the handshake was captured, and nothing that the client sent next is missing
	ignored     bool // it is known not to carry readable MQTT
	proven      bool // it is known to carry MQTT
	noisy       bool // it has carried bytes that were not packets
	needsID     bool // its CONNECT asked the broker for a client id
	settled     bool // it is understood, so its events need not wait
	goodbye     bool // the client sent DISCONNECT
	mayHaveLeft bool // it is sealed, and the client has sent a record as short as a DISCONNECT
	// isClosing means that firstToLeave has sent a close_notify or a WebSocket close.
	isClosing    bool
	firstToLeave side
	isBridge     bool // by its CONNECT
	ended        bool
	told         bool // it has had an event
	listed       bool // its server is among the listeners
	counted      troubles
	sealed       tls.State // if not 0, why it is TLS that cannot be read

	name   string // the client id
	peer   string
	broker *broker
	order  int64 // of its last queued event
	active int64 // the serial of its last frame

	dial  dial
	watch watch
	leg   leg
	tls   *tls.Session
	// original is set if this is only another connection under translated addresses.
	original *conn
	flipped  side // 1 if original's key has its ends the other way round
}

// half is what one side sends.
type half struct {
	stream
	framer
	stack
	aliases mqtt.Aliases
}

func (c *conn) setClient(s side) {
	if !c.sided {
		c.client, c.sided = s, true
	}
}

func (c *conn) server() link.Endpoint { return c.ends[c.client.other()] }

func (c *conn) likelyClient() side {
	if c.sided {
		return c.client
	}
	return c.key.likelyClient()
}

func (c *conn) likelyServer() link.Endpoint { return c.ends[c.likelyClient().other()] }

func (c *conn) direction(from side) tracefmt.Direction {
	if from == c.client {
		return tracefmt.In
	}
	return tracefmt.Out
}

// table holds the connections that are being followed.
type table struct {
	conns   map[connKey]*conn
	recent  [1 << 10]*conn // by their ports, which mostly saves a look-up
	ended   []*conn        // oldest first
	sweepAt int            // the size at which to sweep next
}

// sorted returns the chosen connections, the longest idle first.
func (t *table) sorted(choose func(*conn) bool) []*conn {
	var conns []*conn
	for _, c := range t.conns {
		if choose(c) {
			conns = append(conns, c)
		}
	}
	slices.SortFunc(conns, func(a, b *conn) int { return cmp.Compare(a.active, b.active) })
	return conns
}

func (t *table) recentAt(key *connKey) **conn {
	return &t.recent[int(key[0].Port+key[1].Port)/2%len(t.recent)] // Linux gives most clients an even port
}

// connOf returns the connection of a segment and its sender's side. It returns
// nil for a segment that is no reason to follow a new one.
func (r *reader) connOf(s *segment) (*conn, side) {
	var key connKey
	from := key.set(&s.Src, &s.Dst)
	recent := r.table.recentAt(&key)
	c := *recent
	if c == nil || c.key != key {
		c = r.table.conns[key]
		*recent = c
	}
	if c != nil && c.original != nil {
		if s.Flags&link.SYN == 0 || c.original.beganWith(s) {
			return r.translated(c, from, s)
		}
		c = nil
	}
	if c != nil && s.Flags&link.SYN != 0 && !c.beganWith(s) {
		r.stopWaiting(c)
		r.end(c, from, kindVanished)
		r.forget(c)
		c = nil
	}
	if c == nil {
		if s.Flags&link.RST != 0 {
			return nil, 0
		}
		if len(r.table.conns) >= r.table.sweepAt {
			r.sweep()
		}
		c = &conn{key: key, ends: key}
		c.dial.first = s.at.time
		r.table.conns[key], *recent = c, c
		if r.repeatsOriginal(c, from, s) {
			return r.translated(c, from, s)
		}
		r.tally.conns++
	}
	c.active = s.at.serial
	return c, from
}

// beganWith reports whether a SYN is this connection's own, and not that of a
// new one between the same ports.
func (c *conn) beganWith(syn *segment) bool {
	if syn.Flags&link.ACK == 0 {
		return syn.Seq == c.isn
	}
	return syn.Ack-1-c.isn <= 1<<16 // the SYN may have carried data
}

// end records the first sign that a connection is over.
func (r *reader) end(c *conn, by side, how kind) {
	if c.ended {
		return
	}
	r.dropTrials(c)
	c.ended, c.needsID = true, false
	if c.tls != nil {
		c.tls.End()
	}
	if c.isClosing && c.proven {
		by = c.firstToLeave
	}
	r.relays.answered(c)
	r.endPause(c)
	switch {
	case c.proven || c.sealed != 0 || c.halves[0].evidence+c.halves[1].evidence > 0:
		r.post(c, by, how, nil)
	case c.fromStart:
		r.fail(c, by)
	}
	r.table.ended = append(r.table.ended, c)
	if len(r.table.ended) > maxEnded {
		r.forget(r.table.ended[0])
		r.table.ended[0] = nil
		r.table.ended = r.table.ended[1:]
	}
}

// isUnfinished reports whether the end of the capture may leave something to tell about c.
func (c *conn) isUnfinished() bool {
	a, b := &c.halves[0], &c.halves[1]
	return c.waits() || len(a.buf)+len(b.buf) > 0 || a.bottom != nil || b.bottom != nil || c.dial.isUnanswered()
}

// forget reads what it can of the bytes that c holds, and stops following it.
func (r *reader) forget(c *conn) {
	r.stopWaiting(c)
	r.dropTrials(c)
	for from := range side(2) {
		if r.releaseStack(c, from) && c.proven {
			r.count(c, unfinished)
		}
	}
	if c.tls != nil && c.tls.Rejected() {
		r.count(c, badRecord)
	}
	if c.dial.isUnanswered() {
		r.fail(c, c.client)
	}
	r.relays.answered(c)
	r.endPause(c)
	if r.table.conns[c.key] == c {
		delete(r.table.conns, c.key)
	}
	*r.table.recentAt(&c.key) = nil
}

// isStranger reports whether nothing yet suggests that c carries MQTT.
func (c *conn) isStranger() bool {
	if c.original != nil {
		return c.original.ended || c.original.isStranger()
	}
	return !c.proven && c.sealed == 0
}

// sweep keeps the table within its limits, by forgetting the longest idle.
func (r *reader) sweep() {
	strangers := r.table.sorted((*conn).isStranger)
	for _, c := range strangers[:max(0, len(strangers)-maxStrangers)] {
		r.forget(c)
	}
	if excess := len(r.table.conns) - maxConns; excess > 0 {
		for _, c := range r.table.sorted(func(*conn) bool { return true })[:excess] {
			if c.proven && !c.ended {
				r.count(c, evicted)
				r.gap(c, 0)
				r.gap(c, 1)
			}
			r.forget(c)
		}
	}
	r.table.sweepAt = len(r.table.conns) + maxStrangers/2
}
