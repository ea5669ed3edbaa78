package tracefmt

import (
	"fmt"
	"math/bits"
	"slices"
	"sync"

	"github.com/msgtrace/msgtrace/tracefmt/internal/column"
)

// blockScope is what a block is decoded against.
type blockScope struct {
	names     blockNames
	sources   []Source
	base      int // the stream's id for the part's first source
	noPayload bool
}

// blockDecoder turns a block frame into a Batch. A sound checksum does not make
// the content sound, so each step checks what it reads and reports whether it held.
//
// Most columns have values for only some rows. Their slices are stretched to
// one more than the rows, so that a loop can load a value without a branch and
// mask it out; each loop then checks that it used exactly the values stored.
type blockDecoder struct {
	blockScope
	batch    *Batch
	header   blockHeader
	columns  [columnCount][]byte
	unpacker column.Unpacker
	bad      bool

	shapes []rowShape
	used   rowMode // the union of all modes
	modes  []rowMode
	linked []int32 // by row: the row that its client links to, or -1

	raw                  []byte
	wide                 []uint64
	sizes                []uint32
	literals             []NameID
	links, ids, idDeltas []uint16
	lastPos              []Pos
	wanted               []int32
}

var (
	blockDecoders = sync.Pool{New: func() any { return new(blockDecoder) }}
	errMalformed  = fmt.Errorf("%w: a frame is malformed", ErrCorrupt)
)

// decodeBlock fills b from the body of a block frame.
func decodeBlock(b *Batch, body []byte, scope blockScope) error {
	d := blockDecoders.Get().(*blockDecoder)
	defer func() {
		d.blockScope, d.batch, d.columns = blockScope{}, nil, [columnCount][]byte{}
		blockDecoders.Put(d)
	}()
	b.Reset()
	b.Names, b.Sources = scope.names.Names, scope.sources
	d.blockScope, d.batch, d.bad = scope, b, false
	if err := d.split(body); err != nil {
		return err
	}
	if !d.decode() || d.bad {
		return errMalformed
	}
	return nil
}

// split reads the header and finds the columns.
func (d *blockDecoder) split(body []byte) error {
	r := column.NewReader(body)
	d.header = parseBlockHeader(r)
	for r.Len() > 0 {
		tag, data := r.Uint(), r.Bytes()
		if id, required := tag>>1, tag&1 != 0; id < columnCount {
			d.columns[id] = data
		} else if required && r.OK() {
			return fmt.Errorf("%w: it needs column %d", ErrVersion, id)
		}
	}
	if !r.Check(d.base+d.header.sources() <= len(d.sources)) {
		return errMalformed
	}
	return nil
}

func (d *blockDecoder) decode() bool {
	if !d.readLiterals(clientRole) {
		return false
	}
	filtered := d.names.wanted != nil
	if filtered && !slices.ContainsFunc(d.literals, d.names.wants) {
		return true
	}
	d.batch.Resize(d.header.Events)
	ok := d.readShapes() && d.decodeHeads() && d.decodeClients() && d.decodeTimes() && d.decodePositions() &&
		d.decodeRole(topicRole) && d.decodeRole(peerRole) && d.decodeRole(groupRole) && d.decodeAttrs() && d.decodePayloads()
	if ok && filtered {
		d.wanted = d.wanted[:0]
		for i, client := range d.batch.Client {
			if d.names.wants(client) {
				d.wanted = append(d.wanted, int32(i))
			}
		}
		d.batch.Keep(d.wanted)
	}
	return ok
}

// getInts reads an integer column into the memory of dst, with room to stretch it.
func getInts[T column.Integer](d *blockDecoder, id int, dst []T) []T {
	dst = slices.Grow(dst[:0], d.header.Events+1)
	if len(d.columns[id]) == 0 {
		return dst
	}
	r := column.NewReader(d.columns[id])
	dst = column.Unpack(&d.unpacker, dst, r, d.header.Events)
	d.bad = d.bad || !r.OK()
	return dst
}

// getBytes appends a byte column to dst.
func (d *blockDecoder) getBytes(id int, dst []byte, limit int) []byte {
	if len(d.columns[id]) == 0 {
		return dst
	}
	r := column.NewReader(d.columns[id])
	dst = d.unpacker.Bytes(dst, r, limit)
	d.bad = d.bad || !r.OK()
	return dst
}

func (d *blockDecoder) readLiterals(role int) bool {
	d.literals = getInts(d, literalColumn+2*role, d.literals)
	return !d.bad && (len(d.literals) == 0 || int(slices.Max(d.literals)) < d.names.Len())
}

func (d *blockDecoder) readShapes() bool {
	d.raw = d.getBytes(shapesColumn, d.raw[:0], shapeSize*d.header.Events)
	d.shapes, d.used = d.shapes[:0], 0
	for p := range slices.Chunk(d.raw, shapeSize) {
		if len(p) < shapeSize {
			return false
		}
		s := parseShape(p)
		if int(s.source) >= d.header.sources() || !s.mode.valid() {
			return false
		}
		s.source += SourceID(d.base)
		d.shapes, d.used = append(d.shapes, s), d.used|s.mode
	}
	return true
}

// valid reports whether each name comes from one place at most, and the client from exactly one.
func (m rowMode) valid() bool {
	for role := range nameRoles {
		if bits.OnesCount32(uint32(m>>(literalBit+3*role)&7)) > 1 {
			return false
		}
	}
	return m.bit(literalBit)+m.bit(linkBit) == 1
}

func (d *blockDecoder) decodeHeads() bool {
	d.links = getInts(d, codeColumn, d.links)
	codes, shapes := d.links, d.shapes
	if len(codes) != d.header.Events {
		return false
	}
	d.modes = column.Resize(d.modes, len(codes))
	heads, sources, modes := d.batch.Head[:len(codes)], d.batch.Source[:len(codes)], d.modes[:len(codes)]
	for i, code := range codes {
		if int(code) >= len(shapes) {
			return false
		}
		s := &shapes[code]
		heads[i], sources[i], modes[i] = s.head, s.source, s.mode
	}
	return true
}

// decodeClients resolves clients and packet ids. Both travel in one word, in a
// table of the rows followed by the literals.
func (d *blockDecoder) decodeClients() bool {
	d.links, d.ids, d.idDeltas = getInts(d, linkColumn, d.links), getInts(d, idColumn, d.ids), getInts(d, idDeltaColumn, d.idDeltas)
	modes, n := d.modes, len(d.modes)
	if len(d.ids) != len(d.literals) {
		return false
	}
	d.wide, d.linked = column.Resize(d.wide, n+len(d.literals)), column.Resize(d.linked, n)
	table, links, deltas := d.wide, d.links[:n+1], d.idDeltas[:n+1]
	for i, client := range d.literals {
		table[n+i] = uint64(client) | uint64(d.ids[i])<<48
	}
	clients, heads, linked := d.batch.Client[:n], d.batch.Head[:n], d.linked[:n]
	var literal, delta int
	for i, mode := range modes {
		isLiteral := mode.mask(literalBit)
		link := (i - 1 - int(links[i-literal])) | isLiteral
		from := link + (n+literal+1)&isLiteral
		if uint(from) >= uint(len(table)) {
			return false
		}
		word := table[from] + uint64(column.Unzigzag(uint64(deltas[delta]))&int64(mode.mask(idDeltaBit)))<<48
		table[i], linked[i] = word, int32(link)
		clients[i], heads[i].PacketID = NameID(word), uint16(word>>48)&^uint16(mode.mask(idZeroBit))
		literal, delta = literal-isLiteral, delta+mode.bit(idDeltaBit)
	}
	return literal == len(d.literals) && n-literal == len(d.links) && delta == len(d.idDeltas)
}

// decodeRole resolves names in a table of the rows, then no name, then the literals.
func (d *blockDecoder) decodeRole(role int) bool {
	names, shift := d.batch.nameColumns()[role], uint(3*role)&31
	if d.used>>shift>>literalBit&7 == 0 {
		clear(*names)
		return true
	}
	if !d.readLiterals(role) {
		return false
	}
	d.links = getInts(d, linkColumn+2*role, d.links)
	modes, n := d.modes, len(d.modes)
	table, links, linked := append(append(*names, 0), d.literals...), d.links[:n+1], d.linked[:n]
	var literal, link int
	for i, mode := range modes {
		mode >>= shift
		literal += mode.bit(literalBit)
		from := n + literal&mode.mask(literalBit) + (i-1-int(links[link])-n)&mode.mask(linkBit) + (int(linked[i])-n)&mode.mask(followBit)
		if uint(from) >= uint(len(table)) {
			return false
		}
		table[i] = table[from]
		link += mode.bit(linkBit)
	}
	*names = table[:n]
	return literal == len(d.literals) && link == len(d.links)
}

func (d *blockDecoder) decodeTimes() bool {
	var unit int64
	if p := d.columns[timeColumn]; len(p) > 0 {
		r := column.NewReader(p)
		unit = r.Int()
		d.columns[timeColumn] = p[len(p)-r.Len():]
	}
	d.wide = getInts(d, timeColumn, d.wide)
	// Turn the steps into the times that they lead to, after the first time.
	times, t := d.wide[:len(d.modes)+1], uint64(d.header.First)
	for i, step := range d.wide {
		times[i], t = t, t+uint64(column.Unzigzag(step)*unit)
	}
	times[len(d.wide)] = t
	out, step := d.batch.Time[:len(d.modes)], 0
	for i, mode := range d.modes {
		step += mode.bit(timeBit)
		out[i] = Time(times[step])
	}
	return step == len(d.wide)
}

func (d *blockDecoder) decodePositions() bool {
	d.wide, d.lastPos = getInts(d, posColumn, d.wide), zeroed(d.lastPos, d.base+d.header.sources())
	modes, n := d.modes, len(d.modes)
	deltas, last, sources, out := d.wide[:n+1], d.lastPos, d.batch.Source[:n], d.batch.Pos[:n]
	delta := 0
	for i, mode := range modes {
		pos := last[sources[i]] + Pos(mode.bit(posStepBit)) + Pos(column.Unzigzag(deltas[delta]))&Pos(mode.mask(posDeltaBit))
		last[sources[i]], out[i] = pos, pos
		delta += mode.bit(posDeltaBit)
	}
	return delta == len(d.wide)
}

// readSized appends a byte column to the batch's Data, and reads the sizes of its pieces.
func (d *blockDecoder) readSized(sizeColumn, bytesColumn int) bool {
	d.sizes = getInts(d, sizeColumn, d.sizes)
	end := uint64(len(d.batch.Data))
	for _, size := range d.sizes {
		end += uint64(size)
	}
	if end > maxBlockBytes {
		return false
	}
	d.batch.Data = d.getBytes(bytesColumn, d.batch.Data, int(end)-len(d.batch.Data))
	return uint64(len(d.batch.Data)) == end
}

func (d *blockDecoder) decodeAttrs() bool {
	if !d.readSized(attrsSizeColumn, attrsColumn) {
		return false
	}
	var last [256]Span
	n := len(d.modes)
	sizes, heads, out := d.sizes[:n], d.batch.Head[:n], d.batch.Attrs[:n]
	next, offset := 0, uint32(0)
	for i, mode := range d.modes {
		if mode.bit(attrsBit) != 0 {
			last[heads[i].Type] = Span{offset, sizes[next]}
			next, offset = next+1, offset+sizes[next]
		}
		out[i] = last[heads[i].Type]
	}
	return next == len(d.sizes)
}

func (d *blockDecoder) decodePayloads() bool {
	if d.noPayload || d.used.bit(payloadBit) == 0 {
		clear(d.batch.Payload)
		return true
	}
	next, offset := 0, uint32(len(d.batch.Data))
	if !d.readSized(payloadSizeColumn, payloadColumn) {
		return false
	}
	sizes, out := d.sizes[:len(d.modes)], d.batch.Payload[:len(d.modes)]
	for i, mode := range d.modes {
		size := sizes[next] & uint32(mode.mask(payloadBit))
		out[i] = Span{offset, size}
		next, offset = next+mode.bit(payloadBit), offset+size
	}
	return next == len(d.sizes)
}
