package ledger

import (
	"bytes"
	"encoding/binary"
	"sort"

	"github.com/morrow/morrow/internal/core/record"
)

// markEvery is how many records of a segment lie between two marks.
const markEvery = 16

// Batch asks for records by position. It may be taken to several Views in turn.
type Batch struct {
	// Records have their positions. Those that have no body yet are looked for.
	Records []record.Record
	// Wanted, unless nil, says by index which ones to look for in this View.
	Wanted func(i int) bool
	// MaxBytes cuts Records off after the one whose body reaches it.
	MaxBytes int
}

// fill takes from get a record with no body if there is none at a position.
func (b *Batch) fill(get func(record.Position) (record.Record, error)) error {
	size := 0
	for i := range b.Records {
		r := &b.Records[i]
		if r.Body == nil && (b.Wanted == nil || b.Wanted(i)) {
			found, err := get(r.Position)
			if err != nil {
				return err
			}
			if found.Body != nil {
				// The copy lets the segment be freed while the record is kept.
				*r, r.Body = found, bytes.Clone(found.Body)
			}
		}
		if size += len(r.Body); size >= b.MaxBytes {
			clear(b.Records[i+1:])
			b.Records = b.Records[:i+1]
			break
		}
	}
	return nil
}

// Fill implements View.
func (r *Reader) Fill(b *Batch) error {
	var current marked
	return b.fill(func(at record.Position) (found record.Record, err error) {
		if !current.covers(at) {
			err = r.segments(at, func(s listed) (_ bool, err error) {
				if !at.Less(s.first) {
					current, err = r.mark(s)
				}
				return false, err
			})
			if err != nil || !current.covers(at) {
				return found, err
			}
		}
		rest, err := r.seek(current.near(at), at, current.block)
		if err != nil {
			return found, err
		}
		if found, current.rest, err = record.Decode(rest); err != nil {
			return found, damaged(r.bucket, current.block.Offset, "malformed record")
		}
		if found.Position != at {
			return record.Record{}, nil
		}
		return found, nil
	})
}

// marked is a segment in memory that can be searched.
type marked struct {
	listed
	content []byte
	marks   []byte // where every markEvery-th record starts, in four bytes each
	rest    []byte // what follows the record that was read last
}

// mark loads a segment and its marks, both through the cache.
func (r *Reader) mark(s listed) (marked, error) {
	content, err := r.block(s.block, kindSegment)
	if err != nil || s.records <= markEvery {
		return marked{listed: s, content: content}, err
	}
	marks, ok := r.cache.Get(r.bucket, s.block.Offset+cachedMarks)
	if !ok {
		marks = make([]byte, 0, 4*(min(s.records, len(content))/markEvery))
		for i, offset := 0, 0; offset < len(content); i++ {
			if i > 0 && i%markEvery == 0 {
				marks = binary.LittleEndian.AppendUint32(marks, uint32(offset))
			}
			size, n := binary.Uvarint(content[offset:])
			if n <= 0 || size > uint64(len(content)-offset-n) {
				return marked{}, damaged(r.bucket, s.block.Offset, "malformed record")
			}
			offset += n + int(size)
		}
		r.cache.Put(r.bucket, s.block.Offset+cachedMarks, marks)
	}
	return marked{listed: s, content: content, marks: marks}, nil
}

func (m *marked) covers(at record.Position) bool {
	return m.content != nil && !at.Less(m.first) && !m.last.Less(at)
}

// near returns the content from fewer than markEvery records before a position.
func (m *marked) near(at record.Position) []byte {
	if next, _, err := record.Peek(m.rest); err == nil && next == at {
		return m.rest
	}
	from := func(mark int) []byte { return m.content[binary.LittleEndian.Uint32(m.marks[4*mark:]):] }
	past := sort.Search(len(m.marks)/4, func(mark int) bool {
		first, _, err := record.Peek(from(mark))
		return err != nil || at.Less(first)
	})
	if past == 0 {
		return m.content
	}
	return from(past - 1)
}
