package capture

import (
	"slices"

	"github.com/msgtrace/msgtrace/tracefmt"
)

// webSocket takes the frames off one direction.
type webSocket struct {
	frame  wsFrame
	header [14]byte // the start of the next frame
	have   uint8    // bytes in header
	lost   bool     // no frame boundary is known
}

// wsFrame is what remains of a frame.
type wsFrame struct {
	left       int
	mask       [4]byte
	offset     uint8 // into mask
	masked     bool
	control    bool
	compressed bool
}

// parseFrame returns the size of the header at the start of b, which is 0 if it
// is not all there.
func parseFrame(b []byte) (f wsFrame, size int, valid bool) {
	const opcodes = 1<<0 | 1<<2 | 1<<8 | 1<<9 | 1<<10 // continuation, binary, close, ping, pong
	if len(b) < 2 {
		return f, 0, true
	}
	if b[0]&0x30 != 0 || opcodes>>(b[0]&15)&1 == 0 {
		return f, 0, false
	}
	f = wsFrame{masked: b[1]&0x80 != 0, control: b[0]&8 != 0, compressed: b[0]&0x40 != 0}
	length, width := uint64(b[1]&0x7f), 0
	if length >= 126 {
		length, width = 0, [2]int{2, 8}[length-126]
	}
	if size = 2 + width; f.masked {
		size += len(f.mask)
	}
	if len(b) < size {
		return f, 0, true
	}
	for _, c := range b[2 : 2+width] {
		length = length<<8 | uint64(c)
	}
	copy(f.mask[:], b[2+width:size])
	f.left = int(length)
	return f, size, length < 1<<30
}

// advance moves n bytes on, and unmasks in place those of them that were captured.
func (f *wsFrame) advance(captured []byte, n int) {
	if f.masked {
		for i := range captured {
			captured[i] ^= f.mask[(int(f.offset)+i)&3]
		}
	}
	f.left, f.offset = f.left-n, f.offset+uint8(n)
}

// wholeFrames reports whether a segment is binary frames from end to end.
func wholeFrames(data []byte, missing int) bool {
	const finalBinary = 0x82
	for len(data) > 0 && data[0] == finalBinary {
		f, size, valid := parseFrame(data)
		if !valid || size == 0 {
			return false
		}
		if size += f.left; size >= len(data) {
			return size == len(data)+missing
		}
		data = data[size:]
	}
	return false
}

// spotWebSocket recognises MQTT over WebSocket on a connection whose HTTP
// handshake was not captured.
func (r *reader) spotWebSocket(c *conn, from side, data []byte, missing int) {
	if !wholeFrames(data, missing) {
		return
	}
	// A SUBSCRIBE starts just as a binary frame does.
	if decoder := c.decoder; r.plausible(&decoder, data) == nil && r.event.Type == tracefmt.Subscribe && r.event.Topic != "" {
		return
	}
	f, size, _ := parseFrame(data)
	payload := slices.Clone(data[size:min(len(data), size+f.left)])
	f.advance(payload, 0)
	if decoder := c.decoder; r.plausible(&decoder, payload) != nil {
		return
	}
	if !f.masked {
		from = from.other()
	}
	c.setClient(from)
	for i := range c.halves {
		r.abandon(&c.halves[i].framer)
		c.halves[i].ws = &webSocket{lost: true}
	}
}

// unwrap passes on the payloads in a segment of a WebSocket.
func (r *reader) unwrap(c *conn, from side, data []byte, missing int) {
	ws := c.halves[from].ws
	if ws.lost && wholeFrames(data, missing) {
		*ws = webSocket{}
	}
	for !ws.lost && len(data)+missing > 0 {
		f := &ws.frame
		if f.left == 0 {
			data = ws.readHeader(data)
			continue
		}
		payload := data[:min(f.left, len(data))]
		absent := min(f.left-len(payload), missing)
		data, missing = data[len(payload):], missing-absent
		switch f.advance(payload, len(payload)+absent); {
		case f.compressed:
			r.count(c, compressed)
			r.lose(c, from)
		case !f.control:
			r.consume(c, from, payload, absent)
		}
	}
	if ws.lost {
		r.lose(c, from)
	}
}

// readHeader returns what follows a frame's header, or the part of it in data.
func (ws *webSocket) readHeader(data []byte) []byte {
	n := copy(ws.header[ws.have:], data)
	f, size, valid := parseFrame(ws.header[:int(ws.have)+n])
	switch {
	case !valid || n == 0:
		ws.lost = true
	case size == 0:
		ws.have += uint8(n)
	default:
		data = data[size-int(ws.have):]
		ws.frame, ws.have = f, 0
		return data
	}
	return nil
}
