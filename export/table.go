package export

import (
	"io"
	"math"
	"strings"

	"github.com/msgtrace/msgtrace/table"
)

// Table writes all of t. JSON and JSONL nest a latency as an object; the other
// formats turn "latency_ns" into "latency_count", "latency_min_ns" and so on.
// After an error, from w or from t's rows, the output is incomplete.
func Table(w io.Writer, format Format, t table.Table) error {
	if format == JSON || format == JSONL {
		return writeJSON(w, t, format == JSON)
	}
	f := &frame{name: t.Name}
	for _, c := range t.Columns {
		f.columns = append(f.columns, columnsFor(c)...)
	}
	out, err := newEncoder(w, format, f)
	if err != nil {
		return err
	}
	for row, err := range t.Rows {
		if err != nil {
			return err
		}
		if f.addRow(t.Columns, row); f.full() {
			if err := f.emit(out); err != nil {
				return err
			}
		}
	}
	return f.finish(out)
}

var tableKinds = [...]kind{
	table.KindText: kindName, table.KindList: kindList, table.KindCount: kindInt64, table.KindNumber: kindInt64,
	table.KindBool: kindBool, table.KindTime: kindTime, table.KindDuration: kindInt64,
	table.KindFloat: kindFloat, table.KindRatio: kindFloat,
}

var latencyNames = [...]string{"count", "min", "p50", "p90", "p99", "p999", "max", "mean"}

func latencyValues(l *table.Latency) [len(latencyNames)]int64 {
	if l == nil {
		l = new(table.Latency)
	}
	return [...]int64{l.Count, int64(l.Min), int64(l.P50), int64(l.P90), int64(l.P99), int64(l.P999), int64(l.Max), int64(l.Mean)}
}

func columnsFor(c table.Column) []*column {
	if c.Kind != table.KindLatency {
		return []*column{newColumn(c.Name, tableKinds[c.Kind])}
	}
	stem := strings.TrimSuffix(c.Name, "_ns") + "_"
	columns := []*column{newColumn(stem+latencyNames[0], kindInt64)}
	for _, name := range latencyNames[1:] {
		columns = append(columns, newColumn(stem+name+"_ns", kindInt64))
	}
	return columns
}

func (f *frame) addRow(schema []table.Column, row []table.Value) {
	columns := f.columns
	for i := range row {
		v := &row[i]
		if schema[i].Kind != table.KindLatency {
			f.bytes += columns[0].addValue(v)
			columns = columns[1:]
			continue
		}
		for j, n := range latencyValues(v.Latency) {
			columns[j].addInt(n, !v.Null)
		}
		columns = columns[len(latencyNames):]
	}
}

// addValue adds a row, and returns the size of its strings.
func (c *column) addValue(v *table.Value) (size int) {
	if v.Null {
		v = &table.Value{Null: true}
	}
	switch c.kind {
	case kindName:
		id := c.dict.Intern(v.Text)
		c.ids, c.valid = append(c.ids, id), append(c.valid, id != 0)
	case kindList:
		for _, item := range v.List {
			c.addItem(item)
			size += len(item) + 1
		}
		c.endList(!v.Null)
	case kindBool:
		c.addInt(int64(oneIf(v.Int != 0)), !v.Null)
	case kindFloat:
		c.addInt(int64(math.Float64bits(v.Float)), !v.Null && finite(v.Float))
	default:
		c.addInt(v.Int, !v.Null)
	}
	return size + len(v.Text)
}

// finite reports whether JSON can hold f. Other values are null in every format.
func finite(f float64) bool { return !math.IsNaN(f) && !math.IsInf(f, 0) }
