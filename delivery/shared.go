package delivery

import (
	"math"
	"slices"
	"strings"

	"github.com/msgtrace/msgtrace/session"
)

// Member is one client's part in a shared subscription.
type Member struct {
	Filter  string // with its group, as "$share/pool/jobs/#"
	Client  string
	Node    string
	Session session.ID
	// Got counts its messages, and Offered those that the group got while it was
	// connected and subscribed. Fair is what an even split of those would give it.
	Got, Offered int64
	Fair         float64
}

// group is a shared subscription. One subscriber stands for all of its members.
type group struct {
	subscription
	key        subscriberKey
	order      []*member
	members    map[session.ID]*member // once they are more than fewMembers
	subscribed int
	present    int     // members that are subscribed and connected
	total      int64   // messages that members got
	fair       float64 // the sum of 1/present over those
	// hasUnseen means that it may have members that the trace does not show.
	hasUnseen bool
}

// member keeps its part of the group's two sums without being visited for each message:
// it subtracts them when it becomes present, and adds them when it goes.
type member struct {
	group               *group
	client              *subscriber
	got, offered        int64
	fair                float64
	subscribed, present bool
}

func (m *member) setPresent(present bool) {
	switch g := m.group; {
	case present && !m.present:
		g.present++
		m.offered -= g.total
		m.fair -= g.fair
	case !present && m.present:
		g.present--
		m.offered += g.total
		m.fair += g.fair
	}
	m.present = present
}

// memberOf returns the membership behind a client's shared subscription, and makes one if it has none.
func (l *Linker) memberOf(sub *subscription) *member {
	s := sub.owner
	for _, m := range s.rare.memberships[:min(len(s.rare.memberships), fewMembers)] {
		if m.group.filter == sub.filter && m.group.owner.broker == sub.owner.broker {
			return m
		}
	}
	key := sub.owner.broker.keyOf(sub.filter)
	g := l.groups.Get(key)
	if g == nil {
		g = &group{subscription: *sub}
		g.key = math.MaxUint32 - subscriberKey(len(l.allGroups))
		g.owner = &subscriber{source: s.source, broker: s.broker, rare: &subscriberDetails{group: g}}
		l.groups.Add(key, g)
		l.allGroups = append(l.allGroups, g)
	}
	m := g.member(s)
	if m == nil {
		m = &member{group: g, client: s}
		l.backlogOf(s)
		g.add(m)
		s.edit().memberships = append(s.rare.memberships, m)
	}
	return m
}

const fewMembers = 4

// member returns a client's part in g, or nil.
func (g *group) member(s *subscriber) *member {
	if g.members != nil {
		return g.members[s.id]
	}
	for _, m := range g.order {
		if m.client == s {
			return m
		}
	}
	return nil
}

func (g *group) add(m *member) {
	g.order = append(g.order, m)
	if len(g.order) == fewMembers+1 {
		g.members = map[session.ID]*member{}
	}
	for i := len(g.members); g.members != nil && i < len(g.order); i++ {
		g.members[g.order[i].client.id] = g.order[i]
	}
}

// join adds a member to its group, whose subscription holds from the first to the last.
func (l *Linker) join(sub *subscription) {
	m := l.memberOf(sub)
	g := m.group
	m.subscribed = true
	m.setPresent(true)
	g.subscribed++
	if g.subscribed == 1 {
		g.granted, g.since, g.source = l.event, l.now, sub.source
		l.enter(&g.subscription)
	}
}

func (l *Linker) quit(m *member) {
	g := m.group
	m.subscribed = false
	m.setPresent(false)
	g.subscribed--
	if g.subscribed == 0 {
		l.leave(&g.subscription)
		l.settleEnded(g.owner)
	}
}

// assign notes that a member got its group's message.
func (l *Linker) assign(chosen *member, c *outbound) {
	g, m := chosen.group, l.message(c.origin)
	// Without a payload, the oldest expected copy may have gone to an unseen member.
	mayHaveUnseen := g.hasUnseen || !g.owner.broker.showsAllCopies()
	if c.link == Inferred && mayHaveUnseen && c.origin != l.topic(c.topic).newest {
		c.link = Ambiguous
	}
	chosen.got++
	g.total++
	g.fair += 1 / float64(max(g.present, 1))
	m.flags |= sentToMember
	if c.link != Ambiguous {
		g.owner.advanceFront(c, m)
	}
	if !l.opts.OtherMembers {
		return
	}
	for _, other := range g.order {
		if other.present && other != chosen {
			l.miss(m, other.client, g.filter, OtherMember)
		}
	}
}

// Members returns the members of the shared subscriptions, after Finish.
func (l *Linker) Members() []Member {
	size := 0
	for _, g := range l.allGroups {
		size += len(g.order)
	}
	all := slices.Grow([]Member(nil), size)
	groups := slices.Clone(l.allGroups)
	slices.SortStableFunc(groups, func(a, b *group) int { return strings.Compare(a.filter, b.filter) })
	for _, g := range groups {
		for _, m := range g.order {
			m.setPresent(false)
			s := m.client
			all = append(all, Member{
				Filter: g.filter, Client: l.account.Client(s.id), Node: l.declared[s.source].Node, Session: s.id,
				Got: m.got, Offered: max(m.offered, m.got), Fair: m.fair,
			})
		}
	}
	return all
}
