package state

import (
	"github.com/morrow/morrow/internal/core/record"
	logv1 "github.com/morrow/morrow/proto/morrow/log/v1"
)

// ending is how a message ended. Those that end alike in one command share a record.
type ending struct {
	topic        *Topic
	outcome      logv1.Outcome
	subscription string
	consumer     string
	attempt      uint32
}

// endings gathers one command's outcomes, in the order in which each kind first came.
type endings struct {
	kinds  []ending
	homes  [][]uint64
	index  map[ending]int
	latest int
}

func (e *endings) add(kind ending, home uint64) {
	if len(e.kinds) == 0 || e.kinds[e.latest] != kind {
		var known bool
		if e.latest, known = e.index[kind]; !known {
			if e.index == nil {
				e.index = map[ending]int{}
			}
			e.latest = len(e.kinds)
			e.index[kind], e.kinds, e.homes = e.latest, append(e.kinds, kind), append(e.homes, nil)
		}
	}
	e.homes[e.latest] = append(e.homes[e.latest], home)
}

// homeIn returns the slot under which history knows a record that is owed to the subscription.
func (t *Topic) homeIn(sub *Subscription, slot, origin uint64) uint64 {
	if slot >= t.History.since && sub.copies.has(origin) {
		return origin
	}
	return slot
}

// home is for any held record.
func (t *Topic) home(r *record.Record) uint64 {
	if r.Origin != r.Slot {
		for _, sub := range t.Subscriptions {
			if sub.owed.has(r.Slot) {
				return t.homeIn(sub, r.Slot, r.Origin)
			}
		}
	}
	return r.Slot
}

// finish settles a delivery for good.
func (s *State) finish(t *Topic, sub *Subscription, slot uint64, l Lease, outcome logv1.Outcome) {
	if t.Retains() {
		home := t.homeIn(sub, slot, slot-l.SinceOrigin)
		sub.copies.remove(home)
		t.History.outcomes.increase(home)
		s.endings.add(ending{t, outcome, sub.Name, l.Consumer, l.Attempt}, home)
	}
	s.settle(t, sub, slot, l.ID)
}

// withdraw removes held records, and gives each of their messages one outcome.
func (s *State) withdraw(t *Topic, outcome logv1.Outcome, held ...record.Record) {
	var seen slotSet
	for i := range held {
		r := &held[i]
		if t.Retains() {
			if home := t.home(r); !seen.has(home) {
				s.markWithdrawn(t, home, outcome)
				if len(held) > 1 {
					seen.add(home)
				}
			}
		}
		s.discard(t, r)
	}
}

func (s *State) markWithdrawn(t *Topic, home uint64, outcome logv1.Outcome) {
	t.History.outcomes.increase(home)
	t.History.withdrawn.put(home)
	s.endings.add(ending{topic: t, outcome: outcome}, home)
}

// discard removes a held record, with no outcome.
func (s *State) discard(t *Topic, r *record.Record) {
	if t.Retains() && r.Origin != r.Slot {
		for _, sub := range t.Subscriptions {
			if sub.owed.has(r.Slot) {
				sub.copies.remove(t.homeIn(sub, r.Slot, r.Origin))
			}
		}
	}
	s.remove(t, r.Slot, r.ID)
}

// recordEndings comes at the end of each command.
func (s *State) recordEndings() {
	for i, kind := range s.endings.kinds {
		outcomes := &logv1.Outcomes{
			Outcome: kind.outcome, Subscription: kind.subscription, Consumer: kind.consumer, Attempt: kind.attempt,
			Slots: make([]int64, len(s.endings.homes[i])),
		}
		last := uint64(0)
		for n, home := range s.endings.homes[i] {
			outcomes.Slots[n], last = int64(home-last), home
		}
		h, content := &kind.topic.History, record.Content{Extras: &logv1.Extras{Outcomes: outcomes}}
		h.lastOutcome = slotAfter(h.lastOutcome)
		s.archive(kind.topic, &h.Outcomes, record.Record{
			Position: record.Position{Due: s.now.Floor(), Slot: h.lastOutcome}, Origin: h.lastOutcome, Body: content.Append(nil),
		})
	}
	s.endings = endings{}
}
