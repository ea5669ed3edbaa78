package observe

import (
	"cmp"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/msgtrace/msgtrace/delivery"
	"github.com/msgtrace/msgtrace/internal/base/big"
	"github.com/msgtrace/msgtrace/internal/base/tabulate"
	"github.com/msgtrace/msgtrace/session"
	"github.com/msgtrace/msgtrace/table"
	"github.com/msgtrace/msgtrace/tracefmt"
)

// SubscriberRow is the deliveries to one client. What a shared subscription
// missed is in a row of its own, which has the filter for a name.
type SubscriberRow struct {
	Name string
	// Subscribed means that the trace shows a subscription that matches a message.
	Subscribed bool
	DeliveryStats
}

// Deliveries is an Observer that gathers, for each subscriber, what it got, how
// late, and why it did not get the rest.
type Deliveries struct {
	Observer // what it runs itself: a copier, or nothing
	links    *Links
	clients  big.List[subscriberTally] // by session
	ranked   []rankedSubscriber        // set by End
	skewed   bool
	byFilter map[string]*SubscriberRow
	nobody   DeliveryStats
	total    *DeliveryStats
	tick     time.Duration
	packer   packer
}

// NewDeliveries returns a Deliveries.
func NewDeliveries(opts Options) *Deliveries {
	s := new(Deliveries)
	c := newCopier(opts, false, s.add)
	c.opts.Totals = true
	s.Observer, s.links = c, c.Links
	return s
}

// DeliveriesOf returns a Deliveries that costs little, as it uses links that are in
// the Run anyway. Put it after them. It lacks the subscribers' acknowledgements, so
// of its latencies only Wait is whole.
func DeliveriesOf(links *Links) *Deliveries {
	s := &Deliveries{Observer: NewGroup(), links: links}
	c := Copy{Done: tracefmt.NoTime}
	links.OnDelivery(func(d *delivery.Delivery) {
		c.Delivery = *d
		s.add(&c)
	})
	return s
}

// Options returns those of the Run; see [Options].
func (s *Deliveries) Options() *Options { return s.links.Options() }

// Needs declares those of its links.
func (s *Deliveries) Needs() Needs {
	needs := needsOf(s.Observer)
	needs.Of = s
	return needs
}

// subscriberTally is a client's deliveries. Most devices of a fleet get few and miss
// none, so those are packed into a log until they would take more room than a row.
type subscriberTally struct {
	log string
	row *SubscriberRow
}

const maxCopyLog = 128

// rankedSubscriber is a client, or else the row of a shared subscription.
type rankedSubscriber struct {
	row *SubscriberRow
	id  session.ID
}

func (s *Deliveries) add(c *Copy) {
	id, result := c.To.Session, resultOf(c)
	switch {
	case id != 0:
		s.addToClient(id, &result)
	case c.Filter == "":
		s.nobody.add(&result)
	default:
		s.filterRow(c.Filter).add(&result)
	}
}

func (s *Deliveries) filterRow(filter string) *SubscriberRow {
	if s.byFilter == nil {
		s.byFilter = map[string]*SubscriberRow{}
	}
	if s.byFilter[filter] == nil {
		s.byFilter[filter] = &SubscriberRow{Name: filter}
	}
	return s.byFilter[filter]
}

func (s *Deliveries) addToClient(id session.ID, result *copyResult) {
	s.clients.Extend(int(id))
	t := s.clients.At(uint32(id))
	if t.row == nil && (result.reason != delivery.Sent || len(t.log) >= maxCopyLog) {
		*t = subscriberTally{row: s.replay(id)}
	}
	if t.row != nil {
		t.row.add(result)
		return
	}
	s.packer.begin()
	s.packer.copyResult(result)
	t.log += s.packer.end()
}

// replay returns a row with the deliveries in a client's log.
func (s *Deliveries) replay(id session.ID) *SubscriberRow {
	row := &SubscriberRow{Name: s.links.account.Client(id)}
	row.addLog(s.clients.At(uint32(id)).log, &s.packer)
	return row
}

func (r *SubscriberRow) addLog(log string, p *packer) {
	for ; log != ""; log = p.unread {
		var result copyResult
		p.open(log)
		p.copyResult(&result)
		r.add(&result)
	}
}

func (r *SubscriberRow) add(result *copyResult) {
	r.Subscribed = r.Subscribed || result.subscribed
	r.DeliveryStats.add(result)
}

// End implements Observer.
func (s *Deliveries) End(info tracefmt.Info) {
	s.Observer.End(info)
	s.tick = Resolution(info)
	s.skewed = s.links.Offsets.disagree(max(s.Options().Thresholds.WithDefaults().Skew, s.tick+1))
	s.ranked = make([]rankedSubscriber, 0, s.clients.Len()+len(s.byFilter))
	for id := range uint32(s.clients.Len()) {
		if t := s.clients.At(id + 1); *t != (subscriberTally{}) {
			s.ranked = append(s.ranked, rankedSubscriber{t.row, session.ID(id + 1)})
		}
	}
	for _, row := range s.byFilter {
		s.ranked = append(s.ranked, rankedSubscriber{row: row})
	}
	slices.SortStableFunc(s.ranked, func(a, b rankedSubscriber) int {
		aMissed, aName := s.rank(a)
		bMissed, bName := s.rank(b)
		return cmp.Or(cmp.Compare(bMissed, aMissed), strings.Compare(aName, bName))
	})
}

func (s *Deliveries) rank(r rankedSubscriber) (missed int64, name string) {
	if r.row == nil {
		return 0, s.links.account.Client(r.id)
	}
	missed, _ = r.row.Missed()
	return missed, r.row.Name
}

// Len returns the number of subscribers.
func (s *Deliveries) Len() int { return len(s.ranked) }

// Rows yields the subscribers, those that missed the most first.
func (s *Deliveries) Rows() iter.Seq[*SubscriberRow] { return s.rows(s.Len()) }

func (s *Deliveries) rows(n int) iter.Seq[*SubscriberRow] {
	return func(yield func(*SubscriberRow) bool) {
		for _, r := range s.ranked[:min(n, s.Len())] {
			if r.row == nil {
				r.row = s.replay(r.id)
			}
			r.row.settle(s.skewed)
			if !yield(r.row) {
				return
			}
		}
	}
}

// Total returns all rows together, with the messages that were for nobody. Call it after the Run.
func (s *Deliveries) Total() *DeliveryStats {
	if s.total != nil {
		return s.total
	}
	var all SubscriberRow
	all.merge(&s.nobody)
	for _, r := range s.ranked {
		if r.row == nil {
			all.addLog(s.clients.At(uint32(r.id)).log, &s.packer)
			continue
		}
		r.row.settle(s.skewed)
		all.merge(&r.row.DeliveryStats)
	}
	all.settle(s.skewed)
	s.total = &all.DeliveryStats
	return s.total
}

// Table returns the rows as the table "deliveries". Where the trace shows no
// subscription, missed is null.
func (s *Deliveries) Table() table.Table { return s.TopTable(s.Len()) }

// TopTable is like Table for the first n rows.
func (s *Deliveries) TopTable(n int) table.Table {
	type row = *SubscriberRow
	missed := func(r row) int64 {
		n, _ := r.Missed()
		return n
	}
	fields := []tabulate.Field[row]{
		tabulate.Text("subscriber", func(r row) string { return r.Name }),
		tabulate.Count("sent", row.Sent),
		tabulate.Count("missed", missed).When(func(r row) bool { return missed(r) > 0 || r.Subscribed && r.Reasons[delivery.Unknown] == 0 }),
		tabulate.Text("main_reason", func(r row) string {
			_, mostly := r.Missed()
			return mostly.String()
		}).Rare(),
		tabulate.Count("repeats", func(r row) int64 { return r.Repeats }).Rare(),
		tabulate.Count("skewed", func(r row) int64 { return r.Skewed }).Detail(),
	}
	for link, name := range []string{"no_origin", "exact", "inferred", "ambiguous"} {
		fields = append(fields, tabulate.Count(name, func(r row) int64 { return r.Links[link] }).Detail())
	}
	for reason := delivery.Refused; reason < delivery.ReasonCount; reason++ {
		switch field := tabulate.Count(reason.String(), func(r row) int64 { return r.Reasons[reason] }); reason {
		case delivery.NoSubscriber, delivery.OtherMember, delivery.NotBridged:
		case delivery.Pending, delivery.Unknown:
			fields = append(fields, field.Rare())
		default:
			fields = append(fields, field.Detail())
		}
	}
	t := tabulate.Of("deliveries", s.rows(n), append(fields,
		tabulate.Latencies("broker_wait_ns", func(r row) *table.Latency { return r.Wait.Latency() }),
		tabulate.Latencies("subscriber_time_ns", func(r row) *table.Latency { return r.Subscriber.Latency() }),
		tabulate.Latencies("end_to_end_ns", func(r row) *table.Latency { return r.EndToEnd.Latency() }).Detail(),
		tabulate.Count(delivery.NotBridged.String(), func(r row) int64 { return r.Reasons[delivery.NotBridged] }).Detail(),
	)...)
	t.Resolution = s.tick
	return t
}

// Members returns the members of the shared subscriptions.
func (s *Deliveries) Members() []delivery.Member { return s.links.Members() }

// MemberTable returns the table "shared", with each member of a shared subscription.
func (s *Deliveries) MemberTable() table.Table {
	type row = delivery.Member
	share := func(part float64, m row) (float64, bool) { return part / float64(max(m.Offered, 1)), m.Offered > 0 }
	return tabulate.Of("shared", slices.Values(s.Members()),
		tabulate.Text("filter", func(m row) string { return m.Filter }),
		tabulate.Text("member", func(m row) string { return m.Client }),
		tabulate.Text("node", func(m row) string { return m.Node }),
		tabulate.Count("sent", func(m row) int64 { return m.Got }),
		tabulate.Count("offered", func(m row) int64 { return m.Offered }).Detail(),
		tabulate.Ratio("share", func(m row) (float64, bool) { return share(float64(m.Got), m) }),
		tabulate.Ratio("even_share", func(m row) (float64, bool) { return share(m.Fair, m) }),
	)
}
