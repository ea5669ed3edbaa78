package e2e

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/hex"
	"io"
	"strings"
	"testing"

	"github.com/apache/arrow/go/v15/arrow/ipc"
	"github.com/apache/arrow/go/v15/parquet/file"

	"github.com/msgtrace/msgtrace/export"
	"github.com/msgtrace/msgtrace/fixtures"
	"github.com/msgtrace/msgtrace/internal/tracetest"
	"github.com/msgtrace/msgtrace/reader"
	"github.com/msgtrace/msgtrace/tracefmt"
)

func TestPasswordsAppearInNoOutput(t *testing.T) {
	for _, dir := range fixtures.MosquittoDirs {
		t.Run(dir, func(t *testing.T) {
			truth := fixtures.MosquittoTruth(dir)
			// A capture that was cut from another may still hold a part of its password.
			password := cmp.Or(truth.Facts.Password, truth.Facts.WrongPassword, fixtures.MosquittoTruth("transport/plain").Facts.Password)
			for name, output := range outputs(t, truth.CapturePath) {
				if !bytes.Contains(output, []byte(truth.AllFlows[0].Topic)) {
					t.Errorf("%s: the search is blind, for it does not find a topic", name)
				}
				for _, spelling := range spellings(password[:12]) {
					if bytes.Contains(output, []byte(spelling)) {
						t.Errorf("%s holds the password, as %s", name, spelling)
					}
				}
			}
		})
	}
}

// spellings returns s as text, as hex, and as base64 at each alignment.
func spellings(s string) []string {
	all := []string{s, hex.EncodeToString([]byte(s))}
	for skip := range 3 {
		all = append(all, base64.StdEncoding.EncodeToString([]byte(s[skip:skip+9])))
	}
	return all
}

// outputs converts a trace to every format, and undoes any compression.
func outputs(t *testing.T, path string) map[string][]byte {
	convert := func(sink func(io.Writer, tracefmt.Info) tracefmt.Sink) []byte {
		var out bytes.Buffer
		stream := tracetest.Open(t, reader.Path(path))
		must(t, tracefmt.Copy(sink(&out, stream.Info()), stream))
		return out.Bytes()
	}
	text := func(form tracefmt.PayloadForm) []byte {
		return convert(func(w io.Writer, _ tracefmt.Info) tracefmt.Sink {
			return tracefmt.NewTextWriter(w, tracefmt.TextOptions{Payload: form})
		})
	}
	exported := func(format export.Format) []byte {
		return convert(func(w io.Writer, _ tracefmt.Info) tracefmt.Sink {
			sink, err := export.Events(w, format)
			must(t, err)
			return sink
		})
	}
	trace := convert(func(w io.Writer, info tracefmt.Info) tracefmt.Sink { return tracefmt.NewWriter(w, info) })
	return map[string][]byte{
		"text": text(tracefmt.PayloadText), "hex": text(tracefmt.PayloadHex),
		"jsonl":   convert(func(w io.Writer, _ tracefmt.Info) tracefmt.Sink { return tracefmt.NewJSONWriter(w) }),
		"csv":     exported(export.CSV),
		"arrow":   arrowBuffers(t, exported(export.ArrowFile)),
		"parquet": parquetPages(t, exported(export.Parquet)),
		"trace":   decodedBytes(t, trace),
	}
}

// decodedBytes returns all the names, attributes and payloads in a .trace file.
func decodedBytes(t *testing.T, trace []byte) (all []byte) {
	events, _ := follow(t, reader.Reader("x.trace", bytes.NewReader(trace)))
	for _, e := range events {
		all = append(all, strings.Join([]string{e.Client, e.Topic, e.Peer, e.Group, string(e.Attrs), string(e.Payload)}, "\n")...)
	}
	return all
}

// arrowBuffers writes an Arrow file again, without compression.
func arrowBuffers(t *testing.T, content []byte) []byte {
	f, err := ipc.NewFileReader(bytes.NewReader(content))
	must(t, err)
	var plain bytes.Buffer
	w := ipc.NewWriter(&plain, ipc.WithSchema(f.Schema()))
	for i := range f.NumRecords() {
		record, err := f.Record(i)
		must(t, err)
		must(t, w.Write(record))
	}
	must(t, w.Close())
	return plain.Bytes()
}

func parquetPages(t *testing.T, content []byte) (all []byte) {
	f, err := file.NewParquetReader(bytes.NewReader(content))
	must(t, err)
	for i := range f.NumRowGroups() {
		group := f.RowGroup(i)
		for column := range group.NumColumns() {
			pages, err := group.GetColumnPageReader(column)
			must(t, err)
			for pages.Next() {
				all = append(all, pages.Page().Data()...)
			}
			must(t, pages.Err())
		}
	}
	return all
}
