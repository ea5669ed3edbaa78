package export

import (
	"github.com/msgtrace/msgtrace/internal/text"
	"github.com/msgtrace/msgtrace/tracefmt"
)

// eventField is a column of events and the way to add a batch's rows to it.
type eventField struct {
	name string
	kind kind
	fill filler
}

type filler func(*column, *tracefmt.Batch)

// eventFields is the schema of events. The fillers keep state, so each frame needs its own.
func eventFields() []eventField {
	type (
		batch = tracefmt.Batch
		head  = tracefmt.Head
		ids   = []tracefmt.NameID
	)
	return []eventField{
		{"time", kindTime, fillTime},
		{"node", kindName, fillCoded(func(b *batch, i int) int { return int(b.Source[i]) }, nodeOf)},
		{"client", kindName, fillNames(func(b *batch) ids { return b.Client })},
		{"direction", kindName, fillCoded(
			func(b *batch, i int) int { return int(b.Head[i].Dir) },
			func(_ *batch, code int) string { return tracefmt.Direction(code).String() })},
		{"type", kindName, fillCoded(
			func(b *batch, i int) int { return int(b.Head[i].Type) },
			func(_ *batch, code int) string { return tracefmt.Type(code).String() })},
		{"packet_id", kindInt32, fillHead(func(h *head) (int64, bool) { return int64(h.PacketID), h.Has(tracefmt.HasID) })},
		{"qos", kindInt32, fillHead(func(h *head) (int64, bool) { return int64(h.QoS), h.HasQoS() })},
		{"topic", kindName, fillNames(func(b *batch) ids { return b.Topic })},
		{"retain", kindBool, fillFlag(tracefmt.Retain, tracefmt.HasRetain)},
		{"dup", kindBool, fillFlag(tracefmt.Dup, tracefmt.HasDup)},
		{"reason_code", kindInt32, fillHead(func(h *head) (int64, bool) { return int64(h.Reason), h.Has(tracefmt.HasReason) })},
		{"peer", kindName, fillNames(func(b *batch) ids { return b.Peer })},
		{"group", kindName, fillNames(func(b *batch) ids { return b.Group })},
		{"message_id", kindText, fillMessageID},
		{"size", kindInt64, fillSize},
		{"payload", kindBinary, fillPayload},
		{"properties", kindMap, new(properties).fill},
	}
}

func nodeOf(b *tracefmt.Batch, source int) string {
	if source >= len(b.Sources) {
		return ""
	}
	return b.Sources[source].Node
}

func fillTime(c *column, b *tracefmt.Batch) {
	ints, valid := c.addInts(b.Len())
	for i, t := range b.Time {
		ints[i], valid[i] = int64(t), t.Known()
	}
}

func fillHead(get func(*tracefmt.Head) (int64, bool)) filler {
	return func(c *column, b *tracefmt.Batch) {
		ints, valid := c.addInts(b.Len())
		for i := range b.Head {
			ints[i], valid[i] = get(&b.Head[i])
		}
	}
}

func fillFlag(flag, known tracefmt.Flags) filler {
	return func(c *column, b *tracefmt.Batch) {
		ints, valid := c.addInts(b.Len())
		for i := range b.Head {
			flags := b.Head[i].Flags
			ints[i], valid[i] = int64(flags&flag), flags&(flag|known) != 0
		}
	}
}

func fillNames(ids func(*tracefmt.Batch) []tracefmt.NameID) filler {
	var remap tracefmt.Remap
	return func(c *column, b *tracefmt.Batch) {
		c.ids = remap.Append(c.ids, ids(b), &b.Names, &c.dict)
		c.markNames()
	}
}

// fillCoded is for names that a small code stands for. Each is looked up once a batch.
func fillCoded(code func(b *tracefmt.Batch, row int) int, name func(b *tracefmt.Batch, code int) string) filler {
	var known []tracefmt.NameID
	return func(c *column, b *tracefmt.Batch) {
		clear(known)
		ids := extend(&c.ids, b.Len())
		for i := range ids {
			n := code(b, i)
			for n >= len(known) {
				known = append(known, 0)
			}
			if known[n] == 0 {
				known[n] = c.dict.Intern(name(b, n))
			}
			ids[i] = known[n]
		}
		c.markNames()
	}
}

func fillMessageID(c *column, b *tracefmt.Batch) {
	items, valid := extend(&c.items, b.Len()), extend(&c.valid, b.Len())
	for i := range b.Attrs {
		start := len(c.data)
		if b.Head[i].Type.IsRecord() {
			c.data = text.AppendValid(c.data, b.AttrsAt(i).MessageID())
		}
		items[i], valid[i] = int32(len(c.data)), len(c.data) > start
	}
}

func fillSize(c *column, b *tracefmt.Batch) {
	ints, valid := c.addInts(b.Len())
	for i := range ints {
		ints[i], valid[i] = b.SizeAt(i)
	}
}

func fillPayload(c *column, b *tracefmt.Batch) {
	items, valid := extend(&c.items, b.Len()), extend(&c.valid, b.Len())
	for i := range b.Head {
		if valid[i] = b.Head[i].Has(tracefmt.HasPayload); valid[i] {
			c.data = append(c.data, b.Bytes(b.Payload[i])...)
		}
		items[i] = int32(len(c.data))
	}
}
