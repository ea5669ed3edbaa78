package delivery

import "github.com/msgtrace/msgtrace/internal/base/big"

// inboxList holds inboxes in order of arrival. A broker serves a large audience in much
// the same order each time, so the one that is asked for mostly follows the one before.
type inboxList struct {
	pages         []*[pageInboxes]inbox
	places        map[subscriberKey]int32 // of the first ones, as far as a search has needed
	count, latest int32
	highest       subscriberKey // a newcomer's is mostly above it
}

// fewInboxes is how many are quicker to scan than to look up.
const pageInboxes, fewInboxes = 4, 12

func (l *inboxList) at(place int32) *inbox { return &l.pages[place/pageInboxes][place%pageInboxes] }

// find returns an inbox, or nil. l may be nil.
func (l *inboxList) find(key subscriberKey) *inbox {
	if l == nil || key > l.highest {
		return nil
	}
	place, found := l.placeOf(key)
	if !found {
		return nil
	}
	l.latest = place
	return l.at(place)
}

func (l *inboxList) placeOf(key subscriberKey) (place int32, found bool) {
	if place, found = l.scan(key, l.latest, l.latest+2); found {
		return place, true
	}
	if place, found = l.scan(key, 0, 1); found { // the next message's round begins
		return place, true
	}
	if l.count <= fewInboxes {
		return l.scan(key, 0, l.count)
	}
	if l.places == nil {
		l.places = make(map[subscriberKey]int32, l.count)
	}
	for place := int32(len(l.places)); place < l.count; place++ {
		l.places[l.at(place).owner] = place
	}
	place, found = l.places[key]
	return place, found
}

func (l *inboxList) scan(key subscriberKey, from, to int32) (place int32, found bool) {
	for place = from; place < min(to, l.count); place++ {
		if l.at(place).owner == key {
			return place, true
		}
	}
	return 0, false
}

// add returns a new inbox for a key that l lacks.
func (l *inboxList) add(key subscriberKey) *inbox {
	if l.count%pageInboxes == 0 {
		l.pages = append(l.pages, big.New[[pageInboxes]inbox]())
	}
	l.latest = l.count
	l.count++
	l.at(l.latest).owner = key
	l.highest = max(l.highest, key)
	return l.at(l.latest)
}
