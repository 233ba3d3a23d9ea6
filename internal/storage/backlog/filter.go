package backlog

import (
	"context"
	"slices"

	"github.com/morrow/morrow/internal/core/record"
)

// Filter narrows a Scan to what the ledgers' tables list under a name, so that it
// costs what it finds. At most one field is set.
type Filter struct {
	Tag  string
	Keys []string
	IDs  []record.ID
}

// Tags come in the order of delivery, and so a few at a time. Keys and ids do not:
// each look reads all their rows, and keeps the first of them.
const tagsPerLook, othersPerLook = 128, 16384

func (f *Filter) given() bool { return f.Tag != "" || len(f.Keys)+len(f.IDs) > 0 }

// test returns the filter's test for a record. A table lists hashes, which may collide.
func (f *Filter) test() func(*record.Record) bool {
	switch {
	case f.Tag != "":
		return func(r *record.Record) bool { return r.Body.HasTag(f.Tag) }
	case len(f.Keys) > 0:
		keys := setOf(f.Keys)
		return func(r *record.Record) bool { return keys[string(r.Body.Key())] }
	case len(f.IDs) > 0:
		ids := setOf(f.IDs)
		return func(r *record.Record) bool { return ids[r.ID] }
	}
	return func(*record.Record) bool { return true }
}

func setOf[T comparable](items []T) map[T]bool {
	set := make(map[T]bool, len(items))
	for _, item := range items {
		set[item] = true
	}
	return set
}

func (f *Filter) keyHashes() []uint64 {
	hashes := make([]uint64, len(f.Keys))
	for i, key := range f.Keys {
		hashes[i] = record.HashKey([]byte(key))
	}
	slices.Sort(hashes)
	return slices.Compact(hashes)
}

// look returns, in order, the next positions that a bucket lists, and where to look on from.
func (f *Filter) look(ctx context.Context, b *pinned, from record.Position) (at []record.Position, next record.Position, err error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	found := func(_ int, p record.Position) {
		if !p.Less(from) {
			at = append(at, p)
		}
	}
	switch {
	case len(f.IDs) > 0:
		err = b.ledger.FindIDs(ctx, f.IDs, found)
	case !b.Keyed:
	case f.Tag != "":
		at, next, err = b.ledger.FindTag(ctx, record.HashTag(f.Tag), from, tagsPerLook)
		return at, next, b.explain(err)
	default:
		err = b.ledger.FindKeys(ctx, f.keyHashes(), found)
	}
	slices.SortFunc(at, record.Position.Compare)
	if at = slices.Compact(at); len(at) > othersPerLook {
		return at[:othersPerLook], at[othersPerLook], b.explain(err)
	}
	return at, record.End, b.explain(err)
}
