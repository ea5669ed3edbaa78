package hivemqlog

import (
	"math"
	"strings"

	"github.com/msgtrace/msgtrace/reader/internal/brokerlog"
	"github.com/msgtrace/msgtrace/tracefmt"
)

// readEvent reads a message of event.log, in which nothing is quoted.
func readEvent(message string, e *tracefmt.Event) bool {
	message = brokerlog.TrimEnd(message)
	c := brokerlog.Cursor{Rest: message}
	var cause tracefmt.Cause
	switch {
	case c.Take("Client ID: "):
		cause = readConnection(&c, e)
	case c.Take("Outgoing publish message was dropped. Receiving "):
		cause = readDrop(&c, e)
	case c.Take("Outgoing MQTT packet was dropped. Receiving client: "):
		// No message was lost, so this is not a Dropped event.
		e.Type, e.Client = tracefmt.Note, known(c.Until(", messageType: "))
	case c.Take("Received AUTH from Client ID: "):
		return readAuth(&c, e, tracefmt.In)
	case c.Take("Sent AUTH to Client ID: "):
		return readAuth(&c, e, tracefmt.Out)
	case c.Take("Starting HiveMQ ") && strings.HasSuffix(message, " Server"):
		e.Type = tracefmt.Restart
	default:
		return false
	}
	if !c.Bad && e.Type != tracefmt.Opened {
		brokerlog.State(e, e.Type, cause, message)
	}
	return !c.Bad
}

// known turns the log's word for a missing value into none.
func known(value string) string {
	if value == "UNKNOWN" || value == "null" {
		return ""
	}
	return value
}

func readConnection(c *brokerlog.Cursor, e *tracefmt.Event) tracefmt.Cause {
	if strings.HasSuffix(c.Rest, "All persistent data for this client has been removed.") {
		e.Type, e.Client = tracefmt.Expired, c.UntilLast(" session has expired at ")
		return tracefmt.CauseUnknown
	}
	e.Type, e.Client = tracefmt.Closed, known(c.Until(", IP: "))
	e.Peer = known(strings.TrimSuffix(c.Until(" "), ","))
	switch {
	case c.Take("Clean Start: "):
		e.Type, e.Attrs = tracefmt.Opened, e.Attrs.AddBool(tracefmt.KeyClean, c.Until(", Session Expiry: ") == "true")
		if !c.Take("null") && !c.Take("UNKNOWN") {
			e.Attrs = e.Attrs.AddNum(tracefmt.KeySessionExpiry, c.Number(math.MaxUint32))
		}
		c.Want(" connected.")
		return tracefmt.CauseUnknown
	case c.Take("disconnected gracefully."):
		return tracefmt.CauseDisconnect
	case c.Take("disconnected ungracefully"):
		return tracefmt.CauseLost
	}
	c.Want("was disconnected. reason: ")
	return brokerlog.CauseOf(c.Rest, tracefmt.CauseBrokerClosed)
}

func readDrop(c *brokerlog.Cursor, e *tracefmt.Event) tracefmt.Cause {
	e.Type, e.Dir = tracefmt.Dropped, tracefmt.Out
	if c.Take("shared subscription group: ") {
		e.Group = c.Until(", topic: ")
	} else {
		c.Want("client: ")
		e.Client = known(c.Until(", topic: "))
	}
	e.Topic = c.UntilLast(", qos: ")
	e.QoS = uint8(c.Number(2))
	c.Want(", reason: ")
	return brokerlog.CauseOf(c.Rest, tracefmt.CauseUnknown)
}

func readAuth(c *brokerlog.Cursor, e *tracefmt.Event, dir tracefmt.Direction) bool {
	e.Type, e.Dir, e.Client = tracefmt.Auth, dir, known(c.Until(", IP: "))
	e.Peer = known(c.Until(", reason code: "))
	setReason(e, c.UntilLast("."))
	return !c.Bad
}
