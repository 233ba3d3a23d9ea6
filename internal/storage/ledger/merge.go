package ledger

import (
	"io"
	"iter"

	"github.com/morrow/morrow/internal/core/record"
)

// Merge writes the ledger of a plan with Inputs, and returns its size. The bytes
// are those that sealing the kept records would give. It holds one buffer, of
// at least a segment, for each input. Only a Recall needs resolve.
func Merge(to Destination, plan record.Plan, inputs []*Reader, resolve Resolver) (int64, error) {
	const allBuffers, minBuffer, maxBuffer = 8 << 20, 16 << 10, 512 << 10
	out := &output{to: to, bucket: plan.Bucket}
	keep := flatten(plan.Keep)
	cursors := make([]cursor, len(inputs))
	var total int64
	mayHaveExtras := false
	for i, in := range inputs {
		mayHaveExtras = mayHaveExtras || in.version > 1
		total += in.Size()
		cursors[i].scan.buf = make([]byte, min(in.Size(), max(allBuffers/int64(len(inputs)), minBuffer), maxBuffer))
	}
	section := func(k kind, bounds func(*root) (start, end uint64)) iter.Seq[*cursor] {
		for i, in := range inputs {
			start, end := bounds(&in.root)
			cursors[i] = cursor{kind: k, scan: scanner{
				from:   io.NewSectionReader(in.file, int64(start), int64(end-start)),
				bucket: in.bucket, offset: start, end: end, buf: cursors[i].scan.buf,
			}}
		}
		return interleave(cursors, keep, out.fail)
	}
	table := func(bounds func(*root) (start, end uint64)) iter.Seq[row] {
		return func(yield func(row) bool) {
			for c := range section(kindRows, bounds) {
				if !yield(c.row) {
					return
				}
			}
		}
	}
	return write(out, plan.Cut, content{
		sizeHint: int(min(total, 2*writeSize)),
		records: func(w *segmentWriter) {
			records := section(kindSegment, func(r *root) (uint64, uint64) { return frontSize, r.IDsAt })
			if plan.Move != (record.Move{}) {
				move(w, plan, records, resolve)
				return
			}
			for c := range records {
				if w.admit(c.at, len(c.record)); out.err != nil {
					return
				}
				if mayHaveExtras && !out.extras {
					r, _, _ := record.Decode(c.record)
					out.extras = needsVersion2(r.Body)
				}
				out.buf = append(out.buf, c.record...)
			}
		},
		ids:  table(func(r *root) (uint64, uint64) { return r.IDsAt, r.KeysAt }),
		keys: table(func(r *root) (uint64, uint64) { return r.KeysAt, r.KeysEnd }),
	})
}
