package analyze

import (
	"slices"
	"strings"

	"github.com/msgtrace/msgtrace/flow"
	"github.com/msgtrace/msgtrace/tracefmt"
)

// filtersOf lists the filters of a SUBSCRIBE or UNSUBSCRIBE.
func filtersOf(attrs tracefmt.Attrs, first string) []string {
	var filters []string
	for a := range attrs.All() {
		if a.Key == tracefmt.KeyFilter {
			filters = append(filters, strings.Clone(a.Text))
		}
	}
	if filters == nil && first != "" {
		return []string{strings.Clone(first)}
	}
	return filters
}

// codesOf lists the codes of a SUBACK, one for each filter.
func codesOf(h tracefmt.Head, attrs tracefmt.Attrs) []uint8 {
	var codes []uint8
	for a := range attrs.All() {
		if a.Key == tracefmt.KeyCode {
			codes = append(codes, uint8(a.Num))
		}
	}
	if codes == nil && h.Has(tracefmt.HasReason) {
		return []uint8{h.Reason}
	}
	return codes
}

// maxAsked bounds the unanswered SUBSCRIBEs kept for a client.
const maxAsked = 64

// request is a SUBSCRIBE that awaits its SUBACK.
type request struct {
	id      uint16
	filters []string
}

// requested returns the filters that a SUBACK answers, if they are known.
func (c *Connections) requested(e *event) []string {
	if s := c.sessions[e.Session]; s != nil {
		for _, r := range s.asked {
			if r.id == e.PacketID {
				return r.filters
			}
		}
	}
	return nil
}

// asks reports whether a denial is about a filter that the client has asked for.
func (c *Connections) asks(e *event) bool {
	s := c.sessions[e.Session]
	return s != nil && len(s.asked) > 0 && slices.Contains(s.asked[len(s.asked)-1].filters, e.topic())
}

func (c *Connections) subscription(e *event) {
	s := c.session(e.Session)
	switch e.Type {
	case tracefmt.Subscribe:
		if s.filters == nil {
			s.filters = map[string]flow.ID{}
		}
		filters := filtersOf(e.attrs(), e.topic())
		for _, filter := range filters {
			s.filters[filter] = c.number(e)
		}
		s.asked = append(s.asked[max(0, len(s.asked)+1-maxAsked):], request{e.PacketID, filters})
		conn := s.attempt
		if conn == nil || otherPeer(conn.Peer, e.peer()) {
			conn = c.connection(e.Session)
		}
		if !conn.resubscribed {
			conn.subscribed, conn.resubscribed = e.time, true
		}
		s.lost = nil
	case tracefmt.Unsubscribe:
		for _, filter := range filtersOf(e.attrs(), e.topic()) {
			delete(s.filters, filter)
		}
	case tracefmt.Denied:
		if c.asks(e) {
			delete(s.filters, e.topic())
		}
	case tracefmt.Suback:
		filters := c.requested(e)
		for i, code := range codesOf(e.Head, e.attrs()) {
			if code >= 0x80 && i < len(filters) {
				delete(s.filters, filters[i])
			}
		}
		if i := slices.IndexFunc(s.asked, func(r request) bool { return r.id == e.PacketID }); i >= 0 {
			s.asked = slices.Delete(s.asked, i, i+1)
		}
	}
}

// loss is the subscriptions that went with a session.
type loss struct {
	filters int
	example string
	why     lossCause
	by      flow.ID // the connection that found them gone
}

type lossCause uint8

const (
	lostToClean lossCause = iota
	lostToExpiry
	lostByBroker
	lostSomehow
)

// forget drops the subscriptions from before the current connection.
func (s *session) forget() {
	lost := loss{by: s.current.event}
	for filter, event := range s.filters {
		if event < s.current.event {
			if lost.filters++; lost.filters == 1 || filter < lost.example {
				lost.example = filter
			}
			delete(s.filters, filter)
		}
	}
	if lost.filters > 0 {
		lost.why = whyLost(s.previous, s.current)
		s.lost = new(lost)
	}
}

func whyLost(old, conn *Connection) lossCause {
	if conn.Clean == 1 {
		return lostToClean
	}
	if old == nil || conn.Clean == UnknownSetting {
		return lostSomehow
	}
	away, timed := conn.Start.Since(old.End)
	switch {
	case old.Expiry == 0, old.Version != 5 && old.Clean == 1, old.Expiry > 0 && timed && away >= seconds(old.Expiry):
		return lostToExpiry
	case old.Version == 4 && old.Clean == 0, old.Expiry > 0 && old.Ending == Closed && timed:
		return lostByBroker
	}
	return lostSomehow
}
