package flow

import (
	"github.com/msgtrace/msgtrace/internal/big"
	"github.com/msgtrace/msgtrace/tracefmt"
)

// sessionTable finds sessions by their client ids.
type sessionTable struct {
	all      []session
	labels   []label // by session
	stories  []story
	attempts map[SessionID]attempt

	names tracefmt.Dict
	first []SessionID // by name
	memo  tracefmt.Memo[SessionID]
	remap tracefmt.Remap

	strangers, interned []tracefmt.NameID
}

type label struct {
	name tracefmt.NameID
	twin SessionID // the same client id in another cluster
}

func newSessionTable() sessionTable {
	return sessionTable{
		all: make([]session, 1), labels: make([]label, 1), stories: []story{{expiry: -1}},
		attempts: map[SessionID]attempt{},
	}
}

// identify gives the events, which are the rows from lo on, their sessions.
func (t *sessionTable) identify(b *tracefmt.Batch, lo int, sources []source, events []event) {
	known, clients := t.memo.For(&b.Names), b.Client[lo:]
	if t.recognise(events, clients, known, sources) {
		return
	}
	t.strangers = t.strangers[:0]
	for i := range events {
		if e, client := &events[i], clients[i]; client != 0 && t.all[e.Session].cluster != sources[e.source].clusterID {
			e.Session, t.strangers = 0, append(t.strangers, client)
		}
	}
	t.interned = t.remap.Append(t.interned[:0], t.strangers, &b.Names, &t.names)
	t.first = big.Grow(t.first, t.names.Len()-len(t.first))[:t.names.Len()]
	names := t.interned
	for i := range events {
		if e, client := &events[i], clients[i]; e.Session == 0 && client != 0 {
			id := t.lookup(names[0], sources[e.source].clusterID)
			e.Session, known[client], names = id, id, names[1:]
		}
	}
}

// recognise gives each event its client's last session, and reports whether all were right.
//
//go:noinline
func (t *sessionTable) recognise(events []event, clients []tracefmt.NameID, known []SessionID, sources []source) bool {
	var room [stride]SessionID
	ids, all := room[:len(events)], t.all
	for i, client := range clients[:len(ids)] {
		ids[i] = known[client]
	}
	var clusters [stride]uint16
	for i, id := range ids {
		clusters[i] = all[id].cluster
	}
	var wrong uint16
	for i, id := range ids {
		events[i].Step = Step{Session: id}
		wrong |= clusters[i] ^ sources[events[i].source].clusterID
	}
	return wrong == 0
}

func (t *sessionTable) lookup(name tracefmt.NameID, cluster uint16) SessionID {
	for id := t.first[name]; id != 0; id = t.labels[id].twin {
		if t.all[id].cluster == cluster {
			return id
		}
	}
	t.all, t.labels = big.Append(t.all, session{cluster: cluster}), big.Append(t.labels, label{name, t.first[name]})
	t.first[name] = SessionID(len(t.all) - 1)
	return t.first[name]
}
