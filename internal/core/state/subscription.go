package state

import (
	"slices"
	"strings"

	"github.com/morrow/morrow/internal/core/record"
	"github.com/morrow/morrow/internal/core/refusal"
	logv1 "github.com/morrow/morrow/proto/morrow/log/v1"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

// maxSubscriptions bounds the work of a first lease, which touches each of them.
const maxSubscriptions = 1000

// Subscription is a group of consumers that gets its own copy of each message.
type Subscription struct {
	Name        string
	Incarnation uint64                      // unique in the cluster's life
	Revision    uint64                      // changes with Settings
	Source      uint64                      // as that of a Topic
	Settings    *logv1.SubscriptionSettings // replaced, never changed
	Floor       Floor

	owed    slotSet
	owedIDs idSet
	leases  leaseTable
	lanes   lanes
	acked   ackMemory
	copies  slotSet // under a retention: the homes of the copies that it is owed
	change  change

	// For the types with one consumer at a time: the last to take a lease, and
	// until when it had one.
	consumer     string
	consumerSeen int64
}

// NoSubscription is the refusal for a missing subscription.
func NoSubscription(topic, name string) error {
	return refusal.New(morrowv1.Reason_REASON_SUBSCRIPTION_NOT_FOUND, "subscription",
		"%q has no subscription %q; PutSubscription makes one", topic, name)
}

// Subscription returns nil if the topic has none of that name.
func (t *Topic) Subscription(name string) *Subscription {
	if i, ok := t.searchSubscription(name); ok {
		return t.Subscriptions[i]
	}
	return nil
}

// Incarnate returns the subscription with that incarnation, or nil.
func (t *Topic) Incarnate(incarnation uint64) *Subscription {
	for _, sub := range t.Subscriptions {
		if sub.Incarnation == incarnation {
			return sub
		}
	}
	return nil
}

func (t *Topic) searchSubscription(name string) (int, bool) {
	return slices.BinarySearchFunc(t.Subscriptions, name, func(sub *Subscription, name string) int {
		return strings.Compare(sub.Name, name)
	})
}

// Owed is the number of records that are owed to the subscription.
func (sub *Subscription) Owed() int64 { return sub.owed.size }

// IsOwed reports whether a record is owed to the subscription.
func (sub *Subscription) IsOwed(slot uint64) bool { return sub.owed.has(slot) }

// MaxAttempts is negative if the subscription retries for ever.
func (t *Topic) MaxAttempts(sub *Subscription) int32 {
	if sub.Settings.MaxAttempts != 0 {
		return sub.Settings.MaxAttempts
	}
	return t.Settings.MaxAttempts
}

// OneAtATime reports whether the subscription serves a single consumer.
func (sub *Subscription) OneAtATime() bool {
	return sub.Settings.Type == logv1.SubscriptionType_SUBSCRIPTION_TYPE_EXCLUSIVE ||
		sub.Settings.Type == logv1.SubscriptionType_SUBSCRIPTION_TYPE_FAILOVER
}

// CheckConsumer refuses a poll that has no name and needs one, and all but the cluster's own on a push subscription.
func (sub *Subscription) CheckConsumer(name string, push bool) error {
	if sub.Settings.Push != nil && !push {
		return refusal.New(morrowv1.Reason_REASON_PUSH_SUBSCRIPTION, "subscription",
			"%q cannot be polled, because the cluster pushes its messages; to end that, name push in PutSubscription's reset", sub.Name)
	}
	if name != "" || !sub.OneAtATime() {
		return nil
	}
	return refusal.New(morrowv1.Reason_REASON_MISSING_FIELD, "consumer",
		"is required, because subscription %q serves one consumer at a time", sub.Name)
}

// Consumer returns who last took a lease in a subscription with one consumer at
// a time, and until when that keeps others out.
func (sub *Subscription) Consumer() (name string, until int64) {
	if sub.consumer == "" {
		return "", 0
	}
	return sub.consumer, sub.consumerSeen + sub.Settings.Lease
}

func (s *State) putSubscription(name string, c *logv1.PutSubscription) error {
	t := s.topics[name]
	switch {
	case t == nil && c.Create == nil:
		return NoTopic(name)
	case t == nil && c.Revision != 0:
		return ErrStale
	case t == nil:
		t = s.createTopic(name, c.Create)
	}
	if err := checkSubscriptionType(t, c.Settings); err != nil {
		return err
	}
	switch sub := t.Subscription(c.Name); {
	case sub != nil && sub.Revision == c.Revision:
	case sub != nil || c.Revision != 0:
		return ErrStale
	case c.OnlyFirst && len(t.Subscriptions) > 0:
		return NoSubscription(name, c.Name)
	case len(t.Subscriptions) >= maxSubscriptions:
		return refusal.New(morrowv1.Reason_REASON_QUOTA_EXCEEDED, "subscription",
			"%q cannot be added: a topic may have %d subscriptions", c.Name, maxSubscriptions)
	}
	s.defineSubscription(t, c.Name, c.Settings)
	return nil
}

// defineSubscription creates a subscription or changes its settings.
func (s *State) defineSubscription(t *Topic, name string, settings *logv1.SubscriptionSettings) *Subscription {
	i, exists := t.searchSubscription(name)
	revision := s.nextRevision()
	if !exists {
		t.Subscriptions = slices.Insert(t.Subscriptions, i, &Subscription{Name: strings.Clone(name), Incarnation: revision})
	}
	sub := t.Subscriptions[i]
	sub.configure(detach(settings), revision)
	t.changes.note(sub)
	s.noteLetters(sub)
	return sub
}

func (sub *Subscription) configure(settings *logv1.SubscriptionSettings, revision uint64) {
	before := sub.Settings.GetType()
	sub.Settings, sub.Revision = settings, revision
	if settings.Type != before {
		sub.rebuildLanes()
	}
	if !sub.OneAtATime() {
		sub.consumer, sub.consumerSeen, sub.leases.ends = "", 0, nil
	}
}

func (s *State) deleteSubscription(t *Topic, name string) error {
	i, ok := t.searchSubscription(name)
	if !ok {
		return NoSubscription(t.Name, name)
	}
	t.changes.noteDeleted(t.Subscriptions[i])
	// The backlog may be huge, so what no one else is owed is counted by bucket, not by slot.
	owed, copies := &t.Subscriptions[i].owed, &t.Subscriptions[i].copies
	t.Subscriptions = slices.Delete(t.Subscriptions, i, i+1)
	for _, other := range t.Subscriptions {
		owed.bits.subtract(&other.owed.bits)
	}
	orphans := owed.within(firstSlot, t.nextSlot)
	t.count(-int64(orphans.GetCardinality()))
	for j, b := range slices.Backward(t.Buckets) {
		s.shrink(t, j, int64(orphans.Rank(b.LastSlot)-orphans.Rank(b.FirstSlot-1)))
	}
	orphans.RemoveRange(0, t.Mutable.FirstSlot)
	for _, slot := range orphans.ToArray() {
		s.removeMutable(t, slot)
	}
	s.letGo(t, copies)
	return nil
}

// settle takes a record out of the backlog, if it is owed.
func (sub *Subscription) settle(slot uint64, id record.ID, now int64) {
	if !sub.owed.remove(slot) {
		return
	}
	sub.owedIDs.remove(id)
	sub.lanes.leave(slot)
	sub.leases.remove(slot)
	sub.noteCutShort(now)
}

func (sub *Subscription) clear(now int64) {
	sub.owed, sub.owedIDs, sub.leases = slotSet{}, idSet{}, leaseTable{}
	sub.lanes = lanes{changes: sub.lanes.changes + 1}
	sub.noteCutShort(now)
}

// noteCutShort follows a lease that ends early, and so keeps other consumers out no longer.
func (sub *Subscription) noteCutShort(now int64) {
	if sub.consumerSeen > now {
		sub.consumerSeen = max(now, sub.leases.lastEnd(sub.consumerSeen))
	}
}
