package mqtt

import (
	"cmp"
	"errors"

	"github.com/msgtrace/msgtrace/tracefmt"
)

// The reasons why bytes are not a packet.
var (
	ErrShort     = errors.New("too little of the MQTT packet")
	ErrMalformed = errors.New("malformed MQTT packet")
)

// Protocol levels, as in CONNECT.
const (
	level31  = 3
	level311 = 4
	level5   = 5
)

// Size returns the length of the packet that starts b, fixed header included.
func Size(b []byte) (int, error) {
	header, body, err := fixedHeader(b)
	return header + body, err
}

// firstBytes has, for each packet type, a bit for each legal value of the flags.
// MQTT 3.1 sets DUP on a repeated PUBREL, SUBSCRIBE or UNSUBSCRIBE.
var firstBytes = [16]uint16{
	tracefmt.Connect: 1, tracefmt.Connack: 1, tracefmt.Publish: 0x3f3f, tracefmt.Puback: 1, tracefmt.Pubrec: 1,
	tracefmt.Pubrel: 0x404, tracefmt.Pubcomp: 1, tracefmt.Subscribe: 0x404, tracefmt.Suback: 1,
	tracefmt.Unsubscribe: 0x404, tracefmt.Unsuback: 1, tracefmt.Pingreq: 1, tracefmt.Pingresp: 1,
	tracefmt.Disconnect: 1, tracefmt.Auth: 1,
}

func legalFirstByte(c byte) bool { return firstBytes[c>>4]>>(c&15)&1 != 0 }

func fixedHeader(b []byte) (header, body int, err error) {
	if len(b) > 0 && !legalFirstByte(b[0]) {
		return 0, 0, ErrMalformed
	}
	for i := 1; i < len(b); i++ {
		body |= int(b[i]&0x7f) << (7 * (i - 1))
		if b[i] < 0x80 {
			return i + 1, body, nil
		}
		if i == 4 {
			return 0, 0, ErrMalformed
		}
	}
	return 0, 0, ErrShort
}

// Decoder reads the packets of one connection, in both directions. It learns the
// protocol version from CONNECT, or else infers it. The zero Decoder is ready to
// use, and a copy can try bytes without affecting the original.
type Decoder struct {
	level    uint8
	stated   bool // by CONNECT
	guessing bool
}

// Guessing reports whether a packet was read as MQTT 5 that MQTT 3 would read
// differently, and none has yet settled which of them is spoken.
func (d *Decoder) Guessing() bool { return d.guessing }

// Decode fills the Head, Topic, Attrs and Payload of e, and the Client of a
// CONNECT, from the packet that starts b. They borrow b, and reuse e.Attrs.
//
// If b is only the packet's start, e is flagged Cut, or the error is ErrShort
// when its topic or packet id is missing. Packets that break the protocol's
// rules but can be read are read, since they are what people look for.
// Passwords and authentication data are passed over.
func (d *Decoder) Decode(b []byte, e *tracefmt.Event) error {
	if len(b) > 0 && tracefmt.Type(b[0]>>4) == tracefmt.Connect {
		err := decode(b, 0, e)
		if level, ok := e.Attrs.Num(tracefmt.KeyVersion); ok && err == nil {
			*d = Decoder{level: uint8(level), stated: true}
		}
		return err
	}
	if d.level != 0 && !d.guessing {
		if err := decode(b, d.level, e); err == nil || d.stated || errors.Is(err, ErrShort) {
			return err
		}
	}
	return d.infer(b, e)
}

// infer reads b as each version. Only a packet that one of them refuses, or that
// has properties, tells them apart.
func (d *Decoder) infer(b []byte, e *tracefmt.Event) error {
	err := decode(b, level311, e)
	as3, as5 := err == nil, decode(b, level5, e) == nil
	publish := e.Type == tracefmt.Publish
	whole := !e.Has(tracefmt.Cut)
	switch {
	case !as3 && !as5:
		return err
	case !as5:
		*d = Decoder{level: level311}
	case !as3, publish && whole && len(e.Attrs) > 0:
		*d = Decoder{level: level5}
	case publish && (whole || len(e.Payload) > 0):
		// An empty list of properties, or a payload that begins with a zero byte.
		*d = Decoder{level: level5, guessing: true}
	}
	return decode(b, cmp.Or(d.level, level311), e)
}

func decode(b []byte, level uint8, e *tracefmt.Event) error {
	e.Head = tracefmt.Head{}
	e.Client = ""
	e.Topic = ""
	e.Attrs = e.Attrs[:0]
	e.Payload = nil
	header, body, err := fixedHeader(b)
	if err != nil {
		return err
	}
	e.Type = tracefmt.Type(b[0] >> 4)
	var p parser // a literal would be built elsewhere and copied
	p.b, p.left, p.level, p.e = b[header:min(len(b), header+body)], body, level, e
	if len(p.b) < body {
		e.Flags = tracefmt.Cut
	}
	p.packet(b[0])
	switch {
	case p.state == malformed, p.state == reading && p.left > 0:
		return ErrMalformed
	case p.state == short && !p.identified:
		return ErrShort
	}
	return nil
}
