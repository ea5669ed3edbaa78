package observe

import (
	"time"

	"github.com/msgtrace/msgtrace/filter"
	"github.com/msgtrace/msgtrace/flow"
	"github.com/msgtrace/msgtrace/flow/step"
	"github.com/msgtrace/msgtrace/internal/base/batches"
	"github.com/msgtrace/msgtrace/internal/base/hint"
	"github.com/msgtrace/msgtrace/session"
	"github.com/msgtrace/msgtrace/tracefmt"
)

// viewRows is how many rows stay in the processor's cache from one observer to the next.
const viewRows = 4096

// Run reads all of events, which should come from package merge, and shows them
// to the observers. It calls events and observers of your own only on its caller's goroutine. It does not close events.
func Run(events tracefmt.Stream, opts Options, observers ...Observer) error {
	if err := shareOptions(&opts, observers); err != nil {
		return err
	}
	events = tracefmt.Checked(events)
	group, tallies := setTalliesAside(observers)
	messages := newMessageRun(opts, group)
	defer messages.close()
	if messages.raw {
		tracefmt.Narrow(events, messages.narrow(streamNeed(opts.Filter, group.needs)))
	}
	r := newRun(opts, group, tallies, events.Info())
	defer r.stages.stop()
	err := r.read(events, messages)
	r.stages.flush()
	r.stages.stop()
	if err != nil {
		return err
	}
	info := events.Info()
	r.finish(info)
	for _, links := range group.needs.links {
		defer links.finishAhead(info)()
	}
	if err := messages.finish(info); err != nil {
		return err
	}
	for _, tally := range tallies {
		tally.End(info)
	}
	group.End(info)
	return nil
}

// setTalliesAside returns the Group of some observers, less those that only count flows. They
// can do that where the flows are paired, so that most need not be copied to another core.
func setTalliesAside(observers []Observer) (group *Group, tallies []*Flows) {
	group = NewGroup(observers...)
	if needs := group.Needs(); needs.prompt || !needs.gainsFromStages() {
		return group, nil
	}
	var others []Observer
	for _, o := range observers {
		if flows, isFlows := o.(*Flows); isFlows && flows.groups.by == 0 {
			tallies = append(tallies, flows)
		} else {
			others = append(others, o)
		}
	}
	group = NewGroup(others...)
	group.sort()
	return group, tallies
}

// run is the part of a Run that follows MQTT events.
type run struct {
	group   *Group
	tracker *flow.Tracker
	stages  stages // not always started

	view  View
	batch tracefmt.Batch
	// account is that of the present staged view. An observer that has kept the pointer
	// from an earlier one finds the clients of the latest flows there.
	account session.Account
}

func newRun(opts Options, group *Group, tallies []*Flows, info tracefmt.Info) *run {
	r, needs := &run{group: group}, &group.needs
	var selector *filter.Selector
	r.tracker = flow.NewTracker(trackerOptions(opts, group.needs), func(f *flow.Flow) {
		for _, tally := range tallies {
			tally.Flow(f, selector.Selects(f.Mark, f.QoS))
		}
		switch {
		case !needs.Flows || needs.spares(f):
		case r.stages.started():
			r.stages.addFlow(f)
		default:
			r.showFlow(f)
		}
	})
	selector = filter.NewSelector(opts.Filter, info, r.tracker)
	r.view = View{Batch: &r.batch, selector: selector}
	if group.needs.gainsFromStages() {
		r.stages.links, r.stages.show = group.needs.links, r.showStaged
		r.stages.start(r.view.selector)
	}
	return r
}

func (r *run) read(events tracefmt.Stream, messages *messageRun) error {
	for b, err := range tracefmt.Batches(events) {
		if err != nil {
			return err
		}
		if err := messages.take(b); err != nil {
			return err
		}
		if r.stages.started() {
			r.stages.add(b)
			if r.group.needs.prompt {
				r.stages.flush()
			}
			continue
		}
		for lo := 0; lo < b.Len(); lo += viewRows {
			r.batch = batches.Slice(b, lo, min(lo+viewRows, b.Len()))
			r.show(r.view.selector.Select(&r.batch))
		}
	}
	return nil
}

func (r *run) showFlow(f *flow.Flow) { r.group.Flow(f, r.view.selector.Selects(f.Mark, f.QoS)) }

func (r *run) showStaged(v *stagedView) {
	r.batch, r.account = v.batch, v.account
	for i := range v.flows {
		r.showFlow(&v.flows[i])
	}
	paired := v.paired
	paired.Account = &r.account
	r.show(&paired, v.selected)
}

func (r *run) show(paired *step.Batch, selected []int32) {
	r.view.Paired, r.view.Steps, r.view.Selected = paired, paired.Steps, selected
	r.group.Events(&r.view)
}

// finish reports the flows that are still open, and shows the last changes of session.
func (r *run) finish(info tracefmt.Info) {
	r.batch = tracefmt.Batch{Sources: info.Sources}
	r.show(r.tracker.Finish(info), nil)
}

// streamNeed returns what a stream has to give. Where only flows and messages are
// read, it can leave out payloads, and the clients that the filter does.
func streamNeed(f *filter.Filter, needs Needs) tracefmt.Need {
	if needs.Events || needs.Records != NoRecords {
		return tracefmt.Need{}
	}
	need := tracefmt.Need{NoPayload: !needs.Sizes}
	if needs.Names&ByTopic == 0 {
		hint.Add(&need, hint.TopicDigests)
	}
	return f.Narrow(need)
}

func trackerOptions(opts Options, needs Needs) flow.Options {
	tracker := opts.Flow
	tracker.Omit = hint.FlowNames(allNames &^ needs.Names)
	tracker.NoSizes = !needs.Sizes
	tracker.Quick = needs.NamesFrom
	// A filter selects a SUBACK with its SUBSCRIBE.
	tracker.NoSubscriptions = !needs.Subscriptions && (!needs.Events || opts.Filter.SelectsAll())
	return tracker
}

// Resolution returns the coarsest clock among a stream's sources, or 0 if none is known.
func Resolution(info tracefmt.Info) time.Duration {
	var tick time.Duration
	for i := range info.Sources {
		tick = max(tick, info.Sources[i].Resolution)
	}
	return tick
}
