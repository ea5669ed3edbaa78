package analyze

import (
	"github.com/msgtrace/msgtrace/flow"
	"github.com/msgtrace/msgtrace/tracefmt"
)

// Summary is what is in a trace and what is wrong with it.
type Summary struct {
	Overview  *Overview
	Flows     *Flows
	Messages  *Messages
	Diagnosis *Diagnosis
}

// Summarize reads all of events, with every default check and any further observers.
func Summarize(events tracefmt.Stream, opts Options, more ...Observer) (*Summary, error) {
	s := NewSummary(opts)
	if err := s.Read(events, more...); err != nil {
		return nil, err
	}
	return s, nil
}

// NewSummary is the first half of Summarize, for a caller that shares an analysis of the Diagnosis.
func NewSummary(opts Options) *Summary {
	return &Summary{new(Overview), NewFlows(0), NewMessages(), NewDiagnosis(opts)}
}

// Read is the second half.
func (s *Summary) Read(events tracefmt.Stream, more ...Observer) error {
	return Run(events, s.Diagnosis.Shared.Options, append([]Observer{s.Overview, s.Flows, s.Messages, s.Diagnosis}, more...)...)
}

// overall returns all QoS 1 and 2 flows together with all groups' messages. Such
// a message is complete on success, fails as a dead letter or by timing out, and
// its latency runs from end to end, less any intended delay.
func (s *Summary) overall() *FlowStats {
	all := s.Flows.Total()
	for _, g := range s.Messages.Groups() {
		all.Outcomes[flow.Complete] += g.Statuses[flow.MessageSuccess]
		all.Outcomes[flow.Rejected] += g.Statuses[flow.MessageDeadLetter]
		all.Outcomes[flow.Stalled] += g.Statuses[flow.MessageTimedOut]
		all.Outcomes[flow.Unobserved] += g.Statuses[flow.MessageUnobserved] + g.Statuses[flow.MessageUnconsumed]
		all.Outcomes[flow.InFlight] += g.Statuses[flow.MessageInFlight] + g.Statuses[flow.MessageRetrying]
		all.Latency.Merge(&g.NetEndToEnd)
	}
	return all
}
