package session

import (
	"github.com/msgtrace/msgtrace/internal/base/big"
	"github.com/msgtrace/msgtrace/tracefmt"
)

// ID identifies a client id within a cluster. Ids count from 1 without gaps.
type ID uint32

// Event is the number of an event in the stream, from 1.
type Event uint64

// Mark is a set of bits that a caller gives a packet and gets back on its answers.
// Filters use it to keep flows and requests whole.
type Mark uint8

// Account is what one batch shows of the sessions.
type Account struct {
	// First is the number of the batch's first event.
	First Event
	// Sessions has each row's client, or 0 for none.
	Sessions []ID
	// Changes are in order. Each takes effect before its row's own packet does.
	Changes []Change

	names       tracefmt.Names
	labels      []label
	connections []Connection // behind the Changes of a copy
}

// Clients returns the highest ID so far.
func (a *Account) Clients() int { return len(a.labels) - 1 }

// Client returns the client id of a session. The string stays valid.
func (a *Account) Client(id ID) string { return a.names.Get(a.labels[id].name) }

// CopyTo makes another Account equal to a, in memory of its own.
func (a *Account) CopyTo(other *Account) {
	sessions := append(other.Sessions[:0], a.Sessions...)
	changes := append(big.Grow(other.Changes[:0], len(a.Changes)), a.Changes...)
	connections := other.connections[:0]
	var copied *Connection // neighbours mostly share one
	for i := range changes {
		conn := changes[i].Connection
		if conn == nil {
			continue
		}
		if conn != copied {
			connections, copied = big.Append(connections, *conn), conn
		}
		changes[i].Connection = &connections[len(connections)-1]
	}
	*other = *a
	other.Sessions = sessions
	other.Changes = changes
	other.connections = connections
}

// Change is one thing that happened to a client. Kind says which other fields are set.
type Change struct {
	Kind Kind
	// Mark is the request's, for Answered.
	Mark    Mark
	Source  tracefmt.SourceID
	Session ID // 0 only for a refused CONNECT whose client is not named
	// Row and Event are of the event that shows it. At the end of input there is none,
	// and Row is 0 in an empty batch.
	Row   int
	Event Event
	Time  tracefmt.Time

	// Connection is the one that is requested, made, amended or refused. For Ended,
	// it is the new connection if that shows the end, and else nil. It lasts as long as the Account.
	Connection *Connection
	// Replaces means that the client was still connected, as far as the trace shows.
	Replaces bool

	// Cause and Code say why a connection ended, or a request was turned down.
	Cause tracefmt.Cause
	Code  uint8
	// Earlier means that Explained is about the connection before the present one.
	Earlier bool

	// End says why the session is over, for Ended and Unsubscribed.
	End End
	// Before is the first event that is not of the ended session.
	Before Event

	Subscription Subscription
}

// Ends reports, for Ended, whether an event of the client is of the ended session.
func (c *Change) Ends(event Event, at tracefmt.Time) bool {
	if c.Connection != nil {
		return c.Connection.Follows(event, at)
	}
	return event < c.Before
}

// Kind is what a Change tells.
type Kind uint8

// The kinds.
const (
	Requested    Kind = iota + 1 // a CONNECT awaits its verdict
	Refused                      // the broker turned it down; what the client sent after it is void
	Connected                    // the broker accepted it
	Noticed                      // traffic shows a connection whose beginning is not in the trace
	Amended                      // more is known of the present connection
	Moved                        // its traffic goes on in another source, with no CONNECT to show why
	Disconnected                 // the connection is over
	Explained                    // a further line tells of the end of a connection
	Disordered                   // the clocks have mixed up its connections on different nodes

	Ended   // the session is over, or probably is
	Revived // a session that was taken to be over has lasted

	Subscribed   // a subscription begins
	Renewed      // the client asks again for one that it holds
	Granted      // the broker confirms one, with the QoS in Options if it is shown
	Rejected     // the broker turns a filter down, which is "" if its SUBSCRIBE is not in the trace
	Unsubscribed // a subscription ends
	Restored     // it comes back with a Revived session
	Answered     // a SUBACK or UNSUBACK answers a request that has another Mark than its own
)

// End is why a session is over.
type End uint8

// The ends. Those from Presumed on are not certain.
const (
	NotEnded       End = iota // for Unsubscribed: the subscription alone was withdrawn or refused
	WithConnection            // it had no expiry, and its connection ended
	CleanStart                // the client asked for a new one
	Expired                   // the broker says so, or has no session after the expiry has passed
	Forgotten                 // the broker has no session, though it should have
	NotPresent                // the broker has no session, and the trace does not show why

	// Presumed is the end of a connection with a clean start whose expiry the source
	// does not show. Most have none, but the session may as well be kept.
	Presumed
	// TimedOut means that the client has been offline for longer than its expiry.
	// Brokers look at their timers only now and then.
	TimedOut
	// Doubted is Session Present 0 for a client of unknown version. MQTT 3.1 has no
	// such flag, and sends 0 for a session that goes on.
	Doubted
)

// Certain reports whether nothing that the source hides could have kept the session alive.
func (e End) Certain() bool { return e != NotEnded && e < Presumed }

// Subscription is one filter of one client.
type Subscription struct {
	// Slot numbers the subscriptions from 1, so that a consumer can keep its own state
	// in a slice. A client keeps a filter's slot through its next session.
	Slot   int
	Filter string // it stays valid
	// Options is the SUBSCRIBE's options byte, or for Granted the QoS. It may be Unknown.
	Options Setting
	// Again means that the client had this filter, in this slot, in its last session.
	Again bool
}
