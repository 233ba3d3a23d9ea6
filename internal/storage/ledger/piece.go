package ledger

import (
	"bytes"
	"slices"

	"github.com/morrow/morrow/internal/core/record"
)

// Read implements View. A piece is whole segments where they fit, read past the
// cache. A segment that takes several pieces stays in the cache between them.
func (r *Reader) Read(q Query) ([]byte, record.Position, error) {
	var (
		runs            []run
		size, passed    int
		slots           slotReader
		oversize        listed
		startsInSegment bool
	)
	next := record.End
	err := r.segments(q.From, func(s listed) (bool, error) {
		stop := s.first.Due > q.Until || passed >= maxSkipped || oversize.records > 0
		if q.Counts != nil && passed < maxSkipped && s.first.Due <= q.Until {
			list, err := slots.read(r, &s)
			if err != nil {
				return false, err
			}
			if !q.Counts(list) {
				passed += s.records
				return true, nil
			}
		}
		if stop || size > 0 && size+s.bytes > q.MaxBytes {
			if next = s.first; next.Less(q.From) {
				next = q.From
			}
			return false, nil
		}
		if s.bytes > q.MaxBytes && s.records > 1 {
			oversize = s
			return true, nil
		}
		startsInSegment = startsInSegment || s.first.Less(q.From)
		size += s.bytes
		runs = extend(runs, s.block)
		return true, nil
	})
	switch {
	case err != nil:
		return nil, record.Position{}, err
	case oversize.records > 0:
		return r.readPart(oversize, q, next)
	case len(runs) == 0:
		return nil, next, nil
	}
	records, err := r.readRuns(runs)
	if err == nil && startsInSegment {
		records, err = r.seek(records, q.From, extent{Offset: runs[0].offset})
	}
	if err != nil {
		return nil, record.Position{}, err
	}
	return slices.Clip(records), next, nil
}

// run is segments that lie end to end.
type run struct{ offset, size uint64 }

func extend(runs []run, block extent) []run {
	if n := len(runs) - 1; n >= 0 && runs[n].offset+runs[n].size == block.Offset {
		runs[n].size += uint64(block.Size)
		return runs
	}
	return append(runs, run{block.Offset, uint64(block.Size)})
}

// readRuns reads each run at once, and closes the gaps that the frames leave.
func (r *Reader) readRuns(runs []run) ([]byte, error) {
	var total uint64
	for _, run := range runs {
		total += run.size
	}
	if total > r.root.IDsAt {
		return nil, damaged(r.bucket, runs[0].offset, "segments out of bounds")
	}
	free := make([]byte, total)
	records := free[headerSize:headerSize]
	for _, run := range runs {
		b := free[:run.size]
		free = free[run.size:]
		if err := r.readAt(b, run.offset); err != nil {
			return nil, err
		}
		for offset := run.offset; len(b) > 0; {
			size := len(b)
			if size >= headerSize {
				_, size = parseHeader(b)
			}
			content, err := checkBlock(b[:min(size, len(b))], kindSegment, r.bucket, offset)
			if err != nil {
				return nil, err
			}
			records = append(records, content...)
			b, offset = b[size:], offset+uint64(size)
		}
	}
	return records, nil
}

// readPart gives a piece of one segment. after is what follows the segment.
func (r *Reader) readPart(s listed, q Query, after record.Position) ([]byte, record.Position, error) {
	whole, err := r.mark(s)
	if err != nil {
		return nil, record.Position{}, err
	}
	b, err := r.seek(whole.near(q.From), q.From, s.block)
	if err != nil {
		return nil, record.Position{}, err
	}
	end := 0
	for end < len(b) {
		at, size, err := record.Peek(b[end:])
		if err != nil {
			return nil, record.Position{}, damaged(r.bucket, s.block.Offset, "malformed record")
		}
		if end > 0 && end >= q.MaxBytes {
			after = at
			break
		}
		end += size
	}
	if end < len(whole.content)/2 {
		// A small piece must not keep a large segment in memory.
		return bytes.Clone(b[:end]), after, nil
	}
	return b[:end:end], after, nil
}
