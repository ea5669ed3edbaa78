package emqx

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/msgtrace/msgtrace/tracefmt"
)

const (
	// repeatWindow is how soon a line must follow another of its connection to repeat it.
	repeatWindow = 5 * time.Second
	// maxMarks connections are remembered, and as many again before those.
	maxMarks = 4096
	// maxWaiting is how many CONNECTs can wait to learn their client id.
	maxWaiting = 64
)

// mark is a connection's latest line of a kind that the broker writes twice.
type mark struct {
	t    tracefmt.Type // Connect or Closed
	time tracefmt.Time
}

// repeats is what the parser remembers in order to count each thing once.
type repeats struct {
	marks, older map[string]mark
	// waiting holds CONNECTs whose id the broker has yet to assign.
	waiting []tracefmt.Event
	// The last PUBLISH that came in, which a denial names only by its topic.
	published            tracefmt.Head
	publisher, publishTo []byte
}

// addOnce adds e, unless it repeats an earlier line. named says whether the
// line's envelope had a client id.
func (p *parser) addOnce(e *tracefmt.Event, named bool) {
	if named && len(p.waiting) > 0 {
		p.release(e)
	}
	switch {
	case e.Type == tracefmt.Connect:
		// The broker can log a CONNECT before it knows the client, and again after.
		if p.repeated(e, !named) && named {
			return
		}
		if e.Client == "" && len(p.waiting) < maxWaiting {
			p.waiting = append(p.waiting, e.Clone())
			return
		}
	case e.Type == tracefmt.Closed:
		if p.repeated(e, true) {
			text := strings.Clone(e.Attrs.Text(tracefmt.KeyText))
			e.Type, e.Attrs = tracefmt.Note, e.Attrs[:0].AddText(tracefmt.KeyText, text)
		}
	case e.Type == tracefmt.Publish && e.Dir == tracefmt.In:
		p.published, p.publisher, p.publishTo = e.Head, append(p.publisher[:0], e.Client...), append(p.publishTo[:0], e.Topic...)
	case e.Type == tracefmt.Denied && e.Client == string(p.publisher) && e.Topic == string(p.publishTo):
		e.QoS, e.PacketID, e.Flags = p.published.QoS, p.published.PacketID, p.published.Flags&tracefmt.HasID
	}
	p.Add(e)
}

// repeated reports whether e's connection has just had a line of e's type.
// If markIt is set, e counts as such a line from now on.
func (r *repeats) repeated(e *tracefmt.Event, markIt bool) bool {
	key := cmp.Or(e.Peer, e.Client)
	last, ok := r.marks[key]
	if !ok {
		last = r.older[key]
	}
	if r.marks == nil || len(r.marks) >= maxMarks {
		r.marks, r.older = map[string]mark{}, r.marks
	}
	next := mark{time: e.Time}
	if markIt {
		next.t = e.Type
	}
	if markIt || last.t != 0 {
		r.marks[strings.Clone(key)] = next
	}
	age, _ := e.Time.Since(last.time)
	return last.t == e.Type && age.Abs() <= repeatWindow
}

// release adds the CONNECT of e's connection, under the id that e shows.
func (p *parser) release(e *tracefmt.Event) {
	i := slices.IndexFunc(p.waiting, func(w tracefmt.Event) bool { return w.Peer == e.Peer })
	if i >= 0 {
		p.waiting[i].Client = e.Client
		p.Add(&p.waiting[i])
		p.waiting = slices.Delete(p.waiting, i, i+1)
	}
}

func (p *parser) releaseAll() {
	for i := range p.waiting {
		p.Add(&p.waiting[i])
	}
	p.waiting = p.waiting[:0]
}
