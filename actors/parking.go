package actors

import (
	"time"

	"github.com/morrow/morrow/internal/core/order"
	"github.com/morrow/morrow/internal/core/record"
	"github.com/morrow/morrow/internal/core/state"
)

// sweepEvery spaces out the search for cancelled records in a parking that is full.
const sweepEvery = time.Second

// parking holds the records of a KEY_SHARED subscription whose ordering key is
// blocked, so that other keys can pass them.
type parking struct {
	lanes map[uint64]*parkedLane
	slots map[uint64]bool   // those in the lanes' queues
	busy  map[uint64]*batch // lanes that a batch has entered, which the state may not show yet

	review  review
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
}

// touch has a lane reviewed, after something happened that may have freed it.
func (k *parking) touch(lane uint64) {
	if p := k.lanes[lane]; p != nil {
		p.called = false
	}
	k.review.add(lane)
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
	k.review.addLater(lane)
	if !sub.InLane(at.Slot) && !k.slots[at.Slot] {
		p.queue.Push(at, struct{}{})
		k.slots[at.Slot] = true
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
