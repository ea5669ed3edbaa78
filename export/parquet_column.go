package export

import (
	"math"
	"sync"

	"github.com/apache/arrow/go/v15/arrow"
	"github.com/apache/arrow/go/v15/arrow/array"
	"github.com/apache/arrow/go/v15/parquet"
	"github.com/apache/arrow/go/v15/parquet/file"
)

// parquetRows is a column as Parquet wants it: levels, and the values that are not null.
type parquetRows struct {
	defined, repeated []int16

	bools  []bool
	int32s []int32
	int64s []int64
	floats []float64
	items  []parquet.ByteArray
}

var parquetRowsPool = sync.Pool{New: func() any { return new(parquetRows) }}

// writeColumn adds c's rows to its chunks of the current row group.
func writeColumn(chunks []file.ColumnChunkWriter, c *column) (err error) {
	r := parquetRowsPool.Get().(*parquetRows)
	defer parquetRowsPool.Put(r)
	if c.kind == kindList || c.kind == kindMap {
		return r.writeLists(chunks, c)
	}
	r.defined = r.defined[:0]
	defined := extend(&r.defined, len(c.valid))
	for i, valid := range c.valid {
		defined[i] = int16(oneIf(valid))
	}
	switch w := chunks[0].(type) {
	case *file.BooleanColumnChunkWriter:
		_, err = w.WriteBatch(present(&r.bools, c.valid, func(i int) bool { return c.ints[i] != 0 }), defined, nil)
	case *file.Int32ColumnChunkWriter:
		_, err = w.WriteBatch(present(&r.int32s, c.valid, func(i int) int32 { return int32(c.ints[i]) }), defined, nil)
	case *file.Int64ColumnChunkWriter:
		_, err = w.WriteBatch(present(&r.int64s, c.valid, func(i int) int64 { return c.ints[i] }), defined, nil)
	case *file.Float64ColumnChunkWriter:
		_, err = w.WriteBatch(present(&r.floats, c.valid, func(i int) float64 { return math.Float64frombits(uint64(c.ints[i])) }), defined, nil)
	case *file.ByteArrayColumnChunkWriter:
		if c.kind == kindName {
			return w.WriteDictIndices(r.indices(c), defined, nil)
		}
		_, err = w.WriteBatch(present(&r.items, c.valid, func(i int) parquet.ByteArray { return c.data[c.items[i]:c.items[i+1]] }), defined, nil)
	}
	return err
}

// indices returns c's ids as indices into its dictionary.
func (r *parquetRows) indices(c *column) arrow.Array {
	r.int32s = r.int32s[:0]
	indices := extend(&r.int32s, len(c.ids))
	for i, id := range c.ids {
		indices[i] = int32(id) - 1
	}
	parts := buffers(bitmap(c.valid), arrow.Int32Traits.CastToBytes(indices))
	return array.MakeFromData(array.NewData(arrow.PrimitiveTypes.Int32, len(indices), parts, nil, array.UnknownNullCount, 0))
}

// present returns the values of the valid rows, in the memory of room.
func present[T any](room *[]T, valid []bool, get func(row int) T) []T {
	*room = (*room)[:0]
	values, n := extend(room, len(valid)), 0
	for i, ok := range valid {
		values[n] = get(i)
		n += oneIf(ok)
	}
	return values[:n]
}

// writeLists writes a list's items to one chunk, or a map's to two in turn.
func (r *parquetRows) writeLists(chunks []file.ColumnChunkWriter, c *column) error {
	for first, chunk := range chunks {
		r.defined, r.repeated, r.items = r.defined[:0], r.repeated[:0], r.items[:0]
		whole := chunk.Descr().MaxDefinitionLevel()
		for row, valid := range c.valid {
			lo, hi := int(c.lists[row])+first, int(c.lists[row+1])
			if lo >= hi {
				r.defined, r.repeated = append(r.defined, int16(oneIf(valid))), append(r.repeated, 0)
			}
			for i := lo; i < hi; i += len(chunks) {
				r.defined, r.repeated = append(r.defined, whole), append(r.repeated, int16(oneIf(i > lo)))
				r.items = append(r.items, c.data[c.items[i]:c.items[i+1]])
			}
		}
		if _, err := chunk.(*file.ByteArrayColumnChunkWriter).WriteBatch(r.items, r.defined, r.repeated); err != nil {
			return err
		}
	}
	return nil
}

// endColumn gives a column of names its dictionary, and packs its indices.
//
// The writer takes a dictionary only whole, so the indices came first. That is
// safe because it packs none before a page ends, and with no dictionary yet it
// reckons them at no bits each, so that a row group never fills a page.
func endColumn(chunk file.ColumnChunkWriter, c *column) error {
	if c.kind != kindName {
		return nil
	}
	names := array.MakeFromData(stringData(c.dictionary()))
	if err := chunk.CurrentEncoder().(interface{ PutDictionary(arrow.Array) error }).PutDictionary(names); err != nil {
		return err
	}
	return chunk.(*file.ByteArrayColumnChunkWriter).FlushCurrentPage()
}
