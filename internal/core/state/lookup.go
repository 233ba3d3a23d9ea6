package state

import (
	"cmp"
	"slices"

	"github.com/morrow/morrow/internal/core/record"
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

// FoundIn is FoundAt for a record that a command may remove, and whose home history may then need.
func FoundIn(retains bool, item int, r *record.Record) *logv1.Found {
	found := FoundAt(item, r)
	if retains && r.Origin != 0 {
		found.SinceOrigin = r.Slot - r.Origin
	}
	return found
}

// foundRecord has no body.
func foundRecord(found *logv1.Found) record.Record {
	return record.Record{Position: record.Position{Due: found.Due, Slot: found.Slot}, Origin: found.Slot - found.SinceOrigin, ID: IDOf(found.Id)}
}

// finder completes the leader's lookup, which covered the ledgers, with the
// mutable bucket. Records come by slot, and those from ledgers have no body.
type finder struct {
	topic  *Topic
	sealed map[name][]*logv1.Found
	// Whether records, or records with keys, were sealed after the lookup began.
	missesIDs, missesKeys bool
}

// name is a key or, if that is empty, an id.
type name struct {
	key string
	id  record.ID
}

// newFinder is given the key of each of the command's items. A key that the command repeats need only have been looked up once.
func newFinder(t *Topic, lookup *logv1.Lookup, keyOf func(item int) string) finder {
	f := finder{topic: t}
	searched := uint64(0)
	if lookup != nil && lookup.Incarnation == t.Incarnation {
		searched = lookup.MutableSlot
		for _, found := range lookup.Found {
			if f.sealed == nil {
				f.sealed = map[name][]*logv1.Found{}
			}
			under := name{id: IDOf(found.Id)}
			if !found.ById {
				under = name{key: keyOf(int(found.Item))}
			}
			f.sealed[under] = append(f.sealed[under], found)
		}
	}
	f.missesIDs, f.missesKeys = t.bucketIndex(searched) < len(t.Buckets), t.keyedSince(searched)
	return f
}

// keyedSince reports whether a record with a key or tag may have been sealed from a slot on.
func (t *Topic) keyedSince(slot uint64) bool {
	return slices.ContainsFunc(t.Buckets[t.bucketIndex(slot):], func(b *Bucket) bool { return b.Keyed })
}

func (f *finder) withKey(key []byte) []record.Record {
	return f.complete(name{key: string(key)}, f.topic.Mutable.WithKey(nil, key))
}

func (f *finder) withID(id record.ID) []record.Record {
	return f.complete(name{id: id}, f.topic.Mutable.WithID(nil, id))
}

func (f *finder) complete(under name, held []record.Record) []record.Record {
	if sealed := f.sealed[under]; len(sealed) > 0 {
		sealed = slices.DeleteFunc(sealed, func(found *logv1.Found) bool { return !f.topic.Holds(found.Slot) })
		for _, found := range sealed {
			held = append(held, foundRecord(found))
		}
		f.sealed[under] = sealed
	}
	slices.SortFunc(held, func(a, b record.Record) int { return cmp.Compare(a.Slot, b.Slot) })
	return slices.CompactFunc(held, func(a, b record.Record) bool { return a.Slot == b.Slot })
}

func (t *Topic) onlyWaiting(held []record.Record) []record.Record {
	return slices.DeleteFunc(held, func(r record.Record) bool { return !t.waiting.has(r.Slot) })
}
