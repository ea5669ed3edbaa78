package mosquitto

import (
	"strings"

	"github.com/msgtrace/msgtrace/reader/internal/brokerlog"
	"github.com/msgtrace/msgtrace/tracefmt"
)

// readOther reads the messages that do not start with Received or Sending.
func readOther(message string, e *tracefmt.Event) verdict {
	c := brokerlog.Cursor{Rest: message}
	switch {
	case c.Take("New client connected from "):
		return verdictOf(readConnect(&c, e))
	case c.Take("New bridge connected from "):
		e.Attrs = e.Attrs.AddBool(tracefmt.KeyBridge, true)
		return verdictOf(readConnect(&c, e))
	case c.Take("Denied PUBLISH from "):
		return readRefused(&c, e, tracefmt.CauseNotAuthorized)
	case c.Take("Dropped too large PUBLISH from "):
		return readRefused(&c, e, tracefmt.CauseTooLarge)
	case c.Take("Bridge "):
		return readBridge(&c, e)
	}
	t, cause := readStatement(&c, e)
	if t == 0 || c.Bad {
		return unknown
	}
	e.Client = clientID(e.Client)
	brokerlog.State(e, t, cause, message)
	return known
}

func readRefused(c *brokerlog.Cursor, e *tracefmt.Event, cause tracefmt.Cause) verdict {
	e.Type, e.Dir = tracefmt.Publish, tracefmt.In
	ok := readPublish(c, e)
	e.Flags, e.Attrs = e.Flags|tracefmt.Refused, e.Attrs.AddNum(tracefmt.KeyCause, int64(cause))
	return verdictOf(ok)
}

// statements are the messages that tell only a client id, between two fixed texts.
var statements = []struct {
	before, after string
	t             tracefmt.Type
	dir           tracefmt.Direction
	cause         tracefmt.Cause
}{
	{"Socket error on client ", ", disconnecting.", tracefmt.Closed, 0, tracefmt.CauseLost},
	{"Socket read error on client ", ", disconnecting.", tracefmt.Closed, 0, tracefmt.CauseLost},
	{"Socket write error on client ", ", disconnecting.", tracefmt.Closed, 0, tracefmt.CauseLost},
	{"Outgoing messages are being dropped for client ", ".", tracefmt.Dropped, tracefmt.Out, tracefmt.CauseQueueFull},
	{"Dropping too large outgoing PUBLISH for ", " (", tracefmt.Dropped, tracefmt.Out, tracefmt.CauseTooLarge},
	{"Expiring client ", " due to timeout.", tracefmt.Expired, 0, tracefmt.CauseUnknown},
	{"Expiring persistent client ", " due to timeout.", tracefmt.Expired, 0, tracefmt.CauseUnknown},
	{"Rejected PUBLISH from ", ", quota exceeded.", tracefmt.Denied, tracefmt.In, tracefmt.CauseQuota},
	{"Rejected PUBLISH to ", ", quota exceeded.", tracefmt.Denied, tracefmt.Out, tracefmt.CauseQuota},
}

// readStatement reads a message that is no packet. Its type is 0 if it is not known.
func readStatement(c *brokerlog.Cursor, e *tracefmt.Event) (tracefmt.Type, tracefmt.Cause) {
	switch {
	case c.Take("New connection from "):
		e.Peer = peer(c.Until(" on port "))
		return tracefmt.Note, tracefmt.CauseUnknown
	case c.Take("Client "):
		return readClosed(c, e)
	case c.Take("mosquitto version "):
		if strings.HasSuffix(c.Rest, " starting") || strings.HasSuffix(c.Rest, " terminating") {
			return tracefmt.Restart, tracefmt.CauseUnknown
		}
	case c.Take("Bad socket read/write on client "):
		e.Client = c.UntilLast(": ")
		return tracefmt.Closed, brokerlog.CauseOf(c.Rest, tracefmt.CauseLost)
	case c.Take("Protocol error from "):
		e.Client = c.Until(": ")
		return tracefmt.Note, tracefmt.CauseUnknown
	case c.Take("Warning: Received "):
		c.Until(" from ")
		e.Client, e.Dir = c.UntilLast(" for an unknown packet identifier "), tracefmt.In
		c.PacketID(e)
		return tracefmt.Note, tracefmt.CauseUnknownID
	case c.Take("Reused message ID "):
		c.PacketID(e)
		c.Want(" from ")
		e.Client, e.Dir = c.UntilLast(" detected."), tracefmt.In
		return tracefmt.Note, tracefmt.CauseReusedID
	case c.Take("Denied PUBLISH to "):
		e.Client, e.Dir = c.Until(" (q"), tracefmt.Out
		e.QoS = uint8(c.Number(2))
		c.Until(", '")
		e.Topic = c.UntilLast("', ... (")
		return tracefmt.Denied, tracefmt.CauseNotAuthorized
	}
	for _, s := range statements {
		if c.Take(s.before) {
			e.Client, e.Dir = c.UntilLast(s.after), s.dir
			return s.t, s.cause
		}
	}
	return 0, tracefmt.CauseUnknown
}

// endings follow "Client <id>". Any other is "disconnected" and a reason.
var endings = []struct {
	text  string
	cause tracefmt.Cause
}{
	{" closed its connection.", tracefmt.CauseClientClosed},
	{" has exceeded timeout, disconnecting.", tracefmt.CauseKeepAlive},
	{" already connected, closing old connection.", tracefmt.CauseTakeover},
	{" been disconnected by administrative action.", tracefmt.CauseAdmin},
	{" disconnected.", tracefmt.CauseDisconnect},
}

func readClosed(c *brokerlog.Cursor, e *tracefmt.Event) (tracefmt.Type, tracefmt.Cause) {
	for _, ending := range endings {
		if who, ok := strings.CutSuffix(c.Rest, ending.text); ok {
			readWho(who, e)
			return tracefmt.Closed, ending.cause
		}
	}
	readWho(c.UntilLast(" disconnected"), e)
	if !c.Take(": ") && !c.Take(", ") {
		c.Want(" due to ")
	}
	return tracefmt.Closed, brokerlog.CauseOf(c.Rest, tracefmt.CauseUnknown)
}

// readWho reads "<id>", or "<id> [<address>:<port>]" from 2.1.1.
func readWho(who string, e *tracefmt.Event) {
	e.Client = who
	if !strings.HasSuffix(who, "]") {
		return
	}
	c := brokerlog.Cursor{Rest: who}
	id, address := c.UntilLast(" ["), strings.TrimSuffix(c.Rest, "]")
	host := c.UntilLast(":")
	c.Number(brokerlog.MaxID)
	if c.Want("]"); c.Done() && (brokerlog.IsAddress(host) || strings.HasPrefix(host, "/")) { // a path is a Unix socket
		e.Client, e.Peer = id, brokerlog.Peer(address)
	}
}
