package state

import (
	"bytes"
	"strings"

	"github.com/morrow/morrow/internal/core/record"
	"github.com/morrow/morrow/internal/core/refusal"
	logv1 "github.com/morrow/morrow/proto/morrow/log/v1"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

const firstSlot = 1

// Topic is one index of records, shared by its subscriptions.
type Topic struct {
	Name        string
	Incarnation uint64               // differs from that of any earlier topic of this name
	Revision    uint64               // changes with Settings
	Settings    *logv1.TopicSettings // replaced, never changed
	Source      uint64               // in a data group: its Incarnation in the catalogue, once that lists it
	Placement                        // in the catalogue

	Mutable       Mutable
	Buckets       []*Bucket       // by slot
	Layout        uint64          // changes whenever a bucket comes, goes or moves; not replicated
	Subscriptions []*Subscription // by name
	History       History

	Held    int64 // records that count
	Expired int64 // records that the ttl has dropped

	nextSlot   uint64
	nextID     record.ID
	waiting    slotSet
	waitingIDs idSet
	scopes     [2]*scope
	changes    changes
}

// NoTopic is the refusal for a missing topic.
func NoTopic(name string) error {
	return refusal.New(morrowv1.Reason_REASON_TOPIC_NOT_FOUND, "topic", "%q does not exist", name)
}

// NextSlot is above every slot so far.
func (t *Topic) NextSlot() uint64 { return t.nextSlot }

// Waiting is the number of messages that have gone out in no subscription.
func (t *Topic) Waiting() int64 { return t.waiting.size }

// IsWaiting reports whether a record has yet to go out.
func (t *Topic) IsWaiting(slot uint64) bool { return t.waiting.has(slot) }

// Holds reports whether a record counts for anyone.
func (t *Topic) Holds(slot uint64) bool { return t.waiting.has(slot) || t.owes(slot) }

func (t *Topic) owes(slot uint64) bool {
	for _, sub := range t.Subscriptions {
		if sub.owed.has(slot) {
			return true
		}
	}
	return false
}

// Counts reports whether a record is in a subscription's backlog. With no
// subscription, only waiting records count.
func (t *Topic) Counts(sub *Subscription, slot uint64) bool {
	return t.waiting.has(slot) || sub != nil && sub.owed.has(slot)
}

// CountsIn reports whether Counts holds for any record of a bucket.
func (t *Topic) CountsIn(sub *Subscription, b *Bucket) bool {
	return t.waiting.hasWithin(b.FirstSlot, b.LastSlot) || sub != nil && sub.owed.hasWithin(b.FirstSlot, b.LastSlot)
}

// BacklogIn is how many of a bucket's records are in a subscription's backlog.
func (t *Topic) BacklogIn(sub *Subscription, b *Bucket) int64 {
	return t.waiting.countWithin(b.FirstSlot, b.LastSlot) + sub.owed.countWithin(b.FirstSlot, b.LastSlot)
}

// PastTTL reports whether a message with this due time must not go out for the first time.
func (t *Topic) PastTTL(due, now int64) bool {
	return t.Settings.Ttl > 0 && due+t.Settings.Ttl <= now
}

func (s *State) createTopic(name string, settings *logv1.TopicSettings) *Topic {
	t := s.newTopic(name, settings)
	if s.catalogue != nil {
		s.placeTopic(t)
	}
	return t
}

func (s *State) newTopic(name string, settings *logv1.TopicSettings) *Topic {
	revision := s.nextRevision()
	t := &Topic{
		Name: strings.Clone(name), Incarnation: revision, Revision: revision, Settings: detach(settings),
		Mutable: Mutable{FirstSlot: firstSlot}, nextSlot: firstSlot,
	}
	s.addTopic(t)
	return t
}

func (s *State) addTopic(t *Topic) {
	s.topics[t.Name] = t
	s.enterScopes(t)
	for _, group := range t.Groups {
		s.partitions[group]++
	}
}

func (s *State) putTopic(name string, c *logv1.PutTopic) error {
	t := s.topics[name]
	switch {
	case t == nil && c.Revision == 0:
		if err := s.checkPartitions(name, nil, c.Settings); err != nil {
			return err
		}
		s.createTopic(name, c.Settings)
	case t == nil || t.Revision != c.Revision:
		return ErrStale
	case t.Settings.CallerIds != c.Settings.CallerIds && t.Used():
		return CallerIDsFixed(name, c.Settings.CallerIds)
	default:
		if err := s.checkPartitions(name, t.Settings, c.Settings); err != nil {
			return err
		}
		s.configureTopic(t, c.Settings)
	}
	return nil
}

// CallerIDsFixed is the refusal to change the kind of a topic that has been used.
func CallerIDsFixed(name string, wanted bool) error {
	return refusal.New(morrowv1.Reason_REASON_WRONG_TOPIC_KIND, "config.callerIds", "cannot become %t, because %q has had a message", wanted, name)
}

func (s *State) configureTopic(t *Topic, settings *logv1.TopicSettings) {
	if !t.Retains() && settings.Retention > 0 {
		t.History.since = t.nextSlot
	}
	t.Settings, t.Revision = detach(settings), s.nextRevision()
	t.changes.noteAll()
	if !t.Retains() {
		s.clearHistory(t)
	}
}

func (s *State) deleteTopic(t *Topic) {
	s.purge(t)
	s.leaveScopes(t)
	s.requests.dropTopic(t)
	delete(s.topics, t.Name)
	for _, group := range t.Groups {
		s.partitions[group]--
	}
}

// purge returns how many records it dropped.
func (s *State) purge(t *Topic) int64 {
	held := t.Held
	t.count(-held)
	for _, b := range t.Buckets {
		s.retire(t, b)
	}
	s.clearHistory(t)
	t.Buckets, t.Mutable = nil, Mutable{FirstSlot: t.nextSlot}
	t.waiting, t.waitingIDs = slotSet{}, idSet{}
	for _, sub := range t.Subscriptions {
		sub.clear(s.now.Floor())
	}
	t.changes.noteAll()
	return held
}

// assignID takes the next id. On a tracker topic, where it is needed only for a
// dead letter, it passes over ids that callers hold.
func (s *State) assignID(t *Topic) record.ID {
	for {
		if t.nextID.Ledger == 0 || t.nextID.Entry >= uint32(t.Settings.MaxEntriesPerLedger) {
			s.lastLedger++
			t.nextID = record.ID{Ledger: s.lastLedger}
		}
		id := t.nextID
		t.nextID.Entry++
		if !t.Settings.CallerIds || !t.HoldsID(id) {
			return id
		}
	}
}

// store gives r the next slot and takes over its body. The record is owed to
// sub alone or, if that is nil, waiting. An Origin of 0 starts a new message.
func (s *State) store(t *Topic, sub *Subscription, r record.Record) record.Position {
	if m := &t.Mutable; r.ID.Ledger > m.topLedger && m.Held >= int64(t.Settings.MinIndexCountPerBucket) {
		size := m.Held
		s.seal(t)
		m.records = make([]record.Record, 0, size) // the next one is likely to fill too
	}
	r.Slot, t.nextSlot = t.nextSlot, slotAfter(t.nextSlot)
	if r.Origin == 0 {
		r.Origin = r.Slot
	}
	slots, ids := &t.waiting, &t.waitingIDs
	if sub != nil {
		slots, ids = &sub.owed, &sub.owedIDs
		t.changes.note(sub)
	}
	slots.add(r.Slot)
	if t.Settings.CallerIds {
		ids.add(r.ID)
	}
	t.count(1)
	t.Mutable.add(r)
	if t.Mutable.heldBytes >= s.limits.GetSealBytes() {
		s.seal(t)
	}
	return r.Position
}

// remove makes a held record count for no one.
func (s *State) remove(t *Topic, slot uint64, id record.ID) {
	if t.waiting.remove(slot) {
		t.waitingIDs.remove(id)
	} else {
		for _, sub := range t.Subscriptions {
			sub.settle(slot, id, s.now.Floor())
			t.changes.note(sub)
		}
	}
	s.forget(t, slot)
}

// settle ends a subscription's claim on a record that is owed to it.
func (s *State) settle(t *Topic, sub *Subscription, slot uint64, id record.ID) {
	sub.settle(slot, id, s.now.Floor())
	t.changes.note(sub)
	if len(t.Subscriptions) == 1 || !t.owes(slot) {
		s.forget(t, slot)
	}
}

// forget accounts for a record that has just left its last set.
func (s *State) forget(t *Topic, slot uint64) {
	t.count(-1)
	if slot >= t.Mutable.FirstSlot {
		s.removeMutable(t, slot)
	} else {
		s.shrink(t, t.bucketIndex(slot), 1)
	}
}

func (s *State) removeMutable(t *Topic, slot uint64) {
	if t.Retains() && t.keeps(slot) {
		r, _ := t.Mutable.Get(slot)
		r.Body = bytes.Clone(r.Body) // or it would keep its batch's slab
		s.archive(t, &t.History.Messages, r)
	}
	t.Mutable.remove(slot)
}
