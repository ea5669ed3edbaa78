package spell

import (
	"math"
	"strconv"

	"github.com/msgtrace/msgtrace/tracefmt"
)

var causeWords = [math.MaxUint8 + 1]string{
	tracefmt.CauseDisconnect:    "the client said goodbye",
	tracefmt.CauseClientClosed:  "the client closed the socket without DISCONNECT",
	tracefmt.CauseBrokerClosed:  "the broker closed it",
	tracefmt.CauseLost:          "the socket failed",
	tracefmt.CauseKeepAlive:     "keep-alive timeout",
	tracefmt.CauseTakeover:      "another connection took over the client id",
	tracefmt.CauseProtocol:      "protocol error",
	tracefmt.CauseNotAuthorized: "not authorized",
	tracefmt.CauseAdmin:         "the broker stopped, or an operator closed it",
	tracefmt.CauseQueueFull:     "a queue was full",
	tracefmt.CauseTooLarge:      "packet too large",
	tracefmt.CauseQuota:         "quota exceeded",
}

// Cause says why a connection ended or a packet was denied, or is "".
func Cause(c tracefmt.Cause) string { return causeWords[c] }

// Version names an MQTT protocol level, or is "" for one below 0.
func Version(level int64) string {
	switch {
	case level == 3:
		return "3.1"
	case level == 4:
		return "3.1.1"
	case level < 0:
		return ""
	}
	return strconv.FormatInt(level, 10)
}
