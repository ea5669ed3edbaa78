package tracefmt

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"
)

// The golden files are never rewritten, and what they must hold is spelled out
// here. To add one, add its content and run the test, which writes a missing file.
type goldenTrace struct {
	info   Info
	events []Event
	block  int // events in each
}

const goldenStart = Time(1773100620 * time.Second)

// goldenFields uses every field, type, flag, trait and attribute key of version 1.
func goldenFields() goldenTrace {
	g := goldenTrace{block: 16, info: Info{
		Sources: []Source{
			{
				Node: "edge-1", Kind: "hivemq", Cluster: "plant", Traits: 0x07, Hidden: 0xF << 24, Resolution: time.Millisecond,
				Zone: "Europe/Berlin", Files: []string{"edge-1/a.1.trace", "edge-1/a.trace"}, Unit: 1, Coverage: Coverage{Unread: 2},
			},
			{Node: "wire", Kind: "capture", Traits: 0x48, Files: []string{"a.pcap"}, Unit: 2},
			{Node: "消息", Kind: "rocketmq", Traits: 0x30, Files: []string{"commitlog/0"}, Unit: 3},
			{Node: "quiet", Coverage: Coverage{First: goldenStart, Last: goldenStart + 1e9, Timed: true, Seen: 1 << 6}},
		},
		Recording: &Recording{
			Name: "golden", Start: goldenStart, End: goldenStart + 3600e9, Clients: []string{"press-.*", "x"}, Topics: []string{"plant/.*"},
			Types: 0x3C0, State: "completed", Lost: 7,
		},
		Filters: []string{"--client press", "--qos 1"},
	}}
	for n := range 30 {
		e := Event{
			Time: goldenStart + Time(n*n%40), Source: SourceID(n / 12), Pos: PosOf(n/6%2*(1-min(1, n/12)), int64(1+n+n/4)),
			Head:   Head{Type(n + 1), Direction(n % 3), uint8(n % 3), uint8(n * 8), 1 << (n % 9), uint16(n / 2 * 4681)},
			Client: fmt.Sprint("press-", n%4), Topic: fmt.Sprint("plant/ü/", n%3), Peer: fmt.Sprint("10.0.0.1:", n%4), Group: fmt.Sprint("g", n%5),
		}
		if e.Type >= 24 {
			e.Attrs = e.Attrs.AddText(64, fmt.Sprint("message-", n/2))
		}
		g.events = append(g.events, e)
	}
	var attrs Attrs
	for key := Key(1); key <= 86; key++ {
		if key <= 43 || key >= 64 {
			attrs = attrs.Add(Attr{Key: key, Num: 1, Name: "name", Text: fmt.Sprint("text ", int(key))})
		}
	}
	g.events = append(g.events,
		Event{Time: goldenStart, Head: Head{Type: 3, Dir: 1, Flags: 4}, Attrs: attrs, Payload: []byte("\x00\xff\x89MTRC\x1a")},
		Event{Time: math.MinInt64, Head: Head{Type: 16}, Client: "not UTF-8: \xff"},
	)
	return g
}

// goldenTraffic is long enough for every kind of run, and for a second segment.
func goldenTraffic() goldenTrace {
	g := goldenTrace{block: 3000, info: Info{Sources: []Source{{Node: "a"}, {Node: "b"}}}}
	x := uint32(1)
	next := func(n uint32) int { x = x*1664525 + 1013904223; return int(x >> 8 % n) }
	for i := range 3000 {
		client := next(1 + uint32(next(400)))
		publish := Event{
			Time: goldenStart + Time(i/3)*1e6, Source: SourceID(client % 2), Pos: Pos(i), Client: fmt.Sprint("vehicle-", client),
			Head: Head{Type: 3, Dir: 1, QoS: 1, Flags: 5, PacketID: uint16(next(1 << 16))}, Topic: fmt.Sprint("fleet/", client, "/", next(3)),
			Attrs: Attrs{}.AddNum(20, 3600), Payload: fmt.Appendf(nil, `{"speed":%d}`, next(9)),
		}
		ack := Event{Time: publish.Time, Source: publish.Source, Pos: publish.Pos + 1, Client: publish.Client, Head: Head{Type: 4, Dir: 2, Flags: 3, PacketID: publish.PacketID}}
		g.events = append(g.events, publish, ack)
	}
	g.events[2000].Topic = strings.Repeat("long/", 16<<20/5)
	return g
}

func (g goldenTrace) write(t *testing.T, path string) {
	var out bytes.Buffer
	w := NewWriter(&out, g.info)
	for chunk := range slices.Chunk(g.events, g.block) {
		var b Batch
		for i := range chunk {
			b.Append(&chunk[i])
		}
		mustDo(t, errors.Join(w.Write(&b), w.Flush()))
	}
	mustDo(t, errors.Join(w.Finish(g.info), os.WriteFile(path, out.Bytes(), 0o644)))
}

func TestTraceGolden(t *testing.T) {
	for name, g := range map[string]goldenTrace{"v1-empty": {block: 1}, "v1-fields": goldenFields(), "v1-traffic": goldenTraffic()} {
		path := "../fixtures/golden/" + name + ".trace"
		data, err := os.ReadFile(path)
		if errors.Is(err, fs.ErrNotExist) {
			g.write(t, path)
			t.Errorf("%s was missing, and has been written", path)
			continue
		}
		mustDo(t, err)
		for i, e := range g.events {
			g.events[i].Node = g.info.Sources[e.Source].Node
			g.info.Sources[e.Source].Observe(e.Time, e.Head)
		}
		for _, read := range traceReaders {
			read(data, Need{}).mustBe(t, g.events)
		}
		f, err := OpenFile(bytes.NewReader(data), int64(len(data)), DecodeOptions{})
		if mustDo(t, err); !reflect.DeepEqual(f.Info(), g.info) {
			t.Errorf("%s:\n got %+v\nwant %+v", name, f.Info(), g.info)
		}
		for _, e := range g.events {
			if id := e.Attrs.MessageID(); e.Type.IsRecord() && !slices.ContainsFunc(readIndexed(data, Need{MessageID: id}).events, func(got Event) bool { return equalEvents(got, e) }) {
				t.Errorf("%s: message %s is not found", name, id)
			}
		}
	}
}

// TestTraceNumbersAreSpecified ties the numbers in files to docs/format.md, so
// that none can move by accident and a new one gets documented.
func TestTraceNumbersAreSpecified(t *testing.T) {
	page, err := os.ReadFile("../docs/format.md")
	mustDo(t, err)
	var want []string
	for typ := range AllTypes.Types() {
		want = append(want, fmt.Sprintf(" %d `%v`", typ, typ))
	}
	for key, spec := range keySpecs {
		if spec.name != "" {
			want = append(want, fmt.Sprintf(" %d `%s`", key, spec.name))
		}
		for n, label := range spec.labels {
			want = append(want, fmt.Sprintf(" %d `%s`", n, label))
		}
	}
	text := strings.Join(strings.Fields(string(page)), " ")
	for _, entry := range want {
		if !strings.Contains(text, entry) {
			t.Errorf("docs/format.md lacks%s", entry)
		}
	}
}
