package source

import (
	"bytes"
	"sync"

	"github.com/msgtrace/msgtrace/internal/base/names"
	"github.com/msgtrace/msgtrace/internal/base/view"
	"github.com/msgtrace/msgtrace/tracefmt"
)

// parsedBatch is a batch on its way from a parser to the stream, with what the parser
// had to say while filling it. All of that takes effect in file order, on the
// stream's goroutine, however many goroutines parse.
type parsedBatch struct {
	tracefmt.Batch
	rows      int // those in use; the batch has blank ones beyond, until it is unpacked
	lastTopic tracefmt.NameID
	lastAttrs uint32 // where in Data they start

	recent [1 << recentBits]recentName

	problems []problemRun
	edits    []edit
	nodes    []Node // sources that this batch's rows number from 1
	numbers  map[Node]tracefmt.SourceID
	afterGap bool // events are missing before this batch
	filled   sync.WaitGroup
}

// problemRun is a problem, and the same again at each of the next places. A
// flood of unreadable lines so takes no memory.
type problemRun struct {
	tracefmt.Problem
	repeats int64
}

func (p *parsedBatch) addProblem(problem tracefmt.Problem) {
	if n := len(p.problems); n > 0 {
		last := &p.problems[n-1]
		adjacent := !last.Notice && last.File == problem.File && last.At+last.repeats+1 == problem.At
		if adjacent && last.Err.Error() == problem.Err.Error() {
			last.repeats++
			return
		}
	}
	p.problems = append(p.problems, problemRun{Problem: problem})
}

// edit changes the description of one of a batch's nodes, or with node 0 of all sources.
type edit struct {
	node  tracefmt.SourceID
	apply func(*tracefmt.Source)
}

var parsedPool = sync.Pool{New: func() any { return &parsedBatch{numbers: map[Node]tracefmt.SourceID{}} }}

func newParsed() *parsedBatch {
	p := parsedPool.Get().(*parsedBatch)
	p.Resize(0) // add clears the rows
	p.Reset()
	clear(p.recent[:])
	p.lastTopic = 0
	return p
}

func (p *parsedBatch) release() {
	clear(p.numbers)
	p.problems = p.problems[:0]
	p.edits = p.edits[:0]
	p.nodes = p.nodes[:0]
	p.rows, p.lastAttrs = 0, 0
	p.afterGap = false
	parsedPool.Put(p)
}

// blankRows is how many rows are made ready at a time.
const blankRows = 256

// add stores e in a blank row, and so passes over the columns that most events leave empty.
func (p *parsedBatch) add(e *tracefmt.Event, digests bool) {
	row := p.rows
	if row == p.Len() {
		p.Extend(blankRows)
	}
	p.rows++
	p.Time[row], p.Pos[row] = e.Time, e.Pos
	p.Client[row] = p.client(e.Client)
	switch {
	case e.Topic == "":
	case digests:
		p.Topic[row] = names.DigestOf(e.Topic)
	default:
		if e.Topic != p.Names.Get(p.lastTopic) { // a message's copies mostly follow it
			p.lastTopic = p.Names.Add(e.Topic)
		}
		p.Topic[row] = p.lastTopic
	}
	if len(e.Attrs) > 0 {
		// Rows share attributes that nothing else was stored after.
		if !bytes.Equal(e.Attrs, p.Data[p.lastAttrs:]) {
			p.lastAttrs = p.Store(e.Attrs).Off
		}
		p.Attrs[row] = tracefmt.Span{Off: p.lastAttrs, Len: uint32(len(e.Attrs))}
	}
	if len(e.Peer)|len(e.Group)|len(e.Payload)|int(e.Source) != 0 {
		p.Source[row] = e.Source
		p.Peer[row] = p.Names.Add(e.Peer)
		p.Group[row] = p.Names.Add(e.Group)
		p.Payload[row] = p.Store(e.Payload)
	}
	// Last, since a parser has just written it byte by byte and a read would wait for that.
	p.Head[row] = e.Head
}

// recentName is a client of the last few hundred rows. Most rows answer such a
// one, and so their names need be neither copied nor interned.
type recentName struct {
	first, middle, last uint64 // words of the name
	size                uint32
	id                  tracefmt.NameID
}

const recentBits = 8

func (p *parsedBatch) client(name string) tracefmt.NameID {
	n := len(name)
	if n < 8 {
		return p.Names.Add(name)
	}
	first, middle, last := view.Word(name, 0), view.Word(name, n>>1-4), view.Word(name, n-8)
	r := &p.recent[(first+middle*3+last*5)*0x9E3779B97F4A7C15>>(64-recentBits)]
	differs := (r.first^first)|(r.middle^middle)|(r.last^last)|uint64(r.size^uint32(n)) != 0
	if differs || n > 3*8 && p.Names.Get(r.id) != name { // three words hold all of a shorter name
		*r = recentName{first, middle, last, uint32(n), p.Names.Add(name)}
	}
	return r.id
}
