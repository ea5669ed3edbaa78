package observe

import (
	"github.com/msgtrace/msgtrace/evidence"
	"github.com/msgtrace/msgtrace/internal/base/big"
	"github.com/msgtrace/msgtrace/session"
)

// clientConnections are those of one client that are not yet reported.
type clientConnections struct {
	// previous is kept because a node's last lines about it can come late.
	previous, current *Connection
	requested         *Connection // a CONNECT that awaits its verdict
	disordered        bool
}

// In a fleet of more than smallFleet, only the latest unpackedClients keep their connections
// ready for use. The others' are packed into a quarter of the room, since most just stay connected.
// Those that come back are likely to do so again, and are left unpacked up to a largeFleet.
const smallFleet, largeFleet, unpackedClients = 1 << 12, 1 << 16, 1 << 10

// connectionStore holds the connections of each client that has had more than routine traffic.
type connectionStore struct {
	stored   big.List[storedClient] // by session
	order    []session.ID           // of the unpacked ones, the oldest first
	returned []session.ID           // unpacked ones that are not in order
	// peeked has the connections of the packed client peekedAt, unless that is 0.
	peeked   clientConnections
	peekedAt session.ID

	packer       packer
	spare        big.Spares[Connection]
	spareClients big.Spares[clientConnections]
}

// storedClient has a client's connections in one of two forms, or has none.
type storedClient struct {
	unpacked *clientConnections
	packed   string
}

func (s *connectionStore) storedAt(id session.ID) *storedClient {
	s.stored.Extend(int(id))
	return s.stored.At(uint32(id))
}

// client returns a client's connections, to be changed until the next change of session.
func (c *Connections) client(id session.ID) *clientConnections {
	stored := c.storedAt(id)
	if stored.unpacked != nil {
		return stored.unpacked
	}
	client := c.spareClients.Get()
	list := &c.order
	if stored.packed != "" {
		c.unpack(client, id)
		list = &c.returned
	}
	*list = append(*list, id)
	*stored = storedClient{unpacked: client}
	if c.peekedAt == id {
		c.peekedAt = 0
	}
	return client
}

// peek returns a client's connections to be read until the next call, or nil if it has none.
func (c *Connections) peek(id session.ID) *clientConnections {
	if id == 0 && c.stored.Len() == 0 || int(id) > c.stored.Len() {
		return nil
	}
	if stored := c.storedAt(id); stored.packed == "" {
		return stored.unpacked
	}
	if c.peekedAt != id || id == 0 {
		c.recycle(&c.peeked)
		c.unpack(&c.peeked, id)
		c.peekedAt = id
	}
	return &c.peeked
}

func (c *Connections) unpack(client *clientConnections, id session.ID) {
	c.packer.open(c.storedAt(id).packed)
	c.packer.client(client, &c.spare)
	for _, conn := range [...]*Connection{client.previous, client.current, client.requested} {
		if conn != nil {
			conn.Session, conn.Client, conn.Node = id, c.Client(id), c.sources[conn.Source].Node
		}
	}
	if c.ended {
		c.endIfOpen(client.current)
	}
}

func (c *Connections) recycle(client *clientConnections) {
	c.spare.Put(client.previous)
	c.spare.Put(client.current)
	c.spare.Put(client.requested)
	*client = clientConnections{}
}

// packOldest packs all but the latest unpackedClients of a large fleet.
func (c *Connections) packOldest() {
	if c.stored.Len() <= smallFleet {
		return
	}
	if len(c.returned) > 0 && c.stored.Len() > largeFleet {
		c.order = append(c.order, c.returned...)
		c.returned = c.returned[:0]
	}
	for ; len(c.order) > unpackedClients; c.order = c.order[1:] {
		stored := c.storedAt(c.order[0])
		client := stored.unpacked
		if client.previous != nil && client.previous.Certainty == evidence.Stated {
			c.report(client.previous, client.current) // no later line can add to it
			c.spare.Put(client.previous)
			client.previous = nil
		}
		c.packer.begin()
		c.packer.client(client, nil)
		*stored = storedClient{packed: c.packer.end()}
		c.recycle(client)
		c.spareClients.Put(client)
	}
}
