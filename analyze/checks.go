package analyze

import (
	"cmp"
	"time"
)

// DefaultChecks returns the checks that a Diagnosis runs unless it is given others.
func DefaultChecks() []NewCheck {
	return []NewCheck{
		newUndelivered,
		newStuckFlows,
		newDuplicates,
		newTakeovers,
		newKeepAlives,
		newRefusals,
		newLostSessions,
		newSlowConsumers,
		newResends,
		newReconnectLoops,
		newStorms,
		newPacketIDs,
		newDisorders,
		newTraceGaps,
		newImbalances,
		newClockSkew,
		checkOfGroups(judgeFailures),
		checkOfGroups(judgeHangs),
		checkOfGroups(judgeRepeats),
		checkOfGroups(judgeUnconsumed),
		checkOfGroups(judgeGaps),
		checkOfGroups(judgeClocks),
		newSendCheck,
	}
}

// Thresholds say where the default checks begin to report. A zero field stands
// for its default. The timeouts of flows and messages are in their own options.
type Thresholds struct {
	// Takeovers of one client id within Window are a warning.
	Takeovers int
	// Reconnects of one client within Window are a loop.
	Reconnects int
	Window     time.Duration
	// Resubscribe is how long a client that lost its session has to subscribe again.
	Resubscribe time.Duration
	// Resends of one MQTT message are a warning.
	Resends int
	// Storm is how many CONNECTs in one second are reported.
	Storm int
	// Skew is the offset between clocks from which it is a warning.
	Skew time.Duration
	// Slow is how long a message may wait for a subscriber, or for its acknowledgement.
	Slow time.Duration
}

// WithDefaults returns t with its zero fields filled in.
func (t Thresholds) WithDefaults() Thresholds {
	t.Takeovers = cmp.Or(t.Takeovers, 3)
	t.Reconnects = cmp.Or(t.Reconnects, 5)
	t.Window = cmp.Or(t.Window, time.Minute)
	t.Resubscribe = cmp.Or(t.Resubscribe, 10*time.Second)
	t.Resends, t.Storm, t.Skew = cmp.Or(t.Resends, 3), cmp.Or(t.Storm, 100), cmp.Or(t.Skew, 100*time.Millisecond)
	t.Slow = cmp.Or(t.Slow, time.Second)
	return t
}
