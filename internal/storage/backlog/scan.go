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

// scanSource is the records in memory or, with a bucket, its next piece. Under a
// filter those are only positions, until their turn comes.
type scanSource struct {
	bucket  *pinned
	records []record.Record
	next    record.Position
}

// Scan yields a set's records in the order of delivery, from a position up to a
// due time, which is exclusive. It sees no record written after it began. A record
// keeps its segment in memory, so keep only a few.
func (r *Reader) Scan(ctx context.Context, set Set, from record.Position, before int64) iter.Seq2[record.Record, error] {
	return r.resolved(ctx, r.ScanLocal(ctx, set, from, before))
}

// ScanLocal is Scan without the object store: a cold record stays so.
func (r *Reader) ScanLocal(ctx context.Context, set Set, from record.Position, before int64) iter.Seq2[record.Record, error] {
	return func(yield func(record.Record, error) bool) {
		var buckets pins
		defer buckets.release()
		var counts func(uint64) bool
		mutable, passes := &scanSource{next: record.End}, set.test()
		err := r.view(set.Topic, func(t *state.Topic) {
			counts = set.in(t)
			for each := range set.unsealed(t) {
				if !each.Less(from) && each.Due < before && passes(each) && counts(each.Slot) {
					mutable.records = append(mutable.records, *each)
				}
			}
			for _, b := range set.buckets(t) {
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
			var next record.Record
			switch {
			case len(s.records) > 0:
				if next, s.records = s.records[0], s.records[1:]; next.Body == nil {
					next, err = s.bucket.getInTime(ctx, next.Position)
				}
			case set.given():
				s.records, s.next, err = r.list(ctx, s.bucket, &set.Filter, counts, s.next)
			default:
				s.records, s.next, err = r.read(ctx, s.bucket, counts, s.next, before-1, max(scanBytes/len(sources), 4<<10))
			}
			if err != nil {
				yield(record.Record{}, err)
				return
			}
			if next.Body != nil && passes(&next) && !yield(next, nil) {
				return
			}
			sources.Postpone(s.head())
		}
	}
}

// list is read under a filter. Its records have no bodies.
func (r *Reader) list(ctx context.Context, b *pinned, f *Filter, counts func(uint64) bool, from record.Position) (records []record.Record, next record.Position, err error) {
	at, next, err := f.look(ctx, b, from)
	r.store.View(func(*state.State) {
		for _, p := range at {
			if counts(p.Slot) {
				records = append(records, record.Record{Position: p})
			}
		}
	})
	return records, next, err
}

func (b *pinned) getInTime(ctx context.Context, at record.Position) (record.Record, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	return b.get(ctx, at)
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
