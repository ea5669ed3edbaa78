// Package records puts the RocketMQ and JCQ records of each message together.
//
// Records come in no order, some of them twice, and each tells only part of the
// story: a consumer's has no topic, and a short SubAfter has no group or time. A
// [Set] groups them by message id on disk, drops the copies, pairs the two ends
// of each attempt, and fills in each record from the others. Doing so to its own
// output changes nothing.
package records

import (
	"cmp"
	"iter"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/msgtrace/msgtrace/internal/spill"
	"github.com/msgtrace/msgtrace/tracefmt"
)

// Set collects records. The zero Set is ready to use, and must be closed.
type Set struct {
	sorter spill.Sorter
}

// key brings the records of a message together. It is the same in every run, so
// that the order of messages is too. Its 33 bits take the sort three passes, and
// the few messages that share a key are told apart afterwards.
func key(id string) uint64 { return xxh3.HashString(id) >> 31 }

// Add stores a copy of a record.
func (s *Set) Add(e *tracefmt.Event) error { return s.sorter.Add(key(e.Attrs.MessageID()), e) }

// Close frees the set's memory and temporary file.
func (s *Set) Close() error { return s.sorter.Close() }

// Messages yields each message, in an order that depends only on the ids. The
// Message is overwritten at each step. Nothing may be added afterwards.
func (s *Set) Messages() iter.Seq2[*Message, error] { return Messages(&s.sorter) }

// Messages is like Set.Messages for any sorter that has the records of each
// message under one key.
func Messages(sorter *spill.Sorter) iter.Seq2[*Message, error] {
	return func(yield func(*Message, error) bool) {
		cursor, err := sorter.Cursor()
		if err != nil {
			yield(nil, err)
			return
		}
		var m Message
		var parsed []Record
		var order []*Record
		for events := cursor.Group(); events != nil; events = cursor.Group() {
			parsed, order = slices.Grow(parsed[:0], len(events))[:len(events)], order[:0]
			for i := range events {
				parsed[i].parse(&events[i])
				order = append(order, &parsed[i])
			}
			slices.SortStableFunc(order, compare)
			for rest := order; len(rest) > 0; {
				n := 1
				for n < len(rest) && rest[n].id == rest[0].id {
					n++
				}
				if m.assemble(rest[:n]); !yield(&m, nil) {
					return
				}
				rest = rest[n:]
			}
		}
		if err := cursor.Err(); err != nil {
			yield(nil, err)
		}
	}
}

// compare orders by message, and puts copies side by side, the fullest first.
func compare(a, b *Record) int {
	if a.id != b.id {
		return cmp.Compare(a.id, b.id)
	}
	if c := compareIdentity(a, b); c != 0 {
		return c
	}
	return cmp.Compare(len(b.Attrs), len(a.Attrs))
}
