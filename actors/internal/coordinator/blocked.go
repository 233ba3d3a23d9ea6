package coordinator

import (
	"time"

	"github.com/morrow/morrow/internal/base/mapwalk"
	"github.com/morrow/morrow/internal/core/order"
	"github.com/morrow/morrow/internal/core/record"
	"github.com/morrow/morrow/internal/core/state"
)

// sweepEvery spaces out the search for cancelled records among those that are held back.
const sweepEvery = time.Second

// blocked holds back the records of a KEY_SHARED subscription whose ordering key
// is blocked, so that other keys can pass them.
type blocked struct {
	keys  map[uint64]*blockedKey // by lane
	slots map[uint64]bool        // those in the keys' queues
	full  bool                   // the subscription has looked as far ahead as it may
	busy  map[uint64]*batch      // lanes that a batch has entered, which the state may not show yet

	review   review
	sweeping *mapwalk.Keys
	sweepAt  time.Time
}

type blockedKey struct {
	// Records that have yet to go out. Those that have are in the state's lane.
	queue order.Queue[struct{}]
	// Whether some have been returned to the backlog and have not come to its front.
	returned bool
}

// blocks reports whether a record may not join a batch because of its lane.
func (k *blocked) blocks(sub *state.Subscription, b *batch, at record.Position, lane uint64) bool {
	if lane == 0 {
		return false
	}
	if holder := k.busy[lane]; holder != nil && holder != b {
		return true
	}
	if key := k.keys[lane]; key != nil && key.queue.First().Less(at) && !sub.InLane(at.Slot) {
		return true
	}
	return !b.admission.Admits(at.Slot, lane)
}

// enter notes that a record which nothing blocks has joined a batch.
func (k *blocked) enter(b *batch, lane uint64) {
	if lane == 0 {
		return
	}
	b.admission.Take(lane)
	if k.busy == nil {
		k.busy = map[uint64]*batch{}
	}
	if k.busy[lane] == nil {
		k.busy[lane], b.lanes = b, append(b.lanes, lane)
	}
}

func (k *blocked) leave(b *batch) {
	for _, lane := range b.lanes {
		delete(k.busy, lane)
		k.touch(lane)
	}
}

// touch has a lane reviewed, after something happened that may have freed it.
func (k *blocked) touch(lane uint64) {
	if key := k.keys[lane]; key != nil {
		key.returned = false
	}
	k.review.add(lane)
}

func (k *blocked) add(sub *state.Subscription, at record.Position, lane uint64) {
	key := k.keys[lane]
	if key == nil {
		if k.keys == nil {
			k.keys, k.slots = map[uint64]*blockedKey{}, map[uint64]bool{}
		}
		key = &blockedKey{}
		k.keys[lane] = key
	}
	key.returned = false
	k.review.addLater(lane)
	if !sub.InLane(at.Slot) && !k.slots[at.Slot] {
		key.queue.Push(at, struct{}{})
		k.slots[at.Slot] = true
		k.count(sub)
	}
}

// count follows every change of slots.
func (k *blocked) count(sub *state.Subscription) {
	k.full = len(k.slots) > int(sub.Settings.MaxLeased)
}

// sweep drops the records that count no longer, which would otherwise use up the
// look-ahead. It reports whether it has finished.
func (k *blocked) sweep(s *step, sub *state.Subscription) bool {
	switch {
	case k.sweeping != nil:
	case !k.full:
		return true
	case s.mono.Before(k.sweepAt):
		s.wakeBy(k.sweepAt)
		return true
	default:
		k.sweeping = mapwalk.Of(k.keys)
	}
	for s.spend() {
		lane, ok := k.sweeping.Next()
		if !ok {
			k.sweeping, k.sweepAt = nil, s.mono.Add(sweepEvery)
			return true
		}
		key := k.keys[lane]
		before := key.queue
		key.queue = before[:0]
		for _, item := range before {
			if s.topic.Counts(sub, item.At.Slot) {
				key.queue.Push(item.At, struct{}{})
			} else {
				delete(k.slots, item.At.Slot)
			}
		}
		s.spent += len(before)
		k.count(sub)
	}
	return false
}
