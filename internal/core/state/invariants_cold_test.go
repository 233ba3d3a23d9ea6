package state_test

import (
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/morrow/morrow/internal/core/record"
	"github.com/morrow/morrow/internal/core/state"
	logv1 "github.com/morrow/morrow/proto/morrow/log/v1"
)

// pointers is the naive model of the cold tier: for a ledger, the object that each of its cold slots points into.
type pointers map[uint64]uint64

func (r *replica) pointersAfter(plan record.Plan, records []record.Record) pointers {
	after := pointers{}
	for _, each := range records {
		for _, input := range plan.Inputs {
			if object := r.pointers[input][each.Slot]; object != 0 && !plan.Recall {
				after[each.Slot] = object
			}
		}
		if after[each.Slot] == 0 && plan.OffloadFrom > 0 && each.Due >= plan.OffloadFrom {
			after[each.Slot] = plan.Inputs[0]
		}
	}
	return after
}

// coldOp offloads or recalls a bucket, or changes any objects at all.
func (h *history) coldOp(t *state.Topic, bucket uint64) *logv1.Command {
	numbers := []uint64{bucket}
	for _, o := range h.replica.Objects() {
		numbers = append(numbers, o.Number)
	}
	if h.upkeep.IntN(4) == 0 {
		return command("", &logv1.ChangeObjects{
			Cluster: "copy", Copied: someOf(h.upkeep, 2, numbers), Unused: numbers, Deleted: someOf(h.upkeep, 4, numbers),
		})
	}
	offload := &logv1.Offload{Bucket: bucket, From: oneOf(h.upkeep, 1, h.model.now), Cluster: "source", Size: 100}
	return command(t.Name, oneOf[proto.Message](h.upkeep, offload, offload, &logv1.Recall{Bucket: bucket}))
}

// checkCold checks invariant 7.
func (h *history) checkCold(r *replica) {
	for t := range r.Topics() {
		for b := range t.AllBuckets {
			for _, number := range b.Objects {
				if o := r.Object(number); o == nil || o.Tombstone != 0 {
					h.t.Fatalf("invariant 7: %+v points into %v", b, o)
				}
			}
			if o := r.Object(b.ID); o != nil {
				h.t.Fatalf("bucket %d is in the registry, and could be uploaded over %v", b.ID, o)
			}
			for _, each := range r.ledgers[b.ID] {
				if object := r.pointers[b.ID][each.Slot]; object != 0 && !slices.Contains(b.Objects, object) || object == 0 && each.Due >= b.ColdFrom() {
					h.t.Fatalf("invariant 7: slot %d of %+v points into object %d", each.Slot, b, object)
				}
			}
			h.see("cold history", b.IsCold() && b.Archived())
			h.see("several objects", len(b.Objects) > 1)
		}
	}
	h.see("tombstone", slices.ContainsFunc(r.Objects(), func(o *logv1.Object) bool { return o.Tombstone != 0 }))
}
