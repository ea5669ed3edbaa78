package check

import (
	"cmp"
	"slices"
	"time"

	"github.com/msgtrace/msgtrace/evidence"
	"github.com/msgtrace/msgtrace/tracefmt"
)

// Report takes what the checks of a Diagnosis found.
type Report struct {
	Info tracefmt.Info
	// Tick is the coarsest clock among the sources.
	Tick time.Duration

	folds    []*fold
	skipped  []Skipped
	doubts   []string
	rules    []Rule
	scopes   []scope
	episodes episodes
	reaches  int // how many cover one client
}

// Add reports a finding, unless its Count is zero. Its strings must stay valid. If an
// earlier finding explains it, it goes under that one and loses its advice.
func (r *Report) Add(f Finding) { r.AddLazily(&f, func() {}) }

// AddLazily is Add for a check that may have a million findings. It leaves their titles,
// texts, advice, statements and packets to word, which it calls only for one that may be shown.
// The caller may use the slices Clients and Explains again.
func (r *Report) AddLazily(f *Finding, word func()) {
	if f.Count == 0 {
		return
	}
	shows := r.Shows(f.Places[0].Source)
	f.Certainty = shows.Allow(f.Certainty, f.Needs)
	// Events that were left out one by one can make any pattern. Only what is stated still holds.
	if f.Certainty != evidence.Stated && !shows.Has(evidence.Unsampled) {
		f.Certainty = evidence.Suspected
		f.Severity = Info
	}
	root, effect := r.explain(f)
	if effect.Void {
		return
	}
	if root != nil {
		root = cmp.Or(root.root, root)
		f.CausedBy = cmp.Or(root.worst.CausedBy, root.worst.Kind)
	}
	in := r.foldOf(f, root)
	if in.all.Count == 0 || compareUnworded(f, &in.worst) <= 0 {
		word()
		if !shows.Has(evidence.BrokerSide) {
			f.Advice = cmp.Or(f.AdviceAtClient, f.Advice)
		}
		if root != nil && !effect.KeepsAdvice {
			f.Advice = ""
		}
		in.offerWorst(f)
	}
	in.add(f)
	r.register(f, in)
}

func (r *Report) foldOf(f *Finding, root *fold) *fold {
	i := slices.IndexFunc(r.folds, func(o *fold) bool { return o.takes(f, root) })
	if i < 0 {
		i = len(r.folds)
		r.folds = append(r.folds, &fold{root: root})
	}
	return r.folds[i]
}

// Skip reports that a check could not run, what the trace lacks and what to record next time.
func (r *Report) Skip(kind Kind, reason, record string) {
	if s := (Skipped{kind, reason, record}); !slices.Contains(r.skipped, s) {
		r.skipped = append(r.skipped, s)
	}
}

// Require reports a check as skipped unless every source of MQTT packets shows some facts.
func (r *Report) Require(kind Kind, needs evidence.Facts, reason, record string) {
	if !evidence.OfAll(r.Info.Sources).Has(needs) {
		r.Skip(kind, reason, record)
	}
}

// Shows returns what a source shows.
func (r *Report) Shows(source tracefmt.SourceID) evidence.Facts {
	if int(source) >= len(r.Info.Sources) {
		return 0
	}
	return evidence.Of(&r.Info.Sources[source])
}

// Seen returns the types that any source shows.
func (r *Report) Seen() tracefmt.TypeSet {
	var seen tracefmt.TypeSet
	for i := range r.Info.Sources {
		seen |= r.Info.Sources[i].Seen &^ r.Info.Sources[i].Hidden
	}
	return seen
}

// HasMQTT reports whether the trace is of an MQTT broker. If not, a check of MQTT has nothing to Skip.
func (r *Report) HasMQTT() bool {
	return r.Seen()&(evidence.Packets|tracefmt.SetOf(tracefmt.Opened)) != 0
}
