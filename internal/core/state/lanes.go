package state

import (
	"slices"

	"github.com/morrow/morrow/internal/base/mapwalk"
	"github.com/morrow/morrow/internal/core/record"
	logv1 "github.com/morrow/morrow/proto/morrow/log/v1"
)

// maxLaneRetries bounds, beyond maxLeased, the pending retries that lanes keep in memory.
const maxLaneRetries = 100_000

// lanes orders a KEY_SHARED subscription. A lane is the open messages of one
// ordering key, leased or waiting for a retry, in the order in which they first
// went out. Keys that share a hash share a lane, which only costs parallelism.
type lanes struct {
	members pages[uint64, lanePage] // by lane, modulo tablePages
	count   int
	of      map[uint64]uint64 // by slot

	// These are not replicated.
	changes uint64
	changed []uint64 // the lanes of the latest changes
}

type lanePage = map[uint64][]record.Position

func cloneLanes(from lanePage) lanePage {
	to := cloneMap(from)
	for lane, members := range to {
		to[lane] = slices.Clone(members)
	}
	return to
}

func (l *lanes) get(lane uint64) []record.Position { return l.members.get(lane % tablePages)[lane] }

func (l *lanes) edit(lane uint64) lanePage { return l.members.edit(lane%tablePages, cloneLanes) }

// KeyShared reports whether ordering keys block.
func (sub *Subscription) KeyShared() bool {
	return sub.Settings.Type == logv1.SubscriptionType_SUBSCRIPTION_TYPE_KEY_SHARED
}

// Lane returns the open messages of an ordering key, valid until the next Apply.
func (sub *Subscription) Lane(lane uint64) []record.Position { return sub.lanes.get(lane) }

// Lanes yields every lane that has an open message, in no order.
func (sub *Subscription) Lanes(yield func(lane uint64) bool) {
	for _, p := range sub.lanes.members.byKey {
		for lane := range p.content {
			if !yield(lane) {
				return
			}
		}
	}
}

// WalkLanes is WalkLeases for the lanes that have an open message.
func (sub *Subscription) WalkLanes() *mapwalk.Keys { return mapwalk.Of(sub.lanes.members.all()...) }

// InLane reports whether a record is an open message of some lane.
func (sub *Subscription) InLane(slot uint64) bool { return sub.lanes.of[slot] != 0 }

// LaneCount is the number of lanes that have an open message.
func (sub *Subscription) LaneCount() int { return sub.lanes.count }

// LaneChanges grows whenever a lane may have become free.
func (sub *Subscription) LaneChanges() uint64 { return sub.lanes.changes }

// ChangedLanes returns the lanes that have changed since LaneChanges had a value,
// valid until the next Apply. It reports false if that is too long ago.
func (sub *Subscription) ChangedLanes(since uint64) ([]uint64, bool) {
	changed, n := sub.lanes.changed, sub.lanes.changes-since
	if n > uint64(len(changed)) {
		return nil, false
	}
	return changed[len(changed)-int(n):], true
}

func (l *lanes) noteChange(lane uint64) {
	const remembered = 10_000 // what one call can change
	if len(l.changed) == 2*remembered {
		l.changed = slices.Delete(l.changed, 0, remembered)
	}
	l.changes, l.changed = l.changes+1, append(l.changed, lane)
}

func (l *lanes) join(lane uint64, at record.Position) {
	if lane == 0 || l.of[at.Slot] != 0 {
		return
	}
	if l.of == nil {
		l.of = map[uint64]uint64{}
	}
	l.of[at.Slot] = lane
	page := l.edit(lane)
	if page[lane] = append(page[lane], at); len(page[lane]) == 1 {
		l.count++
	}
}

func (l *lanes) find(slot uint64) (lane uint64, index int) {
	lane = l.of[slot]
	return lane, slices.IndexFunc(l.get(lane), func(at record.Position) bool { return at.Slot == slot })
}

func (l *lanes) leave(slot uint64) {
	lane, i := l.find(slot)
	if lane == 0 {
		return
	}
	delete(l.of, slot)
	l.noteChange(lane)
	page := l.edit(lane)
	switch members := page[lane]; {
	case len(members) == 1:
		l.count--
		if delete(page, lane); len(page) == 0 {
			l.members.drop(lane % tablePages)
		}
	case i == 0:
		page[lane] = members[1:]
	default:
		page[lane] = slices.Delete(members, i, i+1)
	}
}

// succeed gives a record's place in its lane to its retry.
func (l *lanes) succeed(slot uint64, retry record.Position) {
	if lane, i := l.find(slot); lane != 0 {
		delete(l.of, slot)
		l.of[retry.Slot], l.edit(lane)[lane][i] = lane, retry
		l.noteChange(lane)
	}
}

// overtaken is the End of a lease that ran out and whose lane, or subscription with
// one consumer at a time, has since gone to a new holder. To extend it would make two.
const overtaken = 1

// overtake ends for good the leases behind a lane's first message, which is going out again.
func (sub *Subscription) overtake(lane, slot uint64) {
	members := sub.lanes.get(lane)
	if len(members) == 0 || members[0].Slot != slot {
		return
	}
	for _, at := range members[1:] {
		if l, ok := sub.leases.get(at.Slot); ok && !l.Released() {
			l.End = overtaken
			sub.leases.put(at.Slot, l)
		}
	}
}

// rebuildLanes follows a change of type. Retries that were pending before it block nothing.
func (sub *Subscription) rebuildLanes() {
	sub.lanes = lanes{changes: sub.lanes.changes + 1}
	if !sub.KeyShared() {
		return
	}
	var open []record.Position
	for slot, l := range sub.leases.all {
		open = append(open, record.Position{Due: l.Due, Slot: slot})
	}
	slices.SortFunc(open, record.Position.Compare)
	for _, at := range open {
		l, _ := sub.leases.get(at.Slot)
		sub.lanes.join(l.Lane, at)
	}
}

// Admission decides, record by record, what one lease may take of each ordering key:
// nothing while someone holds part of the lane, then its open messages in order,
// and new ones only behind all of those.
type Admission struct {
	sub   *Subscription
	now   int64
	taken map[uint64]int // -1 for a lane that is blocked
}

// Admission starts the admission of one lease. Outside KEY_SHARED it admits everything.
func (sub *Subscription) Admission(now int64) Admission {
	if !sub.KeyShared() {
		return Admission{}
	}
	return Admission{sub: sub, now: now, taken: map[uint64]int{}}
}

// Admits reports whether a record may go next.
func (a *Admission) Admits(slot, lane uint64) bool {
	if a.sub == nil || lane == 0 {
		return true
	}
	n, seen := a.taken[lane]
	if !seen {
		if a.sub.LaneHeld(lane, a.now) {
			n = -1
		}
		a.taken[lane] = n
	}
	members := a.sub.lanes.get(lane)
	return n >= len(members) || n >= 0 && members[n].Slot == slot
}

// Take counts a record that was admitted.
func (a *Admission) Take(lane uint64) {
	if a.sub != nil && lane != 0 {
		a.taken[lane]++
	}
}

// Block admits nothing more of a lane, so that nothing overtakes a record that stays behind.
func (a *Admission) Block(lane uint64) {
	if a.sub != nil && lane != 0 {
		a.taken[lane] = -1
	}
}

// LaneHeld reports whether a lease on one of the lane's messages lasts.
func (sub *Subscription) LaneHeld(lane uint64, now int64) bool {
	return slices.ContainsFunc(sub.lanes.get(lane), func(at record.Position) bool {
		l, _ := sub.leases.get(at.Slot)
		return l.Lasts(now)
	})
}
