package state

import (
	"cmp"
	"iter"
	"slices"

	"github.com/morrow/morrow/internal/core/record"
	logv1 "github.com/morrow/morrow/proto/morrow/log/v1"
)

// Archive stores records that delivery has no use for. They come in any order of
// slots, so each of its buckets has a set of those that count in it. No node hosts
// these buckets: the leader reads its own copies.
type Archive struct {
	Records []record.Record // not yet sealed. A reader may keep the slice, which only grows.
	Buckets []*Bucket       // oldest first

	unsealed slotSet
	bytes    int64
	rows     int64 // what Records will add to a ledger's tables

	// The low bits of the hashes under which a ledger will list Records, and where each record's end.
	keys    []uint16
	keysEnd []int32
}

// WithKeys yields the unsealed records that have one of the key hashes, and now and then another.
func (a *Archive) WithKeys(hashes []uint64) iter.Seq[*record.Record] {
	return func(yield func(*record.Record) bool) {
		var wanted [1 << 10]uint64
		for _, hash := range hashes {
			wanted[uint16(hash)/64] |= 1 << (hash % 64)
		}
		for at := 0; at < len(a.keys); at++ {
			if key := a.keys[at]; wanted[key/64]&(1<<(key%64)) != 0 {
				i, _ := slices.BinarySearch(a.keysEnd, int32(at+1))
				if at = int(a.keysEnd[i]) - 1; !yield(&a.Records[i]) {
					return
				}
			}
		}
	}
}

// Has reports whether a record counts in the archive.
func (a *Archive) Has(slot uint64) bool {
	return a.unsealed.has(slot) || slices.ContainsFunc(a.Buckets, func(b *Bucket) bool { return b.Archives(slot) })
}

// Archived reports whether the bucket is an Archive's.
func (b *Bucket) Archived() bool { return b.slots != nil }

// Archives reports whether a record counts in a bucket that is Archived.
func (b *Bucket) Archives(slot uint64) bool {
	return b.FirstSlot <= slot && slot <= b.LastSlot && b.slots.has(slot)
}

// Empty reports whether it has no record.
func (a *Archive) Empty() bool { return len(a.Records)+len(a.Buckets) == 0 }

func (a *Archive) add(r record.Record) {
	a.Records = append(a.Records, r)
	a.unsealed.add(r.Slot)
	a.bytes += weight(r.Body)
	a.rows++
	if key := r.Body.Key(); len(key) > 0 {
		a.keys = append(a.keys, uint16(record.HashKey(key)))
	} else if r.ID == (record.ID{}) {
		for home := range record.Slots(r.Body.Extras().GetOutcomes()) {
			a.keys, a.rows = append(a.keys, uint16(record.HashSlot(home))), a.rows+1
		}
	}
	a.keysEnd = append(a.keysEnd, int32(len(a.keys)))
}

func (a *Archive) takeRecords() []record.Record {
	records := a.Records
	*a = Archive{Buckets: a.Buckets}
	return records
}

// archive takes over a record's body.
func (s *State) archive(t *Topic, a *Archive, r record.Record) {
	a.add(r)
	if a.rows >= int64(t.Settings.MinIndexCountPerBucket) || a.bytes >= s.limits.GetSealBytes()/4 {
		s.sealArchive(t, a)
	}
}

func (s *State) sealArchive(t *Topic, a *Archive) {
	if len(a.Records) == 0 {
		return
	}
	slots := a.unsealed
	records := slices.SortedFunc(slices.Values(a.takeRecords()), func(p, q record.Record) int { return cmp.Compare(p.Slot, q.Slot) })
	b := bucketOf(records)
	b.slots, b.ArchivedAt = &slots, s.now.Floor()
	s.build(t, b, record.Plan{Records: records})
	a.Buckets = append(a.Buckets, b)
}

// archiveFrom has a new ledger built from some of the records of others.
func (s *State) archiveFrom(t *Topic, inputs []*Bucket, slots *slotSet, move record.Move) *Bucket {
	b, plan := bucketOver(inputs)
	b.slots, b.Held, plan.Keep, plan.Move = slots, slots.size, slots.bitmap(b), move
	b.Cold = s.coldAfter(inputs, plan)
	s.build(t, b, plan)
	return b
}

func (s *State) mergeArchived(t *Topic, a *Archive, from, to int, move record.Move) {
	slots := &slotSet{}
	for _, b := range a.Buckets[from:to] {
		slots.include(b.slots, b.FirstSlot, b.LastSlot)
		s.effects.Drops = append(s.effects.Drops, b.ID)
	}
	a.Buckets = slices.Replace(a.Buckets, from, to, s.archiveFrom(t, a.Buckets[from:to], slots, move))
}

// unarchive removes those of the records that are in the archive.
func (s *State) unarchive(a *Archive, slots *slotSet) {
	if a.unsealed.exclude(slots); int(a.unsealed.size) < len(a.Records) {
		for _, r := range a.takeRecords() {
			if !slots.has(r.Slot) {
				a.add(r)
			}
		}
	}
	a.Buckets = slices.DeleteFunc(a.Buckets, func(b *Bucket) bool {
		b.slots.exclude(slots)
		if b.Held = b.slots.size; b.Held == 0 {
			s.effects.Drops = append(s.effects.Drops, b.ID)
		}
		return b.Held == 0
	})
}

func (a *Archive) share() Archive {
	shared := Archive{Records: a.Records}
	for _, b := range a.Buckets {
		copied := *b
		copied.slots = new(b.slots.share())
		shared.Buckets = append(shared.Buckets, &copied)
	}
	return shared
}

func (a *Archive) image(sets setEncoding) *logv1.ArchiveImage {
	image := &logv1.ArchiveImage{Records: record.AppendAll(nil, a.Records)}
	for _, b := range a.Buckets {
		image.Buckets, image.Slots = append(image.Buckets, b.image()), append(image.Slots, sets.slots(b.slots))
	}
	return image
}

func (a *Archive) restore(image *logv1.ArchiveImage, sets setDecoding) error {
	for i, each := range image.GetBuckets() {
		b := restoreBucket(each)
		b.slots = &slotSet{}
		if err := sets.slots(b.slots, image.Slots[i]); err != nil {
			return err
		}
		a.Buckets = append(a.Buckets, b)
	}
	records, err := record.DecodeAll(image.GetRecords())
	for _, r := range records {
		a.add(r)
	}
	return err
}
