package state

import (
	"cmp"
	"slices"

	"github.com/morrow/morrow/internal/record"
	logv1 "github.com/morrow/morrow/proto/morrow/log/v1"
)

// IDOf converts an id from the log.
func IDOf(id *logv1.ID) record.ID { return record.ID{Ledger: id.GetLedger(), Entry: id.GetEntry()} }

// LogID converts an id for the log.
func LogID(id record.ID) *logv1.ID { return &logv1.ID{Ledger: id.Ledger, Entry: id.Entry} }

// FoundAt reports a record under one item of a command.
func FoundAt(item int, r *record.Record) *logv1.Found {
	return &logv1.Found{Item: uint32(item), Slot: r.Slot, Due: r.Due, Id: LogID(r.ID)}
}

// finder completes the leader's lookup, which covered the ledgers, with the
// mutable bucket. Records come by slot, and those from ledgers have no body.
type finder struct {
	topic  *Topic
	sealed map[foundKey][]*logv1.Found
	// Whether records, or records with keys, were sealed after the lookup began.
	missesIDs, missesKeys bool
}

type foundKey struct {
	item int
	byID bool
}

func newFinder(t *Topic, lookup *logv1.Lookup) finder {
	f := finder{topic: t}
	searched := uint64(0)
	if lookup != nil && lookup.Incarnation == t.Incarnation {
		searched = lookup.MutableSlot
		for _, found := range lookup.Found {
			if f.sealed == nil {
				f.sealed = map[foundKey][]*logv1.Found{}
			}
			key := foundKey{int(found.Item), found.ById}
			f.sealed[key] = append(f.sealed[key], found)
		}
	}
	for _, b := range t.Buckets[t.bucketIndex(searched):] {
		f.missesIDs, f.missesKeys = true, f.missesKeys || b.Keyed
	}
	return f
}

func (f *finder) withKey(item int, key []byte) []record.Record {
	return f.complete(foundKey{item, false}, f.topic.Mutable.WithKey(nil, key))
}

func (f *finder) withID(item int, id record.ID) []record.Record {
	return f.complete(foundKey{item, true}, f.topic.Mutable.WithID(nil, id))
}

func (f *finder) complete(key foundKey, held []record.Record) []record.Record {
	for _, found := range f.sealed[key] {
		if f.topic.Holds(found.Slot) {
			held = append(held, record.Record{Position: record.Position{Due: found.Due, Slot: found.Slot}, ID: IDOf(found.Id)})
		}
	}
	slices.SortFunc(held, func(a, b record.Record) int { return cmp.Compare(a.Slot, b.Slot) })
	return slices.CompactFunc(held, func(a, b record.Record) bool { return a.Slot == b.Slot })
}

func (t *Topic) onlyWaiting(held []record.Record) []record.Record {
	return slices.DeleteFunc(held, func(r record.Record) bool { return !t.waiting.has(r.Slot) })
}
