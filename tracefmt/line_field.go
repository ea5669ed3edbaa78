package tracefmt

import "sync"

// lineField is something that a line of text or JSON can name: an attribute's
// Key, or one of the event's own fields below.
type lineField uint16

const (
	lineUnknown lineField = 0 // no Key is zero
	lineTime    lineField = 255 + iota
	lineNode
	lineClient
	lineDirection
	lineType
	linePacketID
	lineQoS
	lineTopic
	lineRetain
	lineDup
	lineReason
	linePeer
	lineGroup
	lineRefused
	lineCut
	lineCluster
	linePayload
	linePayloadHex

	lineFieldCount
)

var lineFieldNames = [...]string{
	"time", "node", "client", "direction", "type", "packet_id", "qos", "topic", "retain", "dup", "reason_code",
	"peer", "group", "refused", "cut", "cluster", "payload", "payload_hex",
}

func (f lineField) isAttr() bool { return f < lineTime }

// String returns the field's name, which is the same in both forms, or "".
func (f lineField) String() string {
	if f.isAttr() {
		return keySpecs[f].name
	}
	return lineFieldNames[f-lineTime]
}

// lineKeys holds what is written before each field's value, separator included.
type lineKeys [lineFieldCount]string

func spellLineKeys(before, after string) *lineKeys {
	var keys lineKeys
	for f := range lineFieldCount {
		if name := f.String(); name != "" {
			keys[f] = before + name + after
		}
	}
	return &keys
}

var (
	jsonLineKeys = sync.OnceValue(func() *lineKeys { return spellLineKeys(`,"`, `":`) })
	textLineKeys = sync.OnceValue(func() *lineKeys {
		keys := spellLineKeys(" ", "=")
		for k, spec := range &keySpecs {
			if spec.shape == ShapePair { // the pair's own name comes next
				keys[k] = " " + spec.name + "."
			}
		}
		return keys
	})
	lineFieldsByName = sync.OnceValue(func() map[string]lineField {
		fields := make(map[string]lineField)
		for f := range lineFieldCount {
			if name := f.String(); name != "" {
				fields[name] = f
			}
		}
		return fields
	})
)
