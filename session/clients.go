package session

import (
	"hash/maphash"

	"github.com/msgtrace/msgtrace/internal/base/big"
	"github.com/msgtrace/msgtrace/internal/base/names"
	"github.com/msgtrace/msgtrace/tracefmt"
)

// client is the state of one client id in one cluster. It holds no pointers, as
// there can be millions.
type client struct {
	past    uint32 // its place in clientTable.histories
	cluster uint16
	source  tracefmt.SourceID // of its connection
	link    link
	pending bool // a CONNECT awaits its verdict
}

type link uint8

const (
	unseen link = iota
	online
	offline
)

// history is what a client has been through. Those that were only ever seen in
// traffic share one.
type history struct {
	accepted Event         // when its latest connection was accepted
	left     tracefmt.Time // when it last went offline
	peer     peer
	lifetime Setting
	// timer is the deadline under which it waits in the expiry queue of timerOn, or 0.
	timer   tracefmt.Time
	timerOn tracefmt.SourceID
	end     End // of its session, until it connects again

	cleanStart bool // its latest connection had the clean flag
	persistent bool // it was of MQTT 3.1.1 and had not, so the broker has to keep the session
	replaced   bool // a connection was replaced whose end is still to be seen
	turnedAway bool // its latest CONNECT was refused, and it has no other connection
}

// peer is a hash of a connection's address, or 0 if that is unknown.
type peer uint64

var peerSeed = maphash.MakeSeed()

func peerOf(address string) peer {
	if address == "" {
		return 0
	}
	return peer(maphash.String(peerSeed, address))
}

// differs reports whether two addresses are both known, and not the same.
func (p peer) differs(other peer) bool { return p != 0 && other != 0 && p != other }

// clientTable finds clients by their ids.
type clientTable struct {
	// All three are indexed by ID. steady is all that routine traffic reads: one more
	// than the source on which the client is simply connected, or else 0.
	steady  []tracefmt.SourceID
	clients []client
	labels  []label

	histories big.List[history]

	names  names.Dict
	byName []ID // the newest client with that id
	memo   names.Memo[ID]
	remap  names.Remap

	newRows          []int
	newIDs, interned []tracefmt.NameID
}

type label struct {
	name tracefmt.NameID
	twin ID // the same client id in another cluster
}

func newClientTable() clientTable {
	t := clientTable{steady: make([]tracefmt.SourceID, 1), clients: make([]client, 1), labels: make([]label, 1)}
	t.histories.Extend(0)
	t.histories.At(0).lifetime = Unknown
	return t
}

// pastOf returns a client's history, to be read.
func (t *clientTable) pastOf(c *client) *history { return t.histories.At(c.past) }

// edit returns a client's own history.
func (t *clientTable) edit(c *client) *history {
	if c.past == 0 {
		c.past = t.histories.Add()
		t.pastOf(c).lifetime = Unknown
	}
	return t.pastOf(c)
}

// identify sets each row's client. Most are remembered by their id in the batch's
// names. The others are interned together, so that their waits for memory overlap.
func (t *clientTable) identify(b *tracefmt.Batch, sources []source, oneCluster bool, ids []ID) {
	known := t.memo.For(&b.Names)
	t.newRows = t.newRows[:0]
	t.newIDs = t.newIDs[:0]
	for row, name := range b.Client[:len(ids)] {
		ids[row] = known[name]
	}
	if !oneCluster {
		t.forgetTwins(b, sources, ids)
	}
	t.listNew(b.Client, ids)
	if len(t.newRows) == 0 {
		return
	}
	t.interned = t.remap.Append(t.interned[:0], t.newIDs, &b.Names, &t.names)
	t.byName = big.Extend(t.byName, t.names.Len())
	// Most are only new to this batch's names. In a loop of their own those waits overlap too.
	for i, row := range t.newRows {
		ids[row] = t.byName[t.interned[i]]
	}
	for i, row := range t.newRows {
		if ids[row] == 0 || !oneCluster {
			ids[row] = t.lookup(t.interned[i], sources[b.Source[row]].cluster.id)
		}
		known[t.newIDs[i]] = ids[row]
	}
}

// forgetTwins clears the rows whose remembered client is of another cluster.
func (t *clientTable) forgetTwins(b *tracefmt.Batch, sources []source, ids []ID) {
	for row, id := range ids {
		if t.clients[id].cluster != sources[b.Source[row]].cluster.id {
			ids[row] = 0
		}
	}
}

// listNew lists the rows that name a client and have none yet.
func (t *clientTable) listNew(clients []tracefmt.NameID, ids []ID) {
	for row, id := range ids {
		if id == 0 && clients[row] != 0 {
			t.newRows = append(t.newRows, row)
			t.newIDs = append(t.newIDs, clients[row])
		}
	}
}

func (t *clientTable) lookup(name tracefmt.NameID, cluster uint16) ID {
	for id := t.byName[name]; id != 0; id = t.labels[id].twin {
		if t.clients[id].cluster == cluster {
			return id
		}
	}
	t.steady = big.Append(t.steady, 0)
	t.clients = big.Append(t.clients, client{cluster: cluster})
	t.labels = big.Append(t.labels, label{name: name, twin: t.byName[name]})
	t.byName[name] = ID(len(t.clients) - 1)
	return t.byName[name]
}

// refresh brings a client's entry in steady up to date.
func (t *clientTable) refresh(id ID) {
	t.steady[id] = 0
	if c := &t.clients[id]; c.link == online && !c.pending {
		t.steady[id] = c.source + 1
	}
}
