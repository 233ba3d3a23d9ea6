package state

import (
	"iter"

	"github.com/morrow/morrow/internal/base/mapwalk"
	"github.com/morrow/morrow/internal/core/record"
)

// Lease is the latest delivery of a record to one subscription. It stays in the
// table after it ends, to be granted again, until the record is settled.
type Lease struct {
	Due     int64
	End     int64  // 0 once it is released
	Number  uint32 // counts the record's deliveries, and tells their receipts apart
	Attempt uint32
	Lane    uint64
	ID      record.ID // on tracker topics only

	Consumer    string // from format 2 on
	SinceOrigin uint64 // the record's slot less its origin, under a retention
}

// Lasts reports whether the lease keeps others out.
func (l Lease) Lasts(now int64) bool { return now < l.End }

// Released reports whether it was given back, which uses no attempt.
func (l Lease) Released() bool { return l.End == 0 }

// NextAttempt is the attempt that the record's next delivery is.
func (l Lease) NextAttempt() uint32 {
	if l.Released() {
		return l.Attempt
	}
	return l.Attempt + 1
}

// IsLast reports whether the message is dead-lettered if this delivery fails.
func (t *Topic) IsLast(sub *Subscription, l Lease) bool {
	most := t.MaxAttempts(sub)
	return most > 0 && l.NextAttempt() > uint32(most) && !l.Released()
}

// Lease returns a record's entry in the lease table.
func (sub *Subscription) Lease(slot uint64) (Lease, bool) { return sub.leases.get(slot) }

// Leases yields the lease table by slot, in no order.
func (sub *Subscription) Leases() iter.Seq2[uint64, Lease] { return sub.leases.all }

// WalkLeases gives the slots of the lease table over any number of Views, with Applies
// between them. It gives each that stays in the table, and may give some that have left.
func (sub *Subscription) WalkLeases() *mapwalk.Keys { return mapwalk.Of(sub.leases.open.all()...) }

// LeaseCount is the size of the lease table.
func (sub *Subscription) LeaseCount() int { return sub.leases.size }

// LeaseSnapshot is a lease table at one moment. Unlike the state, it may be read while Apply runs.
type LeaseSnapshot struct{ table leaseTable }

// SnapshotLeases takes the same short time however many leases there are.
func (sub *Subscription) SnapshotLeases() *LeaseSnapshot { return &LeaseSnapshot{sub.leases.share()} }

// Lasting counts the leases that last. It reads the whole table.
func (sn *LeaseSnapshot) Lasting(now int64) (n int64) {
	for _, l := range sn.table.all {
		if l.Lasts(now) {
			n++
		}
	}
	return n
}

// Room is how many more records may get a lease, beside those that have one and
// the retries that block a lane.
func (sub *Subscription) Room() int {
	most := int(sub.Settings.MaxLeased)
	return min(most-sub.leases.size, most+maxLaneRetries-len(sub.lanes.of))
}

type leaseTable struct {
	open pages[uint64, map[uint64]Lease]
	size int
	// ends counts the leases by End. It is nil until lastEnd needs it, so that
	// only subscriptions with one consumer at a time pay for it.
	ends map[int64]int
}

// leasePage keeps neighbours together, since one command tends to touch them.
func leasePage(slot uint64) uint64 { return slot >> 10 % tablePages }

func (t *leaseTable) share() leaseTable { return leaseTable{open: t.open.share(), size: t.size} }

func (t *leaseTable) get(slot uint64) (Lease, bool) {
	l, ok := t.open.get(leasePage(slot))[slot]
	return l, ok
}

func (t *leaseTable) all(yield func(uint64, Lease) bool) {
	for _, p := range t.open.byKey {
		for slot, l := range p.content {
			if !yield(slot, l) {
				return
			}
		}
	}
}

func (t *leaseTable) put(slot uint64, l Lease) {
	if t.ends != nil {
		t.uncount(slot)
		t.ends[l.End]++
	}
	open := t.open.edit(leasePage(slot), cloneMap)
	t.size -= len(open)
	open[slot] = l
	t.size += len(open)
}

func (t *leaseTable) remove(slot uint64) {
	if _, ok := t.get(slot); !ok {
		return
	}
	if t.ends != nil {
		t.uncount(slot)
	}
	t.size--
	open := t.open.edit(leasePage(slot), cloneMap)
	if delete(open, slot); len(open) == 0 {
		t.open.drop(leasePage(slot))
	}
}

func (t *leaseTable) uncount(slot uint64) {
	if l, ok := t.get(slot); ok {
		if t.ends[l.End]--; t.ends[l.End] == 0 {
			delete(t.ends, l.End)
		}
	}
}

// lastEnd is the latest End that is not after limit, or 0.
func (t *leaseTable) lastEnd(limit int64) (last int64) {
	if t.ends == nil {
		t.ends = map[int64]int{}
		for _, l := range t.all {
			t.ends[l.End]++
		}
	}
	if t.ends[limit] > 0 {
		return limit
	}
	for end := range t.ends {
		if end <= limit {
			last = max(last, end)
		}
	}
	return last
}
