package mqttcheck

import (
	"cmp"
	"fmt"
	"time"

	"github.com/msgtrace/msgtrace/check"
	"github.com/msgtrace/msgtrace/evidence"
	"github.com/msgtrace/msgtrace/internal/base/spell"
	"github.com/msgtrace/msgtrace/observe"
	"github.com/msgtrace/msgtrace/session"
	"github.com/msgtrace/msgtrace/tracefmt"
)

// takeovers finds connections that another with the same client id pushed out.
type takeovers struct {
	conns  *observe.Connections
	limits observe.Thresholds
	cases  cases[rivalry]
}

type rivalry struct {
	burst
	certainty evidence.Certainty
	loser     device // of the latest takeover
	// returns counts the takeovers by the device that lost the one before.
	returns int
	rivals  string
}

// device is what stays the same when one device connects again.
type device struct {
	host string
	session.Settings
}

func (d device) describe(other device) string {
	if d.host != other.host {
		return d.host
	}
	return "one with " + d.List()
}

func newTakeovers(s *check.Shared) check.Check {
	k := &takeovers{conns: s.Connections(), limits: s.Thresholds}
	k.conns.OnConnection(k.connection)
	return k
}

func (k *takeovers) connection(conn, next *observe.Connection) {
	if !conn.Selected || conn.Ending != observe.Replaced && conn.Cause != tracefmt.CauseTakeover {
		return
	}
	cause, certainty := either(conn.Ending == observe.Replaced, "unrecorded", "shown"), conn.Certainty
	if k.mayHaveResumed(conn) {
		cause, certainty = "resumed", evidence.Suspected
	}
	c := k.cases.add(conn.Session, cause, conn.End, conn.Closed)
	d := &c.detail
	d.certainty = max(d.certainty, certainty)
	d.add(conn.End, k.limits.Takeovers, k.limits.Window)
	if next == nil || (conn.Event == 0) != (next.Event == 0) { // the settings of only one are known
		return
	}
	loser, winner := deviceOf(conn), deviceOf(next)
	if c.Count > 1 && winner == d.loser && winner != loser {
		d.returns++
		d.rivals = winner.describe(loser) + " and " + loser.describe(winner)
	}
	d.loser = loser
}

// mayHaveResumed reports whether a log that states a takeover would say the same had the
// client been away. EMQX does, as it logs nothing when the socket of a lasting session closes.
func (k *takeovers) mayHaveResumed(conn *observe.Connection) bool {
	inWords := conn.Certainty == evidence.Stated && conn.Code == 0
	return inWords && conn.Lifetime != 0 && !k.conns.Shows(conn.Closed.Source).Has(evidence.Closes)
}

// deviceOf leaves out the port, which changes with each connection, and the clean
// flag, which many clients set only when they first start.
func deviceOf(c *observe.Connection) device {
	d := device{cmp.Or(observe.Host(c.Peer), c.Peer), c.Settings}
	d.Clean = session.Unknown
	return d
}

func (k *takeovers) Report(r *check.Report) {
	needConnects(r, check.Takeover)
	for _, c := range k.cases.all {
		d := &c.detail
		f, who := c.unworded(check.Takeover, k.conns)
		f.Certainty, f.Unit = d.certainty, "takeover"
		filtered := false
		switch {
		case d.found && d.returns >= 2 && (d.certainty > evidence.Suspected || !k.conns.Disordered(c.session)):
			f.Cause, f.Severity = "shared-id", either(d.certainty > evidence.Suspected, check.Error, check.Warning)
			filtered = d.certainty == evidence.Suspected && doubtIfFiltered(&f, &r.Info.Sources[f.Places[0].Source], evidence.Unfiltered)
		case c.cause == "resumed":
			f.Severity = check.Info
			r.Skip(check.Takeover, "the log does not show when the socket of a lasting session closes, so a return looks like a takeover", "a capture")
		case d.certainty == evidence.Suspected:
			continue // most likely its socket closed, and this source does not show that
		case d.found:
			f.Cause = "repeated"
		default:
			f.Cause, f.Severity = "occasional", check.Info
		}
		r.AddLazily(&f, func() {
			d.describe(&f, who)
			if filtered {
				blameFilter(&f)
			}
		})
	}
}

func (d *rivalry) describe(f *check.Finding, who string) {
	f.Packets = f.PacketsOf(time.Second, f.Clients...)
	f.Packets.Include.Types = connectionTypes()
	switch times := spell.Times(f.Count); f.Cause {
	case "shared-id":
		f.Title = "Two devices share a client id"
		f.Text = fmt.Sprintf("%s was taken over %s, in turn by %s.", who, times, d.rivals)
		f.Advice = "Give each device or process a client id of its own."
	case "resumed":
		f.Title = "Sessions are resumed or taken over"
		f.Text = fmt.Sprintf("A new connection took the session of %s %s. The log says the same whether the old one was still up or had closed before.", who, times)
	case "repeated":
		f.Title = "Client ids are taken over again and again"
		f.Text = fmt.Sprintf("%s was taken over %s by a new connection with the same id.", who, times)
		f.Text += either(d.rivals == "", "", " They came from "+d.rivals+".")
		f.Advice = "Look for a second process with this id, or for code that connects again while it is still connected."
	default:
		f.Title = "New connections replace older ones"
		f.Text = fmt.Sprintf("%s was taken over %s. That is normal when a device replaces its own dead socket.", who, times)
	}
}
