package rocketmq

import (
	"cmp"
	"strconv"
	"strings"
	"time"

	"github.com/msgtrace/msgtrace/tracefmt"
)

// stored is what a broker keeps with each message, in a commit log or a dump.
type stored struct {
	topic       string
	time        int64 // milliseconds
	bornHost    string
	storeHost   string
	offset      int64
	queue       int64
	queueOffset int64
	retries     int64
	size        int64
	properties
}

type properties struct {
	id, originID          string
	tags, keys            string
	realTopic, retryTopic string
	delayLevel, dueMillis string
	popped                bool
}

func (p *properties) set(name, value string) {
	switch name {
	case "UNIQ_KEY":
		p.id = value
	case "ORIGIN_MESSAGE_ID":
		p.originID = value
	case "TAGS":
		p.tags = value
	case "KEYS":
		p.keys = value
	case "REAL_TOPIC":
		p.realTopic = value
	case "RETRY_TOPIC":
		p.retryTopic = value
	case "DELAY":
		p.delayLevel = value
	case "TIMER_OUT_MS":
		p.dueMillis = value
	case "1ST_POP_TIME":
		p.popped = true
	}
}

func isTraceTopic(topic string) bool {
	return topic == "RMQ_SYS_TRACE_TOPIC" || strings.HasPrefix(topic, "rmq_sys_TRACE_DATA_")
}

// delayLevels is the broker's default messageDelayLevel.
var delayLevels = [...]time.Duration{
	time.Second, 5 * time.Second, 10 * time.Second, 30 * time.Second,
	time.Minute, 2 * time.Minute, 3 * time.Minute, 4 * time.Minute, 5 * time.Minute, 6 * time.Minute,
	7 * time.Minute, 8 * time.Minute, 9 * time.Minute, 10 * time.Minute, 20 * time.Minute, 30 * time.Minute,
	time.Hour, 2 * time.Hour,
}

// delay returns how long a waiting message is held, or 0 if that is unknown.
func (m *stored) delay() time.Duration {
	if due, err := strconv.ParseInt(m.dueMillis, 10, 64); err == nil {
		d, _ := millis(due).Since(millis(m.time))
		return d
	}
	if level, err := strconv.Atoi(m.delayLevel); err == nil && level > 0 {
		return delayLevels[min(level, len(delayLevels))-1]
	}
	return 0
}

// place works out, from the broker's own topics, what a copy is for. REAL_TOPIC
// stays on later copies, so it counts only where the message is waiting.
func (m *stored) place() (store tracefmt.Store, topic, group string) {
	topic = m.topic
	switch topic {
	case "SCHEDULE_TOPIC_XXXX", "rmq_sys_wheel_timer":
		store, topic = tracefmt.StoreDelayed, m.realTopic
	case "RMQ_SYS_TRANS_HALF_TOPIC":
		store, topic = tracefmt.StoreHalf, m.realTopic
	case "TRANS_CHECK_MAX_TIME_TOPIC":
		store, topic = tracefmt.StoreDiscarded, m.realTopic
	}
	if group, ok := strings.CutPrefix(topic, "%DLQ%"); ok {
		return cmp.Or(store, tracefmt.StoreDeadLetter), m.retryTopic, group
	}
	group, ok := strings.CutPrefix(topic, "%RETRY%")
	if !ok {
		return store, topic, ""
	}
	// In pop mode the topic follows the group. An underscore may also be the group's own.
	group, _, _ = strings.Cut(group, "+")
	if m.popped {
		group = strings.TrimSuffix(group, "_"+m.retryTopic)
	}
	return cmp.Or(store, tracefmt.StoreRetry), m.retryTopic, group
}

// withoutNamespace names a topic or group as the clients do in their records.
func withoutNamespace(name string) string {
	return name[strings.IndexByte(name, '%')+1:]
}

// stored emits a message that is not a trace, unless it is the broker's own bookkeeping.
func (p *parser) stored(m *stored) {
	store, topic, group := m.place()
	id := cmp.Or(m.id, m.originID)
	if id == "" || strings.HasPrefix(topic, "RMQ_SYS_") || strings.HasPrefix(topic, "rmq_sys_") {
		return
	}
	a := p.event.Attrs[:0].AddText(tracefmt.KeyMessageID, id).AddNum(tracefmt.KeyStore, int64(store))
	a = addText(addText(a, tracefmt.KeyTags, m.tags), tracefmt.KeyKeys, m.keys)
	a = a.AddNum(tracefmt.KeyOffset, m.offset).AddNum(tracefmt.KeyQueue, m.queue).AddNum(tracefmt.KeyQueueOffset, m.queueOffset)
	a = a.AddNum(tracefmt.KeySize, m.size)
	if m.retries > 0 {
		a = a.AddNum(tracefmt.KeyRetry, m.retries)
	}
	if store == tracefmt.StoreDelayed {
		if d := m.delay(); d > 0 {
			a = a.AddNum(tracefmt.KeyDelay, int64(d))
		}
	}
	p.event = tracefmt.Event{
		Time: millis(m.time), Head: tracefmt.Head{Type: tracefmt.Stored}, Pos: p.pos(),
		Client: m.bornHost, Peer: m.storeHost, Topic: withoutNamespace(topic), Group: withoutNamespace(group), Attrs: a,
	}
	p.out.Add(&p.event)
}
