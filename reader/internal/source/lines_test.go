package source_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"iter"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/msgtrace/msgtrace/reader/internal/source"
	"github.com/msgtrace/msgtrace/reader/internal/sourcetest"
	"github.com/msgtrace/msgtrace/tracefmt"
)

func starts(line string) bool { return !strings.HasPrefix(line, " ") }

// records is a format in which an indented line continues the one before. An
// event's client is its first line, and its packet id the number of the others.
var records = &source.Format{
	Source: tracefmt.Source{Unit: tracefmt.Line},
	Read: func(files iter.Seq[source.File], _ source.Options, out *source.Sink) error {
		return source.Lines{Starts: starts, Parse: func(c *source.Chunk) {
			for line, ok := c.Next(); ok; line, ok = c.Next() {
				e := tracefmt.Event{Client: line, Pos: c.Pos(), Head: tracefmt.Head{Type: tracefmt.Note}}
				for next, ok := c.Peek(); ok && !starts(next); next, ok = c.Peek() {
					c.Next()
					e.PacketID++
				}
				c.Add(&e)
			}
		}}.Read(files, out)
	},
}

func TestRecordsSurviveChunking(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	var text []byte
	var want []tracefmt.Event
	for line := int64(1); len(text) < 4<<20; {
		e := tracefmt.Event{Client: fmt.Sprint("record", line), Pos: tracefmt.PosOf(0, line)}
		text = fmt.Appendf(text, "%s\r\n", e.Client)
		e.PacketID = uint16(rng.IntN(4))
		if len(want) == 100 {
			e.PacketID = 9000 // longer than a chunk
		}
		text = append(text, strings.Repeat(strings.Repeat(" ", 50+rng.IntN(50))+"\n", int(e.PacketID))...)
		want, line = append(want, e), line+1+int64(e.PacketID)
	}
	got := sourcetest.Read(t, records, source.Options{}, text).Events
	if !slices.EqualFunc(got, want, func(a, b tracefmt.Event) bool {
		return a.Client == b.Client && a.Pos == b.Pos && a.PacketID == b.PacketID
	}) {
		t.Errorf("%d records differ from the %d written", len(got), len(want))
	}
}

func TestOverlongLineCostsOnlyItself(t *testing.T) {
	text := bytes.Repeat([]byte("x"), source.MaxLine+source.MaxLine/2)
	copy(text, "a\n")
	copy(text[len(text)-2:], "\nb")
	res := sourcetest.Read(t, records, source.Options{}, text)
	if len(res.Events) != 2 || res.Events[1].Pos.At() != 3 || len(res.Problems) != 1 || res.Problems[0].At != 2 || !errors.Is(res.Problems[0], tracefmt.ErrLimit) {
		t.Errorf("%d events, problems %v", len(res.Events), res.Problems)
	}
}

func TestPauseWithinALineKeepsTheRecordWhole(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, w := io.Pipe()
		go func() {
			defer w.Close()
			for _, piece := range []string{"a\nb\n one\n tw", "o\n"} {
				fmt.Fprint(w, piece)
				time.Sleep(time.Second)
			}
		}()
		s := source.Open(t.Context(), source.Job{Format: records, Files: slices.Values([]source.File{{Reader: r, Live: true}})})
		defer s.Close()
		var got []string
		start := time.Now()
		for e, err := range tracefmt.Events(s) {
			if err != nil {
				t.Fatal(err)
			}
			got = append(got, fmt.Sprint(e.Client, e.PacketID, " ", time.Since(start).Truncate(time.Second)))
		}
		if want := []string{"a0 0s", "b2 1s"}; !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	})
}
