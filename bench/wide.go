package main

import (
	"fmt"
	"path/filepath"
	"strings"

	"github.com/msgtrace/msgtrace/bench/internal/shape"
)

// wideSections lists the rows that look for a slow corner.
func wideSections() []section {
	return []section{
		{"wide/shapes", "Other shapes and sources", shapeRows()},
		{"wide/formats", "Output formats, from a `.trace`", formatRows()},
		{"wide/pipes", "Pipes and our own text forms", pipeRows()},
		{"wide/commands", "Commands, on the `.trace` of a recording with sessions", commandRows()},
	}
}

func shapeRows() (rows []row) {
	for _, s := range shape.All[1:] {
		on := func(measure func(*trial, recording) result) func(*trial) result {
			return func(t *trial) result { return measure(t, t.recording(s.Name, t.messages)) }
		}
		flows := perByte
		if s.Plain {
			flows = func(t *trial, r recording) result { return faster(flowsOf(t, r), t.peerFlows(r), 3) }
		}
		rows = append(rows,
			row{s.Name + "/flows", s.About + ": `flows`", on(flows)},
			row{s.Name + "/summary", s.About + ": `summary`", on(func(t *trial, r recording) result {
				return throughput(t.summary(r, r.folder), r.truth.Events)
			})},
			row{s.Name + "/to-trace", s.About + ": to `.trace`", on(func(t *trial, r recording) result {
				return throughput(traceOf(t, r), r.truth.Events)
			})})
	}
	return append(rows, groupingRow("million-clients", "client"), groupingRow("unique-topics", "topic"))
}

// perByte compares a source that the peers cannot read with the default recording.
func perByte(t *trial, r recording) result {
	base := t.standard()
	cost := func(r recording) float64 { return float64(flowsOf(t, r).wall) / float64(t.size(r.folder)) }
	ours, theirs := cost(r), cost(base)
	return result{
		flowsOf(t, r).String(), fmt.Sprintf("the default recording: %.2f ns a byte", theirs),
		fmt.Sprintf("%.1fx the time a byte", ours/theirs), verdict(ours <= 3*theirs, "3x at most"),
	}
}

func groupingRow(shapeName, key string) row {
	return row{shapeName + "/by-" + key, fmt.Sprintf("%s: `flows --by %s`", shapeName, key), func(t *trial) result {
		r := t.recording(shapeName, t.messages)
		return throughput(t.time(t.tracestat("flows", "--by", key, r.folder)), r.truth.Events)
	}}
}

func formatRows() (rows []row) {
	for _, format := range []string{"text", "jsonl", "csv", "trace", "arrow", "parquet"} {
		rows = append(rows, row{format, "`tracecat -f " + format + "`", func(t *trial) result {
			r := t.standard()
			return throughput(t.time(t.tracecat("-f", format, t.converted(r, ".trace"))), r.truth.Events)
		}})
	}
	return append(rows, row{"library", "the library: a loop over every event", func(t *trial) result {
		r := t.standard()
		f := t.measure(job{stages: []command{t.program("bench/library", t.converted(r, ".trace"))}, keep: true})
		var events int64
		t.readJSON(f.output, &events)
		t.expect("events", events, r.truth.Events)
		return throughput(f, events)
	}})
}

func pipeRows() (rows []row) {
	for _, format := range []string{"text", "jsonl", "trace"} {
		rows = append(rows, row{format, "`tracecat -f " + format + " FOLDER | tracestat flows`", func(t *trial) result {
			r := t.standard()
			return throughput(t.flows(r, "-", t.tracecat("-f", format, r.folder)), r.truth.Events)
		}})
	}
	for _, ext := range []string{".txt", ".jsonl"} {
		rows = append(rows, row{"file" + ext, "`tracestat flows x" + ext + "`", func(t *trial) result {
			r := t.standard()
			r.folder = t.converted(r, ext)
			return perByte(t, r)
		}})
	}
	return append(rows, row{"zip", "`cat x.zip | tracestat flows`", func(t *trial) result {
		t.require("cat")
		r := t.standard()
		return throughput(t.flows(r, "-", command{"cat", t.zipped(r)}), r.truth.Events)
	}})
}

// usage is a command line in which IN stands for the input, and OUT for a file to write.
type usage struct{ id, line string }

// commands holds every command that reads MQTT traces and needs no terminal.
var commands = []usage{
	{"cat", "tracecat IN"},
	{"topic-filter", "tracecat --topic-filter fleet/region-3/# IN"},
	{"sort", "tracecat --sort -f trace IN"},
	{"redact", "tracecat --redact -f trace IN"},
	{"summary", "tracestat summary IN"},
	{"flows", "tracestat flows IN"},
	{"flows-by", "tracestat flows --by client,topic IN"},
	{"flows-list", "tracestat flows --list IN"},
	{"clients", "tracestat clients IN"},
	{"client", "tracestat client probe-0 IN"},
	{"topics", "tracestat topics IN"},
	{"timeline", "tracestat timeline IN"},
	{"deliveries", "tracestat deliveries IN"},
	{"diagnose", "tracestat diagnose IN"},
	{"check", "tracestat check --max-p99 1h IN"},
	{"diff", "tracestat diff IN IN"},
	{"info", "tracestat info IN"},
	{"verify", "tracestat verify IN"},
	{"report", "tracestat report -o OUT.html IN"},
}

func (u usage) on(t *trial, input string) command {
	words, paths := strings.Fields(u.line), strings.NewReplacer("IN", input, "OUT", filepath.Join(t.out, u.id))
	for i := range words {
		words[i] = paths.Replace(words[i])
	}
	return t.program("cmd/"+words[0], words[1:]...)
}

func commandRows() (rows []row) {
	for _, c := range commands {
		rows = append(rows, row{c.id, "`" + c.line + "`", func(t *trial) result {
			r := t.recording("sessions", t.messages)
			return throughput(t.time(c.on(t, t.converted(r, ".trace"))), r.truth.Events)
		}})
	}
	return rows
}
