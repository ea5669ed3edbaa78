package delivery

import "github.com/msgtrace/msgtrace/internal/base/big"

// inbox is one subscriber's part of one topic.
type inbox struct {
	cursor uint64        // the latest message that it got
	sub    *subscription // the best of its filters that matched the last message
	queues *queue        // a list, through sibling, with at most one for each QoS
	rare   *inboxDetails
	owner  subscriberKey // or 0 while it is vacant
	// filters is how many matched the last message, and again how many more
	// copies of lastSent they may bring.
	filters, again uint8
}

// inboxDetails is what few inboxes need.
type inboxDetails struct {
	lastSent uint64
	replayed uint64 // the digest of the last retained message that it got
	woken    uint64 // up to which a dormant subscription's messages have become expected
}

func (in *inbox) details() *inboxDetails {
	if in.rare == nil {
		in.rare = new(inboxDetails)
	}
	return in.rare
}

// queue returns the one for the copies that are due at a QoS, or nil.
func (in *inbox) queue(qos uint8) *queue {
	q := in.queues
	for q != nil && q.qos != qos {
		q = q.sibling
	}
	return q
}

// inboxOf returns the inbox of s, or nil.
func (t *topic) inboxOf(s *subscriber) *inbox {
	switch key := s.key(); {
	case t.first.owner == key:
		return &t.first
	case t.more == nil:
		return nil
	case t.more.second.owner == key:
		return &t.more.second
	default:
		return t.more.others.find(key)
	}
}

// addInbox returns the inbox of s, and makes one if it has none.
func (t *topic) addInbox(s *subscriber) *inbox {
	if in := t.inboxOf(s); in != nil {
		return in
	}
	if t.first.owner == 0 && s.group() == nil {
		t.first.owner = s.key()
		return &t.first
	}
	more := t.details()
	in := &more.second
	if in.owner != 0 {
		if more.others == nil {
			more.others = big.New[inboxList]()
		}
		in = more.others.add(s.key())
	}
	in.owner = s.key()
	if s.group() != nil {
		t.edit().groups = append(t.rare().groups, in)
	}
	return in
}
