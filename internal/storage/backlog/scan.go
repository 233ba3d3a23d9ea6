package backlog

import (
	"context"
	"iter"
	"slices"

	"github.com/morrow/morrow/internal/core/order"
	"github.com/morrow/morrow/internal/core/record"
	"github.com/morrow/morrow/internal/core/state"
	"github.com/morrow/morrow/internal/storage/ledger"
)

// scanBytes is what a scan reads ahead, over all its buckets.
const scanBytes = 2 << 20

// scanSource is the mutable bucket's records or, with a bucket, its next piece.
type scanSource struct {
	bucket  *pinned
	records []record.Record
	next    record.Position
}

// Scan yields a set's records in the order of delivery, from a position up to a
// due time, which is exclusive. It sees no record written after it began. A record
// keeps its segment in memory, so keep only a few.
func (r *Reader) Scan(ctx context.Context, set Set, from record.Position, before int64) iter.Seq2[record.Record, error] {
	return func(yield func(record.Record, error) bool) {
		var buckets pins
		defer buckets.release()
		var counts func(uint64) bool
		mutable := &scanSource{next: record.End}
		err := r.view(set.Topic, func(t *state.Topic) {
			counts = set.in(t)
			for each := range t.Mutable.From(0) {
				if !each.Less(from) && each.Due < before && counts(each.Slot) {
					mutable.records = append(mutable.records, *each)
				}
			}
			for _, b := range t.Buckets {
				if b.LastDue >= from.Due && b.FirstDue < before {
					r.pin(&buckets, b)
				}
			}
		})
		if err != nil {
			yield(record.Record{}, err)
			return
		}
		slices.SortFunc(mutable.records, func(a, b record.Record) int { return a.Compare(b.Position) })

		var sources order.Queue[*scanSource]
		sources.Push(mutable.head(), mutable)
		for i := range buckets {
			s := &scanSource{bucket: &buckets[i], next: later(from, r.floor(set, &buckets[i].Bucket))}
			sources.Push(s.next, s)
		}
		for sources.First().Due < before {
			s := sources[0].Value
			if len(s.records) == 0 {
				s.records, s.next, err = r.read(ctx, s.bucket, counts, s.next, before-1, max(scanBytes/len(sources), 4<<10))
				if err != nil {
					yield(record.Record{}, err)
					return
				}
			} else if first := s.records[0]; yield(first, nil) {
				s.records = s.records[1:]
			} else {
				return
			}
			sources.Postpone(s.head())
		}
	}
}

func (s *scanSource) head() record.Position {
	if len(s.records) > 0 {
		return s.records[0].Position
	}
	return s.next
}

func later(p, q record.Position) record.Position {
	if p.Less(q) {
		return q
	}
	return p
}

// read returns those records of a bucket's next piece that count, and where to read on from.
func (r *Reader) read(ctx context.Context, b *pinned, counts func(uint64) bool, from record.Position, until int64, maxBytes int) ([]record.Record, record.Position, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	piece, next, err := b.ledger.Read(ctx, ledger.Query{From: from, Until: until, MaxBytes: maxBytes, Counts: func(slots []uint64) (some bool) {
		r.store.View(func(*state.State) { some = slices.ContainsFunc(slots, counts) })
		return some
	}})
	if err != nil {
		return nil, next, b.explain(err)
	}
	records, err := record.DecodeAll(piece)
	r.store.View(func(*state.State) {
		records = slices.DeleteFunc(records, func(each record.Record) bool { return !counts(each.Slot) })
	})
	return records, next, err
}
