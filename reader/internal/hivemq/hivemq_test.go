package hivemq

import (
	"testing"

	"github.com/msgtrace/msgtrace/reader/internal/source"
	"github.com/msgtrace/msgtrace/reader/internal/sourcetest"
)

const confirmed = `A title that somebody typed
2024-03-05 09:14:02,118 - [press-07] - Received PUBLISH message (packet identifier: 41, topic: plant/a, QoS: 1, retain: false, duplicate delivery: false, message expiry interval: 9223372036854775807)
= press-07 in PUBLISH packet_id=41 qos=1 topic=plant/a retain=false dup=false message_expiry=9223372036854775807
2024-03-05 09:14:02,121 - [press-07] - Sent PUBACK message (packet identifier: 41, reason code: 135)
= press-07 out PUBACK packet_id=41 reason_code=135

2024-03-05 09:14:02,122 - [a] - [größe, b]] - Received PUBLISH message (packet identifier: 1, topic: a, b (c) [d]: 温度), QoS: 2, retain: true, duplicate delivery: true, message expiry interval: 1)
= "a] - [größe, b]" in PUBLISH packet_id=1 qos=2 topic="a, b (c) [d]: 温度)" retain=true dup=true message_expiry=1
2024-03-05 09:14:02,123 - [c] - Received PUBLISH message (packet identifier: 2, topic: t, QoS: 0, retain: true, x, QoS: 1, retain: false, duplicate delivery: false, message expiry interval: 1)
= c in PUBLISH packet_id=2 qos=1 topic="t, QoS: 0, retain: true, x" retain=false dup=false message_expiry=1
2024-03-05 09:14:02,124 - [c] - Received PUBLISH message (packet identifier: 3, topic: t, QoS: 0) x, QoS: 1, retain: false, duplicate delivery: false, message expiry interval: 1)
= c in PUBLISH packet_id=3 qos=1 topic="t, QoS: 0) x" retain=false dup=false message_expiry=1
2024-03-05 09:14:02,125 - [c] - Received PUBLISH message (packet identifier: 4, topic: two
lines, QoS: 1, retain: false, duplicate delivery: false, message expiry interval: 1)
= c in PUBLISH packet_id=4 qos=1 topic="two\nlines" retain=false dup=false message_expiry=1
= ! file0: a record spans lines, and the breaks were read as part of its text; if a terminal or PowerShell wrapped them, use the original file
`

// No real recording with these forms has been seen: they rest on assumption.
const assumed = `2024-03-05 09:14:02,118 - [c] - Sent PUBLISH message (qos: 0, packet identifier: 7, priority: [a, b], topic: t)
= c out PUBLISH qos=0 topic=t other.priority="[a, b]"
2024-03-05 09:14:02,118 - [c] - Received PUBREC message (reason code: QUOTA_EXCEEDED, packet identifier: 7) and more
= c in PUBREC packet_id=7 reason_code=151 text="and more"
2024-03-05 09:14:02,118 - [c] - Received PINGREQ message
= c in PINGREQ
2024-03-05 09:14:02,118 - [c] - Received PUBACK message (packet identifier: 7, reason code: 0x87)
= c in PUBACK packet_id=7 reason_code=135
2024-03-05 09:14:02,118 - [c] - Received CONNECT message (username: u, password: hunter2, a: (b), keep alive: 60, clean start: true)
= c in CONNECT user=u keep_alive=60 clean=true
2024-03-05 09:14:02,118 - [c] - Received SUBSCRIBE message (packet identifier: 1, topic: a/#, QoS: 1)
= c in SUBSCRIBE packet_id=1 topic=a/# filter=a/# options=1
2024-03-05 09:14:02,118 - Recording stopped
= - - NOTE text="Recording stopped"
`

const damaged = `2024-03-05 09:14:02,118 - [c] - Sent PUBACK message (packet identifier: 65536, reason code: 0)
2024-03-05 09:14:02,118 - [c] - Received PUBLISH message (packet identifier: 1, topic: cut of
2024-03-05 09:14:02,118 - [c] - Sent PUBACK message (packet identifier: 1, reason code: 0)
= c out PUBACK packet_id=1 reason_code=0
garbage
2024-03-05 09:14:02,118 - [c] - Se
2024-03-05 09:14:02,118 - [c] - Sent PUBACK message (packet identifier: 1, reason code: 13
= ! file0:1: PUBACK line is cut off or in an unknown form
= ! file0:2: PUBLISH line is cut off or in an unknown form
= ! file0:4: not a line of a HiveMQ trace recording
= ! file0:5: line is cut off or in an unknown form
= ! file0:6: PUBACK line is cut off or in an unknown form
`

func TestLines(t *testing.T) {
	for _, script := range []string{confirmed, assumed, damaged} {
		sourcetest.Script(t, &Format, source.Options{}, script)
	}
}

func TestEventLogIsNotARecording(t *testing.T) {
	if Format.Detect([]byte("2024-03-05 09:14:02,118 - Client ID: c, IP: 192.0.2.1 disconnected gracefully.\n"), "event.log") {
		t.Error("detected")
	}
}

func FuzzHiveMQ(f *testing.F) { sourcetest.FuzzScripts(f, &Format, confirmed, assumed, damaged) }

func BenchmarkHiveMQ(b *testing.B) {
	sourcetest.Benchmark(b, &Format, []byte(
		"2024-03-05 09:14:02,118 - [vehicle-d2b385ada7db] - Received PUBLISH message (packet identifier: 4121, topic: fleet/region-0/vehicle-d2b385ada7db/status, "+
			"QoS: 1, retain: false, duplicate delivery: false, message expiry interval: 4294967296)\n"+
			"2024-03-05 09:14:02,121 - [vehicle-d2b385ada7db] - Sent PUBACK message (packet identifier: 4121, reason code: 0)\n"))
}
