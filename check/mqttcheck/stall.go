package mqttcheck

import (
	"fmt"
	"slices"
	"sort"
	"time"

	"github.com/msgtrace/msgtrace/check"
	"github.com/msgtrace/msgtrace/delivery"
	"github.com/msgtrace/msgtrace/evidence"
	"github.com/msgtrace/msgtrace/flow"
	"github.com/msgtrace/msgtrace/internal/base/spell"
	"github.com/msgtrace/msgtrace/observe"
	"github.com/msgtrace/msgtrace/session"
	"github.com/msgtrace/msgtrace/tracefmt"
)

// stalls finds times in which requests reach a node and it answers nobody, or no publisher.
//
// One request that is never answered is a matter of that flow or client. So a stall needs
// two clients that wait, or has to end with the late answer itself.
type stalls struct {
	least, serious time.Duration
	nodes          []nodeAnswers // by source
	offline        []bool        // by session; what such a client still sends is not answered
	// lateCopies has the PUBLISH behind each QoS 0 copy of the coming batch that was held for
	// least. No window holds back such a copy, so a fleet with no acknowledgements shows a stall too.
	lateCopies map[session.Event]request
}

type nodeAnswers struct {
	anyone, publishers waitList
	answers            tracefmt.TypeSet // the types that it has been seen to send
	stalls             []stall
	// answeredAt is a row of the batch up to which no wait can last long enough to count.
	answeredAt int
	// unreachable holds the times in which TCP itself got no answer from the broker's host.
	unreachable []stall
}

// maxStalls bounds those kept for a node. Later ones are reported as the clients' findings.
const maxStalls = 1000

func newStalls(s *check.Shared) check.Check {
	k := &stalls{least: s.Thresholds.Slow, serious: s.Flow.AckTimeout / 2, lateCopies: map[session.Event]request{}}
	s.Links().OnTroubledDelivery(k.least, func(d *delivery.Delivery) {
		wait, timed := d.Wait()
		if timed && wait >= k.least && d.To.QoS == 0 && d.From.QoS < 2 && d.From.Source == d.To.Source && !d.Backlog && d.Link == delivery.Exact {
			from := observe.Stamp{Time: d.From.Time, Place: placeOf(&d.From)}
			k.lateCopies[d.To.Flow] = request{Stamp: from, client: d.From.Session, selected: true, gaveUp: tracefmt.NoTime}
		}
	})
	return k
}

// Needs declares that it reads MQTT events.
func (k *stalls) Needs() observe.Needs { return observe.Needs{Of: k, Events: true} }

// Flow implements Observer.
func (*stalls) Flow(*flow.Flow, bool) {}

// Events implements Observer.
func (k *stalls) Events(v *observe.View) {
	k.nodes = grown(k.nodes, len(v.Sources))
	k.offline = grown(k.offline, v.Paired.Clients()+1)
	changes, end := v.Paired.Changes, 0
	for row := range v.Head {
		if row == end {
			end = k.lookAhead(v, row)
		}
		for ; len(changes) > 0 && changes[0].Row == row; changes = changes[1:] {
			k.change(&changes[0])
		}
		switch h, node := &v.Head[row], &k.nodes[v.Source[row]]; {
		case !v.Time[row].Known():
		case !h.Type.IsPacket():
			node.note(v, row)
		case row < node.answeredAt:
		case h.Dir == tracefmt.Out:
			k.answer(node, v, row)
		case answerTo(h) != 0:
			k.request(node, v, row)
		}
	}
	clear(k.lateCopies)
}

// lookAhead returns the end of the next rows that span less than a stall. It lets a node
// skip those before its last acknowledgement of a PUBLISH, since they cannot hold one.
func (k *stalls) lookAhead(v *observe.View, from int) (end int) {
	const leastRows = 64 // below which a look saves nothing
	until := v.Time[from].Add(k.least / 2)
	end = from + sort.Search(v.Len()-from, func(i int) bool { return v.Time[from+i] > until })
	for i := range k.nodes {
		k.nodes[i].answeredAt = 0
	}
	if end-from < leastRows*len(k.nodes) || len(k.lateCopies) > 0 || !until.Known() {
		return min(max(end, from+leastRows*len(k.nodes)), v.Len())
	}
	for row := end - 1; row >= end-leastRows*len(k.nodes)/2; row-- {
		h, node := &v.Head[row], &k.nodes[v.Source[row]]
		waitsLong := node.anyone.overdue(until, k.least) || node.publishers.overdue(until, k.least)
		if node.answeredAt == 0 && h.Dir == tracefmt.Out && answersPublish(h.Type) && !waitsLong {
			node.answeredAt = row
			node.answers |= v.Sources[v.Source[row]].Seen
		}
	}
	return end
}

func (k *stalls) change(change *session.Change) {
	switch change.Kind {
	case session.Requested, session.Connected, session.Noticed:
		k.offline[change.Session] = false
	case session.Disconnected, session.Explained:
		if change.Earlier {
			return
		}
		k.offline[change.Session] = true
		node := &k.nodes[change.Source]
		node.anyone.leave(change.Session, change.Time)
		node.publishers.leave(change.Session, change.Time)
	}
}

// note takes an event that is no packet. Across a gap or a restart, no wait can be measured.
func (n *nodeAnswers) note(v *observe.View, row int) {
	switch t, attrs := v.Head[row].Type, v.AttrsAt(row); {
	case t == tracefmt.Gap, t == tracefmt.Restart:
		n.anyone.requests, n.publishers.requests = nil, nil
	case t == tracefmt.Note && attrs.Cause() == tracefmt.CauseNoAnswer && len(n.unreachable) < maxStalls:
		until, _ := attrs.Num(tracefmt.KeyUntil)
		n.unreachable = append(n.unreachable, stall{from: v.Time[row], until: tracefmt.Time(until)})
	}
}

func (k *stalls) request(node *nodeAnswers, v *observe.View, row int) {
	h, client := &v.Head[row], v.Steps[row].Session
	answer := answerTo(h)
	// A capture that has the broker's side at all has every type.
	src := &v.Sources[v.Source[row]]
	wouldShow := node.answers.Has(answer, tracefmt.Out) || node.answers != 0 && src.Has(tracefmt.Wire) && !src.Hidden.Has(answer, tracefmt.Out)
	if !wouldShow || k.offline[client] || h.Has(tracefmt.Refused) {
		return
	}
	node.anyone.add(v, row, answer)
	if answersPublish(answer) {
		node.publishers.add(v, row, answer)
	}
}

// answer takes any packet from the broker, which ends a wait.
func (k *stalls) answer(node *nodeAnswers, v *observe.View, row int) {
	h, now := &v.Head[row], v.Time[row]
	node.answers = node.answers.With(h.Type, tracefmt.Out)
	least := k.least + v.Sources[v.Source[row]].Resolution
	held := k.takeLateCopy(node, v, row, least)
	end := func(w *waitList) {
		if w.overdue(now, least) && len(node.stalls) < maxStalls {
			s := w.stallUntil(now, least)
			s.publishersOnly = w == &node.publishers
			if s.clients > 1 || s.clients == 1 && (held || w.answersFirst(v.Steps[row].Session, h)) {
				node.stalls = append(node.stalls, s)
			}
		}
		w.requests, w.lastAnswer = w.requests[:0], now
	}
	end(&node.anyone)
	if answersPublish(h.Type) {
		end(&node.publishers)
	}
}

// takeLateCopy reports whether a packet is a QoS 0 copy that was held while the broker
// sent nothing at all. Its PUBLISH then counts as a request.
func (k *stalls) takeLateCopy(node *nodeAnswers, v *observe.View, row int, least time.Duration) bool {
	w := &node.anyone
	if len(k.lateCopies) == 0 || v.Time[row] < w.lastAnswer.Add(least) {
		return false
	}
	published, late := k.lateCopies[v.Steps[row].Flow]
	if !late || published.Time < w.lastAnswer {
		return false
	}
	w.requests = slices.Insert(w.requests, 0, published)
	return true
}

// End implements Observer. A broker that sends nothing more, to a client that keeps
// asking, has stalled even if that client is the only one.
func (k *stalls) End(info tracefmt.Info) {
	const keepsAsking = 3
	for i := range k.nodes {
		node, src := &k.nodes[i], &info.Sources[i]
		for _, w := range [...]*waitList{&node.anyone, &node.publishers} {
			s := w.stallUntil(src.Last, k.serious+src.Resolution)
			s.publishersOnly, s.lasts = w == &node.publishers, true
			if s.clients > 1 || !s.publishersOnly && len(s.requests) >= keepsAsking {
				node.stalls = append(node.stalls, s)
			}
		}
	}
}

// distinct returns the stalls without those that another tells better. One of publishers
// gives way to a total one that is about as long, and in which more than publishers waited.
func (n *nodeAnswers) distinct(margin time.Duration) []stall {
	total := func(all, publishers *stall) bool {
		others := slices.ContainsFunc(all.requests, func(r request) bool { return !answersPublish(r.answer) })
		return others && all.length()+margin >= publishers.length()
	}
	return slices.DeleteFunc(slices.Clone(n.stalls), func(s stall) bool {
		return slices.ContainsFunc(n.stalls, func(other stall) bool {
			if other.publishersOnly == s.publishersOnly || !s.overlaps(&other) {
				return false
			}
			return either(s.publishersOnly, total(&other, &s), !total(&s, &other))
		})
	})
}

func (k *stalls) Report(r *check.Report) {
	needClock(r, check.BrokerStall)
	needTypes(r, check.BrokerStall, "the trace shows no answers of the broker", "a capture, or the broker's log at debug level",
		tracefmt.Puback, tracefmt.Pubrec, tracefmt.Pingresp)
	for i := range k.nodes {
		node, src := &k.nodes[i], &r.Info.Sources[i]
		// Where others may have been answered out of sight, a few that wait prove nothing.
		// A capture at a client has no others, and is told apart by its words.
		const many = 3
		showsAll := evidence.Of(src).Has(either(src.Has(tracefmt.AtClient), evidence.AllTypes|evidence.AllTopics, evidence.AllTypes|evidence.AllTopics|evidence.AllClients))
		for _, s := range node.distinct(k.least) {
			if showsAll || s.clients >= many {
				r.Add(k.describe(&s, node, src, brokerOf(r, src)))
			}
		}
	}
}

func (k *stalls) describe(s *stall, node *nodeAnswers, src *tracefmt.Source, broker string) check.Finding {
	f := check.Finding{
		Kind: check.BrokerStall, Cause: "no-answers", Severity: warningIf(s.length() >= k.serious), Unit: "stall",
		Certainty: evidence.Proved, Needs: evidence.BrokerSide | evidence.AllClients | evidence.AllTopics,
		Title: "The broker stops answering", Clients: []string{src.Node},
		Advice: "Look at the broker's host at that time: a paused process or virtual machine, garbage collection, swapping, slow storage or a blocked extension.",
	}
	from, until := s.quietFrom.Add(-k.least), either(s.lasts, tracefmt.NoTime, s.until.Add(aftermath))
	f.Explains = []check.Reach{{Effects: ofOutage, From: from, Until: until}, {Effects: ofClosing, From: from, Until: s.until.Add(waveTime)}}
	f.Add(s.from, s.requests[0].Place)
	f.Cite(s.requests[len(s.requests)-1].Place)
	f.Last = s.until
	selectNode(&f, time.Second)
	// A short wait of one request is that flow's latency, and worth a word only for what it explains.
	slight := f.Severity == check.Info && s.clients == 1
	f.OnlyAsCause = slight || !slices.ContainsFunc(s.requests, func(r request) bool { return r.selected })
	what := "answered nobody"
	if s.publishersOnly {
		f.Cause, f.Title, what = "publishers", "The broker stops taking messages", "acknowledged no PUBLISH"
		f.Advice = "Look in the broker's log at that time for a memory or disk alarm, flow control, slow storage, or a pause of the whole process."
		f.AdviceAtClient = adviceForNoAnswer
	}
	f.Text = fmt.Sprintf("%s %s for %s%s, while %s%s from %s waited.", broker, what, spell.Duration(s.length(), src.Resolution),
		either(s.lasts, " up to the end of the trace", ""), either(len(s.requests) == maxWaiting, "at least ", ""),
		spell.Plural(int64(len(s.requests)), "request"), spell.Plural(int64(s.clients), "client"))
	switch {
	case slices.ContainsFunc(node.unreachable, func(u stall) bool { return u.overlaps(s) && 2*u.length() >= s.length() }):
		f.Kind, f.Cause, f.Title, f.Certainty = check.NetworkPause, "unreachable", "The broker cannot be reached", evidence.Suspected
		f.Text += " TCP got no answer either, so the network or the broker's whole host was down, not just its process."
		f.Advice = "Look at the network between the capture and the broker, and at whether its host was paused."
	case isClientLog(src):
		f.Title, f.Advice = "The client sees no answers", adviceForNoAnswer
		f.Text = fmt.Sprintf("For %s the log shows no answer to %s. %s", spell.Duration(s.length(), src.Resolution), spell.Plural(int64(len(s.requests)), "request"), unreadAnswers)
	case !evidence.Of(src).Has(evidence.BrokerSide):
		f.Text += " Seen from the client, a proxy or a network in between would look the same."
	}
	return f
}

// unreadAnswers is why a client's log cannot blame the broker for a missing answer.
const unreadAnswers = "The broker or the network may have stalled, or the client may not have read its socket."

func isClientLog(src *tracefmt.Source) bool {
	return src.Has(tracefmt.AtClient) && !src.Has(tracefmt.Wire)
}
