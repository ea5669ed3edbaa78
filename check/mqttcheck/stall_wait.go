package mqttcheck

import (
	"slices"
	"time"

	"github.com/msgtrace/msgtrace/observe"
	"github.com/msgtrace/msgtrace/session"
	"github.com/msgtrace/msgtrace/tracefmt"
)

// request is a client's packet that the broker has to answer.
type request struct {
	observe.Stamp
	client   session.ID
	answer   tracefmt.Type
	packetID uint16
	selected bool
	gaveUp   tracefmt.Time // when its connection ended, or NoTime
}

// answerTo returns the type that a packet to the broker calls for, or 0.
func answerTo(h *tracefmt.Head) tracefmt.Type {
	switch h.Type {
	case tracefmt.Publish:
		return [4]tracefmt.Type{1: tracefmt.Puback, 2: tracefmt.Pubrec}[h.QoS&3]
	case tracefmt.Connect, tracefmt.Pubrel, tracefmt.Subscribe, tracefmt.Pingreq:
		return h.Type + 1
	}
	return 0
}

func answersPublish(t tracefmt.Type) bool { return t == tracefmt.Puback || t == tracefmt.Pubrec }

// maxWaiting bounds a waitList. That many requests are evidence enough.
const maxWaiting = 256

// waitList holds the requests since the broker last answered anyone.
type waitList struct {
	requests   []request
	lastAnswer tracefmt.Time
}

// add enters the request in a row.
func (w *waitList) add(v *observe.View, row int, answer tracefmt.Type) {
	if len(w.requests) >= maxWaiting {
		return
	}
	w.requests = append(w.requests, request{})
	r := &w.requests[len(w.requests)-1]
	r.Time, r.Place, r.client = v.Time[row], v.Place(row), v.Steps[row].Session
	r.answer, r.packetID, r.selected, r.gaveUp = answer, v.Head[row].PacketID, v.Selects(row), tracefmt.NoTime
}

// leave ends the wait of a client whose connection is over.
func (w *waitList) leave(client session.ID, at tracefmt.Time) {
	for i := range w.requests {
		if r := &w.requests[i]; r.client == client && !r.gaveUp.Known() {
			r.gaveUp = at
		}
	}
}

// overdue reports whether the oldest request has waited for least.
func (w *waitList) overdue(now tracefmt.Time, least time.Duration) bool {
	return len(w.requests) > 0 && now >= w.requests[0].Time.Add(least)
}

// stall is a time in which requests waited, and the broker answered nobody.
type stall struct {
	// quietFrom is the broker's last answer before it, from is the first request, and until the next answer.
	quietFrom, from, until tracefmt.Time
	requests               []request // those that waited long enough to count
	clients                int
	publishersOnly         bool // it is a stall in answering PUBLISH, whatever else went on
	lasts                  bool // to the end of the trace
}

// stallUntil returns the stall of the requests that have waited for least.
func (w *waitList) stallUntil(now tracefmt.Time, least time.Duration) stall {
	s := stall{quietFrom: w.lastAnswer, until: now}
	clients := map[session.ID]bool{}
	for _, r := range w.requests {
		if end := either(r.gaveUp.Known(), r.gaveUp, now); end >= r.Time.Add(least) {
			s.requests = append(s.requests, r)
			clients[r.client] = true
		}
	}
	s.clients = len(clients)
	if s.clients > 0 {
		s.from = s.requests[0].Time
	}
	return s
}

// answersFirst reports whether a packet from the broker answers its oldest request. If
// the client has asked again, it may answer that, and the first may have been lost.
func (w *waitList) answersFirst(client session.ID, h *tracefmt.Head) bool {
	answered := func(r request) bool { return r.client == client && r.answer == h.Type && r.packetID == h.PacketID }
	return answered(w.requests[0]) && !slices.ContainsFunc(w.requests[1:], answered)
}

func (s *stall) length() time.Duration { return time.Duration(s.until - s.from) }

func (s *stall) overlaps(other *stall) bool { return s.from < other.until && other.from < s.until }
