package state_test

import (
	"github.com/morrow/morrow/internal/core/state"
	logv1 "github.com/morrow/morrow/proto/morrow/log/v1"
)

// raiseFloor proposes the floor that a leader would find now.
func (h *history) raiseFloor() {
	t := h.replica.Topic(oneOf(h.upkeep, orders, orders, tracker))
	if t == nil || len(t.Subscriptions) == 0 {
		return
	}
	sub := oneOf(h.upkeep, t.Subscriptions...)
	for _, it := range h.model.topics[t.Name].held {
		if t.Counts(sub, it.Slot) {
			h.step(command(t.Name, &logv1.RaiseFloor{Subscription: sub.Incarnation, Due: it.Due, Below: t.Mutable.FirstSlot}))
			return
		}
	}
}

// checkFloor proves that a floor stays true, whatever has happened since it was found.
func (h *history) checkFloor(t *state.Topic, model *modelTopic, want *modelSub) {
	sub := t.Subscription(want.name)
	if sub.Floor != want.floor {
		h.t.Fatalf("%s has the floor %+v, want %+v", sub.Name, sub.Floor, want.floor)
	}
	for _, it := range model.held {
		if it.Slot >= t.Mutable.FirstSlot {
			continue
		}
		b := t.BucketOf(it.Slot)
		if it.Due < t.FirstHeldDue(b) || it.waiting && it.Due < t.FirstDueIn(nil, b) || t.Counts(sub, it.Slot) && it.Due < t.FirstDueIn(sub, b) {
			h.t.Fatalf("slot %d of %s is due at %d, below a floor; %s has %+v", it.Slot, t.Name, it.Due, sub.Name, sub.Floor)
		}
	}
}
