package cold

import (
	"context"
	"slices"

	"github.com/morrow/morrow/internal/core/record"
	"github.com/morrow/morrow/internal/storage/ledger"
)

// Complete turns the answer to a ledger.View's Read into one without cold records, under the same contract.
//
// It asks the store only if the very record at q.From is there alone. Otherwise the piece ends before the
// first such record. So a store that is down holds back nothing that comes earlier.
func (t *Tier) Complete(ctx context.Context, q ledger.Query, piece []byte, next record.Position) ([]byte, record.Position, error) {
	all, err := record.DecodeAll(piece)
	if err != nil {
		return nil, next, err
	}
	records, size, remote := all[:0], 0, false
	for _, r := range all {
		p, cold := r.Body.Pointer()
		if cold && q.Counts != nil && !q.Counts([]uint64{r.Slot}) {
			continue
		}
		far := cold && !t.chunks.hasAll(p)
		remote = remote || far && r.Position == q.From
		if size > 0 && size >= q.MaxBytes || cold && r.Due > q.Until || far && !remote {
			next = r.Position
			break
		}
		records, size = append(records, r), size+r.Size()+int(p.Size)
	}
	if err := t.Resolve(ctx, records); err != nil {
		n := slices.IndexFunc(records, func(r record.Record) bool { return r.Body.IsCold() })
		if n >= 0 && !q.From.Less(records[n].Position) {
			return nil, next, err
		} else if n >= 0 {
			records, next = records[:n], records[n].Position
		}
	}
	return record.AppendAll(nil, records), next, nil
}
