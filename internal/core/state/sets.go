package state

import (
	"bytes"
	"encoding/binary"
	"iter"
	"math"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/morrow/morrow/internal/core/record"
)

// slotSet is a set of slots that knows its size. The zero value is empty.
type slotSet struct {
	bits bitSet
	size int64
}

func (s *slotSet) share() slotSet { return slotSet{s.bits.share(), s.size} }

func (s *slotSet) has(slot uint64) bool { return s.size > 0 && s.bits.has(slot>>32, uint32(slot)) }

// add takes a slot that is not in the set.
func (s *slotSet) add(slot uint64) {
	s.bits.add(slot>>32, uint32(slot))
	s.size++
}

func (s *slotSet) remove(slot uint64) bool {
	if s.size == 0 || !s.bits.remove(slot>>32, uint32(slot)) {
		return false
	}
	s.size--
	return true
}

// lowsWithin gives the part of a range of slots that has these high 32 bits.
func lowsWithin(high, first, last uint64) (from, to uint32) {
	return uint32(max(first, high<<32)), uint32(min(last, high<<32|math.MaxUint32))
}

func (s *slotSet) hasWithin(first, last uint64) bool {
	for high := first >> 32; high <= last>>32; high++ {
		from, to := lowsWithin(high, first, last)
		for key := range s.bits.keysWithin(high, from, to) {
			if s.bits.get(key).IntersectsWithInterval(uint64(from), uint64(to)+1) {
				return true
			}
		}
	}
	return false
}

func (s *slotSet) countWithin(first, last uint64) (n int64) {
	for high := first >> 32; high <= last>>32; high++ {
		from, to := lowsWithin(high, first, last)
		for key := range s.bits.keysWithin(high, from, to) {
			n += int64(s.bits.get(key).CardinalityInRange(uint64(from), uint64(to)+1))
		}
	}
	return n
}

// within returns a new bitmap: the slots from first to last.
func (s *slotSet) within(first, last uint64) *roaring64.Bitmap {
	slots := roaring64.New()
	encoded := encodeSlots(func(yield func(uint64, *roaring.Bitmap) bool) {
		for high := first >> 32; high <= last>>32; high++ {
			from, to := lowsWithin(high, first, last)
			bits := s.bits.within(high, from, to)
			if !bits.IsEmpty() && !yield(high, bits) {
				return
			}
		}
	})
	_ = slots.UnmarshalBinary(encoded) // it was just encoded
	return slots
}

// encodeSlots writes Roaring's portable 64-bit format, which is the only way to
// make its 64-bit bitmap from 32-bit ones.
func encodeSlots(bitmaps iter.Seq2[uint64, *roaring.Bitmap]) []byte {
	out, count := bytes.NewBuffer(make([]byte, 8)), uint64(0)
	for high, bits := range bitmaps {
		out.Grow(4 + int(bits.GetSerializedSizeInBytes()))
		out.Write(binary.LittleEndian.AppendUint32(nil, uint32(high)))
		_, _ = bits.WriteTo(out) // it writes to memory
		count++
	}
	binary.LittleEndian.PutUint64(out.Bytes(), count)
	return out.Bytes()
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

// idSet holds a tracker topic's ids. The zero value is empty.
type idSet struct{ bits bitSet }

func (s *idSet) share() idSet          { return idSet{s.bits.share()} }
func (s *idSet) has(id record.ID) bool { return s.bits.has(id.Ledger, id.Entry) }
func (s *idSet) add(id record.ID)      { s.bits.add(id.Ledger, id.Entry) }
func (s *idSet) remove(id record.ID)   { s.bits.remove(id.Ledger, id.Entry) }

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
	held := roaring.New()
	for set := range t.idSets() {
		held.Or(set.bits.within(ledger, first, last))
	}
	return held
}

func (t *Topic) idSets() iter.Seq[*idSet] {
	return func(yield func(*idSet) bool) {
		if !yield(&t.waitingIDs) {
			return
		}
		for _, sub := range t.Subscriptions {
			if !yield(&sub.owedIDs) {
				return
			}
		}
	}
}

// WaitingSlots returns a copy of the set.
func (t *Topic) WaitingSlots() *roaring64.Bitmap { return t.waiting.within(firstSlot, t.nextSlot) }
