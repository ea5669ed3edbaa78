package reader

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/msgtrace/msgtrace/reader/internal/source"
	"github.com/msgtrace/msgtrace/tracefmt"
)

// errUnknown is for a file that resembles nothing.
var errUnknown = fmt.Errorf("%w", tracefmt.ErrFormat)

// withHelp lists the known formats, for an input in which none was found.
func withHelp(err error) error {
	if !errors.Is(err, errUnknown) {
		return err
	}
	return fmt.Errorf("%w (no record of %s in its first %d KiB)", err, strings.Join(families(), ", "), source.HeadSize>>10)
}

const jsonArray = "a JSON array; if it holds events, make lines of them with jq -c '.[]'"

const exported = " is an output only; read the original, or a copy made with tracecat -o x.trace"

// lookAlikes are files that people take for readable ones, by their first bytes.
var lookAlikes = []struct{ start, advice string }{
	{"\xfd7zXZ\x00", "compressed with xz; pipe it in with xz -dc"},
	{"BZh", "compressed with bzip2; pipe it in with bzip2 -dc"},
	{"\x04\x22\x4d\x18", "compressed with lz4; pipe it in with lz4 -dc"},
	{"7z\xbc\xaf\x27\x1c", "a 7z archive; unpack it first"},
	{"Rar!\x1a\x07", "a RAR archive; unpack it first"},
	{zipDescriptor, "part of a split zip; join the parts with zip -s 0"},
	{"PAR1", "Parquet" + exported},
	{"ARROW1", "Arrow" + exported},
	{"\xff\xff\xff\xff", "an Arrow stream, if this is one," + exported},
	{"time,", "CSV" + exported},
	{"\xff\xfe\x00\x00", "UTF-32 text; convert it with iconv -f UTF-32 -t UTF-8"},
	{"\x1b[2m", "text with terminal colours; write it again without them"},
	{"{\\rtf", "rich text; save it as plain text"},
	{"[{", jsonArray},
	{"[\n", jsonArray},
	{"#Message ID ", "the output of queryMsgByKey, which holds no records; save that of mqadmin printMsg -t RMQ_SYS_TRACE_TOPIC"},
	{"%PDF-", "a PDF document"},
	{"<!DOCTYPE html", "a web page, as a failed download leaves"},
	{"<!doctype html", "a web page, as a failed download leaves"},
	{"<html", "a web page, as a failed download leaves"},
}

// explain says why a file that starts with head is not read. It quotes nothing
// from the file, which could hold a password.
func explain(head []byte, whole bool) error {
	text := textOf(head)
	if whole && len(bytes.TrimSpace(text)) == 0 {
		return ErrEmpty
	}
	for _, l := range lookAlikes {
		if bytes.HasPrefix(head, []byte(l.start)) || bytes.HasPrefix(text, []byte(l.start)) {
			return fmt.Errorf("%w: %s", tracefmt.ErrFormat, l.advice)
		}
	}
	if order := utf16Order(text); order != "" {
		return fmt.Errorf("%w: it looks like UTF-16 with no byte order mark; convert it with iconv -f UTF-16%s -t UTF-8", tracefmt.ErrFormat, order)
	}
	if oneLine(text) {
		return fmt.Errorf(`%w: its lines end in a carriage return alone; convert it with tr '\r' '\n'`, tracefmt.ErrFormat)
	}
	return errUnknown
}

// oneLine reports whether carriage returns alone end the lines of text, which a
// parser would take for a single record.
func oneLine(text []byte) bool {
	return bytes.IndexByte(text, '\n') < 0 && bytes.IndexByte(bytes.TrimRight(text, "\r"), '\r') > 0
}

// utf16Order returns "LE" or "BE" if head starts like ASCII text in UTF-16.
func utf16Order(head []byte) string {
	const sample = 16
	for i, order := range []string{"BE", "LE"} {
		matches := len(head) >= sample
		for at := 0; matches && at < sample; at += 2 {
			matches = head[at+i] == 0 && head[at+1-i] != 0
		}
		if matches {
			return order
		}
	}
	return ""
}

func families() []string {
	names := []string{"msgtrace"}
	for _, format := range formats {
		if kind, _, _ := strings.Cut(string(format.Source.Kind), "-"); !slices.Contains(names, kind) {
			names = append(names, kind)
		}
	}
	return names
}
