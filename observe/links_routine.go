package observe

import (
	"time"

	"github.com/msgtrace/msgtrace/delivery"
	"github.com/msgtrace/msgtrace/internal/base/big"
	"github.com/msgtrace/msgtrace/internal/base/mqtt"
	"github.com/msgtrace/msgtrace/session"
	"github.com/msgtrace/msgtrace/tracefmt"
)

// routine picks out the deliveries that no OnTroubledDelivery needs, so that they stay on the linker's core.
type routine struct {
	slow      time.Duration // or 0 for never
	waited    []bool        // by session: a copy was slow
	occurred  [delivery.Ambiguous + 1]bool
	crossings crossings // as those of Links will be
	// The latest retained copy was for replayedTo at replayedAt. If a filter may leave one out, none is routine.
	replayedTo session.ID
	replayedAt tracefmt.Time
	filtered   bool
}

// spares reports whether d is routine, and tells Links itself nothing new. r may be nil.
func (r *routine) spares(d *delivery.Delivery) bool {
	if r == nil || d.To.Flow == 0 {
		return false
	}
	known := r.occurred[d.Link] && d.Link != delivery.Exact
	r.occurred[d.Link] = true
	if d.From.Source != d.To.Source {
		changed, _ := r.crossings.add(d)
		known = known && !changed
	}
	plain := r.isPrompt(d) || r.continuesReplay(d)
	group, _ := mqtt.Shared(d.Filter)
	return known && plain && d.Repeat == delivery.First && d.Disorder == delivery.InOrder && group == ""
}

// isPrompt reports whether d is a live copy, and neither it nor an earlier one has kept its subscriber waiting.
func (r *routine) isPrompt(d *delivery.Delivery) bool {
	id := int(d.To.Session)
	if wait, timed := d.Wait(); timed && r.slow > 0 && wait >= r.slow {
		r.waited = big.Extend(r.waited, id+1)
		r.waited[id] = true
	}
	return d.Via == delivery.Live && !d.Backlog && (id >= len(r.waited) || !r.waited[id])
}

// continuesReplay reports whether d is a retained copy with the subscriber and the time of the one before.
func (r *routine) continuesReplay(d *delivery.Delivery) bool {
	if d.Via != delivery.Retained || r.filtered {
		return false
	}
	same := d.To.Session == r.replayedTo && d.To.Time == r.replayedAt
	r.replayedTo, r.replayedAt = d.To.Session, d.To.Time
	return same
}
