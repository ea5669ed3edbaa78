package tracefmt

import "github.com/msgtrace/msgtrace/tracefmt/internal/column"

// rowTables is the memory of the decoder's loops over rows, where reading a
// .trace spends its time. Three things make them fast:
//
//   - Every table has 65,536 entries and is indexed by a uint16, so there are no
//     bounds checks, and one register reaches all tables.
//   - A column has values for only some rows. A loop loads the next value anyway
//     and masks it out, since the processor could not predict a branch.
//   - Each loop does one thing, so that its state stays in registers.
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

	link, idDelta, linked [1 << 16]uint16
	wide                  [1 << 16]uint64
	size                  [1 << 16]uint32
	lastPos               [1 << 16]Pos // by source
	wanted                [1 << 16]int32
}

const (
	literalsAt  = blockRows
	wantedShift = 32
	idShift     = 48 // at the top, where adding a delta wraps by itself
)

func (t *rowTables) modeAt(row int) rowMode { return t.mode[t.code[uint16(row)]] }

// fillTimes expects the block's distinct times in wide.
func (t *rowTables) fillTimes(out []Time) (steps int) {
	for i := range out {
		steps += t.modeAt(i).bit(timeBit)
		out[i] = Time(t.wide[uint16(steps)])
	}
	return steps
}

func (t *rowTables) fillPositions(out []Pos) (deltas int) {
	for i := range out {
		s := &t.shape[t.code[uint16(i)]]
		pos := t.lastPos[s.source] + Pos(s.mode.bit(posStepBit))
		// Deltas are either rare or the rule, so this branch is predictable.
		if s.mode.bit(posDeltaBit) != 0 {
			pos += Pos(column.Unzigzag(t.wide[uint16(deltas)]))
			deltas++
		}
		t.lastPos[s.source], out[i] = pos, pos
	}
	return deltas
}

func (t *rowTables) linkClients(rows int) (literals int) {
	signs := 0
	for i := range rows {
		isLiteral := t.modeAt(i).mask(literalBit)
		from := (i-1-int(t.link[uint16(i-literals)]))&^isLiteral | (literalsAt+literals)&isLiteral
		t.from[uint16(i)], signs, literals = uint16(from), signs|from, literals-isLiteral
	}
	return literals | signs>>31
}

func (t *rowTables) resolveClients(rows int) (deltas int) {
	for i := range rows {
		has := t.modeAt(i).bit(idDeltaBit)
		t.client[uint16(i)] = t.client[t.from[uint16(i)]] + uint64(int(t.idDelta[uint16(deltas)])*has)<<idShift
		deltas += has
	}
	return deltas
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

func (t *rowTables) fillAttrs(out []Span) (pieces int) {
	var last [256]Span
	var offset uint32
	for i := range out {
		s := &t.shape[t.code[uint16(i)]]
		if s.mode.bit(attrsBit) != 0 {
			last[s.head.Type] = Span{offset, t.size[uint16(pieces)]}
			pieces, offset = pieces+1, offset+t.size[uint16(pieces)]
		}
		out[i] = last[s.head.Type]
	}
	return pieces
}

func (t *rowTables) fillPayloads(out []Span, offset uint32) (pieces int) {
	for i := range out {
		has := t.modeAt(i).bit(payloadBit)
		out[i] = Span{offset, t.size[uint16(pieces)] * uint32(has)}
		pieces, offset = pieces+has, offset+out[i].Len
	}
	return pieces
}

func (t *rowTables) wantedRows(rows int) []int32 {
	n := 0
	for i := range rows {
		t.wanted[uint16(n)] = int32(i)
		n += int(t.client[uint16(i)] >> wantedShift & 1)
	}
	return t.wanted[:n]
}

// fillHeads sets the heads, sources and clients of b, which holds only the given rows.
func (t *rowTables) fillHeads(b *Batch, rows []int32) {
	heads, sources, clients := b.Head[:len(rows)], b.Source[:len(rows)], b.Client[:len(rows)]
	for i, row := range rows {
		s, word := &t.shape[t.code[uint16(row)]], t.client[uint16(row)]
		heads[i], sources[i], clients[i] = s.head, s.source, NameID(word)
		heads[i].PacketID = uint16(word>>idShift) &^ uint16(s.mode.mask(idZeroBit))
	}
}
