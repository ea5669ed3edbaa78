// Package analyze answers questions about a stream of events. It returns values
// and tables, and prints nothing.
//
// Each question is an [Observer], and [Run] feeds any number of them in one pass:
//
//	flows := analyze.NewFlows(analyze.ByClient)
//	if err := analyze.Run(events, analyze.Options{}, flows); err != nil { ... }
//	for row := range flows.Rows() { ... }
//
// To ask a question of your own, pass an [OnFlow] function, or implement Observer.
// Flows are paired on all the evidence; Options.Filter only chooses what is reported.
package analyze

import (
	"errors"
	"iter"
	"slices"
	"time"

	"github.com/msgtrace/msgtrace/filter"
	"github.com/msgtrace/msgtrace/flow"
	"github.com/msgtrace/msgtrace/tracefmt"
)

// Options adjust a Run. The zero value reports everything, with the default timeouts.
type Options struct {
	Filter   *filter.Filter
	Flow     flow.Options
	Messages flow.MessageOptions
	// Thresholds are read by NewDiagnosis.
	Thresholds Thresholds
}

// Observer takes part in a Run. What it is given is valid only during the call.
type Observer interface {
	// Events is called for each batch, in order.
	Events(*View)
	// Flow is called once for each flow, when its outcome is certain. For a flow
	// that ends within a batch, that is before Events sees the batch.
	Flow(f *flow.Flow, selected bool)
	// End is called last, with the stream's final Info.
	End(tracefmt.Info)
}

// View is a batch with what pairing and filtering found out about it.
type View struct {
	*tracefmt.Batch
	// Steps ties each row to its flow and session.
	Steps []flow.Step
	// Selected lists the rows that pass the filter. The others are still evidence.
	Selected []int32
	// Turns lists the connections that begin or end in the batch.
	Turns []flow.Turn

	tracker  *flow.Tracker
	selector *filter.Selector
}

// Selects reports whether a row passes the filter.
func (v *View) Selects(row int) bool {
	if len(v.Selected) == v.Len() {
		return true
	}
	_, found := slices.BinarySearch(v.Selected, int32(row))
	return found
}

// Place returns where a row's source holds it.
func (v *View) Place(row int) Place { return Place{v.Source[row], v.Pos[row]} }

// flowsOnly is an Observer that looks at nothing but selected flows.
type flowsOnly interface{ flowsOnly() }

// OnFlow is an Observer that is called for each selected flow.
type OnFlow func(*flow.Flow)

// Events implements Observer.
func (OnFlow) Events(*View) {}

// Flow implements Observer.
func (on OnFlow) Flow(f *flow.Flow, selected bool) {
	if selected {
		on(f)
	}
}

// End implements Observer.
func (OnFlow) End(tracefmt.Info) {}

func (OnFlow) flowsOnly() {}

// Run reads all of events, which should come from package merge, and shows them
// to the observers. It does not close events.
func Run(events tracefmt.Stream, opts Options, observers ...Observer) error {
	narrow := true
	for _, o := range observers {
		_, ok := o.(flowsOnly)
		narrow = narrow && ok
	}
	messages := newMessageRun(opts, observers)
	defer messages.close()
	if narrow {
		tracefmt.Narrow(events, messages.narrow(opts.Filter.Narrow(tracefmt.Need{NoPayload: true})))
	} else if messages.raw {
		tracefmt.Narrow(events, messages.narrow(tracefmt.Need{}))
	}
	var selector *filter.Selector
	tracker := flow.NewTracker(opts.Flow, func(f *flow.Flow) {
		selected := selector.Selects(f)
		for _, o := range observers {
			o.Flow(f, selected)
		}
	})
	selector = filter.NewSelector(opts.Filter, events.Info(), tracker)
	view := View{tracker: tracker, selector: selector}
	for b, err := range tracefmt.Batches(events) {
		if err != nil {
			return err
		}
		if err := messages.take(b); err != nil {
			return err
		}
		if b.Len() == 0 {
			continue
		}
		view.Batch = b
		view.Steps, view.Selected = selector.Select(b)
		view.Turns = tracker.Turns()
		for _, o := range observers {
			o.Events(&view)
		}
	}
	info := events.Info()
	tracker.Finish(info)
	if err := messages.finish(info); err != nil {
		return err
	}
	for _, o := range observers {
		o.End(info)
	}
	return nil
}

// EachFlow yields the selected flows of events, each as soon as its outcome is
// certain. A Flow is valid only until the next one.
func EachFlow(events tracefmt.Stream, opts Options) iter.Seq2[*flow.Flow, error] {
	return func(yield func(*flow.Flow, error) bool) {
		s := &stoppable{Stream: events}
		err := Run(s, opts, OnFlow(func(f *flow.Flow) { s.stopped = s.stopped || !yield(f, nil) }))
		if err != nil && !s.stopped {
			yield(nil, err)
		}
	}
}

// stoppable ends a Run whose caller has lost interest.
type stoppable struct {
	tracefmt.Stream
	stopped bool
}

var errStopped = errors.New("stopped by the caller")

func (s *stoppable) Next() (*tracefmt.Batch, error) {
	if s.stopped {
		return nil, errStopped
	}
	return s.Stream.Next()
}

func (s *stoppable) Narrow(need tracefmt.Need) { tracefmt.Narrow(s.Stream, need) }

// Resolution returns the coarsest clock among a stream's sources, or 0 if none is known.
func Resolution(info tracefmt.Info) time.Duration {
	var tick time.Duration
	for i := range info.Sources {
		tick = max(tick, info.Sources[i].Resolution)
	}
	return tick
}
