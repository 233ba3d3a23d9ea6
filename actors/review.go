package actors

import (
	"github.com/morrow/morrow/internal/core/order"
	"github.com/morrow/morrow/internal/core/record"
	"github.com/morrow/morrow/internal/core/state"
)

// review is the lanes that may have become free. It runs while Apply waits, so
// its cost must follow what has changed, and not the number of blocked keys.
type review struct {
	begun   bool
	changes uint64 // the subscription's LaneChanges at the last
	now     map[uint64]bool
	later   []uint64
	retries order.Queue[uint64] // lanes, by when their next retry is due
}

func (r *review) add(lane uint64) {
	if !r.begun || lane == 0 {
		return
	}
	if r.now == nil {
		r.now = map[uint64]bool{}
	}
	r.now[lane] = true
}

// addLater is for a lane that has just kept a record out, perhaps only for the
// length of one batch. To review it at once would bring the record back without end.
func (r *review) addLater(lane uint64) {
	if n := len(r.later); n == 0 || r.later[n-1] != lane {
		r.later = append(r.later, lane)
	}
}

func (r *review) resume() {
	for _, lane := range r.later {
		r.add(lane)
	}
	r.later = nil
}

// gather adds the lanes that the log has changed, and those whose retry has come due.
func (k *parking) gather(v *view, sub *state.Subscription) {
	r := &k.review
	changed, known := sub.ChangedLanes(r.changes)
	// Cancelled retries leave their timers behind.
	if !r.begun || !known || len(r.retries) > 2*sub.LaneCount()+1024 {
		*r, changed = review{begun: true}, nil
		for lane := range k.lanes {
			r.add(lane)
		}
		for lane := range sub.Lanes {
			r.add(lane)
		}
	}
	r.changes = sub.LaneChanges()
	for _, lane := range changed {
		r.add(lane)
	}
	for r.retries.First().Due <= v.now {
		r.add(r.retries.Pop().Value)
	}
}

// reviewLanes lets the open messages of each free lane into the line, and up to so
// many of its parked records. The open ones come from the state, because a line
// that is stuck cannot reach them in its feed.
func (l *line) reviewLanes(v *view, sub *state.Subscription, most int) {
	k := &l.parking
	if k.full(sub) {
		k.sweep(v, sub)
	}
	k.gather(v, sub)
	for lane := range k.review.now {
		if p := k.lanes[lane]; l.callMembers(v, sub, lane) && p != nil && !p.called {
			l.callParked(lane, p, most)
		}
	}
	k.review.now = nil
	v.wakeAt(k.review.retries.First().Due)
}

// callMembers lets a free lane's open messages into the line as far as they are due,
// and reports whether that was all of them.
func (l *line) callMembers(v *view, sub *state.Subscription, lane uint64) bool {
	if l.parking.busy[lane] != nil || sub.LaneHeld(lane, v.now) {
		return false
	}
	for _, at := range sub.Lane(lane) {
		if at.Due > v.now {
			l.parking.review.retries.Push(record.Position{Due: at.Due}, lane)
			return false
		}
		if lease, ok := sub.Lease(at.Slot); ok && v.topic.IsLast(sub, lease) {
			return false // it is about to be dead-lettered, which changes the lane
		}
		l.open.add(at, lane)
	}
	return true
}

func (l *line) callParked(lane uint64, p *parkedLane, most int) {
	for range min(most, len(p.queue)) {
		at := p.queue.Pop().At
		l.again.add(at, lane)
		delete(l.parking.slots, at.Slot)
	}
	if p.called = true; len(p.queue) == 0 {
		delete(l.parking.lanes, lane)
	}
}
