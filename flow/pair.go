package flow

import (
	"math"

	"github.com/msgtrace/msgtrace/tracefmt"
)

// publish starts a flow, or counts a resend of an open one.
func (t *Tracker) publish(row int, h *tracefmt.Head, src *source, s *session, step *Step) {
	if h.Dir == 0 || h.QoS > 2 {
		return
	}
	step.Flow, step.Role = t.event, Starts
	if h.QoS == 0 || step.Session == 0 {
		t.unanswerable(row, h, src, step)
		return
	}
	var state state
	if !h.Has(tracefmt.HasID) {
		h.PacketID, state = t.inventID(step.Session, h), inferred
	}
	k := keyOf(step.Session, h.Dir, h.PacketID)
	if i := t.find(k); i != 0 && t.meet(row, h, i, s, step) {
		return
	}
	i, o := t.begin(row, h, h.Dir, s, step)
	if o.state |= state; t.overtaken(o.source, s) {
		o.state |= blind
	}
	if h.Has(tracefmt.Dup) {
		t.sequel(o.source, s)
	}
	if h.Has(tracefmt.Refused) {
		o.state |= refused
	}
	t.put(k, i)
	t.enlist(i, o, s)
	if s.link == offline && !s.pending && s.expiry == 0 {
		t.endFlow(i, o, s)
	}
	step.Depth = s.depthOf(h.Dir)
}

// unanswerable reports a PUBLISH that nothing can acknowledge: QoS 0, or one
// that the source does not tie to a client.
func (t *Tracker) unanswerable(row int, h *tracefmt.Head, src *source, step *Step) {
	o := open{topic: t.batch.Topic[row]}
	t.describe(&o, row, h, h.Dir, step)
	switch {
	case h.QoS == 0:
		o.packetID = 0
		t.emit(&o, NoOutcome, 0)
	case h.Has(tracefmt.Refused):
		t.emit(&o, Rejected, 0)
	default:
		src.cluster.anonymous = true
		t.emit(&o, Unobserved, 0)
	}
}

// meet settles a PUBLISH whose packet id is taken. It reports true for a resend;
// otherwise the older flow has made way.
func (t *Tracker) meet(row int, h *tracefmt.Head, i slot, s *session, step *Step) bool {
	o := t.at(i)
	dup := h.Has(tracefmt.Dup) && h.QoS == o.qos
	switch topic := t.names.Get(t.batch.Topic[row]); {
	case dup && o.is(partial):
		o.state |= reported // the flow's PUBLISH is in the trace after all
	case dup && !o.is(ended|reported) && (topic == t.topic(o) || topic == "" || t.topic(o) == ""):
		o.state &^= doubted | stranded
		o.resends = max(o.resends, o.resends+1)
		*step = Step{o.id, step.Session, s.depthOf(o.dir), Resends, o.mark}
		return true
	case t.tied(row, o), t.overtaken(t.batch.Source[row], s):
		o.state |= blind // the clocks may have put its answer after this
	case o.is(live) && !o.is(partial|refused|doubted|stranded|inferred):
		o.state |= reused
		step.Role = Reuses
	}
	t.drop(i, o, s)
	return false
}

// tied reports whether an event is on another node than a flow's last step, and so
// soon after it that the clocks cannot tell what lay between.
func (t *Tracker) tied(row int, o *open) bool {
	source := t.batch.Source[row]
	since, timed := t.now.Since(o.last)
	return source != o.stepSource && timed && since <= max(t.declared[source].Resolution, t.declared[o.stepSource].Resolution)
}

// sequel notes that a source shows a flow's resend or acknowledgement, but not its beginning.
func (t *Tracker) sequel(source tracefmt.SourceID, s *session) {
	s.sequelAt, s.sequelOn, s.hasSequel = t.now, source, t.now.Known()
}

// overtaken reports whether a source's lines may come after their own sequel. They do
// if the client has left it for a node whose clock is behind.
func (t *Tracker) overtaken(source tracefmt.SourceID, s *session) bool {
	return s.hasSequel && s.sequelOn != source && t.now <= s.sequelAt.Add(lingerTime)
}

func (t *Tracker) begin(row int, h *tracefmt.Head, dir tracefmt.Direction, s *session, step *Step) (slot, *open) {
	i, o := t.add(t.batch.Topic[row])
	t.describe(o, row, h, dir, step)
	o.offline = s.offlineAt(t.now)
	return i, o
}

func (t *Tracker) describe(o *open, row int, h *tracefmt.Head, dir tracefmt.Direction, step *Step) {
	o.id, o.progress, o.session, o.mark = t.event, t.event, step.Session, step.Mark
	o.start, o.last, o.received, o.released = t.now, t.now, tracefmt.NoTime, tracefmt.NoTime
	o.source, o.stepSource, o.pos = t.batch.Source[row], t.batch.Source[row], t.batch.Pos[row]
	o.dir, o.qos, o.packetID, o.step = dir, h.QoS, h.PacketID, tracefmt.Publish
}

// acknowledge takes a flow one step on.
func (t *Tracker) acknowledge(row int, h *tracefmt.Head, src *source, s *session, step *Step) {
	if h.Dir == 0 {
		return
	}
	dir := h.Dir.Reverse()
	if h.QoS = 2; h.Type == tracefmt.Puback {
		h.QoS = 1
	} else if h.Type == tracefmt.Pubrel {
		dir = h.Dir
	}
	if h.Has(tracefmt.HasReason) {
		src.codes = true
	}
	if !h.Has(tracefmt.HasID) {
		if h.PacketID = t.oldestAwaiting(step.Session, dir, h, src); h.PacketID == 0 && src.cluster.anonymous {
			return
		}
	}
	i := t.find(keyOf(step.Session, dir, h.PacketID))
	if i != 0 && t.at(i).is(ended) && !t.fromOldConnection(row, s, t.at(i)) {
		t.drop(i, t.at(i), s)
		i = 0
	}
	if i == 0 || t.at(i).qos != h.QoS {
		t.orphan(row, h, dir, i, s, step)
	} else {
		t.advance(i, h, s, step)
	}
	step.Depth = s.depthOf(dir)
}

// orphan counts, once, a flow whose PUBLISH is not in the trace. taken is the
// flow of another QoS that holds the packet id, if any.
func (t *Tracker) orphan(row int, h *tracefmt.Head, dir tracefmt.Direction, taken slot, s *session, step *Step) {
	step.Role = Orphan
	t.sequel(t.batch.Source[row], s)
	if taken != 0 && t.at(taken).is(reported|partial) {
		t.drop(taken, t.at(taken), s)
		taken = 0
	}
	if taken != 0 {
		if h.Type == tracefmt.Puback || h.Type == tracefmt.Pubcomp {
			o := open{state: partial}
			t.describe(&o, row, h, dir, step)
			o.step, step.Flow = h.Type, o.id
			t.emit(&o, NoOutcome, 0)
		}
		return
	}
	i, o := t.begin(row, h, dir, s, step)
	o.state |= partial
	if h.Type == tracefmt.Pubrel && s.resumed && h.PacketID != 0 && s.lastDone[dir-1] == h.PacketID {
		o.state |= reported // the first PUBCOMP was lost with the last connection
	}
	t.put(o.key(), i)
	t.enlist(i, o, s)
	t.advance(i, h, s, step)
}

func (t *Tracker) advance(i slot, h *tracefmt.Head, s *session, step *Step) {
	o := t.at(i)
	step.Flow, step.Mark, step.Role = o.id, o.mark, Repeats
	if o.is(reported) {
		if h.Type == tracefmt.Pubcomp && o.resends == 0 {
			t.drop(i, o, s)
		}
		return
	}
	o.state &^= doubted | stranded
	if h.Type <= o.step && !h.Failed() {
		return
	}
	t.record(o, h, s)
	final := h.Type == tracefmt.Puback || h.Type == tracefmt.Pubcomp || h.Type == tracefmt.Pubrec && h.Failed()
	switch {
	case o.is(partial):
		step.Role = Orphan
	case final:
		step.Role = Ends
	default:
		step.Role = Advances
	}
	if final {
		t.conclude(i, o, s)
	}
}

func (t *Tracker) record(o *open, h *tracefmt.Head, s *session) {
	if h.Failed() || o.step == tracefmt.Publish {
		o.reason = h.Reason
	}
	if h.Failed() {
		o.state |= refused
	}
	o.step, o.last, o.progress, o.offline = h.Type, t.now, t.event, s.offlineAt(t.now)
	o.state &^= blind | noCode
	if o.stepSource = t.batch.Source[t.event-t.first]; t.overtaken(o.stepSource, s) {
		o.state |= blind
	}
	switch h.Type {
	case tracefmt.Pubrec:
		if o.received = t.now; !h.Has(tracefmt.HasReason) && (s.version == 5 || s.version == 0) {
			o.state |= noCode
		}
	case tracefmt.Pubrel:
		o.released = t.now
	}
}

// conclude reports a flow that got its final acknowledgement.
func (t *Tracker) conclude(i slot, o *open, s *session) {
	outcome := Complete
	if o.is(refused) {
		outcome = Rejected
	}
	t.emit(o, outcome, 0)
	if o.step == tracefmt.Pubcomp && !o.is(partial) {
		s.lastDone[o.dir-1], s.resumed = o.packetID, false
	}
	o.state |= reported
	// Each resend may be answered too, and an MQTT 3 client, which never sees the
	// code that the broker logs, goes on to PUBREL.
	if !o.is(inferred) && (o.resends > 0 || o.step == tracefmt.Pubrec && s.version != 5) {
		t.linger(i, o, s)
		return
	}
	t.drop(i, o, s)
}

// inventID numbers a PUBLISH that has no packet id, and queues it for pairing by order.
func (t *Tracker) inventID(session SessionID, h *tracefmt.Head) uint16 {
	counter := keyOf(session, h.Dir, 0)
	if t.queues[counter] == nil {
		t.queues[counter] = []uint16{0}
	}
	id := &t.queues[counter][0]
	*id = *id%math.MaxUint16 + 1
	next, _ := awaited(h.Dir, h.QoS, tracefmt.Publish)
	queue := keyOf(session, h.Dir, uint16(next))
	t.queues[queue] = append(t.queues[queue], *id)
	return *id
}

// oldestAwaiting returns the invented id of the oldest flow that h can answer,
// or 0. A step that the source does not show is passed over.
func (t *Tracker) oldestAwaiting(session SessionID, dir tracefmt.Direction, h *tracefmt.Head, src *source) uint16 {
	for step := h.Type; ; step-- {
		queue := keyOf(session, dir, uint16(step))
		if ids := t.queues[queue]; len(ids) > 0 {
			t.queues[queue] = ids[1:]
			if h.Type == tracefmt.Pubrel || h.Type == tracefmt.Pubrec && !h.Failed() {
				next := keyOf(session, dir, uint16(h.Type+1))
				t.queues[next] = append(t.queues[next], ids[0])
			}
			return ids[0]
		}
		if step <= tracefmt.Pubrec || src.seen&tracefmt.SetOf(step-1) != 0 {
			return 0
		}
	}
}

// forgetOrder restarts pairing by order, as a new connection may resend anything.
func (t *Tracker) forgetOrder(session SessionID) {
	for step := tracefmt.Puback; step <= tracefmt.Pubcomp && len(t.queues) > 0; step++ {
		delete(t.queues, keyOf(session, tracefmt.In, uint16(step)))
		delete(t.queues, keyOf(session, tracefmt.Out, uint16(step)))
	}
}
