package sourcetest

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/msgtrace/msgtrace/reader/internal/source"
	"github.com/msgtrace/msgtrace/tracefmt"
)

// Text returns the events as tracecat prints them, less the time and the node,
// and then each problem after "! ".
func (r Result) Text(tb testing.TB) []string {
	batch := tracefmt.Batch{Sources: r.Sources}
	for i := range r.Events {
		batch.Append(&r.Events[i])
	}
	var text strings.Builder
	if err := tracefmt.NewTextWriter(&text, tracefmt.TextOptions{Payload: tracefmt.PayloadText}).Write(&batch); err != nil {
		tb.Fatal(err)
	}
	var lines []string
	for line := range strings.Lines(text.String()) {
		lines = append(lines, strings.SplitN(strings.TrimSuffix(line, "\n"), " ", 3)[2])
	}
	for _, problem := range r.Problems {
		lines = append(lines, "! "+problem.Error())
	}
	return lines
}

// Script tests a text format. Each line of script that starts with "= " is
// expected in Result.Text, and the others are the input.
func Script(t *testing.T, format *source.Format, opts source.Options, script string) Result {
	t.Helper()
	input, want := SplitScript(script)
	if !format.Detect(input, "file0") {
		t.Error("the format was not detected")
	}
	res := Read(t, format, opts, input)
	if diff := cmp.Diff(want, res.Text(t)); diff != "" || res.Err != nil {
		t.Errorf("error %v; -want +got:\n%s", res.Err, diff)
	}
	return res
}

// SplitScript returns the two parts of a script.
func SplitScript(script string) (input []byte, want []string) {
	for line := range strings.Lines(strings.TrimPrefix(script, "\n")) {
		if text, ok := strings.CutPrefix(line, "= "); ok {
			want = append(want, strings.TrimSuffix(text, "\n"))
		} else {
			input = append(input, line...)
		}
	}
	return input, want
}
