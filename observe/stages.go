package observe

import (
	"slices"

	"github.com/msgtrace/msgtrace/filter"
	"github.com/msgtrace/msgtrace/flow"
	"github.com/msgtrace/msgtrace/flow/step"
	"github.com/msgtrace/msgtrace/internal/base/batches"
	"github.com/msgtrace/msgtrace/internal/base/big"
	"github.com/msgtrace/msgtrace/internal/base/view"
	"github.com/msgtrace/msgtrace/session"
	"github.com/msgtrace/msgtrace/tracefmt"
)

// stages spreads a Run over several cores. Each view takes these steps:
//
//  1. The caller's goroutine copies its rows, as the stream will overwrite them.
//  2. A second one follows the sessions, pairs the flows and applies the filter.
//  3. One for each Links ties the copies to their messages.
//  4. The caller's goroutine, some views later, shows the observers what the others found.
//
// The observers get the same calls in the same order as without it. Only the caller
// waits for the stream, so a Run can end at any time.
type stages struct {
	links []*Links
	show  func(*stagedView)

	views       [stagedViews]stagedView
	sent, shown int
	// contents holds the bytes and names behind the views, for the last count batches.
	contents [stagedViews + 1]tracefmt.Batch
	count    int
	// sources is a copy of declared, which a careless stream changes in place.
	declared, sources []tracefmt.Source

	toPair, paired chan *stagedView
	pairing        *stagedView // gets the flows that end
	crew           *crew
}

// stagedViews is how many views are under way. More would not even out the stages' work
// any better, and would leave the processor's cache.
const stagedViews = 6

// stagedView is a view with its own copy of all that pairing found.
type stagedView struct {
	batch    tracefmt.Batch
	account  session.Account
	paired   step.Batch
	selected []int32
	flows    []flow.Flow
}

// gainsFromStages reports whether the observers have work enough to outweigh the copying, and can wait.
func (n *Needs) gainsFromStages() bool {
	return len(n.links) > 0 || !n.prompt && (n.Events || n.Names != 0)
}

// start begins the goroutines. The selector's tracker must report to addFlow.
func (s *stages) start(selector *filter.Selector) {
	s.toPair, s.paired = make(chan *stagedView, stagedViews), make(chan *stagedView, stagedViews)
	s.crew = newCrew()
	next := []chan *stagedView{s.paired}
	for _, links := range s.links {
		toLink := make(chan *stagedView, stagedViews)
		next = append(next, toLink)
		links.linkAhead(s.crew, toLink, selector)
	}
	s.crew.start(func() {
		for _, stage := range next[1:] {
			defer close(stage)
		}
		for v := range s.toPair {
			s.pairing = v
			v.pair(selector)
			for _, stage := range next {
				stage <- v
			}
		}
	})
}

func (s *stages) started() bool { return s.toPair != nil }

func (s *stages) addFlow(f *flow.Flow) { s.pairing.flows = big.Append(s.pairing.flows, *f) }

func (v *stagedView) pair(selector *filter.Selector) {
	// Taking memory back from another core in one sweep costs far less than flow by flow.
	clear(v.flows)
	v.flows = v.flows[:0]
	paired, selected := selector.Select(&v.batch)
	v.selected = append(v.selected[:0], selected...)
	paired.CopyTo(&v.account)
	v.paired = step.Batch{
		Account: &v.account, Steps: append(v.paired.Steps[:0], paired.Steps...), Open: append(v.paired.Open[:0], paired.Open...),
		Displacing: append(v.paired.Displacing[:0], paired.Displacing...),
	}
}

// add sends a batch on its way.
func (s *stages) add(b *tracefmt.Batch) {
	if b.Len() == 0 {
		return
	}
	content := &s.contents[s.count%len(s.contents)]
	s.count++
	batches.CopyContent(content, b)
	if !view.Same(b.Sources, s.declared) {
		s.declared, s.sources = b.Sources, slices.Clone(b.Sources)
	}
	for lo := 0; lo < b.Len(); lo += viewRows {
		if s.sent-s.shown == stagedViews {
			s.showOldest()
		}
		v := &s.views[s.sent%stagedViews]
		s.sent++
		rows := batches.Slice(b, lo, min(lo+viewRows, b.Len()))
		batches.CopyColumns(&v.batch, &rows)
		v.batch.Data, v.batch.Names, v.batch.Sources = content.Data, content.Names, s.sources
		s.toPair <- v
	}
}

func (s *stages) showOldest() {
	s.shown++
	v := receive(s.crew, s.paired)
	for _, links := range s.links {
		links.ahead.unread++
	}
	s.show(v)
	for _, links := range s.links {
		links.ahead.skipUnread() // an observer may have kept the view from its Links
	}
}

// flush shows all views that are under way.
func (s *stages) flush() {
	for s.shown < s.sent {
		s.showOldest()
	}
}

// stop ends the goroutines, and drops what they have not shown. It may be called again.
func (s *stages) stop() {
	if !s.started() {
		return
	}
	close(s.toPair)
	for _, links := range s.links {
		close(links.ahead.stopped)
	}
	s.crew.running.Wait()
	for _, links := range s.links {
		links.ahead = nil
	}
	*s = stages{}
}
