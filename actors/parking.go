package actors

import (
	"time"

	"github.com/morrow/morrow/internal/order"
	"github.com/morrow/morrow/internal/record"
	"github.com/morrow/morrow/internal/state"
)

// sweepEvery spaces out the search for cancelled records in a parking that is full.
const sweepEvery = time.Second

// parking holds the records of a KEY_SHARED subscription whose ordering key is
// blocked, so that other keys can pass them.
type parking struct {
	lanes map[uint64]*parkedLane
	slots map[uint64]bool   // those in the lanes' queues
	busy  map[uint64]*batch // lanes that a batch has entered, which the state may not show yet

	// A review is needed when any of these says so.
	stale    bool
	changes  uint64 // the subscription's LaneChanges at the last
	reviewAt int64  // when the next blocking retry is due; 0 for never
	stuck    bool   // whether the last took in every lane

	reviewedAt int64

	sweepAt time.Time
}

type parkedLane struct {
	// Records that have yet to go out. Those that have are in the state's lane.
	queue order.Queue[struct{}]
	// Whether some have been let back into the line and have not come to its front.
	called bool
}

// full reports whether the subscription has looked as far ahead as it may.
func (k *parking) full(sub *state.Subscription) bool {
	return len(k.slots) > int(sub.Settings.MaxLeased)
}

// blocks reports whether a record may not join a batch because of its lane.
func (k *parking) blocks(sub *state.Subscription, b *batch, at record.Position, lane uint64) bool {
	if lane == 0 {
		return false
	}
	if holder := k.busy[lane]; holder != nil && holder != b {
		return true
	}
	if p := k.lanes[lane]; p != nil && p.queue.First().Less(at) && !sub.InLane(at.Slot) {
		return true
	}
	return !b.gate.Admits(at.Slot, lane)
}

// enter notes that a record which nothing blocks has joined a batch.
func (k *parking) enter(b *batch, lane uint64) {
	if lane == 0 {
		return
	}
	b.gate.Take(lane)
	if k.busy == nil {
		k.busy = map[uint64]*batch{}
	}
	if k.busy[lane] == nil {
		k.busy[lane], b.lanes = b, append(b.lanes, lane)
	}
}

func (k *parking) leave(b *batch) {
	for _, lane := range b.lanes {
		delete(k.busy, lane)
		k.touch(lane)
	}
	// Its gate may have kept out a lane that has become free meanwhile.
	k.stale = k.stale || len(b.records) > 0
}

// touch has a lane reviewed, after something happened that may have freed it.
func (k *parking) touch(lane uint64) {
	if p := k.lanes[lane]; p != nil {
		p.called, k.stale = false, true
	}
}

func (k *parking) park(sub *state.Subscription, at record.Position, lane uint64) {
	p := k.lanes[lane]
	if p == nil {
		if k.lanes == nil {
			k.lanes, k.slots = map[uint64]*parkedLane{}, map[uint64]bool{}
		}
		p = &parkedLane{}
		k.lanes[lane] = p
	}
	p.called = false
	if members := sub.Lane(lane); len(members) > 0 {
		k.reviewBy(members[0].Due)
	}
	if !sub.InLane(at.Slot) && !k.slots[at.Slot] {
		p.queue.Push(at, struct{}{})
		k.slots[at.Slot] = true
	}
}

func (k *parking) reviewBy(due int64) {
	if due > k.reviewedAt && (k.reviewAt == 0 || due < k.reviewAt) {
		k.reviewAt = due
	}
}

// reviewLanes lets up to so many records of each free lane back into the line.
// When the line is stuck, its feed cannot reach the retries that block lanes, and
// so they are taken from the state.
func (l *line) reviewLanes(v *view, sub *state.Subscription, most int, stuck bool) {
	k := &l.parking
	if k.full(sub) {
		k.sweep(v, sub)
	}
	if k.stale || k.changes != sub.LaneChanges() || stuck && !k.stuck || k.reviewAt != 0 && k.reviewAt <= v.now {
		k.stale, k.changes, k.stuck, k.reviewAt, k.reviewedAt = false, sub.LaneChanges(), stuck, 0, v.now
		for lane, p := range k.lanes {
			if !p.called && l.callMembers(v, sub, lane) {
				l.callParked(lane, p, most)
			}
		}
		if stuck {
			for lane := range sub.Lanes {
				l.callMembers(v, sub, lane)
			}
		}
	}
	if k.reviewAt != 0 {
		v.wakeAt(k.reviewAt)
	}
}

// callMembers reports whether a lane is free, and if so lets its open messages into the line.
func (l *line) callMembers(v *view, sub *state.Subscription, lane uint64) bool {
	if l.parking.busy[lane] != nil || sub.LaneHeld(lane, v.now) {
		return false
	}
	for i, at := range sub.Lane(lane) {
		if at.Due > v.now {
			l.parking.reviewBy(at.Due)
			return i > 0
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

// sweep drops parked records that count no longer, which would otherwise use up the look-ahead.
func (k *parking) sweep(v *view, sub *state.Subscription) {
	if v.mono.Before(k.sweepAt) {
		v.wakeBy(k.sweepAt)
		return
	}
	k.sweepAt = v.mono.Add(sweepEvery)
	for _, p := range k.lanes {
		before := p.queue
		p.queue = nil
		for _, item := range before {
			if v.topic.Counts(sub, item.At.Slot) {
				p.queue.Push(item.At, struct{}{})
			} else {
				delete(k.slots, item.At.Slot)
			}
		}
	}
}
