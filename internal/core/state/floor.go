package state

import (
	"github.com/morrow/morrow/internal/core/format"
	logv1 "github.com/morrow/morrow/proto/morrow/log/v1"
)

// Floor says that no record of a subscription's backlog with a slot below Below is due
// before Due. Such records only leave a backlog, so a floor that was true once stays so.
// It spares a new leader the search through all that has been delivered from a ledger.
type Floor struct {
	Due   int64
	Below uint64
}

// Raises reports whether f says more than other, and nothing less.
func (f Floor) Raises(other Floor) bool {
	return f != other && (other == Floor{} || f.Due >= other.Due && f.Below >= other.Below)
}

func (s *State) raiseFloor(t *Topic, c *logv1.RaiseFloor) {
	to := Floor{c.Due, c.Below}
	if sub := t.Incarnate(c.Subscription); sub != nil && s.format >= format.V2 && to.Below <= t.nextSlot && to.Raises(sub.Floor) {
		sub.Floor = to
	}
}

// FirstDueIn is a due time before which Counts holds for no record of a bucket.
func (t *Topic) FirstDueIn(sub *Subscription, b *Bucket) int64 {
	first := b.FirstDue
	if sub == nil { // what waits is in every backlog
		for _, each := range t.Subscriptions {
			first = max(first, t.FirstDueIn(each, b))
		}
	} else if b.LastSlot < sub.Floor.Below {
		first = max(first, min(sub.Floor.Due, b.LastDue))
	}
	return first
}

// FirstHeldDue is a due time before which a bucket has no record that is held.
func (t *Topic) FirstHeldDue(b *Bucket) int64 {
	first := t.FirstDueIn(nil, b)
	for _, sub := range t.Subscriptions {
		first = min(first, t.FirstDueIn(sub, b))
	}
	return first
}
