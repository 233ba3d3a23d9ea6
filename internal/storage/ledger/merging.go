package ledger

import (
	"github.com/morrow/morrow/internal/core/record"
)

// Merging is the View of a merge that is not yet built: its inputs, filtered by Keep.
type Merging struct {
	Plan   record.Plan
	Inputs []View // in the order of Plan.Inputs
}

// Read implements View. It takes a piece from each input, and merges them as
// far as the one that ends first.
func (m *Merging) Read(q Query) (records []byte, next record.Position, err error) {
	const minShare = 16 << 10
	keep := &slotSet{sparse: m.Plan.Keep}
	var kept []uint64
	each := q
	each.MaxBytes = min(q.MaxBytes, max(q.MaxBytes/max(len(m.Inputs), 1), minShare))
	each.Counts = func(slots []uint64) bool {
		kept = kept[:0]
		for _, slot := range slots {
			if keep.has(slot) {
				kept = append(kept, slot)
			}
		}
		return len(kept) > 0 && (q.Counts == nil || q.Counts(kept))
	}

	next = record.End
	cursors := make([]cursor, len(m.Inputs))
	for i, in := range m.Inputs {
		piece, end, err := in.Read(each)
		if err != nil {
			return nil, record.Position{}, err
		}
		cursors[i] = cursor{kind: kindSegment, left: numbers{rest: piece}, scan: scanner{bucket: m.Plan.Inputs[i]}}
		if end.Less(next) {
			next = end
			each.Until = min(each.Until, next.Due)
		}
	}
	for c := range interleave(cursors, keep, func(failure error) { err = failure }) {
		if !c.at.Less(next) {
			break
		}
		if len(records) > 0 && len(records) >= q.MaxBytes {
			next = c.at
			break
		}
		records = append(records, c.record...)
	}
	if err != nil {
		return nil, record.Position{}, err
	}
	return records, next, nil
}

// Fill implements View.
func (m *Merging) Fill(b *Batch) error {
	kept := *b
	kept.Wanted = func(i int) bool { return (b.Wanted == nil || b.Wanted(i)) && m.Plan.Keep.Contains(b.Records[i].Slot) }
	for _, in := range m.Inputs {
		err := in.Fill(&kept)
		if b.Records = kept.Records; err != nil {
			return err
		}
	}
	return nil
}

// FindKeys implements View.
func (m *Merging) FindKeys(hashes []uint64) ([]Match, error) {
	return m.find(func(in View) ([]Match, error) { return in.FindKeys(hashes) })
}

// FindIDs implements View.
func (m *Merging) FindIDs(ids []record.ID) ([]Match, error) {
	return m.find(func(in View) ([]Match, error) { return in.FindIDs(ids) })
}

func (m *Merging) find(ask func(View) ([]Match, error)) (kept []Match, err error) {
	for _, in := range m.Inputs {
		matches, err := ask(in)
		if err != nil {
			return nil, err
		}
		for _, match := range matches {
			if m.Plan.Keep.Contains(match.At.Slot) {
				kept = append(kept, match)
			}
		}
	}
	return kept, nil
}

// Walk implements View.
func (m *Merging) Walk(from, to record.Position, visit func(*Segment) error) error {
	for _, in := range m.Inputs {
		if err := in.Walk(from, to, visit); err != nil {
			return err
		}
	}
	return nil
}
