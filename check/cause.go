package check

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/msgtrace/msgtrace/internal/base/view"
	"github.com/msgtrace/msgtrace/tracefmt"
)

// A cause explains only the findings that are added after it. So the order of the checks
// is that of cause and effect, and no finding has to be kept until its cause turns up.

// Effect names findings that follow from a cause.
type Effect struct {
	Kind Kind
	// Causes, unless empty, narrows the Kind to the findings whose Cause begins with one.
	Causes []string
	// Void means that the cause shows them to be wrong, so they are left out.
	Void bool
	// KeepsAdvice means that the client has a part in them all the same.
	KeepsAdvice bool
}

func hasCause(f *Finding, kind Kind, causes []string) bool {
	begins := func(cause string) bool { return strings.HasPrefix(f.Cause, cause) }
	return f.Kind == kind && (len(causes) == 0 || slices.ContainsFunc(causes, begins))
}

// Reach is where and when a cause has its Effects.
type Reach struct {
	Effects []Effect
	// Client, unless empty, is the one whose findings it explains, by their last
	// occurrence. Otherwise it explains those that lie in it wholly, on the cause's node.
	Client string
	// From and Until bound it. NoTime leaves a side open.
	From, Until tracefmt.Time
}

// Rule gives some findings a Reach: their own client, from Margin before their first
// occurrence to Margin after their last.
type Rule struct {
	Kind    Kind
	Causes  []string // as in an Effect
	Effects []Effect
	Margin  time.Duration
	// Lasting leaves the end open.
	Lasting bool
}

// AddRule has the warnings and errors that are added from now on explain later findings.
func (r *Report) AddRule(rule Rule) { r.rules = append(r.rules, rule) }

// register makes a finding, which went into a fold, a cause of later ones.
func (r *Report) register(f *Finding, in *fold) {
	for _, reach := range f.Explains {
		if reach.Client == "" {
			r.episodes.add(r.scopeOf(in, reach.Effects), r.nodeOf(f), spanOf(reach.From, reach.Until))
		} else {
			r.addReach(reach.Client, r.scopeOf(in, reach.Effects), spanOf(reach.From, reach.Until))
		}
	}
	if f.Severity == Info || len(f.Clients) == 0 {
		return
	}
	for ; in.rulesTried < len(r.rules); in.rulesTried++ {
		if rule := r.rules[in.rulesTried]; hasCause(f, rule.Kind, rule.Causes) {
			in.rules = append(in.rules, rule)
		}
	}
	for i := range in.rules {
		rule := &in.rules[i]
		until := f.Last.Add(rule.Margin)
		if rule.Lasting {
			until = tracefmt.NoTime
		}
		r.addReach(f.Clients[0], r.scopeOf(in, rule.Effects), spanOf(f.First.Add(-rule.Margin), until))
	}
}

func (r *Report) addReach(client string, scope scopeID, s span) {
	r.scopes[scope].clients.add(client, episode{s, r.reaches})
	r.reaches++
}

func (r *Report) nodeOf(f *Finding) string {
	if at := f.Places[0]; int(at.Source) < len(r.Info.Sources) {
		return r.Info.Sources[at.Source].Node
	}
	return ""
}

// scope is what the Reaches of a cause have in common. A Report has few.
type scope struct {
	cause   *fold
	effects []Effect
	clients *clientReaches
}

// scopeID is a place in Report.scopes.
type scopeID uint32

func (r *Report) scopeOf(cause *fold, effects []Effect) scopeID {
	equal := func(a, b Effect) bool {
		return a.Kind == b.Kind && a.Void == b.Void && a.KeepsAdvice == b.KeepsAdvice && slices.Equal(a.Causes, b.Causes)
	}
	for id, s := range slices.Backward(r.scopes) {
		if s.cause == cause && (view.Same(s.effects, effects) || slices.EqualFunc(s.effects, effects, equal)) {
			return scopeID(id)
		}
	}
	r.scopes = append(r.scopes, scope{cause, effects, new(clientReaches)})
	return scopeID(len(r.scopes) - 1)
}

func (s *scope) effectOn(f *Finding) (Effect, bool) {
	for i := range s.effects {
		if effect := &s.effects[i]; hasCause(f, effect.Kind, effect.Causes) {
			return *effect, true
		}
	}
	return Effect{}, false
}

// span is the time of a Reach. An open side is the lowest or highest time.
type span struct{ from, until tracefmt.Time }

const openEnd = tracefmt.Time(math.MaxInt64)

func spanOf(from, until tracefmt.Time) span {
	if !until.Known() {
		until = openEnd
	}
	return span{from, until}
}

// holds takes NoTime to be only in a span with both sides open.
func (s span) holds(t tracefmt.Time) bool {
	return s.from <= t && (s.until == openEnd || t.Known() && t <= s.until)
}

// explain returns the earliest added cause of a finding and what it says of it, or nil.
// The broker's troubles come before any client's.
func (r *Report) explain(f *Finding) (cause *fold, effect Effect) {
	if cause, effect = r.episodes.explain(f, r.nodeOf(f), r.scopes); cause != nil || len(f.Clients) == 0 {
		return cause, effect
	}
	earliest := r.reaches
	for i := range r.scopes {
		s := &r.scopes[i]
		found, follows := s.effectOn(f)
		if !follows {
			continue
		}
		if number, reached := s.clients.at(cmp.Or(f.Subscriber, f.Clients[0]), f.Last); reached && number < earliest {
			earliest, cause, effect = number, s.cause, found
		}
	}
	return cause, effect
}
