package hivemq

import (
	"bytes"
	"fmt"
	"iter"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/msgtrace/msgtrace/reader/internal/brokerlog"
	"github.com/msgtrace/msgtrace/reader/internal/source"
	"github.com/msgtrace/msgtrace/reader/internal/sourcetest"
)

// checkForms checks that what the parser remembers never changes its answer.
func checkForms(t *testing.T, input []byte) {
	forgetful := Format
	forgetful.Read = func(files iter.Seq[source.File], opts source.Options, out *source.Sink) error {
		return grammar.Read(files, opts, out, func(s *brokerlog.Scanner) {
			p := parser{Scanner: s}
			p.scan(p.read)
		})
	}
	got, want := sourcetest.Read(t, &Format, source.Options{}, input), sourcetest.Read(t, &forgetful, source.Options{}, input)
	if !cmp.Equal(got.Events, want.Events, cmpopts.EquateEmpty()) || !cmp.Equal(got.Sources, want.Sources) || !slices.Equal(got.Text(t), want.Text(t)) {
		t.Fatalf("on\n%s\n-parsed +recalled:\n%s", input, cmp.Diff(want.Text(t), got.Text(t)))
	}
}

func plainLines() (lines [][]byte) {
	input, _ := sourcetest.SplitScript(confirmed + assumed + damaged + `2024-03-05 09:14:02,118 - [c] - Sent PUBLISH message (topic: t, packet identifier: 7, QoS: 1)
2024-03-05 09:14:02,118 - [c] - Received PUBREL message (packet identifier: 7)
2024-03-05 09:14:02,118 - [c] - Sent SUBACK message (packet identifier: 7, reason code: 1, reason code: 128)
`)
	return slices.Collect(bytes.Lines(input))
}

func TestFormsChangeNothing(t *testing.T) {
	rng, lines := rand.New(rand.NewPCG(8, 0)), plainLines()
	pieces := []string{"", "0", "65535", "12345678", ",", ", ", ")", "(", "]", "] - ", "\r", "\n", " ", ", QoS: 2", ", topic: u", "é"}
	for range 300 {
		var input []byte
		for range 10 {
			line := lines[rng.IntN(len(lines))]
			for range 4 {
				at := rng.IntN(len(line))
				input = fmt.Appendf(input, "%s%s%s%s%s", line, line, line[:at], pieces[rng.IntN(len(pieces))], line[at+rng.IntN(2):])
			}
		}
		checkForms(t, input)
	}
}

func FuzzForms(f *testing.F) {
	for _, line := range plainLines() {
		f.Add(line, line)
	}
	f.Fuzz(func(t *testing.T, learnt, next []byte) { checkForms(t, slices.Concat(learnt, learnt, next, learnt)) })
}
