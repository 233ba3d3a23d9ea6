package coordinator

import (
	"github.com/morrow/morrow/internal/base/mapwalk"
	"github.com/morrow/morrow/internal/core/order"
	"github.com/morrow/morrow/internal/core/record"
	"github.com/morrow/morrow/internal/core/state"
)

const (
	// horizon is how many milliseconds ahead a walk of a small lease table looks.
	horizon = 1000
	// A walk begins a millisecond early for so many leases, so that it ends before polls need it.
	leasesPerMilli = 200
	// walkAgainAfter bounds, in milliseconds, the delay that a lost LeasesMoved can cause.
	walkAgainAfter = 5000
	// maxDeadLetters bounds one DeadLetter.
	maxDeadLetters = 2048
)

// leaseWatch notices when leases end. Most are acked long before, so it keeps
// nothing for each: it walks the lease table when the first may end, at most once
// in a horizon, and queues only those that are about to. A walk may take many steps.
type leaseWatch struct {
	near   ends
	walkAt int64

	walk     *mapwalk.Keys // nil between walks
	previous ends          // stands in for near until the walk is over

	exhausted positions // last attempts that have run out
}

// ends is when leases end, as far as one walk looked.
type ends struct {
	queue order.Queue[struct{}] // by end, not due time
	until int64                 // every lease that ends before this is queued
	later int64                 // no other ends before this
}

func (w *leaseWatch) track(slot uint64, end int64) {
	if end < w.near.until {
		w.near.queue.Push(record.Position{Due: end, Slot: slot}, struct{}{})
	} else {
		w.near.later = min(w.near.later, end)
	}
}

// recheck has a record's lease looked at before the next poll is served, if it has one.
func (w *leaseWatch) recheck(slot uint64) { w.near.queue.Push(record.Position{Slot: slot}, struct{}{}) }

func walkLead(sub *state.Subscription) int64 { return int64(sub.LeaseCount() / leasesPerMilli) }

// watchLeases reports whether every lease that has ended has been noticed.
func (d *dispatcher) watchLeases(s *step, sub *state.Subscription) bool {
	w := &d.watch
	if w.walk == nil && s.now >= min(w.walkAt, w.near.later) {
		w.walk, w.walkAt, w.previous = sub.WalkLeases(), record.End.Due, w.near
		w.near = ends{until: s.now + horizon + 2*walkLead(sub), later: record.End.Due}
	}
	for _, e := range [...]*ends{&w.previous, &w.near} {
		for e.queue.First().Due <= s.now {
			if !s.spend() {
				return false
			}
			d.examine(s, sub, e.queue.Pop().At.Slot)
		}
	}
	for w.walk != nil {
		if !s.spend() {
			return s.now < min(w.previous.later, w.near.later)
		}
		if slot, ok := w.walk.Next(); ok {
			d.examine(s, sub, slot)
		} else {
			w.walk, w.previous = nil, ends{}
		}
	}
	return s.now < w.near.later
}

// wake asks for a step when the next lease may end.
func (w *leaseWatch) wake(s *step, sub *state.Subscription) {
	if w.near.later != record.End.Due {
		w.walkAt = min(w.walkAt, w.near.later-walkLead(sub), s.now+walkAgainAfter)
	}
	s.wakeAt(min(w.walkAt, w.near.queue.First().Due))
}

// examine sends a record on its way if its lease has ended, and otherwise tracks the lease.
func (d *dispatcher) examine(s *step, sub *state.Subscription, slot uint64) {
	l, ok := sub.Lease(slot)
	switch at := (record.Position{Due: l.Due, Slot: slot}); {
	case !ok:
	case l.Lasts(s.now):
		d.watch.track(slot, l.End)
	case s.topic.IsLast(sub, l):
		d.watch.exhausted.add(at, l.Lane)
	default:
		d.backlog.open.add(at, l.Lane)
		d.backlog.blocked.touch(l.Lane)
	}
}

// deadLetter moves on the messages whose last lease has run out, whether or not anyone polls.
func (d *dispatcher) deadLetter(s *step, sub *state.Subscription) {
	exhausted := &d.watch.exhausted
	if d.deadLettering || len(exhausted.queue) == 0 {
		return
	}
	var receipts []state.Receipt
	for len(exhausted.queue) > 0 && len(receipts) < maxDeadLetters && s.spend() {
		slot := exhausted.pop()
		if l, ok := sub.Lease(slot); ok {
			receipts = append(receipts, state.Receipt{Slot: slot, Number: l.Number})
		}
	}
	if len(exhausted.queue) == 0 {
		*exhausted = positions{}
	}
	if len(receipts) > 0 {
		d.deadLettering = true
		s.emit(DeadLetter{Subscription: d.incarnation, Receipts: receipts, owner: d})
	}
}

func (d *dispatcher) deadLettered(receipts []state.Receipt) {
	d.deadLettering = false
	for _, r := range receipts {
		d.watch.recheck(r.Slot)
	}
}
