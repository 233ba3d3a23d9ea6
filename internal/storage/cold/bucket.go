package cold

import (
	"context"
	"slices"
	"time"

	"github.com/morrow/morrow/internal/core/record"
	"github.com/morrow/morrow/internal/core/state"
	"github.com/morrow/morrow/internal/storage/ledger"
	"github.com/morrow/morrow/internal/storage/ledgerstore"
)

const (
	// repairPatience is how long a damaged ledger holds up the work on others.
	repairPatience = time.Second
	// batchBytes is about how much is made whole at a time.
	batchBytes = 4 << 20
)

// bucket is an entry of the registry as it was seen. It pins no ledger.
type bucket struct {
	state.Bucket
	topic  *state.Topic // read inside a View only
	name   string       // the topic's
	beyond int64        // the topic's offloadBeyond
}

func bucketOf(t *state.Topic, b *state.Bucket) bucket {
	return bucket{*b, t, t.Name, t.Settings.OffloadBeyond}
}

// counts is called inside a View.
func (b *bucket) counts(slot uint64) bool {
	if b.Archived() {
		return b.Archives(slot)
	}
	return b.topic.Holds(slot)
}

// use fails with state.ErrStale if the bucket has left the registry.
func (t *Tier) use(id uint64, f func(*ledgerstore.Handle) error) error {
	handle, ok := t.config.Replica.Ledgers().Acquire(id)
	if !ok {
		return state.ErrStale
	}
	defer handle.Release()
	return f(handle)
}

// scan shows the cold records that count and are due by a time, in order and a batch at a time.
func (t *Tier) scan(ctx context.Context, b *bucket, from record.Position, until int64, visit func([]record.Record) error) error {
	q := ledger.Query{From: from, Until: until, MaxBytes: 64 << 10, Counts: func(slots []uint64) (some bool) {
		t.config.Replica.View(func(*state.State) { some = slices.ContainsFunc(slots, b.counts) })
		return some
	}}
	var batch []record.Record
	size := 0
	for q.From != record.End && q.From.Due <= until {
		var piece []byte
		err := t.use(b.ID, func(h *ledgerstore.Handle) (err error) {
			patient, cancel := context.WithTimeout(ctx, repairPatience)
			defer cancel()
			piece, q.From, err = h.Read(patient, q)
			return err
		})
		if err != nil {
			return err
		}
		records, err := record.DecodeAll(piece)
		if err != nil {
			return err
		}
		t.config.Replica.View(func(*state.State) {
			records = slices.DeleteFunc(records, func(r record.Record) bool { return r.Due > until || !r.Body.IsCold() || !b.counts(r.Slot) })
		})
		for _, r := range records {
			if batch, size = append(batch, r), size+r.Body.WholeSize(); size >= batchBytes {
				if err := visit(batch); err != nil {
					return err
				}
				batch, size = nil, 0
			}
		}
		if err := ctx.Err(); err != nil {
			return err
		}
	}
	return visit(batch)
}

// verify reads the payloads of the cold records that count and are due by a time.
func (t *Tier) verify(ctx context.Context, b *bucket, from record.Position, until int64) error {
	return t.scan(ctx, b, from, until, func(records []record.Record) error { return t.Resolve(ctx, records) })
}
