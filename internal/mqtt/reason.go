package mqtt

import (
	"fmt"
	"slices"
	"strings"

	"github.com/msgtrace/msgtrace/tracefmt"
)

var failureNames = [...]string{
	"unspecified error", "malformed packet", "protocol error", "implementation specific error",
	"unsupported protocol version", "client identifier not valid", "bad user name or password", "not authorized",
	"server unavailable", "server busy", "banned", "server shutting down", "bad authentication method",
	"keep alive timeout", "session taken over", "topic filter invalid", "topic name invalid",
	"packet identifier in use", "packet identifier not found", "receive maximum exceeded", "topic alias invalid",
	"packet too large", "message rate too high", "quota exceeded", "administrative action", "payload format invalid",
	"retain not supported", "QoS not supported", "use another server", "server moved",
	"shared subscriptions not supported", "connection rate exceeded", "maximum connect time",
	"subscription identifiers not supported", "wildcard subscriptions not supported",
}

// MQTT 3 numbers a CONNACK's refusals from 1; these are the MQTT 5 codes that mean the same.
var connackCodes = [...]uint8{1: 0x84, 2: 0x85, 3: 0x88, 4: 0x86, 5: 0x87}

// Reason says in words what a reason code means in a packet of type t.
func Reason(t tracefmt.Type, code uint8) string {
	if t == tracefmt.Connack && int(code) < len(connackCodes) {
		code = connackCodes[code]
	}
	switch {
	case code >= 0x80 && int(code-0x80) < len(failureNames):
		return failureNames[code-0x80]
	case t == tracefmt.Suback && code <= 2:
		return fmt.Sprintf("granted QoS %d", code)
	case code == 0:
		return "success"
	case code == 0x04:
		return "disconnect with will message"
	case code == 0x10:
		return "no matching subscribers"
	case code == 0x11:
		return "no subscription existed"
	}
	return fmt.Sprintf("code %d", code)
}

// ParseReason returns the code that an MQTT 5 name such as NOT_AUTHORIZED stands for.
func ParseReason(name string) (uint8, bool) {
	words := strings.ReplaceAll(name, "_", " ")
	for _, code := range [...]uint8{0, 1, 2, 0x04, 0x10, 0x11} {
		if strings.EqualFold(words, Reason(tracefmt.Suback, code)) {
			return code, true
		}
	}
	i := slices.IndexFunc(failureNames[:], func(failure string) bool { return strings.EqualFold(words, failure) })
	if i < 0 {
		return 0, strings.EqualFold(words, "success") || strings.EqualFold(words, "normal disconnection")
	}
	return uint8(0x80 + i), true
}
