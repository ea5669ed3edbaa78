package export

import (
	"bytes"
	"encoding/binary"
	"math"
	"math/bits"
	"sync"

	"github.com/apache/arrow/go/v15/arrow/memory"
	"github.com/apache/arrow/go/v15/parquet"
	"github.com/apache/arrow/go/v15/parquet/compress"
	"github.com/apache/arrow/go/v15/parquet/file"
	"github.com/apache/arrow/go/v15/parquet/metadata"
	"github.com/klauspost/compress/zstd"

	"github.com/msgtrace/msgtrace/internal/text"
	"github.com/msgtrace/msgtrace/internal/view"
	"github.com/msgtrace/msgtrace/tracefmt"
)

// chunk is one Parquet column's part of a row group. Its pages wait, compressed,
// because the dictionary goes before them.
type chunk struct {
	pages []file.DataPage
	bytes int

	// The items of lists and maps have a dictionary, with "" first, until it grows
	// too large and the later pages are plain.
	items     tracefmt.Dict
	itemBytes int
	plain     bool

	// Integers and times have statistics, by which readers skip row groups.
	values, nulls int64
	min, max      int64
}

// pageMaker is the memory for making a page.
type pageMaker struct {
	defined, repeated []uint8
	numbers           []uint32
	values, body      []byte
	zstd              *zstd.Encoder
}

var pageMakers = sync.Pool{New: func() any {
	// NewWriter fails only on bad options.
	z, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(512<<10))
	return &pageMaker{zstd: z}
}}

// addPage adds c's rows. Of a map, leaf 0 takes the keys and leaf 1 the values.
func (k *chunk) addPage(c *column, leaf int) {
	m := pageMakers.Get().(*pageMaker)
	defer pageMakers.Put(m)
	m.defined, m.repeated, m.numbers, m.values, m.body = m.defined[:0], m.repeated[:0], m.numbers[:0], m.values[:0], m.body[:0]
	if c.nested() {
		k.plain = k.itemBytes > itemDictBytes
		m.fillLists(c, k, leaf)
		m.body = appendLevels(appendLevels(m.body, m.repeated, 1), m.defined, 2)
	} else {
		m.fillFlat(c, k)
		m.body = appendLevels(m.body, m.defined, 1)
	}
	m.body = append(m.body, m.values...)
	m.values = m.zstd.EncodeAll(m.body, m.values[:0])

	encoding, levels := parquet.Encodings.Plain, parquet.Encodings.RLE
	if c.kind == kindName || c.nested() && !k.plain {
		encoding = parquet.Encodings.RLEDict
	}
	packed := memory.NewBufferBytes(bytes.Clone(m.values))
	k.pages = append(k.pages, file.NewDataPageV1(packed, int32(len(m.defined)), encoding, levels, levels, int32(len(m.body))))
	k.bytes += packed.Len()
}

func (m *pageMaker) fillFlat(c *column, k *chunk) {
	defined, count := extend(&m.defined, len(c.valid)), 0
	for i, valid := range c.valid {
		defined[i] = uint8(oneIf(valid))
		count += oneIf(valid)
	}
	k.nulls += int64(len(c.valid) - count)
	switch {
	case c.kind == kindName:
		indices, n := extend(&m.numbers, len(c.ids)), 0
		for _, id := range c.ids {
			indices[n] = uint32(id) - 1
			n += oneIf(id != 0)
		}
		m.appendIndices(indices[:n], c.dictSized)
	case count == 0:
	case c.kind == kindBool:
		flags, n := extend(&m.numbers, len(c.ints)), 0
		for i, on := range c.ints {
			flags[n] = uint32(oneIf(on != 0))
			n += oneIf(c.valid[i])
		}
		m.values = appendBits(m.values, flags[:n], 1)
	case c.kind == kindText || c.kind == kindBinary:
		for i, valid := range c.valid {
			if valid {
				m.values = appendByteArray(m.values, c.item(i))
			}
		}
	default:
		m.values = appendNumbers(m.values, c)
		k.observe(m.values, numberSize(c))
	}
}

// fillLists uses the levels of parquetNode's groups: 0 is null, 1 is empty, and
// an item is 2 if it is a map's key, which is required, and else 3.
func (m *pageMaker) fillLists(c *column, k *chunk, leaf int) {
	var last string
	var id tracefmt.NameID
	step, level := 1, uint8(3)
	if c.kind == kindMap {
		step, level = 2, 2+uint8(leaf)
	}
	for row, valid := range c.valid {
		lo, hi := int(c.lists[row])+leaf, int(c.lists[row+1])
		if lo >= hi {
			m.defined, m.repeated = append(m.defined, uint8(oneIf(valid))), append(m.repeated, 0)
		}
		for i := lo; i < hi; i += step {
			m.defined, m.repeated = append(m.defined, level), append(m.repeated, uint8(oneIf(i > lo)))
			item := c.item(i)
			if k.plain {
				m.values = appendByteArray(m.values, item)
				continue
			}
			if item != last {
				last, id = item, k.internItem(item)
			}
			m.numbers = append(m.numbers, uint32(id))
		}
	}
	if !k.plain {
		m.appendIndices(m.numbers, k.items.Len())
	}
}

func (k *chunk) internItem(item string) tracefmt.NameID {
	known := k.items.Len()
	id := k.items.Intern(item)
	if k.items.Len() > known {
		k.itemBytes, k.bytes = k.itemBytes+len(item), k.bytes+len(item)
	}
	return id
}

// appendIndices uses whole bytes, which zstd then packs better than it could odd bits.
func (m *pageMaker) appendIndices(indices []uint32, dictLen int) {
	width := (bits.Len(uint(dictLen)) + 7) &^ 7
	m.values = appendRun(append(m.values, byte(width)), indices, width)
}

// observe extends the statistics by values of the given size in plain encoding.
func (k *chunk) observe(values []byte, size int) {
	low, high := int64(math.MaxInt64), int64(math.MinInt64)
	if k.values > 0 {
		low, high = k.min, k.max
	}
	for k.values += int64(len(values) / size); len(values) > 0; values = values[size:] {
		n := int64(int32(binary.LittleEndian.Uint32(values)))
		if size == 8 {
			n = int64(binary.LittleEndian.Uint64(values))
		}
		low, high = min(low, n), max(high, n)
	}
	k.min, k.max = low, high
}

func (k *chunk) writeTo(out *output, meta *metadata.ColumnChunkMetaDataBuilder, c *column) error {
	if k.values > 0 && c.kind != kindFloat {
		plain := func(n int64) []byte { return binary.LittleEndian.AppendUint64(nil, uint64(n))[:numberSize(c)] }
		stats := metadata.EncodedStatistics{Signed: true}
		meta.SetStats(*stats.SetMin(plain(k.min)).SetMax(plain(k.max)).SetNullCount(k.nulls))
	}
	const level, ordinal, buffered = 1, 0, false // ordinals matter only to encryption
	w, err := file.NewPageWriter(out, compress.Codecs.Zstd, level, meta, ordinal, ordinal, memory.DefaultAllocator, buffered, nil, nil)
	switch {
	case err != nil:
	case c.kind == kindName:
		_, err = w.WriteDictionaryPage(dictionaryPage(&c.dict, 1, c.dictBytes, text.AppendValid))
	case c.nested():
		// Items are valid UTF-8 already.
		_, err = w.WriteDictionaryPage(dictionaryPage(&k.items, 0, k.itemBytes, func(dst []byte, s string) []byte { return append(dst, s...) }))
	}
	for i := 0; i < len(k.pages) && err == nil; i++ {
		_, err = w.WriteDataPage(k.pages[i])
	}
	if err != nil {
		return err
	}
	return w.Close(c.kind == kindName || c.nested(), k.plain)
}

// dictionaryPage holds dict's names from id first on, which take about size bytes.
func dictionaryPage(dict *tracefmt.Dict, first, size int, spell func([]byte, string) []byte) *file.DictionaryPage {
	body, name := make([]byte, 0, size), []byte(nil)
	for id := first; id < dict.Len(); id++ {
		name = spell(name[:0], dict.Get(tracefmt.NameID(id)))
		body = appendByteArray(body, view.String(name))
	}
	return file.NewDictionaryPage(memory.NewBufferBytes(body), int32(dict.Len()-first), parquet.Encodings.Plain)
}
