package ledger

import (
	"hash/crc32"
	"iter"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/morrow/morrow/internal/core/record"
)

// cursor steps through the records, or the rows of one table, of a merge's input.
type cursor struct {
	row
	record []byte // valid until the next step

	kind kind // kindSegment or kindRows
	left numbers
	scan scanner // gives further blocks, if it has any
}

// step moves to the next record or row that is kept.
func (c *cursor) step(keep *slotSet) (ok bool, err error) {
	for {
		for !c.left.more() {
			if c.scan.offset == c.scan.end {
				return false, nil
			}
			k, b, err := c.scan.block()
			if err != nil {
				return false, err
			}
			if k == c.kind {
				c.left.rest, c.row = b[headerSize:len(b)-crc32.Size], row{}
			}
		}
		if c.kind == kindRows {
			c.advance(&c.left)
		} else {
			at, size, err := record.Peek(c.left.rest)
			c.row, c.record = row{positionKey(at), at}, c.left.rest[:size]
			c.left = numbers{c.left.rest[size:], err != nil}
		}
		if c.left.bad {
			return false, damaged(c.scan.bucket, c.scan.offset, "malformed block that ends")
		}
		if keep.has(c.at.Slot) {
			return true, nil
		}
	}
}

// interleave yields whichever cursor stands lowest, until all are done or one fails.
func interleave(cursors []cursor, keep *slotSet, fail func(error)) iter.Seq[*cursor] {
	return func(yield func(*cursor) bool) {
		heap := make([]*cursor, 0, len(cursors))
		for i := range cursors {
			ok, err := cursors[i].step(keep)
			if err != nil {
				fail(err)
				return
			}
			if ok {
				heap = append(heap, &cursors[i])
			}
		}
		for i := len(heap)/2 - 1; i >= 0; i-- {
			sink(heap, i)
		}
		for len(heap) > 0 && yield(heap[0]) {
			ok, err := heap[0].step(keep)
			if err != nil {
				fail(err)
				return
			}
			if !ok {
				heap[0], heap = heap[len(heap)-1], heap[:len(heap)-1]
			}
			sink(heap, 0)
		}
	}
}

// sink is container/heap's Fix without the calls through an interface, which
// would be most of a merge's work.
func sink(heap []*cursor, i int) {
	for {
		child := 2*i + 1
		if child >= len(heap) {
			return
		}
		if child+1 < len(heap) && heap[child+1].less(&heap[child].row) {
			child++
		}
		if !heap[child].less(&heap[i].row) {
			return
		}
		heap[i], heap[child], i = heap[child], heap[i], child
	}
}

// slotSet is a merge's Keep, and where it pays a flat copy that is quicker to ask.
type slotSet struct {
	sparse *roaring64.Bitmap
	first  uint64
	words  []uint64
}

func flatten(keep *roaring64.Bitmap) *slotSet {
	const maxWords = 1 << 20
	s := &slotSet{sparse: keep}
	if keep.IsEmpty() {
		return s
	}
	words := (keep.Maximum()-keep.Minimum())/64 + 1
	if words > min(maxWords, keep.GetCardinality()) {
		return s
	}
	s.first, s.words = keep.Minimum(), make([]uint64, words)
	slots, batch := keep.ManyIterator(), make([]uint64, 256)
	for n := slots.NextMany(batch); n > 0; n = slots.NextMany(batch) {
		for _, slot := range batch[:n] {
			s.words[(slot-s.first)/64] |= 1 << ((slot - s.first) % 64)
		}
	}
	return s
}

func (s *slotSet) has(slot uint64) bool {
	if s.words == nil {
		return s.sparse.Contains(slot)
	}
	i := slot - s.first
	return i/64 < uint64(len(s.words)) && s.words[i/64]>>(i%64)&1 != 0
}
