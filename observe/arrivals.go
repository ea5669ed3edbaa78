package observe

import (
	"github.com/msgtrace/msgtrace/internal/base/big"
	"github.com/msgtrace/msgtrace/session"
	"github.com/msgtrace/msgtrace/tracefmt"
)

// Arrivals counts who connects, who cannot, and how connections end. That is all
// that a log without packets can tell. It counts what the filter selects.
type Arrivals struct {
	// Starts and Stops count those of the brokers. A start with no stop before it follows a crash or a cut in the log.
	Starts, Stops int64

	conns                            *Connections
	bySession                        []uint32 // the connections of clients whose id is not generated
	generated                        frequencies
	endings, refused, failed, probes frequencies
}

// NewArrivals returns an Arrivals that learns from conns, which must take part in the Run.
func NewArrivals(conns *Connections) *Arrivals {
	a := &Arrivals{conns: conns}
	conns.OnChange(a.refusal, session.Refused)
	conns.OnConnection(a.connection)
	conns.OnEvent(tracefmt.SetOf(tracefmt.Closed, tracefmt.Restart), a.event)
	return a
}

func (a *Arrivals) refusal(e *Event, change *session.Change) {
	if e.Selected {
		a.refused.add(Origin(a.conns.Client(change.Session), change.Connection.Peer), e.Count())
	}
}

func (a *Arrivals) connection(conn, _ *Connection) {
	if !conn.Selected || conn.Ending == TurnedAway {
		return
	}
	a.endings.add(conn.How(), 1)
	switch {
	case conn.Event == 0: // it began before the trace
	case conn.Peer != "" && IsGenerated(conn.Client):
		a.generated.add(Host(conn.Peer), 1)
	default:
		a.bySession = big.Extend(a.bySession, int(conn.Session)+1)
		a.bySession[conn.Session]++
	}
}

func (a *Arrivals) event(e *Event) {
	switch cause := e.Attrs.Cause(); {
	case !e.Selected:
	case e.Type == tracefmt.Restart && cause == tracefmt.CauseAdmin:
		a.Stops++
	case e.Type == tracefmt.Restart:
		a.Starts++
	case cause == tracefmt.CauseNoConnect:
		a.probes.add(Host(e.Peer), e.Count())
	case e.NeverConnected():
		a.failed.add(Origin(a.conns.Client(e.Session), e.Peer), e.Count())
	}
}

// Named ranks the accepted connections by client id, less those that Generated has.
func (a *Arrivals) Named() (r Ranking) {
	for id, n := range a.bySession {
		r.add(a.conns.Client(session.ID(id)), int64(n))
	}
	return r
}

// Generated ranks the accepted connections of clients with generated ids, by host.
func (a *Arrivals) Generated() Ranking { return a.generated.ranked() }

// Endings ranks the connections by [Connection.How]. Its Most has them all.
func (a *Arrivals) Endings() Ranking {
	r := a.endings.ranked()
	r.Most = a.endings.sorted()
	return r
}

// Refused ranks the refused CONNECTs by [Origin].
func (a *Arrivals) Refused() Ranking { return a.refused.ranked() }

// Failed ranks the sockets that failed before any CONNECT was answered, by [Origin].
func (a *Arrivals) Failed() Ranking { return a.failed.ranked() }

// Probes ranks the sockets that were closed without a word, as health probes are, by host.
func (a *Arrivals) Probes() Ranking { return a.probes.ranked() }
