package tracefmt

import "github.com/msgtrace/msgtrace/tracefmt/internal/column"

// rowTables is the memory of the decoder's loops over rows, where reading a
// .trace spends its time. Three things make them fast:
//
//   - Every table has 65,536 entries and is indexed by a uint16, so there are no
//     bounds checks, and one register reaches all tables.
//   - A column has values for only some rows. A loop loads the next value anyway
//     and masks it out, since the processor could not predict a branch.
//   - Nothing is written to the batch for a row whose client is not wanted.
//
// A loop returns how many values it used, or -1 for a link to no row. Its caller
// compares that with the number stored, and so no stale entry is ever delivered.
type rowTables struct {
	shape [1 << 16]rowShape // by code
	mode  [1 << 16]rowMode  // the same, but denser
	code  [1 << 16]uint16   // by row

	// client and name hold the rows, and from literalsAt on the literals.
	client [1 << 16]uint64 // a NameID, whether it is wanted, and a packet id
	name   [1 << 16]NameID
	from   [1 << 16]uint16 // by row: the entry of client that it copies

	link, idDelta, linked, wanted [1 << 16]uint16
	time, posDelta                [1 << 16]uint64 // time holds the block's first time and each that follows
	size                          [1 << 16]uint32
	payload                       [1 << 16]Span // by row
	lastPos                       [1 << 16]Pos  // by source
	lastAttrs                     [256]Span     // by type
	attrsEnd                      uint32
}

const (
	literalsAt  = blockRows
	wantedShift = 32
	idShift     = 48 // at the top, where adding a delta wraps by itself
)

func (t *rowTables) modeAt(row int) rowMode { return t.mode[t.code[uint16(row)]] }

// resolveClients fills client and from, and counts the wanted rows.
func (t *rowTables) resolveClients(rows int) (literals, deltas, wanted int) {
	for i := range rows {
		mode := t.modeAt(i)
		isLiteral, hasDelta := mode.mask(literalBit), mode.bit(idDeltaBit)
		from := (i-1-int(t.link[uint16(i-literals)]))&^isLiteral | (literalsAt+literals)&isLiteral
		if from < 0 {
			return -1, -1, 0
		}
		word := t.client[uint16(from)] + uint64(int(t.idDelta[uint16(deltas)])*hasDelta)<<idShift
		t.client[uint16(i)], t.from[uint16(i)] = word, uint16(from)
		literals, deltas, wanted = literals-isLiteral, deltas+hasDelta, wanted+int(word>>wantedShift&1)
	}
	return literals, deltas, wanted
}

// fillRows follows times, positions and attributes through all rows. It stores
// the wanted ones in b, but for their other names and payloads, and lists them.
// Its branches are nearly always taken or nearly never, so they are predictable.
func (t *rowTables) fillRows(b *Batch, rows int) (times, deltas, attrs int) {
	t.lastAttrs, t.attrsEnd = [256]Span{}, 0
	n := 0
	for i := range rows {
		s := &t.shape[t.code[uint16(i)]]
		times += s.mode.bit(timeBit)
		t.lastPos[s.source] += Pos(s.mode.bit(posStepBit))
		if s.mode&(1<<posDeltaBit) != 0 {
			t.lastPos[s.source] += Pos(column.Unzigzag(t.posDelta[uint16(deltas)]))
			deltas++
		}
		if s.mode&(1<<attrsBit) != 0 {
			t.lastAttrs[s.head.Type] = Span{t.attrsEnd, t.size[uint16(attrs)]}
			attrs, t.attrsEnd = attrs+1, t.attrsEnd+t.size[uint16(attrs)]
		}
		if word := t.client[uint16(i)]; word&(1<<wantedShift) != 0 {
			b.Time[n], b.Pos[n], b.Attrs[n] = Time(t.time[uint16(times)]), t.lastPos[s.source], t.lastAttrs[s.head.Type]
			b.Head[n], b.Source[n], b.Client[n] = s.head, s.source, NameID(word)
			b.Head[n].PacketID = uint16(word>>idShift) &^ uint16(s.mode.mask(idZeroBit))
			t.wanted[uint16(n)] = uint16(i)
			n++
		}
	}
	return times, deltas, attrs
}

// placeLiterals gives each row its literal or no name, and lists in linked those that copy a name.
func (t *rowTables) placeLiterals(rows int, shift uint) (literals, linked int) {
	for i := range rows {
		mode := t.modeAt(i) >> (shift & 31)
		isLiteral := mode.bit(0)
		t.name[uint16(i)], t.linked[uint16(linked)] = t.name[uint16(literalsAt+literals)]*NameID(isLiteral), uint16(i)
		literals, linked = literals+isLiteral, linked+(mode|mode>>1).bit(linkBit-literalBit)
	}
	return literals, linked
}

func (t *rowTables) resolveNames(linked int, shift uint) (links int) {
	for _, row := range t.linked[:linked] {
		isLink := (t.modeAt(int(row)) >> (shift & 31)).mask(linkBit - literalBit)
		from := (int(row)-1-int(t.link[uint16(links)]))&isLink | int(t.from[row])&^isLink
		if uint(from) >= literalsAt {
			return -1
		}
		t.name[row], links = t.name[from], links-isLink
	}
	return links
}

func (t *rowTables) placePayloads(rows int, offset uint32) (pieces int) {
	for i := range rows {
		has := t.modeAt(i).bit(payloadBit)
		span := Span{offset, t.size[uint16(pieces)] * uint32(has)}
		t.payload[uint16(i)], pieces, offset = span, pieces+has, offset+span.Len
	}
	return pieces
}

// gatherWanted copies the wanted rows of a table into a batch's column.
func gatherWanted[T any](t *rowTables, out []T, table *[1 << 16]T) {
	for i := range out {
		out[i] = table[t.wanted[uint16(i)]]
	}
}
