package backlog

import (
	"cmp"
	"context"
	"slices"

	"github.com/morrow/morrow/internal/core/record"
	"github.com/morrow/morrow/internal/core/state"
	logv1 "github.com/morrow/morrow/proto/morrow/log/v1"
)

// Outcome is one thing that became of a retained message.
type Outcome struct {
	record.Position // when it happened, and its place among the topic's outcomes
	*logv1.Outcomes // those of other messages too
}

// Outcomes returns those of the messages with these homes, each's in the order in which
// they happened. It leaves out what is past the retention at the given time.
func (r *Reader) Outcomes(ctx context.Context, topic string, homes []uint64, now int64) (map[uint64][]Outcome, error) {
	var t *state.Topic
	var records []record.Record
	var buckets pins
	defer buckets.release()
	hashes := make([]uint64, len(homes))
	for i, home := range homes {
		hashes[i] = record.HashSlot(home)
	}
	err := r.view(topic, func(found *state.Topic) {
		t = found
		for each := range t.History.Outcomes.WithKeys(hashes) {
			records = append(records, *each)
		}
		for _, b := range t.History.Outcomes.Buckets {
			r.pin(&buckets, b)
		}
	})
	if err != nil {
		return nil, err
	}
	sealed, err := readOutcomes(ctx, buckets, hashes)
	if err != nil {
		return nil, err
	}

	type match struct {
		home uint64
		Outcome
	}
	var matches []match
	wanted := setOf(homes)
	for _, each := range slices.Concat(sealed, records) {
		outcomes := each.Body.Extras().GetOutcomes()
		for home := range record.Slots(outcomes) {
			if wanted[home] {
				matches = append(matches, match{home, Outcome{each.Position, outcomes}})
			}
		}
		if outcomes != nil {
			outcomes.Slots = nil
		}
	}
	slices.SortFunc(matches, func(a, b match) int { return cmp.Compare(a.Slot, b.Slot) })
	byHome := map[uint64][]Outcome{}
	r.store.View(func(*state.State) {
		for _, m := range matches {
			if t.History.Outcomes.Has(m.Slot) && !t.PastRetention(m.Due, now) {
				byHome[m.home] = append(byHome[m.home], m.Outcome)
			}
		}
	})
	return byHome, nil
}

func readOutcomes(ctx context.Context, buckets pins, hashes []uint64) (records []record.Record, err error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for n := range buckets {
		b := &buckets[n]
		var at []record.Position
		if err := b.ledger.FindKeys(ctx, hashes, func(_ int, p record.Position) { at = append(at, p) }); err != nil {
			return nil, b.explain(err)
		}
		slices.SortFunc(at, record.Position.Compare)
		for _, p := range slices.Compact(at) {
			found, err := b.get(ctx, p)
			if err != nil {
				return nil, err
			}
			records = append(records, found)
		}
	}
	return records, nil
}
