package reader

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/msgtrace/msgtrace/reader/internal/source"
	"github.com/msgtrace/msgtrace/tracefmt"
)

// file is a trace in a known format.
type file struct {
	item
	order int
	// A binary .trace has parts, and nothing below.
	parts    []tracefmt.Stream
	format   *source.Format
	given    string // the node's name as the format gives it
	here     string // the same by the full path, which also names the working folder
	nameless bool   // see source.Format
	rotation rotation
	span     span
}

// visit finds out what an item is, and takes it apart or adds it to the files.
func (w *walker) visit(it item) error {
	if it.depth > maxDepth {
		return fmt.Errorf("archives and compression are nested %w of %d levels", tracefmt.ErrLimit, maxDepth)
	}
	head, err := it.head(w.head, func(head []byte) bool { return w.recognize(head, it.path) != nil })
	if fatal(err) {
		return err
	}
	if read := w.recognize(head, it.path); read != nil {
		return read(it)
	}
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	return explain(head, err != nil)
}

// recognize returns the way to read a file that starts with head, or nil.
func (w *walker) recognize(head []byte, path string) func(item) error {
	switch {
	case len(head) == 0:
		return nil
	case tracefmt.IsTrace(head):
		return w.trace
	case isZip(head):
		return w.zip
	case isTar(head):
		return w.tar
	case bytes.HasPrefix(head, []byte("\x1f\x8b\x08")):
		return func(it item) error { return w.visit(decompressed(it, gzipCodec)) }
	case isZstd(head):
		return func(it item) error { return w.visit(decompressed(it, zstdCodec)) }
	}
	text := textOf(head)
	lined := !oneLine(text)
	for _, format := range formats {
		seen := text
		if format.Binary {
			seen = head
		}
		if (format.Binary || lined) && format.Detect(seen, path) {
			return func(it item) error {
				w.add(it, format, seen, !format.Binary && hasBOM(head))
				return nil
			}
		}
	}
	return nil
}

func (w *walker) add(it item, format *source.Format, head []byte, decode bool) {
	if decode {
		it.content = it.through(func(r io.Reader) (io.ReadCloser, error) {
			return io.NopCloser(transform.NewReader(buffered(r), unicode.BOMOverride(transform.Nop))), nil
		})
	}
	f := &file{item: it, order: len(w.files), format: format, rotation: rotationOf(it.path)}
	f.nameless = format.Nameless != nil && format.Nameless(head, it.path, w.opts.forParsers())
	if format.Node != nil {
		f.given = strings.Clone(format.Node(head, it.path))
		f.here = strings.Clone(format.Node(head, cmp.Or(it.full, it.path)))
	}
	w.files = append(w.files, f)
	w.found++
}

// isZstd also accepts the skippable frame that pzstd starts with.
func isZstd(head []byte) bool {
	return len(head) >= 4 && (le.Uint32(head) == 0xFD2FB528 || le.Uint32(head)&^0xF == 0x184D2A50)
}

func decompressed(it item, k *codec) item {
	it.content = k.decode(it.content, it.budget)
	it.depth++
	it.path, it.full = plainName(it.path), plainName(it.full)
	return it
}

// hasBOM reports whether text may start with a byte order mark. Other text is
// read as it is, which saves a copy.
func hasBOM(head []byte) bool { return len(head) > 0 && (head[0] == 0xEF || head[0] >= 0xFE) }

func textOf(head []byte) []byte {
	if !hasBOM(head) {
		return head
	}
	// The decoders replace what is invalid, and never fail.
	text, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), head)
	return text[:min(len(text), source.HeadSize)]
}
