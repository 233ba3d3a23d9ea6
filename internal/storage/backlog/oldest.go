package backlog

import (
	"context"
	"math"

	"github.com/morrow/morrow/internal/core/order"
	"github.com/morrow/morrow/internal/core/record"
	"github.com/morrow/morrow/internal/core/state"
)

// maxFloors bounds the floors, at about 100 bytes each. When it is reached all are
// forgotten, which clears out those of buckets that have gone.
const maxFloors = 50_000

// A floor is the first record of a bucket that was in a set when last seen, or the one at
// which a search was cut off. Sets only lose records, so nothing before it need be read again.
// These are exact, and last for one Reader. The coarser state.Floor is in the log, and is where they start.
type floorKey struct {
	bucket       uint64
	subscription uint64
	kind         Kind
}

func (r *Reader) floor(set Set, b *state.Bucket) record.Position {
	r.mu.Lock()
	defer r.mu.Unlock()
	return later(r.floors[floorKey{b.ID, set.Subscription, set.Kind}], record.Position{Due: b.FirstDue})
}

func (r *Reader) raiseFloor(set Set, b *state.Bucket, to record.Position) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.floors) >= maxFloors {
		clear(r.floors)
	}
	r.floors[floorKey{b.ID, set.Subscription, set.Kind}] = to
}

// Oldest returns the first position in a set, or record.End. While the set's
// first records stay, asking again reads no ledger. It takes only whole sets that
// gain no old records: none that is Retained, or has a filter or a FromSlot.
// A long search ends with ctx, and the next goes on from there.
func (r *Reader) Oldest(ctx context.Context, set Set) (record.Position, error) {
	oldest := record.End
	var buckets pins
	defer buckets.release()
	var counts func(uint64) bool
	err := r.view(set.Topic, func(t *state.Topic) {
		counts = set.in(t)
		for each := range set.unsealed(t) {
			if each.Less(oldest) && counts(each.Slot) {
				oldest = each.Position
			}
		}
		for _, b := range set.buckets(t) {
			switch floor := r.floor(set, b); {
			case !floor.Less(oldest):
			case counts(floor.Slot):
				oldest = floor
			default:
				r.pin(&buckets, b)
			}
		}
	})

	var unknown order.Queue[*pinned]
	for i := range buckets {
		unknown.Push(r.floor(set, &buckets[i].Bucket), &buckets[i])
	}
	for err == nil && unknown.First().Less(oldest) {
		first := unknown.Pop()
		var at record.Position
		at, err = r.first(ctx, first.Value, counts, first.At)
		r.raiseFloor(set, &first.Value.Bucket, at)
		if err == nil && at.Less(oldest) {
			oldest = at
		}
	}
	return oldest, err
}

// first returns, with an error, how far it came.
func (r *Reader) first(ctx context.Context, b *pinned, counts func(uint64) bool, from record.Position) (record.Position, error) {
	for from != record.End {
		records, next, err := r.read(ctx, b, counts, from, math.MaxInt64, 32<<10)
		if err != nil {
			return from, err
		}
		if len(records) > 0 {
			return records[0].Position, nil
		}
		if from = next; from != record.End && ctx.Err() != nil {
			return from, ctx.Err()
		}
	}
	return record.End, nil
}
