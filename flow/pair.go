package flow

import (
	"math"

	"github.com/msgtrace/msgtrace/tracefmt"
)

// publish starts a flow, or counts a resend of an open one.
func (t *Tracker) publish(e *event, s *session) {
	if e.Dir == 0 || e.QoS > 2 {
		return
	}
	e.Flow, e.Role = t.event, Starts
	if e.QoS == 0 || e.Session == 0 {
		t.unanswerable(e)
		return
	}
	if !e.Has(tracefmt.HasID) {
		t.renumber(e, t.inventID(e))
	}
	if i, o := t.find(e); o != nil && t.meet(e, i, o, s) {
		return
	}
	i, o := t.begin(e, s)
	if s.story != 0 || e.Flags&(tracefmt.HasID|tracefmt.Dup|tracefmt.Refused) != tracefmt.HasID {
		t.qualify(e, i, o, s)
	}
	e.Depth = s.depthOf(e.flow)
}

// qualify draws what follows for a new flow from its flags and its session's story.
func (t *Tracker) qualify(e *event, i slot, o *open, s *session) {
	if !e.Has(tracefmt.HasID) {
		o.state |= inferred
	}
	if e.Has(tracefmt.Refused) {
		o.state |= refused
	}
	t.inherit(e, o, s)
	if e.Has(tracefmt.Dup) {
		t.sequel(e.source, s)
	}
	if s.link == offline && !s.pending && t.storyOf(s).expiry == 0 {
		t.endFlow(i, o, s)
	}
}

// inherit gives a flow that has just taken a step what its session's story means for it.
func (t *Tracker) inherit(e *event, o *open, s *session) {
	if o.offline = t.offlineAt(s, t.now); t.overtaken(e.source, s) {
		o.state |= blind
	}
}

func (t *Tracker) renumber(e *event, packetID uint16) {
	e.PacketID = packetID
	e.hash = e.key().hash(t.mix)
}

// unanswerable reports a PUBLISH that nothing can acknowledge: QoS 0, or one
// that the source does not tie to a client.
func (t *Tracker) unanswerable(e *event) {
	var o open
	t.describe(&o, e)
	switch {
	case e.QoS == 0:
		o.packetID = 0
		t.emit(&o, NoOutcome, 0)
	case e.Has(tracefmt.Refused):
		t.emit(&o, Rejected, 0)
	default:
		t.sources[e.source].cluster.anonymous = true
		t.emit(&o, Unobserved, 0)
	}
}

// meet settles a PUBLISH whose packet id is taken. It reports true for a resend;
// otherwise the older flow has made way.
func (t *Tracker) meet(e *event, i slot, o *open, s *session) bool {
	switch dup := e.Has(tracefmt.Dup) && e.QoS == o.qos; {
	case dup && o.is(partial):
		o.state |= reported // the flow's PUBLISH is in the trace after all
	case dup && !o.is(ended|reported) && t.mayBeOn(o, e.topic):
		o.state &^= doubted | stranded
		o.resends = max(o.resends, o.resends+1)
		e.Step = Step{o.id, e.Session, s.depthOf(o.dir), Resends, o.mark}
		return true
	case t.tied(e.source, o), t.overtaken(e.source, s):
		o.state |= blind // the clocks may have put its answer after this
	case o.is(live) && !o.is(partial|refused|doubted|stranded|inferred):
		o.state |= reused
		e.Role = Reuses
	}
	t.drop(i, o, s)
	return false
}

// tied reports whether an event is on another node than a flow's last step, and so
// soon after it that the clocks cannot tell what lay between.
func (t *Tracker) tied(source tracefmt.SourceID, o *open) bool {
	since, timed := t.now.Since(o.last)
	return source != o.stepSource && timed && since <= max(t.declared[source].Resolution, t.declared[o.stepSource].Resolution)
}

// sequel notes that a source shows a flow's resend or acknowledgement, but not its beginning.
func (t *Tracker) sequel(source tracefmt.SourceID, s *session) {
	past := t.edit(s)
	past.sequelAt, past.sequelOn, past.hasSequel = t.now, source, t.now.Known()
}

// overtaken reports whether a source's lines may come after their own sequel. They do
// if the client has left it for a node whose clock is behind.
func (t *Tracker) overtaken(source tracefmt.SourceID, s *session) bool {
	past := t.storyOf(s)
	return past.hasSequel && past.sequelOn != source && t.now <= past.sequelAt.Add(lingerTime)
}

// begin opens a flow that holds e's packet id.
func (t *Tracker) begin(e *event, s *session) (slot, *open) {
	i, o := t.add()
	t.describe(o, e)
	t.put(i, o)
	t.enlist(i, o, s)
	return i, o
}

func (t *Tracker) describe(o *open, e *event) {
	o.id, o.progress, o.session, o.mark = t.event, t.event, e.Session, e.Mark
	o.start, o.last, o.received, o.released = e.now, e.now, tracefmt.NoTime, tracefmt.NoTime
	o.source, o.stepSource, o.pos, o.topic, o.hash = e.source, e.source, e.pos, e.topic, e.hash
	o.dir, o.qos, o.packetID, o.step = e.flow, e.QoS, e.PacketID, tracefmt.Publish
	o.offline, o.resends, o.reason = 0, 0, 0
}

// acknowledge takes a flow of the given QoS one step on.
func (t *Tracker) acknowledge(e *event, qos uint8, s *session) {
	if e.Dir == 0 || e.Session == 0 {
		return
	}
	if e.QoS = qos; !e.Has(tracefmt.HasID) {
		src := &t.sources[e.source]
		if t.renumber(e, t.oldestAwaiting(e, src)); e.PacketID == 0 && src.cluster.anonymous {
			return
		}
	}
	i, o := t.find(e)
	if o != nil && o.is(ended) && !t.fromOldConnection(e, s, o) {
		t.drop(i, o, s)
		o = nil
	}
	if o == nil || o.qos != e.QoS {
		t.orphan(e, i, o, s)
	} else {
		t.advance(e, i, o, s)
	}
	e.Depth = s.depthOf(e.flow)
}

// orphan counts, once, a flow whose PUBLISH is not in the trace. taken is the
// flow of another QoS that holds the packet id, if any.
func (t *Tracker) orphan(e *event, i slot, taken *open, s *session) {
	e.Role = Orphan
	t.sequel(e.source, s)
	if taken != nil && taken.is(reported|partial) {
		t.drop(i, taken, s)
		taken = nil
	}
	if taken != nil {
		if e.Type == tracefmt.Puback || e.Type == tracefmt.Pubcomp {
			o := open{state: partial}
			t.describe(&o, e)
			o.step, o.topic, e.Flow = e.Type, 0, o.id
			t.emit(&o, NoOutcome, 0)
		}
		return
	}
	i, o := t.begin(e, s)
	o.state |= partial
	if e.Type == tracefmt.Pubrel && s.resumed && e.PacketID != 0 && s.lastDone[e.flow-1] == e.PacketID {
		o.state |= reported // the first PUBCOMP was lost with the last connection
	}
	t.advance(e, i, o, s)
}

func (t *Tracker) advance(e *event, i slot, o *open, s *session) {
	e.Flow, e.Mark, e.Role = o.id, o.mark, Repeats
	if o.is(reported) {
		if e.Type == tracefmt.Pubcomp && o.resends == 0 {
			t.drop(i, o, s)
		}
		return
	}
	o.state &^= doubted | stranded
	failed := e.Reason >= 0x80 && e.Has(tracefmt.HasReason)
	if failed {
		o.reason, o.state = e.Reason, o.state|refused
	} else if e.Type <= o.step {
		return
	} else if o.step == tracefmt.Publish {
		o.reason = e.Reason
	}
	o.step, o.stepSource, o.last, o.progress = e.Type, e.source, e.now, t.event
	o.state &^= blind | noCode
	e.Role = Ends
	switch e.Type {
	case tracefmt.Pubrec:
		if o.received = e.now; !e.Has(tracefmt.HasReason) && (s.version == 5 || s.version == 0) {
			o.state |= noCode
		}
		if !failed {
			e.Role = Advances
		}
	case tracefmt.Pubrel:
		o.released, e.Role = e.now, Advances
	}
	final := e.Role == Ends
	if o.is(partial) {
		e.Role = Orphan
	}
	if final {
		t.conclude(i, o, s)
	} else if s.story != 0 {
		t.inherit(e, o, s)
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
func (t *Tracker) inventID(e *event) uint16 {
	counter := keyOf(e.Session, e.Dir, 0)
	if t.queues[counter] == nil {
		t.queues[counter] = []uint16{0}
	}
	id := &t.queues[counter][0]
	*id = *id%math.MaxUint16 + 1
	next, _ := awaited(e.Dir, e.QoS, tracefmt.Publish)
	queue := keyOf(e.Session, e.Dir, uint16(next))
	t.queues[queue] = append(t.queues[queue], *id)
	return *id
}

// oldestAwaiting returns the invented id of the oldest flow that e can answer,
// or 0. A step that the source does not show is passed over.
func (t *Tracker) oldestAwaiting(e *event, src *source) uint16 {
	for step := e.Type; ; step-- {
		queue := keyOf(e.Session, e.flow, uint16(step))
		if ids := t.queues[queue]; len(ids) > 0 {
			t.queues[queue] = ids[1:]
			if e.Type == tracefmt.Pubrel || e.Type == tracefmt.Pubrec && !e.Failed() {
				next := keyOf(e.Session, e.flow, uint16(e.Type+1))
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
