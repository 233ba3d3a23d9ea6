package coordinator

import (
	"github.com/morrow/morrow/internal/base/mapwalk"
	"github.com/morrow/morrow/internal/core/order"
	"github.com/morrow/morrow/internal/core/record"
	"github.com/morrow/morrow/internal/core/state"
)

// review is the lanes that may have become free. Its cost follows what has changed,
// and not the number of blocked keys.
type review struct {
	begun   bool
	changes uint64          // the subscription's LaneChanges at the last
	all     []*mapwalk.Keys // when it is not known what has changed
	now     []uint64
	inNow   map[uint64]bool
	later   []uint64
	retries order.Queue[uint64] // lanes, by when their next retry is due
}

func (r *review) add(lane uint64) {
	if !r.begun || lane == 0 || r.inNow[lane] {
		return
	}
	if r.inNow == nil {
		r.inNow = map[uint64]bool{}
	}
	r.inNow[lane], r.now = true, append(r.now, lane)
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

func (r *review) pending(now int64) bool {
	return len(r.now) > 0 || len(r.all) > 0 || r.retries.First().Due <= now
}

// next takes a lane that is pending, or else returns 0.
func (r *review) next(now int64) (lane uint64) {
	switch {
	case r.retries.First().Due <= now:
		r.add(r.retries.Pop().Value)
	case len(r.all) > 0:
		if lane, ok := r.all[0].Next(); ok {
			r.add(lane)
		} else {
			r.all = r.all[1:]
		}
	default:
		lane = r.now[0]
		delete(r.inNow, lane)
		if r.now = r.now[1:]; len(r.now) == 0 {
			r.now, r.inNow = nil, nil
		}
	}
	return lane
}

// gather adds the lanes that the log has changed.
func (k *blocked) gather(sub *state.Subscription) {
	r := &k.review
	changed, known := sub.ChangedLanes(r.changes)
	// Cancelled retries leave their timers behind.
	if !r.begun || !known || len(r.retries) > 2*sub.LaneCount()+1024 {
		*r, changed = review{begun: true, all: []*mapwalk.Keys{mapwalk.Of(k.keys), sub.WalkLanes()}}, nil
	}
	r.changes = sub.LaneChanges()
	for _, lane := range changed {
		r.add(lane)
	}
}

// reviewLanes queues the open messages of each free lane, and up to so many of the
// records behind them. The open ones come from the state, because a backlog that has
// stalled cannot reach them in its feed. It reports whether it has finished.
func (l *backlog) reviewLanes(s *step, sub *state.Subscription, most int) bool {
	k := &l.blocked
	if !k.sweep(s, sub) {
		return false
	}
	for k.gather(sub); k.review.pending(s.now); {
		if !s.spend() {
			return false
		}
		lane := k.review.next(s.now)
		if key := k.keys[lane]; lane != 0 && l.queueOpen(s, sub, lane) && key != nil && !key.returned {
			l.unblock(s, sub, lane, most)
		}
	}
	s.wakeAt(k.review.retries.First().Due)
	return true
}

// queueOpen queues a free lane's open messages as far as they are due, and reports
// whether that was all of them.
func (l *backlog) queueOpen(s *step, sub *state.Subscription, lane uint64) bool {
	if l.blocked.busy[lane] != nil || sub.LaneHeld(lane, s.now) {
		return false
	}
	for _, at := range sub.Lane(lane) {
		if at.Due > s.now {
			l.blocked.review.retries.Push(record.Position{Due: at.Due}, lane)
			return false
		}
		if lease, ok := sub.Lease(at.Slot); ok && s.topic.IsLast(sub, lease) {
			return false // it is about to be dead-lettered, which changes the lane
		}
		l.open.add(at, lane)
		s.spent++
	}
	return true
}

func (l *backlog) unblock(s *step, sub *state.Subscription, lane uint64, most int) {
	k := &l.blocked
	key := k.keys[lane]
	for range min(most, len(key.queue)) {
		at := key.queue.Pop().At
		l.returned.add(at, lane)
		delete(k.slots, at.Slot)
		s.spent++
	}
	if key.returned = true; len(key.queue) == 0 {
		delete(k.keys, lane)
	}
	k.count(sub)
}
