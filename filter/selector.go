package filter

import (
	"math"
	"slices"

	"github.com/msgtrace/msgtrace/flow"
	"github.com/msgtrace/msgtrace/tracefmt"
)

// The marks of an event. flow.Wanted says that its client and content match.
const placed flow.Mark = 2 // its node, direction and time match

// Selector applies a Filter to the batches of one stream, and pairs their flows.
type Selector struct {
	filter         *Filter // nil if it selects everything
	tracker        *flow.Tracker
	content, place []check
	clients        func(*tracefmt.Names) func(tracefmt.NameID) bool

	since, until tracefmt.Time
	anchored     bool // since and until are final

	marks    []flow.Mark
	rows     []int32
	requests map[flow.SessionID][]flow.Mark // SUBSCRIBEs and UNSUBSCRIBEs not yet answered

	// probe judges single events, so that their names do not empty the caches.
	probe *Selector
	one   tracefmt.Batch
}

type check struct {
	test    test
	exclude bool
}

func checks(kinds []kind) []check {
	var all []check
	for _, k := range kinds {
		all = append(all, check{k.newTest(), k.exclude})
	}
	return all
}

// NewSelector returns a Selector for the stream with the given Info, which feeds
// every event to tracker.
func NewSelector(f *Filter, info tracefmt.Info, tracker *flow.Tracker) *Selector {
	s := &Selector{tracker: tracker, since: math.MinInt64, until: math.MaxInt64}
	if f.SelectsAll() {
		return s
	}
	s.filter, s.content, s.place = f, checks(f.content), checks(f.place)
	s.requests = map[flow.SessionID][]flow.Mark{}
	if f.clients != nil {
		s.clients = byName(f.clients)
	}
	s.anchor(startOf(info))
	return s
}

// startOf returns the time of a stream's first event, if that is known before reading it.
func startOf(info tracefmt.Info) tracefmt.Time {
	var all tracefmt.Coverage
	for _, src := range info.Sources {
		if src.Seen == 0 {
			return tracefmt.NoTime
		}
		all.Union(src.Coverage)
	}
	if !all.Timed {
		return tracefmt.NoTime
	}
	return all.First
}

// anchor fixes the window, if the trace's start is known or not needed.
func (s *Selector) anchor(start tracefmt.Time) {
	s.anchored = true
	resolve := func(b *Bound, to *tracefmt.Time) {
		switch {
		case b == nil:
		case !b.FromStart:
			*to = b.At
		case start.Known():
			*to = start.Add(b.Offset)
		default:
			s.anchored = false
		}
	}
	resolve(s.filter.spec.Since, &s.since)
	resolve(s.filter.spec.Until, &s.until)
}

// Select returns a Step for each of b's rows, and the rows that pass the filter.
// Both are valid until the next call.
func (s *Selector) Select(b *tracefmt.Batch) (steps []flow.Step, rows []int32) {
	if s.filter == nil {
		for len(s.rows) < b.Len() {
			s.rows = append(s.rows, int32(len(s.rows)))
		}
		return s.tracker.Track(b, nil), s.rows[:b.Len()]
	}
	s.mark(b)
	if s.tracker != nil {
		steps = s.tracker.Track(b, s.marks)
	}
	s.rows = s.rows[:0]
	for i, mark := range s.marks {
		h := b.Head[i]
		if steps != nil {
			mark = mark&placed | s.answerMark(h, &steps[i])&flow.Wanted
		}
		if mark == flow.Wanted|placed && s.filter.types.Has(h.Type, h.Dir) || h.Type == tracefmt.Gap && s.keepsGap(b, i) {
			s.rows = append(s.rows, int32(i))
		}
	}
	return steps, s.rows
}

// Selects reports whether the filter selects a flow: whether its PUBLISH passes,
// where a type filter may name any of the flow's packets.
func (s *Selector) Selects(f *flow.Flow) bool { return s.SelectsMark(f.Mark, f.QoS) }

// SelectsMark is Selects for the flow of a PUBLISH with this Mark and QoS.
func (s *Selector) SelectsMark(mark flow.Mark, qos uint8) bool {
	return s.filter == nil || mark == flow.Wanted|placed && s.filter.types&flowTypes[qos] != 0
}

// Would reports whether the filter would select an event that is not in the
// stream, such as a copy that the broker failed to send.
func (s *Selector) Would(e *tracefmt.Event, sources []tracefmt.Source) bool {
	if s.filter == nil {
		return true
	}
	if s.probe == nil {
		s.probe = NewSelector(s.filter, tracefmt.Info{}, nil)
	}
	s.probe.since, s.probe.until, s.probe.anchored = s.since, s.until, true
	s.one.Reset()
	s.one.Append(e)
	s.one.Sources = sources
	_, rows := s.probe.Select(&s.one)
	return len(rows) > 0
}

var flowTypes = [...]tracefmt.TypeSet{
	tracefmt.SetOf(tracefmt.Publish),
	tracefmt.SetOf(tracefmt.Publish, tracefmt.Puback),
	tracefmt.SetOf(tracefmt.Publish, tracefmt.Pubrec, tracefmt.Pubrel, tracefmt.Pubcomp),
}

// mark judges each row on its own.
func (s *Selector) mark(b *tracefmt.Batch) {
	if i := slices.IndexFunc(b.Time, tracefmt.Time.Known); !s.anchored && i >= 0 {
		s.anchor(b.Time[i])
	}
	windowed := s.filter.spec.Since != nil || s.filter.spec.Until != nil
	s.marks = slices.Grow(s.marks[:0], b.Len())[:b.Len()]
	for i, t := range b.Time {
		if s.marks[i] = flow.Wanted | placed; windowed && (t < s.since || t >= s.until || !t.Known()) {
			s.marks[i] = flow.Wanted
		}
	}
	if s.clients != nil {
		matches := s.clients(&b.Names)
		for i, id := range b.Client {
			if !matches(id) {
				s.marks[i] &^= flow.Wanted
			}
		}
	}
	s.unmark(b, s.content, flow.Wanted)
	s.unmark(b, s.place, placed)
}

func (s *Selector) unmark(b *tracefmt.Batch, checks []check, bit flow.Mark) {
	for _, c := range checks {
		matches := c.test(b)
		for i, mark := range s.marks {
			if mark&bit != 0 && matches(i) == c.exclude {
				s.marks[i] &^= bit
			}
		}
	}
}

// maxRequests bounds the unanswered requests kept for a client, in a trace with no SUBACKs.
const maxRequests = 1024

// answerMark returns a step's mark, which a SUBACK or UNSUBACK takes from its request.
func (s *Selector) answerMark(h tracefmt.Head, step *flow.Step) flow.Mark {
	switch h.Type {
	case tracefmt.Subscribe, tracefmt.Unsubscribe:
		if waiting := s.requests[step.Session]; len(waiting) < maxRequests {
			s.requests[step.Session] = append(waiting, step.Mark)
		}
	case tracefmt.Suback, tracefmt.Unsuback:
		if waiting := s.requests[step.Session]; len(waiting) > 0 {
			if s.requests[step.Session] = waiting[1:]; len(waiting) == 1 {
				delete(s.requests, step.Session)
			}
			return waiting[0]
		}
	case tracefmt.Connect:
		delete(s.requests, step.Session)
	}
	return step.Mark
}

// keepsGap reports whether missing events could have been selected. Without the
// Gap, flows across it would be called stalled.
func (s *Selector) keepsGap(b *tracefmt.Batch, row int) bool {
	until, _ := b.AttrsAt(row).Num(tracefmt.KeyUntil)
	forClient := b.Client[row] == 0 || s.clients == nil || s.clients(&b.Names)(b.Client[row])
	return forClient && b.Time[row] < s.until && max(b.Time[row], tracefmt.Time(until)) >= s.since
}
