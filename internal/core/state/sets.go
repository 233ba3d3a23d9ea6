package state

import (
	"iter"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/morrow/morrow/internal/core/record"
)

// slotSet is a bitmap that knows its size. The zero value is empty.
type slotSet struct {
	bits roaring64.Bitmap
	size int64
}

func (s *slotSet) has(slot uint64) bool { return s.size > 0 && s.bits.Contains(slot) }

// add takes a slot that is not in the set.
func (s *slotSet) add(slot uint64) {
	s.bits.Add(slot)
	s.size++
}

func (s *slotSet) remove(slot uint64) bool {
	if s.size == 0 || !s.bits.CheckedRemove(slot) {
		return false
	}
	s.size--
	return true
}

// slotAfter skips one slot in 65,536. Roaring turns a full container into runs,
// and then takes microseconds to clear each scattered bit of it.
func slotAfter(slot uint64) uint64 {
	slot++
	if uint16(slot) == 0 {
		slot++
	}
	return slot
}

// idSet holds a tracker topic's ids by ledger. The zero value is empty.
type idSet map[uint64]*roaring.Bitmap

func (s idSet) has(id record.ID) bool {
	entries := s[id.Ledger]
	return entries != nil && entries.Contains(id.Entry)
}

func (s *idSet) add(id record.ID) {
	if *s == nil {
		*s = idSet{}
	}
	if (*s)[id.Ledger] == nil {
		(*s)[id.Ledger] = roaring.New()
	}
	(*s)[id.Ledger].Add(id.Entry)
}

func (s idSet) remove(id record.ID) {
	if entries := s[id.Ledger]; entries != nil {
		if entries.Remove(id.Entry); entries.IsEmpty() {
			delete(s, id.Ledger)
		}
	}
}

// HoldsID reports whether a tracker topic holds a message with this id.
func (t *Topic) HoldsID(id record.ID) bool {
	for set := range t.idSets() {
		if set.has(id) {
			return true
		}
	}
	return false
}

// HeldEntries returns a new set: the entries of one ledger that a tracker topic holds.
func (t *Topic) HeldEntries(ledger uint64, first, last uint32) *roaring.Bitmap {
	asked, held := roaring.New(), roaring.New()
	for set := range t.idSets() {
		if entries := set[ledger]; entries != nil {
			asked.AddRange(uint64(max(first, entries.Minimum())), uint64(min(last, entries.Maximum()))+1)
			held.Or(roaring.And(entries, asked))
		}
	}
	return held
}

func (t *Topic) idSets() iter.Seq[idSet] {
	return func(yield func(idSet) bool) {
		if !yield(t.waitingIDs) {
			return
		}
		for _, sub := range t.Subscriptions {
			if !yield(sub.owedIDs) {
				return
			}
		}
	}
}
