package source

import (
	"time"

	"github.com/msgtrace/msgtrace/tracefmt"
)

// gaps makes the Gap events that stand for lost files, so that a flow whose
// answer was in one is not called stalled.
type gaps struct {
	last    tracefmt.Time // of the latest event
	source  tracefmt.SourceID
	pos     tracefmt.Pos
	started bool
	due     bool
	batch   tracefmt.Batch

	lastType tracefmt.Type
	events   int
	silence  time.Duration // the longest so far
}

// before returns the Gap that has to precede p's events, or nil.
func (g *gaps) before(p *parcel) *tracefmt.Batch {
	g.due = g.started && (g.due || p.afterGap)
	if p.Len() == 0 {
		return nil
	}
	due, from := g.due || g.hole(p), g.last
	g.watch(p)
	g.due, g.started, g.last = false, true, p.Time[p.Len()-1]
	g.source, g.pos = p.Source[p.Len()-1], p.Pos[p.Len()-1]
	if !due || p.Sources[p.Source[0]].Has(tracefmt.Unordered) {
		return nil
	}
	e := tracefmt.Event{Time: from, Head: tracefmt.Head{Type: tracefmt.Gap}, Source: p.Source[0], Pos: p.Pos[0]}
	if p.Time[0].Known() {
		e.Attrs = e.Attrs.AddNum(tracefmt.KeyUntil, int64(max(from, p.Time[0])))
	}
	return g.batchOf(&e, p.Sources)
}

// A silence between two files of a log stands for missing ones if it is at least
// minHole, and holeFactor times as long as any within a file, among minEvents or more.
const (
	minHole    = time.Minute
	holeFactor = 4
	minEvents  = 100
)

// hole reports whether p begins a file after such a silence, which no restart explains.
// Dated names cannot show a missing file as numbers do.
func (g *gaps) hole(p *parcel) bool {
	src := &p.Sources[p.Source[0]]
	silence, timed := p.Time[0].Since(g.last)
	return timed && g.events >= minEvents && p.Pos[0].File() != g.pos.File() && src.Unit == tracefmt.Line &&
		!src.Hidden.Has(tracefmt.Publish, tracefmt.In) && g.lastType != tracefmt.Restart && p.Head[0].Type != tracefmt.Restart &&
		silence >= minHole && silence/holeFactor > g.silence
}

// watch learns the silences within a file.
func (g *gaps) watch(p *parcel) {
	if len(p.Sources[0].Files) < 2 {
		return
	}
	previous, longest := tracefmt.NoTime, g.silence
	if g.started && p.Pos[0].File() == g.pos.File() {
		previous = g.last
	}
	for _, t := range p.Time {
		silence, _ := t.Since(previous)
		longest, previous = max(longest, silence), t
	}
	g.silence, g.events, g.lastType = longest, g.events+p.Len(), p.Head[p.Len()-1].Type
}

// atEnd returns the Gap after the last event of a source that is cut short.
func (g *gaps) atEnd(sources []tracefmt.Source) *tracefmt.Batch {
	return g.batchOf(&tracefmt.Event{Time: g.last, Head: tracefmt.Head{Type: tracefmt.Gap, Flags: tracefmt.Cut}, Source: g.source, Pos: g.pos}, sources)
}

func (g *gaps) batchOf(e *tracefmt.Event, sources []tracefmt.Source) *tracefmt.Batch {
	e.Attrs = e.Attrs.Add(tracefmt.Attr{Key: tracefmt.KeyText, Text: "a file is cut short or missing here"})
	g.batch.Reset()
	g.batch.Append(e)
	g.batch.Sources = sources
	return &g.batch
}
