package session

import (
	"slices"
	"strings"

	"github.com/msgtrace/msgtrace/tracefmt"
)

// firstFailure is the lowest reason code that means a refusal.
const firstFailure = 0x80

// readRequest applies a SUBSCRIBE, an UNSUBSCRIBE, or the broker's answer to either.
func (e *Engine) readRequest(id ID) {
	if e.subscriptions == nil {
		return
	}
	switch e.now.Type {
	case tracefmt.Subscribe, tracefmt.Unsubscribe:
		// A bridge also subscribes at the other broker, which is none of this one's sessions.
		if e.now.Dir != tracefmt.Out {
			e.ask(id)
		}
	case tracefmt.Suback:
		if e.now.Dir != tracefmt.In {
			e.suback(id, e.takeRequest(id))
		}
	case tracefmt.Unsuback:
		e.takeRequest(id)
	case tracefmt.Denied:
		e.denied(id)
	}
}

func (e *Engine) ask(id ID) {
	r := e.subscriptions.requests.add(id)
	r.event, r.answer, r.packetID, r.mark = e.now.number, e.now.Type+1, e.now.PacketID, e.now.mark
	for a := range e.now.attrs.All() {
		if a.Key == tracefmt.KeyFilter {
			r.filters = append(r.filters, e.askFor(id, a.Text, max(Setting(a.Num), Unknown)))
		}
	}
	if len(r.filters) == 0 && e.now.topic != "" {
		r.filters = append(r.filters, e.askFor(id, e.now.topic, Unknown))
	}
}

// askFor applies one filter of the present request, and returns a copy of it.
func (e *Engine) askFor(id ID, filter string, options Setting) string {
	switch {
	case e.now.Has(tracefmt.Refused):
	case e.now.Type == tracefmt.Subscribe:
		return e.subscribe(id, filter, options)
	default:
		e.unsubscribe(id, e.subscriptions.find(id, filter))
	}
	return strings.Clone(filter)
}

// takeRequest removes the request that the present packet answers: the one with its packet
// id or, where ids are not shown, the oldest. It is empty if there is none, and valid until the next is added.
func (e *Engine) takeRequest(id ID) request {
	t := &e.subscriptions.requests
	for i, r := range t.of(id) {
		if r.answer == e.now.Type && (r.packetID == e.now.PacketID || r.packetID == 0 || e.now.PacketID == 0) {
			t.remove(id, i)
			if r.mark != e.now.mark {
				e.emit(Answered, id).Mark = r.mark
			}
			return r
		}
	}
	return request{}
}

// dropRequests forgets the requests of earlier connections, which nobody will answer.
func (e *Engine) dropRequests(id ID, connect Event) {
	if e.subscriptions == nil {
		return
	}
	for t := &e.subscriptions.requests; len(t.of(id)) > 0 && t.of(id)[0].event < connect; {
		t.remove(id, 0)
	}
}

func (e *Engine) suback(id ID, r request) {
	var room [8]Setting
	codes := appendCodes(room[:0], e.now.Head, e.now.attrs)
	for i := range max(len(codes), len(r.filters)) {
		filter, code := "", Unknown
		if i < len(r.filters) {
			filter = r.filters[i]
		}
		if i < len(codes) {
			code = codes[i]
		}
		if code >= firstFailure {
			e.reject(id, r, filter).Code = uint8(code)
		} else if held := e.holding(id, filter); held != 0 && i < len(r.filters) {
			e.emitSubscription(Granted, id, held).Subscription.Options = code
		}
	}
}

// appendCodes puts the codes of a SUBACK, one for each filter, into an empty list.
func appendCodes(codes []Setting, h tracefmt.Head, attrs tracefmt.Attrs) []Setting {
	for a := range attrs.All() {
		if a.Key == tracefmt.KeyCode {
			codes = append(codes, max(Setting(a.Num), Unknown))
		}
	}
	if len(codes) == 0 && h.Has(tracefmt.HasReason) {
		return append(codes, Setting(h.Reason))
	}
	return codes
}

// denied applies a log's denial, if it names a filter that the client has just asked for.
func (e *Engine) denied(id ID) {
	requests := e.subscriptions.requests.of(id)
	if len(requests) == 0 || e.now.Dir == tracefmt.Out {
		return
	}
	r := requests[len(requests)-1]
	if i := slices.Index(r.filters, e.now.topic); i >= 0 && r.answer == tracefmt.Suback {
		e.reject(id, r, r.filters[i]).Cause = e.now.attrs.Cause()
	}
}

// reject takes back a subscription that r began. One that the client already held stays.
func (e *Engine) reject(id ID, r request, filter string) *Change {
	if held := e.holding(id, filter); held != 0 && e.subscriptions.at(held).first.event == r.event {
		e.unsubscribe(id, held)
	}
	change := e.emit(Rejected, id)
	change.Subscription.Filter = filter
	return change
}

// holding returns a client's subscription to a filter, or 0 if none holds.
func (e *Engine) holding(id ID, filter string) slot {
	i := e.subscriptions.find(id, filter)
	if i != 0 && e.subscriptions.at(i).ended != 0 {
		return 0
	}
	return i
}
