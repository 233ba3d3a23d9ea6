package state

import (
	"maps"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/morrow/morrow/internal/core/format"
	"github.com/morrow/morrow/internal/core/record"
	logv1 "github.com/morrow/morrow/proto/morrow/log/v1"
)

// maxObjectNumber keeps a stray name in the store from using up the ids of buckets.
const maxObjectNumber = 1 << 48

// coldCut has no step of time: records without payloads are small, and would be outweighed by their segments' metadata.
var coldCut = record.Cut{MaxRecords: 256}

// Cold is a bucket's part in the object store.
type Cold struct {
	// Objects are those that its records may point into, ascending. The list is replaced, never changed.
	Objects  []uint64
	coldFrom int64
}

// IsCold reports whether some of the bucket's payloads may be in the object store alone.
func (c Cold) IsCold() bool { return len(c.Objects) > 0 }

// ColdFrom is the due time from which an Offload would find nothing more to take.
func (b *Bucket) ColdFrom() int64 {
	if b.IsCold() {
		return b.coldFrom
	}
	return b.LastDue + 1
}

// Object returns nil if there is none with that number. An object never changes.
func (s *State) Object(number uint64) *logv1.Object { return s.objects[number] }

// HasObjects reports whether there is any.
func (s *State) HasObjects() bool { return len(s.objects) > 0 }

// Objects returns all, those with a tombstone too, by number.
func (s *State) Objects() (objects []*logv1.Object) {
	for _, number := range slices.Sorted(maps.Keys(s.objects)) {
		objects = append(objects, s.objects[number])
	}
	return objects
}

// Objects is State.Objects.
func (sn *Snapshot) Objects() []*logv1.Object { return sn.head.Objects }

// ColdBytes is the size of the objects that a topic's buckets point into.
func (s *State) ColdBytes(t *Topic) (bytes int64) {
	var numbers []uint64
	for b := range t.AllBuckets {
		numbers = append(numbers, b.Objects...)
	}
	slices.Sort(numbers)
	for _, number := range slices.Compact(numbers) {
		bytes += s.objects[number].Size
	}
	return bytes
}

// DescribeObject tells an operator what is at stake in an object.
func (s *State) DescribeObject(number uint64) string {
	for _, t := range s.topics {
		for b := range t.AllBuckets {
			if slices.Contains(b.Objects, number) {
				return "payloads from " + s.DescribeBucket(b.ID)
			}
		}
	}
	return "nothing that is still needed"
}

// Unused returns those of the numbers that no bucket has or points to. A bucket's
// id is never given again, and a new bucket points only where its inputs did, so they stay unused.
func (s *State) Unused(numbers []uint64) []uint64 {
	if len(numbers) == 0 {
		return nil
	}
	used := map[uint64]bool{}
	for _, t := range s.topics {
		for b := range t.AllBuckets {
			used[b.ID] = true
			for _, number := range b.Objects {
				used[number] = true
			}
		}
	}
	return slices.DeleteFunc(slices.Clone(numbers), func(n uint64) bool { return used[n] || n > maxObjectNumber })
}

// ForgetObjects is for a restore that has made every record whole.
func (s *State) ForgetObjects() {
	clear(s.objects)
	for _, t := range s.topics {
		for b := range t.AllBuckets {
			b.Cold = Cold{}
		}
	}
}

func (s *State) offload(t *Topic, c *logv1.Offload) error {
	if s.format < format.V2 || c.From < 1 {
		return errMalformed
	}
	b, rewrite := s.rewriter(t, c.Bucket)
	if b == nil || t.Settings.OffloadBeyond == 0 {
		return ErrStale
	}
	records := b.Held
	for _, number := range b.Objects {
		records -= s.objects[number].Records
	}
	s.objects[b.ID] = &logv1.Object{
		Number: b.ID, Cluster: strings.Clone(c.Cluster), Size: c.Size, Records: max(records, 1), FirstSlot: b.FirstSlot, LastSlot: b.LastSlot,
	}
	rewrite(record.Move{OffloadFrom: c.From})
	return nil
}

func (s *State) recall(t *Topic, c *logv1.Recall) error {
	b, rewrite := s.rewriter(t, c.Bucket)
	if b == nil || !b.IsCold() {
		return ErrStale
	}
	rewrite(record.Move{Recall: true})
	return nil
}

// rewriter finds a bucket of messages, held or retained.
func (s *State) rewriter(t *Topic, id uint64) (*Bucket, func(record.Move)) {
	if i := indexOfBucket(t.Buckets, id); i >= 0 {
		return t.Buckets[i], func(move record.Move) { s.mergeRun(t, i, i+1, move) }
	}
	a := &t.History.Messages
	if i := indexOfBucket(a.Buckets, id); i >= 0 {
		return a.Buckets[i], func(move record.Move) { s.mergeArchived(t, a, i, i+1, move) }
	}
	return nil, nil
}

// coldAfter is the Cold of the bucket that a plan makes from its inputs.
func (s *State) coldAfter(inputs []*Bucket, plan record.Plan) (c Cold) {
	if plan.Recall {
		return Cold{}
	}
	for _, b := range inputs {
		c.coldFrom = max(c.coldFrom, b.ColdFrom())
		for _, number := range b.Objects {
			// Slots begin at 1.
			if o := s.objects[number]; plan.Keep.Rank(o.LastSlot) > plan.Keep.Rank(o.FirstSlot-1) {
				c.Objects = append(c.Objects, number)
			}
		}
	}
	if plan.OffloadFrom > 0 {
		c.Objects, c.coldFrom = append(c.Objects, inputs[0].ID), min(c.coldFrom, plan.OffloadFrom)
	}
	if slices.Sort(c.Objects); !c.IsCold() {
		return Cold{}
	}
	c.Objects = slices.Compact(c.Objects)
	return c
}

func (s *State) changeObjects(c *logv1.ChangeObjects) error {
	if s.format < format.V2 {
		return errMalformed
	}
	cluster := strings.Clone(c.Cluster)
	for _, number := range c.Copied {
		if o := proto.CloneOf(s.objects[number]); o != nil {
			o.Cluster, s.objects[number] = cluster, o
		}
	}
	for _, number := range s.Unused(c.Unused) {
		o := proto.CloneOf(s.objects[number])
		if o == nil {
			o = &logv1.Object{Number: number, Cluster: cluster}
		}
		// An entry without a time could start no grace period.
		if o.Tombstone == 0 && s.now > 0 {
			o.Tombstone, s.objects[number] = s.now.Floor(), o
			// No later bucket may take the name of an object that is to be deleted.
			s.lastBucket = max(s.lastBucket, number)
		}
	}
	for _, number := range c.Deleted {
		if s.objects[number].GetTombstone() != 0 {
			delete(s.objects, number)
		}
	}
	return nil
}
