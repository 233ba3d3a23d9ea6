package backlog

import (
	"iter"

	"github.com/morrow/morrow/internal/core/record"
	"github.com/morrow/morrow/internal/core/state"
)

// Kind is what a topic has records for.
type Kind int

const (
	Held     Kind = iota
	Waiting       // those of the held that have yet to go out
	Retained      // the homes of the messages that have an outcome
	outcomes
)

// Set says which records of a topic are meant.
type Set struct {
	Topic        string
	Kind         Kind
	Subscription uint64 // if not 0, the backlog of the subscription with this incarnation
	FromSlot     uint64 // lower slots are left out
	Filter
}

// in returns the test for a slot, to be called inside a View only.
func (set *Set) in(t *state.Topic) func(slot uint64) bool {
	counts := t.Holds
	switch sub := t.Incarnate(set.Subscription); {
	case sub != nil:
		counts = func(slot uint64) bool { return t.Counts(sub, slot) }
	case set.Kind == Waiting || set.Subscription != 0:
		counts = t.IsWaiting
	case set.Kind == Retained:
		counts = t.History.Retains
	case set.Kind == outcomes:
		counts = t.History.Outcomes.Has
	}
	if from := set.FromSlot; from > 0 {
		return func(slot uint64) bool { return slot >= from && counts(slot) }
	}
	return counts
}

// archive is nil unless some of the set may lie in one.
func (set *Set) archive(t *state.Topic) *state.Archive {
	switch set.Kind {
	case Retained:
		return &t.History.Messages
	case outcomes:
		return &t.History.Outcomes
	default:
		return nil
	}
}

// unsealed yields the records in memory that may be in the set, inside a View.
func (set *Set) unsealed(t *state.Topic) iter.Seq[*record.Record] {
	return func(yield func(*record.Record) bool) {
		if a := set.archive(t); a != nil && len(set.Keys) > 0 {
			for r := range a.WithKeys(set.keyHashes()) {
				if !yield(r) {
					return
				}
			}
		} else if a != nil {
			for i := range a.Records {
				if !yield(&a.Records[i]) {
					return
				}
			}
		}
		switch {
		case set.Kind == outcomes:
		case len(set.Keys) == 1:
			held := t.Mutable.WithKey(nil, []byte(set.Keys[0]))
			for i := 0; i < len(held) && yield(&held[i]); i++ {
			}
		default:
			t.Mutable.From(set.FromSlot)(yield)
		}
	}
}

// buckets returns those that may have some of the set, inside a View. One that has
// nothing of it at its start is given as a copy, with a later FirstDue.
func (set *Set) buckets(t *state.Topic) (buckets []*state.Bucket) {
	if a := set.archive(t); a != nil {
		buckets = append(buckets, a.Buckets...)
	}
	for _, b := range t.Buckets {
		if b.LastSlot >= set.FromSlot && set.Kind != outcomes && (set.Kind != Retained || t.History.RetainsIn(b)) {
			if first := set.firstDue(t, b); first > b.FirstDue {
				b = new(*b)
				b.FirstDue = first
			}
			buckets = append(buckets, b)
		}
	}
	return buckets
}

// firstDue follows the cases of in.
func (set *Set) firstDue(t *state.Topic, b *state.Bucket) int64 {
	switch {
	case set.Kind == Waiting || set.Subscription != 0:
		return t.FirstDueIn(t.Incarnate(set.Subscription), b)
	case set.Kind == Held:
		return t.FirstHeldDue(b)
	default:
		return b.FirstDue
	}
}
