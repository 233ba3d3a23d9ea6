package ledger

import (
	"encoding/binary"
	"fmt"

	"github.com/morrow/morrow/internal/core/record"
)

// These shape the file, so replicas agree on its bytes only if they agree on these.
const (
	segmentBytes    = 256 << 10
	segmentsPerPage = 64
	slotBytesInPage = 32 << 10
)

// segment is what a page says about one. A page is varints: the offset of its
// first segment, the offset and size of its slots block, and then for each
//
//	first due - the last due before | last due - first due | first slot | last slot |
//	records | their bytes | bytes in the slots block
//
// In the slots block, each slot after a segment's first is the signed
// difference from the one before it.
type segment struct {
	first, last record.Position
	records     int
	bytes       int
}

// takes reports whether the next record belongs in s, which is not empty.
func (s *segment) takes(c record.Cut, due int64, size int) bool {
	return s.bytes+size <= segmentBytes &&
		(c.MaxRecords <= 0 || s.records < c.MaxRecords) &&
		(c.TimeStep <= 0 || due-s.first.Due < c.TimeStep)
}

func (s *segment) add(at record.Position, size int) {
	if s.records == 0 {
		s.first = at
	}
	s.last = at
	s.records++
	s.bytes += size
}

func (s *segment) span() Span { return Span{s.first, s.last.Due, s.records, s.bytes} }

// segmentWriter cuts records into segments and describes them in pages.
type segmentWriter struct {
	out   *output
	cut   record.Cut
	root  *root
	index treeWriter

	current   segment
	slotsFrom int // where the current segment's slots begin

	// The unfinished page.
	start          uint64
	segments       int
	last           record.Position
	entries, slots []byte
}

// admit makes ready for a record, which the caller then appends to out.buf.
func (w *segmentWriter) admit(at record.Position, size int) {
	if size > maxBlock-frameSize {
		w.out.fail(fmt.Errorf("a record of %d bytes is too large for a ledger", size))
	}
	if w.current.records > 0 && !w.current.takes(w.cut, at.Due, size) {
		w.endSegment()
	}
	if w.current.records == 0 {
		w.out.open()
	} else {
		w.slots = binary.AppendVarint(w.slots, int64(at.Slot-w.current.last.Slot))
	}
	w.current.add(at, size)
}

func (w *segmentWriter) endSegment() {
	s, at := &w.current, w.out.close(kindSegment)
	if w.segments == 0 {
		w.start, w.last = at.Offset, record.Position{}
	}
	for _, n := range [...]uint64{
		uint64(s.first.Due - w.last.Due), uint64(s.last.Due - s.first.Due), s.first.Slot, s.last.Slot,
		uint64(s.records), uint64(s.bytes), uint64(len(w.slots) - w.slotsFrom),
	} {
		w.entries = binary.AppendUvarint(w.entries, n)
	}
	w.root.Records += uint64(s.records)
	w.root.Segments++
	w.segments++
	w.last, w.slotsFrom, w.current = s.last, len(w.slots), segment{}
	if w.segments == segmentsPerPage || len(w.slots) >= slotBytesInPage {
		w.endPage()
	}
}

func (w *segmentWriter) endPage() {
	out := w.out
	slots := out.block(kindSlots, w.slots)
	out.open()
	for _, n := range [...]uint64{w.start, slots.Offset, uint64(slots.Size)} {
		out.buf = binary.AppendUvarint(out.buf, n)
	}
	out.buf = append(out.buf, w.entries...)
	w.index.add(out, 0, positionKey(w.last), out.close(kindPage))
	w.segments, w.slotsFrom, w.entries, w.slots = 0, 0, w.entries[:0], w.slots[:0]
}

func (w *segmentWriter) finish() tree {
	if w.current.records > 0 {
		w.endSegment()
	}
	if w.segments > 0 {
		w.endPage()
	}
	return w.index.finish(w.out)
}

// listed is a segment and where its parts lie.
type listed struct {
	segment
	block              extent
	slotsBlock         extent
	slotsFrom, slotsTo uint64
}

// segments visits those that end at or after from, in order, for as long as
// visit asks for more.
func (r *Reader) segments(from record.Position, visit func(listed) (more bool, err error)) error {
	if from.Due < 0 {
		from = record.Position{}
	}
	_, err := r.walk(r.root.Pages, positionKey(from), func(page extent) (bool, error) {
		b, err := r.block(page, kindPage)
		if err != nil {
			return false, err
		}
		n := numbers{rest: b}
		s := listed{block: extent{Offset: n.unsigned()}, slotsBlock: extent{n.unsigned(), uint32(n.unsigned())}}
		for n.more() {
			s.first.Due = s.last.Due + int64(n.unsigned())
			s.last.Due = s.first.Due + int64(n.unsigned())
			s.first.Slot, s.last.Slot = n.unsigned(), n.unsigned()
			records, bytes, slotBytes := n.unsigned(), n.unsigned(), n.unsigned()
			if n.bad || max(records, bytes, slotBytes) > maxBlock {
				return false, damaged(r.bucket, page.Offset, "malformed page")
			}
			s.records, s.bytes = int(records), int(bytes)
			s.block = extent{s.block.end(), uint32(bytes + frameSize)}
			s.slotsFrom, s.slotsTo = s.slotsTo, s.slotsTo+slotBytes
			if !s.last.Less(from) {
				if more, err := visit(s); !more || err != nil {
					return false, err
				}
			}
		}
		return true, nil
	})
	return err
}

// slotReader decodes the slots of segments, keeping its memory between them.
type slotReader struct {
	at      extent
	content []byte
	slots   []uint64
}

func (sr *slotReader) read(r *Reader, s *listed) (_ []uint64, err error) {
	if sr.at != s.slotsBlock {
		if sr.content, err = r.block(s.slotsBlock, kindSlots); err != nil {
			return nil, err
		}
		sr.at = s.slotsBlock
	}
	if s.slotsTo > uint64(len(sr.content)) {
		return nil, damaged(r.bucket, sr.at.Offset, "missing slots")
	}
	slot, n := s.first.Slot, numbers{rest: sr.content[s.slotsFrom:s.slotsTo]}
	sr.slots = append(sr.slots[:0], slot)
	for n.more() {
		slot += uint64(n.signed())
		sr.slots = append(sr.slots, slot)
	}
	if n.bad || len(sr.slots) != s.records {
		return nil, damaged(r.bucket, sr.at.Offset, "malformed slots")
	}
	return sr.slots, nil
}
