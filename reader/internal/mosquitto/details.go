package mosquitto

import (
	"strings"

	"github.com/msgtrace/msgtrace/reader/internal/brokerlog"
	"github.com/msgtrace/msgtrace/tracefmt"
)

// details holds back a CONNECT, SUBSCRIBE or UNSUBSCRIBE, whose will or filters
// come on the lines that follow it.
type details struct {
	held      tracefmt.Event // its Type is 0 if there is none
	willTopic bool           // the will's topic is next
	filter    string         // the last filter, which the broker repeats
	denied    []string       // the filters that it refused
}

func (p *parser) addOrHold(e *tracefmt.Event) {
	if e.Type == tracefmt.Connect || e.Dir == tracefmt.In && (e.Type == tracefmt.Subscribe || e.Type == tracefmt.Unsubscribe) {
		p.held, *e = *e, p.held
		return
	}
	p.Add(e)
}

// nameBridge gives a bridge's CONNECT, which is logged under its id at the far
// end, the local id that its CONNACK and all its other packets have.
func (p *parser) nameBridge(next *tracefmt.Event) {
	connecting := p.held.Type == tracefmt.Connect && p.held.Dir == tracefmt.Out
	if connecting && next.Type == tracefmt.Connack && next.Dir == tracefmt.In && strings.HasSuffix(next.Client, p.held.Client) {
		p.held.Client = next.Client
	}
}

// release adds the held packet, and a Denied event for each refused filter.
func (p *parser) release() {
	e := &p.held
	if e.Type == 0 {
		return
	}
	p.Add(e)
	for _, filter := range p.denied {
		e.Topic, e.Attrs = filter, e.Attrs[:0]
		brokerlog.State(e, tracefmt.Denied, tracefmt.CauseNotAuthorized, filter+" (denied)")
		p.Add(e)
	}
	e.Type, p.willTopic, p.filter, p.denied = 0, false, "", p.denied[:0]
}

// addDetail reports whether message belongs to the held packet.
func (p *parser) addDetail(message string) bool {
	e, indented := &p.held, p.Current.Indent != ""
	switch {
	case e.Type == 0:
		return false
	case e.Type == tracefmt.Connect:
		return p.addWill(message)
	case p.repeatsFilter(message):
		p.filter = ""
		return true
	case e.Type == tracefmt.Subscribe:
		return p.addSubscription(message)
	case indented || p.namedByNextLine(message):
		p.filter = message
		brokerlog.AddFilter(e, message, -1)
		return true
	}
	return false
}

// namedByNextLine recognises a filter that lost its tab in a paste.
func (p *parser) namedByNextLine(filter string) bool {
	next, _ := p.Peek()
	next, ok := strings.CutSuffix(brokerlog.TrimEnd(next), filter)
	return ok && strings.HasSuffix(next, p.held.Client+" ")
}

// repeatsFilter recognises "<id> [<qos> ]<filter>".
func (p *parser) repeatsFilter(message string) bool {
	rest, ok := strings.CutPrefix(message, p.held.Client)
	return ok && p.filter != "" && strings.HasPrefix(rest, " ") && strings.HasSuffix(rest[1:], p.filter)
}

func (p *parser) addSubscription(message string) bool {
	c := brokerlog.Cursor{Rest: message}
	filter, options := c.UntilLast(" ("), int64(-1)
	denied := c.Take("denied")
	if !denied {
		c.Want("QoS ")
		options = c.Number(2)
	}
	if c.Want(")"); !c.Done() {
		return false
	}
	if p.filter = filter; denied {
		p.denied = append(p.denied, filter)
	}
	brokerlog.AddFilter(&p.held, filter, options)
	return true
}

func (p *parser) addWill(message string) bool {
	e, c := &p.held, brokerlog.Cursor{Rest: message}
	if p.willTopic {
		p.willTopic, e.Attrs = false, e.Attrs.AddText(tracefmt.KeyWillTopic, message)
		return true
	}
	if !c.Take("Will message specified (") {
		return message == "No will message specified."
	}
	size := c.Number(brokerlog.MaxSize)
	c.Want(" bytes) (r")
	retain := c.Number(1)
	c.Want(", q")
	qos := c.Number(2)
	if p.willTopic = !c.Bad; p.willTopic {
		e.Attrs = e.Attrs.AddNum(tracefmt.KeyWillQoS, qos).AddNum(tracefmt.KeyWillRetain, retain).AddNum(tracefmt.KeyWillSize, size)
	}
	return p.willTopic
}
