package state_test

import (
	"slices"

	"github.com/morrow/morrow/internal/core/record"
	"github.com/morrow/morrow/internal/core/state"
)

// archived reads the records that count in an archive.
func (r *replica) archived(a *state.Archive) []record.Record {
	records := slices.Clone(a.Records)
	for _, b := range a.Buckets {
		before := len(records)
		for _, each := range r.ledgers[b.ID] {
			if each.Due < b.FirstDue || each.Due > b.LastDue || !b.Keyed && len(each.Body.Key()) > 0 {
				r.t.Fatalf("%+v does not cover %+v", b, each)
			}
			if b.Archives(each.Slot) {
				records = append(records, each)
			}
		}
		if n := int64(len(records) - before); n == 0 || n != b.Held || b.Stored != int64(len(r.ledgers[b.ID])) {
			r.t.Fatalf("%+v has %d records, of which %d count", b, len(r.ledgers[b.ID]), n)
		}
	}
	slices.SortFunc(records, func(a, b record.Record) int { return a.Compare(b.Position) })
	return records
}

// checkHistory checks the outcomes, and invariant 6.
func (h *history) checkHistory(r *replica, t *state.Topic, want *modelTopic) {
	var got, wanted []string
	for _, each := range r.archived(&t.History.Outcomes) {
		got = append(got, linesOf(each)...)
	}
	retained, kept := map[*item]bool{}, map[*item]bool{}
	for _, o := range want.outcomes {
		if wanted = append(wanted, o.String()); !o.purged {
			retained[o.of], kept[o.of] = true, true
		}
		h.see(o.kind.String(), true)
	}
	if slices.Sort(got); !slices.Equal(got, slices.Sorted(slices.Values(wanted))) || t.History.Retained() != int64(len(retained)) {
		h.t.Fatalf("%s retains %d with the outcomes\n%q, want %d with\n%q", t.Name, t.History.Retained(), got, len(retained), wanted)
	}
	for _, it := range want.held {
		if it.copyOf != nil {
			kept[it.copyOf] = true
		}
	}

	stored := r.archived(&t.History.Messages)
	for _, each := range stored {
		if it := want.ever[each.Slot-1]; !kept[it] || it.isHeld() {
			h.t.Fatalf("invariant 6: the archive of %s has slot %d, which it does not need", t.Name, each.Slot)
		}
	}
	for _, b := range t.Buckets {
		stored = append(stored, r.ledgers[b.ID]...)
	}
	for each := range t.Mutable.From(0) {
		stored = append(stored, *each)
	}
	places := map[*item]int{}
	for _, each := range stored {
		if it := want.ever[each.Slot-1]; sameRecord(each, it.Record) {
			places[it]++
		}
	}
	for _, it := range want.ever {
		if t.History.Retains(it.Slot) != retained[it] || kept[it] && places[it] != 1 {
			h.t.Fatalf("invariant 6: slot %d of %s lies in %d places; retained %t, want %t", it.Slot, t.Name, places[it], t.History.Retains(it.Slot), retained[it])
		}
	}
}
