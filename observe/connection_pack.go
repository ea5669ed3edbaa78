package observe

import (
	"github.com/msgtrace/msgtrace/internal/base/big"
	"github.com/msgtrace/msgtrace/session"
	"github.com/msgtrace/msgtrace/tracefmt"
)

func (p *packer) client(c *clientConnections, spare *big.Spares[Connection]) {
	all := [...]**Connection{&c.previous, &c.current, &c.requested}
	has := [...]bool{c.previous != nil, c.current != nil, c.requested != nil}
	p.bits(&has[0], &has[1], &has[2], &c.disordered)
	for i, conn := range all {
		if has[i] && p.unpacks {
			*conn = spare.Get()
		}
		if has[i] {
			p.beginning(&(*conn).Connection)
			p.connection(*conn)
		}
	}
}

// beginning leaves out what only the session engine reads.
func (p *packer) beginning(c *session.Connection) {
	number(p, &c.Event)
	number(p, &c.Start)
	number(p, &c.Source)
	number(p, &c.Pos)
	number(p, &c.Fresh)
	for _, s := range [...]*session.Setting{&c.Version, &c.Clean, &c.KeepAlive, &c.Expiry, &c.ReceiveMax, &c.MaxPacket, &c.Present, &c.Lifetime} {
		offset(p, s, session.Unknown)
	}
	p.text(&c.Peer)
	p.text(&c.User)
	p.text(&c.Will)
	lost := len(c.Lost)
	number(p, &lost)
	if p.unpacks && lost > 0 {
		c.Lost = make([]string, lost)
	}
	for i := range c.Lost {
		p.text(&c.Lost[i])
	}
}

// isRunning reports whether nothing is known of c's end. Only Connections.end and closeAt tell of that.
func (c *Connection) isRunning() bool {
	return c.Ending == StillOpen && c.Last == noActivity && !c.End.Known()
}

// connection leaves out the names, which follow from the client and the source.
func (p *packer) connection(c *Connection) {
	a := &c.Last
	running := c.isRunning()
	p.bits(&running, &c.Selected, &c.Incomplete, &c.Resubscribed, &a.Online, &a.Reconnecting, &a.watched)
	offset(p, &c.SessionBegan, c.Event)
	number(p, &c.Waited)
	p.text(&c.Resent)
	p.time(&c.Subscribed, c.Start)
	if running {
		c.End, c.Last = tracefmt.NoTime, noActivity
		return
	}
	for _, t := range [...]*tracefmt.Time{&c.End, &a.Heard, &a.Pinged, &a.Acked[0], &a.Acked[1], &a.Acked[2]} {
		p.time(t, c.Start)
	}
	number(p, &c.Ending)
	number(p, &c.Closed.Source)
	number(p, &c.Closed.Pos)
	number(p, &c.ClosedBy)
	number(p, &c.Cause)
	number(p, &c.Certainty)
	number(p, &c.Code)
	number(p, &c.ReplacedBy)
	number(p, &c.Open)
	number(p, &a.Pos)
	number(p, &a.Types)
	number(p, &a.KeepAlive)
	number(p, &a.Source)
	number(p, &a.LastIn)
}
