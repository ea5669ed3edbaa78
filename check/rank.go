package check

import (
	"cmp"
	"slices"
	"strings"

	"github.com/msgtrace/msgtrace/evidence"
	"github.com/msgtrace/msgtrace/observe"
	"github.com/msgtrace/msgtrace/tracefmt"
)

// maxListed is how many clients a finding names. The rest are counted.
const maxListed = 1000

// fold is the findings of one kind, cause and severity that follow from the same, or from nothing.
type fold struct {
	worst  Finding
	all    observe.Occurrences
	shares shares
	root   *fold // the cause that has none itself, or nil
	wanted bool  // not all of it is OnlyAsCause
	// rules are those for its findings, among the first rulesTried of the Report.
	rules      []Rule
	rulesTried int
}

func (o *fold) takes(f *Finding, root *fold) bool {
	w := &o.worst
	return w.Kind == f.Kind && w.Cause == f.Cause && w.Severity == f.Severity && w.CausedBy == f.CausedBy && o.root == root
}

func (o *fold) offerWorst(f *Finding) {
	if o.all.Count == 0 || compareFindings(*f, o.worst) < 0 {
		o.worst = *f
		o.worst.Clients = slices.Clone(f.Clients)
	}
}

func (o *fold) add(f *Finding) {
	o.all.Merge(&f.Occurrences)
	o.wanted = o.wanted || !f.OnlyAsCause
	for rank, client := range f.Clients {
		// The fraction keeps the order of one finding's clients.
		o.shares.add(client, f.Count*maxListed-int64(min(rank, maxListed-1)))
	}
}

// folded returns a fold as one Finding.
func (r *Report) folded(o *fold) Finding {
	f, sources := o.worst, r.Info.Sources
	listed, affected := o.shares.heaviest()
	f.Clients = listed
	f.Affected = max(f.Affected, affected)
	f.Count = o.all.Count
	f.First = o.all.First
	f.Last = o.all.Last
	f.Explains = nil
	for _, at := range f.Places {
		if at.Pos != 0 && int(at.Source) < len(sources) {
			f.Evidence = append(f.Evidence, sources[at.Source].Locate(at.Pos))
		}
	}
	garbled := slices.IndexFunc(sources, func(s tracefmt.Source) bool { return !evidence.Of(&s).Has(evidence.Intact) })
	if garbled >= 0 && f.Kind != TraceGap {
		f.Certainty = evidence.Suspected
		f.Text += " A damaged file of " + sources[garbled].Node + " may have made this up: fetch it again."
	}
	return f
}

// family is a cause with its effects.
type family struct {
	cause   Finding
	effects []Finding
	wanted  bool
	// rank is the cause with the best certainty among them: a proved loss ranks its suspected cause.
	rank Finding
}

// ranked returns the findings, the worst first, and each cause followed by its effects.
func (r *Report) ranked() []Finding {
	families, byRoot := []*family{}, map[*fold]*family{}
	for _, o := range r.folds {
		if o.worst.CausedBy == "" {
			f := r.folded(o)
			byRoot[o] = &family{cause: f, rank: f, wanted: o.wanted}
			families = append(families, byRoot[o])
		}
	}
	byRank := func(a, b *family) int { return compareFindings(a.rank, b.rank) }
	slices.SortFunc(families, byRank)
	for _, o := range r.folds {
		if o.worst.CausedBy == "" || !o.wanted {
			continue
		}
		f, in := r.folded(o), byRoot[o.root]
		if in == nil { // its check named the cause's kind itself
			if i := slices.IndexFunc(families, func(other *family) bool { return other.cause.Kind == f.CausedBy }); i >= 0 {
				in = families[i]
			}
		}
		if in == nil {
			f.CausedBy = ""
			families = append(families, &family{cause: f, rank: f, wanted: true})
			continue
		}
		in.adopt(f)
	}
	slices.SortFunc(families, byRank)
	findings := []Finding{}
	for _, in := range families {
		if in.wanted {
			slices.SortFunc(in.effects, compareFindings)
			findings = append(append(findings, in.cause), in.effects...)
		}
	}
	return findings
}

// adopt adds an effect. A cause is as severe as the worst that it brought about.
func (in *family) adopt(effect Finding) {
	in.effects = append(in.effects, effect)
	in.wanted = true
	in.cause.Severity = max(in.cause.Severity, effect.Severity)
	in.rank.Severity = in.cause.Severity
	if effect.Severity > Info {
		in.rank.Certainty = max(in.rank.Certainty, effect.Certainty)
		in.rank.Count += effect.Count
	}
}

// compareFindings puts the worse first. Names break ties, so that the order in
// which checks add findings does not matter.
func compareFindings(a, b Finding) int {
	return cmp.Or(compareUnworded(&a, &b), strings.Compare(a.Text, b.Text))
}

func compareUnworded(a, b *Finding) int {
	return cmp.Or(
		cmp.Compare(b.Severity, a.Severity), cmp.Compare(min(b.Certainty, evidence.Proved), min(a.Certainty, evidence.Proved)),
		cmp.Compare(b.Count, a.Count), strings.Compare(string(a.Kind), string(b.Kind)), strings.Compare(a.Cause, b.Cause),
		slices.CompareFunc(a.Clients, b.Clients, strings.Compare),
	)
}
