package state

import (
	"cmp"
	"iter"
	"maps"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"
)

// bitSet holds pairs of a high and a low number. Each page is one of Roaring's
// containers, and none is empty. The zero value is empty.
type bitSet struct {
	pages[bitPage, *roaring.Bitmap]
}

// bitPage has no padding, so that a map hashes it in one step.
type bitPage struct {
	high  uint64
	block uint64 // the low number, without its last blockBits
}

const blockBits = 16

func bitPageOf(high uint64, low uint32) bitPage { return bitPage{high, uint64(low >> blockBits)} }

func (p bitPage) compare(q bitPage) int {
	return cmp.Or(cmp.Compare(p.high, q.high), cmp.Compare(p.block, q.block))
}

func (p bitPage) first() uint64 { return p.block << blockBits }

func cloneBits(bits *roaring.Bitmap) *roaring.Bitmap {
	if bits == nil {
		return roaring.New()
	}
	return bits.Clone()
}

func (s *bitSet) share() bitSet { return bitSet{s.pages.share()} }

func (s *bitSet) has(high uint64, low uint32) bool {
	bits := s.get(bitPageOf(high, low))
	return bits != nil && bits.Contains(low)
}

func (s *bitSet) add(high uint64, low uint32) { s.edit(bitPageOf(high, low), cloneBits).Add(low) }

func (s *bitSet) remove(high uint64, low uint32) bool {
	if !s.has(high, low) {
		return false
	}
	key := bitPageOf(high, low)
	bits := s.edit(key, cloneBits)
	if bits.Remove(low); bits.IsEmpty() {
		s.drop(key)
	}
	return true
}

func (s *bitSet) subtract(other *bitSet) {
	for key := range s.byKey {
		if theirs := other.get(key); theirs != nil {
			bits := s.edit(key, cloneBits)
			if bits.AndNot(theirs); bits.IsEmpty() {
				s.drop(key)
			}
		}
	}
}

// keysWithin yields, in no order, the pages that are there for the low numbers from first to last.
func (s *bitSet) keysWithin(high uint64, first, last uint32) iter.Seq[bitPage] {
	from, to := bitPageOf(high, first), bitPageOf(high, last)
	return func(yield func(bitPage) bool) {
		if to.block-from.block < uint64(len(s.byKey)) {
			for key := from; key.block <= to.block; key.block++ {
				if s.get(key) != nil && !yield(key) {
					return
				}
			}
			return
		}
		for key := range s.byKey {
			if from.compare(key) <= 0 && key.compare(to) <= 0 && !yield(key) {
				return
			}
		}
	}
}

// within returns a new bitmap: the low numbers from first to last that go with high.
func (s *bitSet) within(high uint64, first, last uint32) *roaring.Bitmap {
	bits := s.join(slices.SortedFunc(s.keysWithin(high, first, last), bitPage.compare))
	bits.RemoveRange(0, uint64(first))
	bits.RemoveRange(uint64(last)+1, 1<<32)
	return bits
}

// join copies pages of one high number, given in order, into one bitmap.
func (s *bitSet) join(keys []bitPage) *roaring.Bitmap {
	bits := roaring.New()
	// Each Or walks what is there already, so many pages are joined in two stages.
	const stage = 256
	if len(keys) > stage {
		for some := range slices.Chunk(keys, stage) {
			bits.Or(s.join(some))
		}
		return bits
	}
	for _, key := range keys {
		bits.Or(s.get(key))
	}
	return bits
}

func (s *bitSet) sortedKeys() []bitPage {
	return slices.SortedFunc(maps.Keys(s.byKey), bitPage.compare)
}

// bitmaps yields each high number in order, with a copy of its low numbers.
func (s *bitSet) bitmaps() iter.Seq2[uint64, *roaring.Bitmap] {
	return func(yield func(uint64, *roaring.Bitmap) bool) {
		for keys := s.sortedKeys(); len(keys) > 0; {
			n := 1
			for n < len(keys) && keys[n].high == keys[0].high {
				n++
			}
			if !yield(keys[0].high, s.join(keys[:n])) {
				return
			}
			keys = keys[n:]
		}
	}
}

// addBitmap is the reverse of bitmaps.
func (s *bitSet) addBitmap(high uint64, bits *roaring.Bitmap) {
	for at := bits.Iterator(); at.HasNext(); {
		key := bitPageOf(high, at.PeekNext())
		end := key.first() + 1<<blockBits
		block := roaring.New()
		block.AddRange(key.first(), end)
		s.edit(key, func(*roaring.Bitmap) *roaring.Bitmap { return roaring.And(bits, block) })
		if end == 1<<32 {
			break
		}
		at.AdvanceIfNeeded(uint32(end))
	}
}
