package export

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow/go/v15/arrow"
	"github.com/apache/arrow/go/v15/arrow/array"
	"github.com/apache/arrow/go/v15/arrow/ipc"
	"github.com/apache/arrow/go/v15/parquet/file"
)

// cells is a file read back: by column name, each row's value as text. The
// items of a list are joined by "|", and a map's keys come before its values.
type cells map[string][]string

const null = "∅"

var binaryFormats = map[Format]string{Parquet: "parquet", ArrowFile: "file", ArrowStream: "stream"}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// readBack reads the named columns, or all if there are none.
func readBack(t *testing.T, format Format, data []byte, columns ...string) cells {
	t.Helper()
	if format == Parquet {
		return readParquet(t, data, columns...)
	}
	got := cells{}
	add := func(record arrow.Record) {
		for i, a := range record.Columns() {
			if columns != nil && !slices.Contains(columns, record.ColumnName(i)) {
				continue
			}
			for row := range a.Len() {
				got[record.ColumnName(i)] = append(got[record.ColumnName(i)], arrowCell(a, row))
			}
		}
	}
	if format == ArrowStream {
		r, err := ipc.NewReader(bytes.NewReader(data))
		for check(t, err); r.Next(); {
			add(r.Record())
		}
		check(t, r.Err())
		return got
	}
	r, err := ipc.NewFileReader(bytes.NewReader(data))
	check(t, err)
	for i := range r.NumRecords() {
		record, err := r.Record(i)
		check(t, err)
		add(record)
	}
	return got
}

func arrowCell(a arrow.Array, row int) string {
	if a.IsNull(row) {
		return null
	}
	items := func(values arrow.Array) string {
		var out []string
		for lo, hi := a.(array.ListLike).ValueOffsets(row); lo < hi; lo++ {
			out = append(out, values.ValueStr(int(lo)))
		}
		return strings.Join(out, "|")
	}
	switch a := a.(type) {
	case *array.Timestamp:
		return fmt.Sprint(a.Value(row))
	case *array.Binary:
		return string(a.Value(row))
	case *array.Map:
		return items(a.Keys()) + " = " + items(a.Items())
	case *array.List:
		return items(a.ListValues())
	}
	return strings.Clone(a.ValueStr(row))
}

func readParquet(t *testing.T, data []byte, columns ...string) cells {
	t.Helper()
	r, err := file.NewParquetReader(bytes.NewReader(data))
	check(t, err)
	got := cells{}
	for g := range r.NumRowGroups() {
		for i := range r.RowGroup(g).NumColumns() {
			chunk, err := r.RowGroup(g).Column(i)
			check(t, err)
			path := chunk.Descriptor().ColumnPath()
			if columns != nil && !slices.Contains(columns, path[0]) {
				continue
			}
			rows := readChunk(t, chunk)
			if path[len(path)-1] != "value" {
				got[path[0]] = append(got[path[0]], rows...)
				continue
			}
			keys := got[path[0]][len(got[path[0]])-len(rows):]
			for row := range rows {
				keys[row] += " = " + rows[row]
			}
		}
	}
	return got
}

func readChunk(t *testing.T, chunk file.ColumnChunkReader) []string {
	switch r := chunk.(type) {
	case *file.BooleanColumnChunkReader:
		return readLeaf(t, r, r.ReadBatch)
	case *file.Int32ColumnChunkReader:
		return readLeaf(t, r, r.ReadBatch)
	case *file.Int64ColumnChunkReader:
		return readLeaf(t, r, r.ReadBatch)
	case *file.Float64ColumnChunkReader:
		return readLeaf(t, r, r.ReadBatch)
	}
	return readLeaf(t, chunk, chunk.(*file.ByteArrayColumnChunkReader).ReadBatch)
}

func readLeaf[T any](t *testing.T, chunk file.ColumnChunkReader, read func(int64, []T, []int16, []int16) (int64, int, error)) (rows []string) {
	// One at a time, since a page's memory is reused for the next.
	values, defined, repeated := make([]T, 1), make([]int16, 1), make([]int16, 1)
	for chunk.HasNext() {
		_, n, err := read(1, values, defined, repeated)
		check(t, err)
		switch {
		case repeated[0] > 0:
			rows[len(rows)-1] += "|" + fmt.Sprint(values[0])
		case n == 1:
			rows = append(rows, fmt.Sprint(values[0]))
		case defined[0] == 0:
			rows = append(rows, null)
		default:
			rows = append(rows, "")
		}
	}
	check(t, chunk.Err())
	return rows
}
