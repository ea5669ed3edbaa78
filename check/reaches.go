package check

import (
	"github.com/msgtrace/msgtrace/internal/base/big"
	"github.com/msgtrace/msgtrace/internal/base/names"
	"github.com/msgtrace/msgtrace/tracefmt"
)

// clientReaches holds the Reaches of one scope that cover one client each. They can be a
// million, and are indexed only once a finding turns up that they might explain.
type clientReaches struct {
	list  big.List[clientReach]
	first names.Map[uint32]   // of each client, in list
	links big.List[reachLink] // for as many as are indexed
}

type clientReach struct {
	client string
	episode
}

// reachLink leads to a client's next Reach. Its first also knows the last.
type reachLink struct{ next, last uint32 }

func (c *clientReaches) add(client string, e episode) {
	*c.list.At(c.list.Add()) = clientReach{client, e}
}

// at returns the number of a client's first Reach that holds a time.
func (c *clientReaches) at(client string, t tracefmt.Time) (number int, found bool) {
	for c.links.Len() < c.list.Len() {
		c.indexNext()
	}
	for i := c.first.Get(names.FingerprintOf(client)); i != 0; i = c.links.At(i).next {
		if reach := c.list.At(i); reach.holds(t) {
			return reach.number, true
		}
	}
	return 0, false
}

func (c *clientReaches) indexNext() {
	added := c.links.Add()
	key := names.FingerprintOf(c.list.At(added).client)
	first := c.first.Get(key)
	if first == 0 {
		c.first.Add(key, added)
		first = added
	} else {
		c.links.At(c.links.At(first).last).next = added
	}
	c.links.At(first).last = added
}
