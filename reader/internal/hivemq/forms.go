package hivemq

import (
	"encoding/binary"
	"math"
	"math/bits"
	"slices"
	"strings"

	"github.com/msgtrace/msgtrace/internal/view"
	"github.com/msgtrace/msgtrace/tracefmt"
)

// forms remembers what the parser made of earlier lines. Apart from its client,
// packet id and topic, a line has one of a few dozen spellings, and so most need
// only be compared. It knows no field by name.
type forms struct {
	openings [1 << openingBits][]*opening // by a hash of the words after the client
	event    tracefmt.Event               // lent by recall
}

// opening is a line from the end of its client to the end of its last hole.
type opening struct {
	before  [2]string // each hole
	holes   [2]target // toID, toTopic, or 0 for none
	endings [1 << endingBits]ending
}

// ending is the rest of a line, and the event that the whole line gave.
type ending struct {
	text   []byte
	head   tracefmt.Head
	idMask uint16 // 0 if the event leaves its packet id out
	attrs  tracefmt.Attrs
}

const (
	openingBits, endingBits = 6, 6
	maxOpenings             = 8   // with one hash
	maxForm                 = 512 // bytes of an opening or ending
	clientAt                = len(" - [")
	// These eight bytes after a client tell the directions and types apart.
	wordsFrom, wordsTo = 12, 20
)

// hole is where a value lies, as the bytes from its start and from its end to the end of the line.
type hole struct{ from, to int }

type holes struct{ id, topic hole }

const scatter = 0x9E3779B97F4A7C15

func word(s string) uint64 { return binary.LittleEndian.Uint64(view.Bytes(s)) }

// cutClient returns a line's client, what follows it, and the openings that may fit.
func (f *forms) cutClient(line string) (client, rest string, openings *[]*opening) {
	end := strings.IndexByte(line, ']')
	if end < clientAt || len(line) < end+wordsTo || line[:clientAt] != " - [" {
		return "", "", nil
	}
	return line[clientAt:end], line[end:], &f.openings[word(line[end+wordsFrom:end+wordsTo])*scatter>>(64-openingBits)]
}

func (o *opening) ending(text string) *ending {
	h := uint64(len(text))
	if len(text) >= 8 {
		h += word(text) + word(text[len(text)-8:])*scatter>>8
	}
	return &o.endings[h*scatter>>(64-endingBits)]
}

// recall returns the event for a line of a known form, less its time and place, or nil.
func (f *forms) recall(line string) *tracefmt.Event {
	client, rest, openings := f.cutClient(line)
	if openings == nil {
		return nil
	}
	e := &f.event
	e.Client = client
	for _, o := range *openings {
		if tail, id, ok := o.cut(rest, e); ok {
			if end := o.ending(tail); string(end.text) == tail && end.head.Type != 0 {
				e.Head, e.Attrs = end.head, end.attrs
				e.PacketID = id & end.idMask
				return e
			}
		}
	}
	return nil
}

// cut takes the opening off s and sets e's topic. It accepts only such values as
// can be read in no other way: a packet id in range, and a topic with no comma.
func (o *opening) cut(s string, e *tracefmt.Event) (tail string, id uint16, ok bool) {
	e.Topic = ""
	for i := range o.holes {
		if s, ok = strings.CutPrefix(s, o.before[i]); !ok {
			return "", 0, false
		}
		switch o.holes[i] {
		case toID:
			n, used := digits(s)
			if used == 0 || n > math.MaxUint16 {
				return "", 0, false
			}
			id, s = uint16(n), s[used:]
		case toTopic:
			end := strings.IndexByte(s, ',')
			if end < 0 {
				end = max(0, len(s)-len(")"))
			}
			e.Topic, s = s[:end], s[end:]
		}
		if o.holes[1] == 0 {
			break
		}
	}
	return s, id, true
}

// digits reads up to seven digits. It does so without a loop, whose end could not be predicted.
func digits(s string) (n uint64, used int) {
	if len(s) < 8 {
		var padded [8]byte
		copy(padded[:], s)
		n = binary.LittleEndian.Uint64(padded[:])
	} else {
		n = word(s)
	}
	const ones = 0x0101010101010101
	n ^= '0' * ones
	used = bits.TrailingZeros64(((n+(0x80-10)*ones)|n)&(0x80*ones)|1<<63) / 8
	n = n << 8 << (56 - 8*used&63)
	n = (n * (10<<8 + 1) >> 8) & 0x00FF00FF00FF00FF
	n = (n * (100<<16 + 1) >> 16) & 0x0000FFFF0000FFFF
	return n * (10000<<32 + 1) >> 32, used
}

// learn remembers that the parser made e of a line.
func (f *forms) learn(line string, e *tracefmt.Event, at holes) {
	client, rest, openings := f.cutClient(line)
	// Any other packet's topic is in its attributes too, and these two may hold secrets.
	if openings == nil || client != e.Client || strings.Contains(e.Topic, ",") ||
		e.Type != tracefmt.Publish && at.topic != (hole{}) || e.Type == tracefmt.Connect || e.Type == tracefmt.Auth {
		return
	}
	before, kinds, tail := cutHoles(rest, at)
	if len(before[0])+len(before[1]) > maxForm || len(tail) > maxForm {
		return
	}
	i := slices.IndexFunc(*openings, func(o *opening) bool { return o.before == before && o.holes == kinds })
	if i < 0 {
		if i = min(len(*openings), maxOpenings-1); i == len(*openings) {
			*openings = append(*openings, new(opening))
		}
		o := (*openings)[i]
		o.before, o.holes = [2]string{strings.Clone(before[0]), strings.Clone(before[1])}, kinds
		for i := range o.endings {
			o.endings[i].head.Type = 0
		}
	}
	end := (*openings)[i].ending(tail)
	end.text, end.head, end.attrs, end.idMask = append(end.text[:0], tail...), e.Head, append(end.attrs[:0], e.Attrs...), 0
	if e.Has(tracefmt.HasID) {
		end.idMask = math.MaxUint16
	}
}

// cutHoles splits the end of a line into the text before each hole, and that after the last.
func cutHoles(s string, at holes) (before [2]string, kinds [2]target, tail string) {
	places, kinds := [2]hole{at.id, at.topic}, [2]target{toID, toTopic}
	if at.topic.from > at.id.from {
		places, kinds = [2]hole{at.topic, at.id}, [2]target{toTopic, toID}
	}
	if places[0] == (hole{}) {
		return [2]string{s}, [2]target{}, ""
	}
	for i, h := range places {
		if h == (hole{}) {
			kinds[i] = 0
			break
		}
		before[i], s = s[:len(s)-h.from], s[len(s)-h.to:]
	}
	return before, kinds, s
}
