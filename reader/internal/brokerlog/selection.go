package brokerlog

import "github.com/msgtrace/msgtrace/tracefmt"

// evidence tells a log that was put through grep from a whole one.
type evidence struct {
	seen  tracefmt.TypeSet // packets
	asked [3]int           // received PUBLISH packets, by QoS
}

func (v *evidence) observe(e *tracefmt.Event) {
	if !e.Type.IsPacket() {
		return
	}
	if v.seen = v.seen.With(e.Type, e.Dir); e.Type == tracefmt.Publish && e.Dir == tracefmt.In && !e.Has(tracefmt.Refused) {
		v.asked[min(e.QoS, 2)]++
	}
}

// take moves other's evidence into v.
func (v *evidence) take(other *evidence) {
	v.seen |= other.seen
	for qos, n := range other.asked {
		v.asked[qos] += n
	}
	*other = evidence{}
}

// selected reports whether lines must have been left out. One PUBLISH may lack
// its answer for being on the last line.
func (v *evidence) selected(answersAtOnce bool) bool {
	var received bool
	for t := range v.seen.Types() {
		received = received || v.seen.Has(t, tracefmt.In)
	}
	unanswered := v.asked[1] > 1 && !v.seen.Has(tracefmt.Puback, tracefmt.Out) || v.asked[2] > 1 && !v.seen.Has(tracefmt.Pubrec, tracefmt.Out)
	return v.seen != 0 && (v.seen&^tracefmt.SetOf(tracefmt.Publish) == 0 || !received || unanswered && answersAtOnce)
}
