package hivemq

import (
	"slices"
	"strings"

	"github.com/msgtrace/msgtrace/tracefmt"
)

// varyingOf holds the fields that differ from line to line. What follows them has
// only a few spellings in a recording, so each is parsed once and remembered.
var varyingOf = [tracefmt.Auth + 1]target{
	tracefmt.Publish: toID | toTopic,
	tracefmt.Puback:  toID, tracefmt.Pubrec: toID, tracefmt.Pubrel: toID, tracefmt.Pubcomp: toID,
}

// maxEndings is how many are remembered for each packet type.
const maxEndings = 12

// ending is the rest of a list of fields, and what it adds to an event.
type ending struct {
	text          string
	before, after target
	flags         tracefmt.Flags
	qos, reason   uint8
	attrs         tracefmt.Attrs
}

// ending is list for the fields that follow the varying ones.
func (p *parser) ending(s string, n uint, seen target) (tail string, _ target, ok bool) {
	e, known := &p.event, &p.endings[p.event.Type]
	for i := range *known {
		if end := &(*known)[i]; end.text == s && end.before == seen {
			e.Flags, e.QoS, e.Reason = e.Flags|end.flags, e.QoS|end.qos, e.Reason|end.reason
			e.Attrs = append(e.Attrs, end.attrs...)
			return "", end.after, true
		}
	}
	before, attrs := e.Head, len(e.Attrs)
	tail, after, ok := p.list(s, n, seen, 0)
	if ok && tail == "" && len(*known) < maxEndings && seen&toReason == 0 {
		end := ending{strings.Clone(s), seen, after, e.Flags &^ before.Flags, e.QoS &^ before.QoS, e.Reason &^ before.Reason, slices.Clone(e.Attrs[attrs:])}
		*known = append(*known, end)
	}
	return tail, after, ok
}
