package mosquitto

import "github.com/msgtrace/msgtrace/tracefmt"

// evidence tells a log that was put through grep from a whole one. The broker
// logs its answer to a PUBLISH at once, so a log that lacks it was selected from.
type evidence struct {
	seen  tracefmt.TypeSet
	asked [3]int // received PUBLISH packets, by QoS
}

func (v *evidence) observe(e *tracefmt.Event) {
	if v.seen = v.seen.With(e.Type, e.Dir); e.Type == tracefmt.Publish && e.Dir == tracefmt.In && !e.Has(tracefmt.Refused) {
		v.asked[min(e.QoS, 2)]++
	}
}

func (v *evidence) add(other *evidence) {
	v.seen |= other.seen
	for qos, n := range other.asked {
		v.asked[qos] += n
	}
}

var publishes = tracefmt.SetOf(tracefmt.Publish)

// selected allows for one PUBLISH on the log's last line.
func (v *evidence) selected() bool {
	return v.seen != 0 && v.seen&^publishes == 0 ||
		v.asked[1] > 1 && !v.seen.Has(tracefmt.Puback, tracefmt.Out) ||
		v.asked[2] > 1 && !v.seen.Has(tracefmt.Pubrec, tracefmt.Out) ||
		v.seen.Has(tracefmt.Publish, tracefmt.Out) && v.seen&received == 0
}

// received holds every packet to the broker.
var received = func() (set tracefmt.TypeSet) {
	for t := tracefmt.Connect; t.IsPacket(); t++ {
		set = set.With(t, tracefmt.In)
	}
	return set
}()

// describe is for the evidence of all chunks so far.
func (v *evidence) describe(src *tracefmt.Source) {
	if src.Traits &^= tracefmt.Selective; v.selected() {
		src.Traits |= tracefmt.Selective
	}
}
