package backlog

import (
	"context"
	"errors"
	"iter"

	"github.com/morrow/morrow/internal/core/record"
	"github.com/morrow/morrow/internal/core/refusal"
	"github.com/morrow/morrow/internal/storage/cold"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

// A scan makes so many cold records whole at once: few at first, since its caller may want few.
const firstBatch, largestBatch = 16, 1024

// Resolve makes cold records whole.
func (r *Reader) Resolve(ctx context.Context, records []record.Record) error {
	if !anyCold(records) {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	switch err := r.store.Cold().Resolve(ctx, records); {
	case err == nil:
		return nil
	case errors.Is(err, cold.ErrDamaged):
		return refusal.New(morrowv1.Reason_REASON_LEDGER_DAMAGED, "", "an object that holds a cold message is damaged or missing; see the nodes' logs")
	default:
		// The cause names the store's address, which is not for every caller.
		return refusal.New(morrowv1.Reason_REASON_STORE_UNAVAILABLE, "", "a message is cold, and the object store does not give it; see the nodes' logs")
	}
}

func anyCold(records []record.Record) bool {
	for i := range records {
		if records[i].Body.IsCold() {
			return true
		}
	}
	return false
}

// resolved passes a scan on with every record whole. It reads ahead only from a cold record on.
func (r *Reader) resolved(ctx context.Context, scan iter.Seq2[record.Record, error]) iter.Seq2[record.Record, error] {
	return func(yield func(record.Record, error) bool) {
		var batch []record.Record
		most, size := firstBatch, 0
		flush := func() bool {
			err := r.Resolve(ctx, batch)
			for _, each := range batch {
				if each.Body.IsCold() {
					yield(record.Record{}, err)
					return false
				}
				if !yield(each, nil) {
					return false
				}
			}
			batch, size, most = batch[:0], 0, min(4*most, largestBatch)
			return true
		}
		for each, err := range scan {
			if err != nil || len(batch) == 0 && !each.Body.IsCold() {
				if len(batch) > 0 && !flush() || !yield(each, err) {
					return
				}
				continue
			}
			batch, size = append(batch, each), size+each.Body.WholeSize()
			if (len(batch) == most || size >= scanBytes) && !flush() {
				return
			}
		}
		flush()
	}
}
