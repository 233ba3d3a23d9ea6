package ledger

import (
	"encoding/binary"

	"github.com/morrow/morrow/internal/core/record"
)

// Walk implements View.
func (r *Reader) Walk(from, to record.Position, visit func(*Segment) error) error {
	var (
		current listed
		slots   slotReader
		outline []Entry
	)
	shown := Segment{
		Slots: func() ([]uint64, error) { return slots.read(r, &current) },
		Outline: func() (_ []Entry, err error) {
			outline, err = r.outline(outline[:0], &current)
			return outline, err
		},
	}
	return r.segments(from, func(s listed) (bool, error) {
		if !s.first.Less(to) || s.first.Less(from) {
			return s.first.Less(to), nil
		}
		current, shown.Span = s, s.span()
		return true, visit(&shown)
	})
}

// outline appends a segment's entries. They are cached in the segment's place,
// at a few bytes each: the due time less the one before, and the size.
func (r *Reader) outline(entries []Entry, s *listed) ([]Entry, error) {
	packed, ok := r.cache.Get(r.bucket, s.block.Offset+cachedOutline)
	if !ok {
		b, err := r.readRuns(extend(nil, s.block))
		if err != nil {
			return nil, err
		}
		for due := s.first.Due; len(b) > 0; {
			at, size, err := record.Peek(b)
			if err != nil {
				return nil, damaged(r.bucket, s.block.Offset, "malformed record")
			}
			packed = binary.AppendUvarint(binary.AppendUvarint(packed, uint64(at.Due-due)), uint64(size))
			due, b = at.Due, b[size:]
		}
		r.cache.Put(r.bucket, s.block.Offset+cachedOutline, packed)
	}
	for due, n := s.first.Due, (numbers{rest: packed}); n.more(); {
		due += int64(n.unsigned())
		entries = append(entries, Entry{due, int(n.unsigned())})
	}
	if len(entries) != s.records {
		return nil, damaged(r.bucket, s.block.Offset, "miscounted segment")
	}
	return entries, nil
}
