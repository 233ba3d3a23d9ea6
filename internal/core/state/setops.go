package state

import (
	"github.com/RoaringBitmap/roaring/v2"
	"github.com/RoaringBitmap/roaring/v2/roaring64"
)

// include adds those slots of another set that lie from first to last.
func (s *slotSet) include(other *slotSet, first, last uint64) {
	for high := first >> 32; other.size > 0 && high <= last>>32; high++ {
		from, to := lowsWithin(high, first, last)
		for key := range other.bits.keysWithin(high, from, to) {
			part := other.bits.get(key).Clone()
			part.RemoveRange(0, uint64(from))
			if part.RemoveRange(uint64(to)+1, 1<<32); !part.IsEmpty() {
				s.change(key, func(bits *roaring.Bitmap) { bits.Or(part) })
			}
		}
	}
}

// exclude removes the slots of another set. It costs what the smaller of the two has.
func (s *slotSet) exclude(other *slotSet) {
	smaller := s.bits.byKey
	if len(other.bits.byKey) < len(smaller) {
		smaller = other.bits.byKey
	}
	for key := range smaller {
		if ours, theirs := s.bits.get(key), other.bits.get(key); ours != nil && theirs != nil && ours.Intersects(theirs) {
			s.change(key, func(bits *roaring.Bitmap) { bits.AndNot(theirs) })
		}
	}
}

func (s *slotSet) change(key bitPage, edit func(*roaring.Bitmap)) {
	bits := s.bits.edit(key, cloneBits)
	s.size -= int64(bits.GetCardinality())
	edit(bits)
	if s.size += int64(bits.GetCardinality()); bits.IsEmpty() {
		s.bits.drop(key)
	}
}

// put takes a slot that may be in the set already.
func (s *slotSet) put(slot uint64) {
	if !s.has(slot) {
		s.add(slot)
	}
}

// bitmap returns a copy of the slots, which lie within those of a bucket.
func (s *slotSet) bitmap(of *Bucket) *roaring64.Bitmap { return s.within(of.FirstSlot, of.LastSlot) }

// slotCounts keeps a number for each slot, in a bit for each of its binary digits.
// The zero value has 0 for all.
type slotCounts struct {
	some slotSet   // the slots whose number is not 0
	more []slotSet // the digits of the number less one, lowest first
}

func (c *slotCounts) increase(slot uint64) {
	if !c.some.has(slot) {
		c.some.add(slot)
		return
	}
	for digit := 0; ; digit++ {
		if digit == len(c.more) {
			c.more = append(c.more, slotSet{})
		}
		if !c.more[digit].remove(slot) {
			c.more[digit].add(slot)
			return
		}
	}
}

// decrease reports whether the number has just become 0.
func (c *slotCounts) decrease(slot uint64) bool {
	for digit := range c.more {
		if c.more[digit].remove(slot) {
			for lower := range digit {
				c.more[lower].add(slot)
			}
			return false
		}
	}
	return c.some.remove(slot)
}

func (c *slotCounts) reset(slot uint64) {
	c.some.remove(slot)
	for digit := range c.more {
		c.more[digit].remove(slot)
	}
}

func (c *slotCounts) share() slotCounts {
	shared := slotCounts{some: c.some.share()}
	for digit := range c.more {
		shared.more = append(shared.more, c.more[digit].share())
	}
	return shared
}
