package analyze

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/msgtrace/msgtrace/flow"
	"github.com/msgtrace/msgtrace/table"
	"github.com/msgtrace/msgtrace/tracefmt"
)

// Client is what the selected events show of one MQTT client id in one cluster.
type Client struct {
	ID          string
	Events      int64
	First, Last tracefmt.Time
	// Sent and Received are the PUBLISH packets from and to the client.
	Sent, Received Volume
	// Failed counts its rejected, stalled and abandoned flows.
	Failed int64
	// Connections counts those that began in the trace, and Refused the attempts that failed.
	Connections, Refused int64
	// Latest is its latest connection, or nil if the trace has only messages and pings.
	Latest *Connection
	// Subscriptions are the filters that it was seen to subscribe to, and still holds.
	Subscriptions []string
	Nodes         []string

	source tracefmt.SourceID // of its latest event
}

// Volume counts PUBLISH packets.
type Volume struct {
	Messages int64
	// Bytes adds up the payloads of the Sized messages, whose size the source tells.
	Bytes, Sized int64
	// Inflight is the most flows that were open at once.
	Inflight int64
}

// Clients is an Observer that sums up each MQTT client.
type Clients struct {
	Connections
	all []*Client // by session
}

// NewClients returns an empty Clients.
func NewClients() *Clients {
	c := new(Clients)
	c.onFlow = append(c.onFlow, func(f *flow.Flow) {
		if f.Outcome.Failed() {
			c.client(f.Session).Failed++
		}
	})
	c.OnConnection(func(conn, _ *Connection) {
		client := c.client(conn.Session)
		switch {
		case conn.Ending == TurnedAway && conn.selected:
			client.Refused++
		case conn.event != 0 && conn.selected:
			client.Connections++
		}
		if client.Latest == nil || conn.Ending != TurnedAway || client.Latest.Ending == TurnedAway {
			client.Latest = conn
		}
	})
	return c
}

func (c *Clients) client(id flow.SessionID) *Client {
	for int(id) >= len(c.all) {
		c.all = append(c.all, nil)
	}
	if c.all[id] == nil {
		c.all[id] = new(Client)
	}
	return c.all[id]
}

// Events implements Observer.
func (c *Clients) Events(v *View) {
	c.Connections.Events(v)
	for _, row := range v.Selected {
		h, step := v.Head[row], &v.Steps[row]
		if step.Session == 0 || h.Type.IsRecord() {
			continue
		}
		client := c.client(step.Session)
		if source := v.Source[row]; client.Events == 0 || client.source != source {
			if client.source = source; !slices.Contains(client.Nodes, v.Sources[source].Node) {
				client.Nodes = append(client.Nodes, v.Sources[source].Node)
			}
		}
		if client.Events++; client.Events == 1 {
			client.ID, client.First, client.Last = c.name(step.Session), v.Time[row], v.Time[row]
		}
		client.Last = max(client.Last, v.Time[row])
		if h.Type == tracefmt.Publish {
			volume := &client.Sent
			if h.Dir == tracefmt.Out {
				volume = &client.Received
			}
			volume.add(v, int(row))
		}
	}
}

func (n *Volume) add(v *View, row int) {
	n.Messages, n.Inflight = n.Messages+1, max(n.Inflight, int64(v.Steps[row].Depth))
	if size, ok := v.SizeAt(row); ok {
		n.Bytes, n.Sized = n.Bytes+size, n.Sized+1
	}
}

// End implements Observer.
func (c *Clients) End(info tracefmt.Info) {
	c.Connections.End(info)
	for id, client := range c.all {
		if s := c.sessions[id]; client != nil && s != nil {
			client.Subscriptions = slices.Sorted(maps.Keys(s.filters))
		}
	}
}

// ClientOrder names what Clients can be sorted by.
type ClientOrder string

// The orders. All but OrderID put the greatest first.
const (
	OrderEvents      ClientOrder = "events"
	OrderSent        ClientOrder = "sent"
	OrderReceived    ClientOrder = "received"
	OrderBytes       ClientOrder = "bytes"
	OrderFailed      ClientOrder = "failed"
	OrderConnections ClientOrder = "connections"
	OrderInflight    ClientOrder = "inflight"
	OrderID          ClientOrder = "client"
)

// ClientOrders lists the orders.
func ClientOrders() []ClientOrder {
	return []ClientOrder{OrderEvents, OrderSent, OrderReceived, OrderBytes, OrderFailed, OrderConnections, OrderInflight, OrderID}
}

func (c *Client) weight(by ClientOrder) int64 {
	switch by {
	case OrderSent:
		return c.Sent.Messages
	case OrderReceived:
		return c.Received.Messages
	case OrderBytes:
		return c.Sent.Bytes + c.Received.Bytes
	case OrderFailed:
		return c.Failed
	case OrderConnections:
		return c.Connections + c.Refused
	case OrderInflight:
		return max(c.Sent.Inflight, c.Received.Inflight)
	case OrderID:
		return 0
	}
	return c.Events
}

// Rows returns the clients that have a selected event, in the given order.
func (c *Clients) Rows(by ClientOrder) []*Client {
	rows := slices.DeleteFunc(slices.Clone(c.all), func(c *Client) bool { return c == nil || c.Events == 0 })
	slices.SortStableFunc(rows, func(a, b *Client) int {
		if order := cmp.Compare(b.weight(by), a.weight(by)); order != 0 {
			return order
		}
		return strings.Compare(a.ID, b.ID)
	})
	return rows
}

// Table returns the table "clients", the loudest first.
func (c *Clients) Table() table.Table { return ClientTable(c.Rows(OrderEvents)) }

// ClientTable returns the table "clients" with the given rows.
func ClientTable(rows []*Client) table.Table {
	type row = *Client
	latest := func(c row) *Connection { return cmp.Or(c.Latest, &unknownConnection) }
	setting := func(name string, get func(*Connection) Setting) table.Field[row] {
		return table.Number(name, func(c row) int64 { return int64(get(latest(c))) }).When(func(c row) bool { return get(latest(c)) != UnknownSetting }).Detail()
	}
	return table.Of("clients", slices.Values(rows),
		table.Text("client", func(c row) string { return c.ID }),
		table.Count("events", func(c row) int64 { return c.Events }),
		table.Count("sent", func(c row) int64 { return c.Sent.Messages }),
		table.Count("received", func(c row) int64 { return c.Received.Messages }),
		table.Count("bytes", func(c row) int64 { return c.weight(OrderBytes) }).When(func(c row) bool { return c.Sent.Sized+c.Received.Sized > 0 }).Rare(),
		table.Count("failed", func(c row) int64 { return c.Failed }).Rare(),
		table.Count("inflight", func(c row) int64 { return c.weight(OrderInflight) }).Rare(),
		table.Count("inflight_in", func(c row) int64 { return c.Sent.Inflight }).Detail(),
		table.Count("inflight_out", func(c row) int64 { return c.Received.Inflight }).Detail(),
		table.Count("connections", func(c row) int64 { return c.Connections }).Rare(),
		table.Count("refused", func(c row) int64 { return c.Refused }).Rare(),
		table.List("nodes", func(c row) []string { return c.Nodes }).Detail(),
		table.Time("first", func(c row) tracefmt.Time { return c.First }).Detail(),
		table.Time("last", func(c row) tracefmt.Time { return c.Last }).Detail(),
		table.Text("peer", func(c row) string { return latest(c).Peer }).Detail(),
		table.Text("user", func(c row) string { return latest(c).User }).Detail(),
		table.Text("version", func(c row) string { return versionName(latest(c).Version) }).Detail(),
		table.Bool("clean", func(c row) bool { return latest(c).Clean == 1 }).When(func(c row) bool { return latest(c).Clean != UnknownSetting }).Detail(),
		setting("keep_alive", func(c *Connection) Setting { return c.KeepAlive }),
		setting("session_expiry", func(c *Connection) Setting { return c.Expiry }),
		setting("receive_max", func(c *Connection) Setting { return c.ReceiveMax }),
		table.List("subscriptions", func(c row) []string { return c.Subscriptions }).Detail(),
		table.Text("ended", func(c row) string { return latest(c).How() }).When(func(c row) bool { return latest(c).Ending != StillOpen }).Rare(),
	)
}
