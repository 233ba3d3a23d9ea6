package state_test

import (
	"bytes"
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/morrow/morrow/internal/core/record"
	"github.com/morrow/morrow/internal/core/state"
)

// backlogPast is every slot that has been in a subscription's backlog, and whether it has left.
type backlogPast map[uint64]bool

func sameRecord(a, b record.Record) bool {
	return a.Position == b.Position && a.Origin == b.Origin && a.ID == b.ID && a.Attempts == b.Attempts && bytes.Equal(a.Body, b.Body)
}

func (h *history) check(effects state.Effects) {
	h.checkCluster(h.replica)
	for _, name := range effects.Topics {
		h.checkTopic(h.replica, name)
	}
}

func (h *history) checkCluster(r *replica) {
	if r.Format() != h.model.format {
		h.t.Fatalf("the format is %d, want %d", r.Format(), h.model.format)
	}
	if got, want := r.Buckets(), slices.Sorted(maps.Keys(r.ledgers)); !slices.Equal(got, want) {
		h.t.Fatalf("the registry has buckets %v, and the store has ledgers %v", got, want)
	}
	h.checkCold(r)
	load := map[string]int{}
	for t := range r.Topics() {
		for _, b := range t.Buckets {
			if load[b.Node]++; len(r.Hosts()) > 0 && !slices.Contains(r.Hosts(), b.Node) {
				h.t.Fatalf("bucket %d is on %q, and the hosts are %q", b.ID, b.Node, r.Hosts())
			}
		}
	}
	for _, node := range [...]string{"a", "b", "c"} {
		if r.BucketsOn(node) != load[node] || r.Member(node).GetVersion() != h.model.members[node].GetVersion() {
			h.t.Fatalf("node %s is %v with %d buckets, want %v with %d", node, r.Member(node), r.BucketsOn(node), h.model.members[node], load[node])
		}
	}
	for _, scope := range [...]string{"shop", "shop/eu", "shop/us", "sho"} {
		if got, want := r.Quota(scope), (state.Quota{Scope: scope, MaxPending: h.model.quotas[scope], Held: h.model.heldIn(scope)}); got != want {
			h.t.Fatalf("quota %+v, want %+v", got, want)
		}
	}
	if r.ClusterID() != h.model.cluster || r.TopicCount() != len(h.model.topics) {
		h.t.Fatalf("cluster %q has %d topics, want %q with %d", r.ClusterID(), r.TopicCount(), h.model.cluster, len(h.model.topics))
	}
}

func (h *history) checkTopic(r *replica, name string) {
	t, want := r.Topic(name), h.model.topics[name]
	if t == nil && want == nil {
		return
	}
	if t == nil || want == nil {
		h.t.Fatalf("topic %s is %+v, want %+v", name, t, want)
	}
	if got := r.held(name); !slices.EqualFunc(got, want.held, func(a record.Record, b *item) bool { return sameRecord(a, b.Record) }) {
		h.t.Fatalf("%s holds\n%v, want\n%v", name, got, recordsOf(want.held))
	}
	if t.Held != int64(len(want.held)) || t.Waiting() != int64(len(onlyWaiting(want.held))) || t.Expired != want.expired ||
		t.Revision != want.revision || len(t.Subscriptions) != len(want.subs) {
		h.t.Fatalf("topic is %+v, want %+v", t, want)
	}
	for _, it := range want.ever {
		if got, ok := t.Mutable.Get(it.Slot); ok != (it.isHeld() && it.Slot >= t.Mutable.FirstSlot) || ok && !sameRecord(got, it.Record) {
			h.t.Fatalf("the mutable bucket of %s gives %v, %t for %+v", name, got, ok, it)
		}
	}
	h.checkBuckets(r, t)
	h.checkHistory(r, t, want)
	for _, sub := range want.subs {
		h.checkSubscription(t, want, sub)
	}
	if t.Settings.CallerIds {
		h.checkIDs(t, want)
	}
}

// checkBuckets completes invariant 3: that each held record is found once has been seen.
func (h *history) checkBuckets(r *replica, t *state.Topic) {
	held, lastSlot := t.Mutable.Held, uint64(0)
	for _, b := range t.Buckets {
		var counting int64
		for _, each := range r.ledgers[b.ID] {
			if each.Slot < b.FirstSlot || each.Slot > b.LastSlot || each.Due < b.FirstDue || each.Due > b.LastDue ||
				each.ID.Ledger < b.StartLedger || each.ID.Ledger > b.EndLedger || !b.Keyed && len(each.Body.Key()) > 0 {
				h.t.Fatalf("%+v does not cover %+v", b, each)
			}
			if t.Holds(each.Slot) && t.BucketOf(each.Slot) == b {
				counting++
			}
		}
		if counting == 0 || b.Held != counting || b.Stored != int64(len(r.ledgers[b.ID])) || b.FirstSlot <= lastSlot {
			h.t.Fatalf("invariant 3: %+v follows slot %d, and has %d records of which %d count", b, lastSlot, len(r.ledgers[b.ID]), counting)
		}
		held, lastSlot = held+b.Held, b.LastSlot
	}
	if held != t.Held || t.Mutable.FirstSlot <= lastSlot {
		h.t.Fatalf("invariant 3: the buckets of %+v hold %d, up to slot %d", t, held, lastSlot)
	}
}

func (h *history) checkSubscription(t *state.Topic, model *modelTopic, want *modelSub) {
	sub, now := t.Subscription(want.name), h.model.now
	h.checkFloor(t, model, want)
	if h.left[sub.Incarnation] == nil {
		h.left[sub.Incarnation] = backlogPast{}
	}
	left, owed := h.left[sub.Incarnation], int64(0)
	for _, it := range model.ever {
		isWaiting, isOwed := t.IsWaiting(it.Slot), sub.IsOwed(it.Slot)
		if isWaiting && isOwed || isWaiting != it.waiting || isOwed != it.owed[want] {
			h.t.Fatalf("invariant 1: slot %d of %s: waiting %t, owed to %s %t; want %+v", it.Slot, t.Name, isWaiting, sub.Name, isOwed, it)
		}
		hasLeft, known := left[it.Slot]
		if counts := isWaiting || isOwed; counts && hasLeft {
			h.t.Fatalf("invariant 2: slot %d of %s is back in the backlog of %s", it.Slot, t.Name, sub.Name)
		} else if counts || known && !hasLeft {
			left[it.Slot] = !counts
		}
		if isOwed {
			owed++
		}
	}
	leases, lasting := 0, int64(0)
	for slot, l := range sub.Leases() {
		if leases++; l.Lasts(now) {
			lasting++
		}
		if !sub.IsOwed(slot) {
			h.t.Fatalf("invariant 4: slot %d of %s has a lease in %s, and is not owed", slot, t.Name, sub.Name)
		}
		w := want.leases[model.ever[slot-1]]
		if w == nil || l.Number != w.number || l.Consumer != w.consumer || l.Attempt != w.attempt || l.Released() != w.released || l.Lasts(now) != w.lasts(now) || l.Lasts(now) && l.End != w.end {
			h.t.Fatalf("slot %d of %s has the lease %+v in %s, want %+v", slot, t.Name, l, sub.Name, w)
		}
	}
	if sub.Owed() != owed || leases != len(want.leases) || sub.SnapshotLeases().Lasting(now) != lasting {
		h.t.Fatalf("%s is owed %d with %d leases, want %d with %d", sub.Name, sub.Owed(), leases, owed, len(want.leases))
	}
	if !proto.Equal(sub.Settings, want.settings) {
		h.t.Fatalf("%s has the settings %v, want %v", sub.Name, sub.Settings, want.settings)
	}
	if name, until := sub.Consumer(); name != want.consumer || name != "" && until != want.busyUntil+want.settings.Lease {
		h.t.Fatalf("at %d, %s serves %q until %d, want %q until %d", now, sub.Name, name, until, want.consumer, want.busyUntil+want.settings.Lease)
	}
}

func (h *history) checkIDs(t *state.Topic, model *modelTopic) {
	ledger := h.upkeep.Uint64N(8)
	var want []uint32
	for _, it := range model.held {
		if it.ID.Ledger == ledger && it.ID.Entry >= 1 && it.ID.Entry <= 2 {
			want = append(want, it.ID.Entry)
		}
	}
	slices.Sort(want)
	if got := t.HeldEntries(ledger, 1, 2).ToArray(); !slices.Equal(got, slices.Compact(want)) {
		h.t.Fatalf("%s holds the entries %v of ledger %d, want %v", t.Name, got, ledger, want)
	}
}
