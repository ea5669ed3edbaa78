package export

import (
	"bytes"
	"encoding/base64"
	"errors"
	"io"

	"github.com/apache/arrow/go/v15/arrow/ipc"
	"github.com/apache/arrow/go/v15/parquet"
	"github.com/apache/arrow/go/v15/parquet/compress"
	"github.com/apache/arrow/go/v15/parquet/file"
	"github.com/apache/arrow/go/v15/parquet/schema"
)

// parquetEncoder uses Parquet's column writers directly. Their Arrow layer,
// pqarrow, links gRPC, and in v15 writes statistics that make readers skip rows.
type parquetEncoder struct {
	out  *output
	file *file.Writer

	group       file.BufferedRowGroupWriter // nil between row groups
	chunks      [][]file.ColumnChunkWriter  // by column; a map has two
	rows, bytes int
}

func newParquetEncoder(w io.Writer, f *frame) (*parquetEncoder, error) {
	fields := make(schema.FieldList, len(f.columns))
	options := []parquet.WriterProperty{
		parquet.WithCreatedBy("msgtrace"),
		parquet.WithCompression(compress.Codecs.Zstd), parquet.WithCompressionLevel(1),
		parquet.WithDataPageSize(pageBytes), parquet.WithDictionaryDefault(false), parquet.WithStats(false),
	}
	for i, c := range f.columns {
		fields[i] = parquetNode(c)
		// Statistics of strings would point into memory that is reused.
		options = append(options,
			parquet.WithStatsFor(c.name, c.kind == kindTime || c.kind == kindMicros),
			parquet.WithDictionaryFor(c.name, c.kind == kindName))
	}
	root := schema.MustGroup(schema.NewGroupNode("schema", parquet.Repetitions.Required, fields, -1))
	e := &parquetEncoder{out: newOutput(w)}
	e.file = file.NewParquetWriter(e.out, root, file.WithWriterProps(parquet.NewWriterProperties(options...)))

	// The Arrow schema makes pandas and Polars read names as categories.
	var message bytes.Buffer
	return e, errors.Join(
		ipc.NewWriter(&message, ipc.WithSchema(arrowSchema(f, true))).Close(),
		e.file.AppendKeyValueMetadata("ARROW:schema", base64.StdEncoding.EncodeToString(message.Bytes())),
		e.file.AppendKeyValueMetadata(tableKey, f.name),
		e.file.AppendKeyValueMetadata(versionKey, schemaVersion))
}

func parquetNode(c *column) schema.Node {
	optional, types := parquet.Repetitions.Optional, parquet.Types
	leaf := func(name string, r parquet.Repetition, logical schema.LogicalType, physical parquet.Type) schema.Node {
		return schema.MustPrimitive(schema.NewPrimitiveNodeLogical(name, r, logical, physical, -1, -1))
	}
	nested := func(logical schema.LogicalType, name string, fields ...schema.Node) schema.Node {
		repeated := schema.MustGroup(schema.NewGroupNode(name, parquet.Repetitions.Repeated, fields, -1))
		return schema.MustGroup(schema.NewGroupNodeLogical(c.name, optional, schema.FieldList{repeated}, logical, -1))
	}
	none, str := schema.NoLogicalType{}, schema.StringLogicalType{}
	switch c.kind {
	case kindBool:
		return leaf(c.name, optional, none, types.Boolean)
	case kindInt32:
		return leaf(c.name, optional, none, types.Int32)
	case kindInt64:
		return leaf(c.name, optional, none, types.Int64)
	case kindFloat:
		return leaf(c.name, optional, none, types.Double)
	case kindTime:
		return leaf(c.name, optional, schema.NewTimestampLogicalType(true, schema.TimeUnitNanos), types.Int64)
	case kindMicros:
		return leaf(c.name, optional, schema.NewTimestampLogicalType(true, schema.TimeUnitMicros), types.Int64)
	case kindBinary:
		return leaf(c.name, optional, none, types.ByteArray)
	case kindList:
		return nested(schema.NewListLogicalType(), "list", leaf("element", optional, str, types.ByteArray))
	case kindMap:
		return nested(schema.MapLogicalType{}, "key_value",
			leaf("key", parquet.Repetitions.Required, str, types.ByteArray), leaf("value", optional, str, types.ByteArray))
	}
	return leaf(c.name, optional, str, types.ByteArray)
}

func (e *parquetEncoder) write(f *frame) error {
	if e.group == nil {
		if err := e.startGroup(f); err != nil {
			return err
		}
	}
	if err := f.each(func(i int, c *column) error { return writeColumn(e.chunks[i], c) }); err != nil {
		return err
	}
	e.rows, e.bytes = e.rows+f.len(), e.bytes+f.dataBytes()
	if e.rows >= groupRows || e.bytes+f.dictBytes() >= groupBytes {
		return e.endGroup(f)
	}
	return nil
}

func (e *parquetEncoder) startGroup(f *frame) error {
	e.group, e.chunks, e.rows, e.bytes = e.file.AppendBufferedRowGroup(), make([][]file.ColumnChunkWriter, len(f.columns)), 0, 0
	leaf := 0
	for i, c := range f.columns {
		for range 1 + oneIf(c.kind == kindMap) {
			chunk, err := e.group.Column(leaf)
			if err != nil {
				return err
			}
			e.chunks[i], leaf = append(e.chunks[i], chunk), leaf+1
		}
	}
	return nil
}

func (e *parquetEncoder) endGroup(f *frame) error {
	if e.group == nil {
		return nil
	}
	// Closing a chunk writes it, so that goes in order while the others are still encoded.
	closed := make([]chan struct{}, len(f.columns)+1)
	for i := range closed {
		closed[i] = make(chan struct{})
	}
	close(closed[0])
	err := f.each(func(i int, c *column) error {
		defer close(closed[i+1])
		err := endColumn(e.chunks[i][0], c)
		<-closed[i]
		for _, chunk := range e.chunks[i] {
			err = errors.Join(err, chunk.Close())
		}
		return err
	})
	err = errors.Join(err, e.group.Close())
	e.group, e.chunks = nil, nil
	f.clearDicts()
	return e.out.flush(err)
}

func (e *parquetEncoder) finish(f *frame) error {
	if err := e.endGroup(f); err != nil {
		return err
	}
	return e.out.flush(e.file.Close())
}
