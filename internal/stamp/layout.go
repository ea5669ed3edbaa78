package stamp

import (
	"encoding/binary"

	"github.com/msgtrace/msgtrace/internal/view"
)

// layout is the last stamp with the digits of its fraction left open. Nearly
// every stamp of a log is in the same second as the one before.
type layout struct {
	text, mask [layoutBytes]byte
	// The fraction's digits are from digits up to tail, and the stamp ends at end.
	digits, tail, end int
	yearless          bool // the date has no year, so the tail may
}

// Longer stamps are read in full each time.
const layoutBytes = 48

// learn takes over a stamp whose fraction, with its point, is from fraction up to tail.
func (l *layout) learn(stamp string, fraction, tail int, yearless bool) {
	*l = layout{digits: min(fraction+1, tail), tail: tail, yearless: yearless}
	if len(stamp) > layoutBytes || tail-l.digits >= len(ticks) {
		return
	}
	l.end = len(stamp)
	for i := range len(stamp) {
		if i < l.digits || i >= tail {
			l.text[i], l.mask[i] = stamp[i], 0xFF
		}
	}
}

// match reports whether s starts with such a stamp, and returns the number in its fraction.
func (l *layout) match(s string) (fraction int64, ok bool) {
	if l.end == 0 || len(s) < l.end {
		return 0, false
	}
	text := view.Bytes(s)
	if len(text) < layoutBytes {
		var padded [layoutBytes]byte
		copy(padded[:], s)
		text = padded[:]
	}
	head := (*[layoutBytes]byte)(text)
	if l.differs(head, 0)|l.differs(head, 8)|l.differs(head, 16) != 0 ||
		l.end > 24 && l.differs(head, 24)|l.differs(head, 32)|l.differs(head, 40) != 0 {
		return 0, false
	}
	for _, digit := range head[l.digits:l.tail] {
		if digit -= '0'; digit > 9 {
			return 0, false
		}
		fraction = fraction*10 + int64(digit)
	}
	return fraction, true
}

func (l *layout) differs(head *[layoutBytes]byte, at int) uint64 {
	le := binary.LittleEndian
	return le.Uint64(head[at:])&le.Uint64(l.mask[at:]) ^ le.Uint64(l.text[at:])
}

// sameTail reports whether a stamp that matches also ends where the last one did.
func (l *layout) sameTail(s string) bool {
	var f fields
	rest := s[l.tail:]
	if _, _, after := cutFraction(rest); startsDigit(rest) || l.digits == l.tail && len(after) < len(rest) {
		return false
	}
	return len(s)-len(f.cutTail(rest, l.yearless)) == l.end
}
