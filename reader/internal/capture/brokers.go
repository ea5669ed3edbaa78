package capture

import "github.com/msgtrace/msgtrace/reader/internal/source"

const mqttPort = 1883

// brokers tells which end of a connection is a broker, and which broker. Each has
// a source and a cluster of its own, since a client id means something only at one.
//
// A broker is a host, whatever the port, and all loopback addresses are one host.
// A port to which another port of the same host relays is a broker apart.
type brokers struct {
	scope     string // keeps these clusters apart from those of other captures
	listeners map[endpoint]*source.Node
	nodes     map[string]*source.Node // by host, or by address and port if relayed to
	unsided   map[endpoint]*conn      // a connection of each end that may be a broker's
	waiting   map[string]*conn        // by client id: connections whose CONNECT is unanswered
	overflow  bool
}

func newBrokers(scope string) brokers {
	return brokers{
		scope: scope, listeners: map[endpoint]*source.Node{}, nodes: map[string]*source.Node{},
		unsided: map[endpoint]*conn{}, waiting: map[string]*conn{},
	}
}

func host(e endpoint) string {
	if e.addr().IsLoopback() {
		return "localhost"
	}
	return e.addr().String()
}

// at returns the broker that listens at an address.
func (b *brokers) at(listener endpoint) *source.Node {
	node := b.listeners[listener]
	if node == nil {
		node = b.named(host(listener))
		b.listen(listener, node)
	}
	return node
}

func (b *brokers) listen(listener endpoint, node *source.Node) {
	if len(b.listeners) < maxConns {
		b.listeners[listener] = node
	}
}

func (b *brokers) named(name string) *source.Node {
	if b.nodes[name] == nil && len(b.nodes) >= maxBrokers {
		name, b.overflow = "other brokers", true
	}
	node := b.nodes[name]
	if node == nil {
		node = &source.Node{} // the first keeps the capture's own name
		if len(b.nodes) > 0 {
			node.Name, node.Cluster = name, b.scope+" "+name
		}
		b.nodes[name] = node
	}
	return node
}

// recognise reports whether an end of c is where a broker is expected to listen,
// and takes that for the broker's side if nothing else has told.
func (b *brokers) recognise(c *conn) bool {
	for _, known := range [...]func(endpoint) bool{
		func(e endpoint) bool { return b.listeners[e] != nil },
		func(e endpoint) bool { return e.port == mqttPort },
	} {
		for server := range side(2) {
			if known(c.key[server]) && (!c.sided || c.client != server) {
				c.setClient(server.other())
				return true
			}
		}
	}
	return false
}

// notice learns from a proven connection where a broker listens: at its server's
// end, or at an end that it shares with another connection.
func (b *brokers) notice(c *conn) {
	for s := side(0); s < 2 && !c.sided; s++ {
		if first := b.unsided[c.key[s]]; first != nil && first.key != c.key {
			c.setClient(s.other())
		} else if len(b.unsided) < maxQueued {
			b.unsided[c.key[s]] = c
		}
	}
	if c.sided && !c.guessed {
		b.at(c.server())
	}
}

// likelyClient is the last resort. Clients draw their ports from a high range,
// in which Linux gives the even ones to clients and the odd ones to listeners.
func (k *connKey) likelyClient() side {
	const firstEphemeral = 32768
	if k[0].port >= firstEphemeral && k[0].port%2 == 0 && k[1].port%2 == 1 {
		return 0
	}
	return 1
}

// connecting notes a CONNECT. One that repeats an unanswered CONNECT to another
// port of the same host is a proxy passing it on, and not a takeover.
func (b *brokers) connecting(c *conn) {
	if c.name == "" {
		return
	}
	if front := b.waiting[c.name]; front != nil {
		b.relayed(front.server(), c.server())
	}
	b.waiting[c.name] = c
}

func (b *brokers) answered(c *conn) {
	if b.waiting[c.name] == c {
		delete(b.waiting, c.name)
	}
}

func (b *brokers) relayed(front, back endpoint) {
	if front.port != back.port && b.at(front) == b.at(back) {
		b.listen(back, b.named(back.String()))
	}
}

// proxied takes in a PROXY header, which names the connection that the proxy accepted.
func (r *reader) proxied(c *conn, client, proxy endpoint) {
	c.peer = client.String()
	var key connKey
	key.set(&client, &proxy)
	if front := r.table.conns[key]; front != nil && front != c && !front.ignored {
		r.brokers.relayed(proxy, c.server())
	}
}
