package ledger

import (
	"bytes"
	"hash/crc32"
	"iter"

	"github.com/morrow/morrow/internal/core/record"
)

// recallBytes is about how much a Recall has made whole at a time.
const recallBytes = 8 << 20

// Resolver makes the cold records among those that it is given whole, or fails.
type Resolver func([]record.Record) error

// move writes a merge's records, made cold or whole as its plan says.
func move(w *segmentWriter, plan record.Plan, records iter.Seq[*cursor], resolve Resolver) {
	out := w.out
	put := func(r *record.Record) {
		if w.admit(r.Position, r.Size()); out.err == nil {
			out.buf, out.extras = r.Append(out.buf), out.extras || needsVersion2(r.Body)
		}
	}
	var batch []record.Record
	size := 0
	flush := func() {
		if out.err == nil && len(batch) > 0 {
			out.fail(resolve(batch))
		}
		for i := 0; i < len(batch) && out.err == nil; i++ {
			put(&batch[i])
		}
		batch, size = nil, 0
	}
	for c := range records {
		r, _, err := record.Decode(c.record)
		switch {
		case err != nil:
			out.fail(damaged(c.scan.bucket, c.scan.offset, "malformed record in the block that ends"))
		case plan.Recall:
			r.Body = bytes.Clone(r.Body)
			if batch, size = append(batch, r), size+recordOverhead+r.Body.WholeSize(); size >= recallBytes {
				flush()
			}
		case r.Due >= plan.OffloadFrom:
			r.Body = r.Body.Cold(c.scan.bucket, c.recordEnd())
			fallthrough
		default:
			put(&r)
		}
		if out.err != nil {
			return
		}
	}
	flush()
}

// recordOverhead is about the size of a record.Record.
const recordOverhead = 80

func needsVersion2(b record.Body) bool { return b.HasExtras() || b.IsCold() }

// recordEnd is the offset in the file after the cursor's record.
func (c *cursor) recordEnd() int64 {
	return int64(c.scan.offset) - crc32.Size - int64(len(c.left.rest))
}
