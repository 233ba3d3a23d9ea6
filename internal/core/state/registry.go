package state

import (
	"fmt"
	"slices"
	"time"

	"github.com/morrow/morrow/internal/core/record"
	logv1 "github.com/morrow/morrow/proto/morrow/log/v1"
)

// Bucket is the registry's entry for an immutable bucket: a range of slots whose
// records lie in one ledger. Its ranges are bounds, which a merge does not tighten.
type Bucket struct {
	ID                     uint64
	FirstSlot, LastSlot    uint64
	StartLedger, EndLedger uint64
	FirstDue, LastDue      int64
	Stored                 int64 // records in its ledger
	Held                   int64 // those that still count
	Keyed                  bool  // false only if its key table is empty

	Node  string // empty until the cluster has named its hosts
	Epoch uint64 // grows with each move

	Cold

	slots      *slotSet // in an Archive: those that count
	ArchivedAt int64    // there: when the last of them came
}

// Bucket returns nil if the topic has none with that id.
func (t *Topic) Bucket(id uint64) *Bucket {
	if i := indexOfBucket(t.Buckets, id); i >= 0 {
		return t.Buckets[i]
	}
	return nil
}

func indexOfBucket(buckets []*Bucket, id uint64) int {
	return slices.IndexFunc(buckets, func(b *Bucket) bool { return b.ID == id })
}

// BucketOf returns the bucket of a held record that is not in the mutable bucket.
func (t *Topic) BucketOf(slot uint64) *Bucket { return t.Buckets[t.bucketIndex(slot)] }

func (t *Topic) bucketIndex(slot uint64) int {
	low, high := 0, len(t.Buckets)
	for low < high {
		if mid := (low + high) / 2; t.Buckets[mid].LastSlot < slot {
			low = mid + 1
		} else {
			high = mid
		}
	}
	return low
}

// AllBuckets yields the topic's buckets, those of its history too.
func (t *Topic) AllBuckets(yield func(*Bucket) bool) {
	for _, list := range t.bucketLists() {
		for _, b := range list {
			if !yield(b) {
				return
			}
		}
	}
}

func (t *Topic) bucketLists() [3][]*Bucket {
	return [3][]*Bucket{t.Buckets, t.History.Messages.Buckets, t.History.Outcomes.Buckets}
}

// Buckets returns the id of every bucket in the registry, ascending.
func (s *State) Buckets() []uint64 {
	var ids []uint64
	for _, t := range s.topics {
		for b := range t.AllBuckets {
			ids = append(ids, b.ID)
		}
	}
	slices.Sort(ids)
	return ids
}

// DescribeBucket tells an operator what is at stake in a bucket.
func (s *State) DescribeBucket(id uint64) string {
	for _, t := range s.topics {
		for b := range t.AllBuckets {
			if b.ID == id && b.Archived() {
				return "part of the history of topic " + t.Name
			} else if b.ID == id {
				return fmt.Sprintf("%d messages of topic %s, due from %s to %s", b.Held, t.Name,
					time.UnixMilli(b.FirstDue).UTC().Format(time.RFC3339), time.UnixMilli(b.LastDue).UTC().Format(time.RFC3339))
			}
		}
	}
	return "a bucket that has been merged or drained"
}

// UnsealedBytes is roughly the memory that a Seal would free.
func (t *Topic) UnsealedBytes() int64 {
	return t.Mutable.Bytes() + t.History.Messages.bytes + t.History.Outcomes.bytes
}

// seal turns the mutable bucket's held records into an immutable bucket.
func (s *State) seal(t *Topic) {
	if records := t.Mutable.take(t.nextSlot); len(records) > 0 {
		b := bucketOf(records)
		s.register(t, b, record.Plan{Records: records})
		t.Buckets = append(t.Buckets, b)
	}
}

// bucketOf describes records, which are in order of slot.
func bucketOf(records []record.Record) *Bucket {
	first := &records[0]
	b := &Bucket{
		FirstSlot: first.Slot, LastSlot: records[len(records)-1].Slot,
		StartLedger: first.ID.Ledger, FirstDue: first.Due, Held: int64(len(records)),
	}
	for i := range records {
		r := &records[i]
		b.StartLedger, b.EndLedger = min(b.StartLedger, r.ID.Ledger), max(b.EndLedger, r.ID.Ledger)
		b.FirstDue, b.LastDue = min(b.FirstDue, r.Due), max(b.LastDue, r.Due)
		if !b.Keyed {
			extras := r.Body.Extras()
			b.Keyed = len(r.Body.Key()) > 0 || len(extras.GetTags()) > 0 || extras.GetOutcomes() != nil
		}
	}
	return b
}

// bucketOver describes the merge of buckets.
func bucketOver(inputs []*Bucket) (*Bucket, record.Plan) {
	merged := *inputs[0]
	merged.Held, merged.Node, merged.Epoch = 0, "", 0
	var plan record.Plan
	for _, b := range inputs {
		merged.FirstSlot, merged.LastSlot = min(merged.FirstSlot, b.FirstSlot), max(merged.LastSlot, b.LastSlot)
		merged.StartLedger, merged.EndLedger = min(merged.StartLedger, b.StartLedger), max(merged.EndLedger, b.EndLedger)
		merged.FirstDue, merged.LastDue = min(merged.FirstDue, b.FirstDue), max(merged.LastDue, b.LastDue)
		merged.Held, merged.ArchivedAt = merged.Held+b.Held, max(merged.ArchivedAt, b.ArchivedAt)
		merged.Keyed = merged.Keyed || b.Keyed
		plan.Inputs = append(plan.Inputs, b.ID)
	}
	return &merged, plan
}

func (s *State) merge(t *Topic, c *logv1.Merge) {
	for _, run := range c.Runs {
		if from, to, ok := findRun(t.Buckets, run); ok {
			s.mergeRun(t, from, to, record.Move{})
		}
		for _, a := range t.History.archives() {
			if from, to, ok := findRun(a.Buckets, run); ok {
				s.mergeArchived(t, a, from, to, record.Move{})
			}
		}
	}
}

// findRun allows for buckets that have drained since the merge was planned.
func findRun(buckets []*Bucket, run *logv1.Merge_Run) (from, to int, ok bool) {
	var at []int
	for _, id := range run.Buckets {
		if i := indexOfBucket(buckets, id); i >= 0 {
			at = append(at, i)
		}
	}
	if len(at) < max(1, min(2, len(run.Buckets))) || !consecutive(at) {
		return 0, 0, false
	}
	return at[0], at[0] + len(at), true
}

func consecutive(indexes []int) bool {
	for n, i := range indexes {
		if i != indexes[0]+n {
			return false
		}
	}
	return true
}

func (s *State) mergeRun(t *Topic, from, to int, move record.Move) {
	inputs := t.Buckets[from:to]
	merged, plan := bucketOver(inputs)
	plan.Keep = t.waiting.bitmap(merged)
	for _, sub := range t.Subscriptions {
		plan.Keep.Or(sub.owed.bitmap(merged))
	}
	plan.Move = move
	merged.Cold = s.coldAfter(inputs, plan)
	for _, b := range inputs {
		s.retire(t, b)
	}
	s.register(t, merged, plan)
	if kept := t.onlyKept(merged); kept.size > 0 {
		archived := s.archiveFrom(t, inputs, kept, record.Move{})
		archived.ArchivedAt = s.now.Floor()
		t.History.Messages.Buckets = append(t.History.Messages.Buckets, archived)
	}
	t.Buckets = slices.Replace(t.Buckets, from, to, merged)
}

// register names and places a new bucket, and has its ledger built.
func (s *State) register(t *Topic, b *Bucket, plan record.Plan) {
	s.build(t, b, plan)
	b.Node, b.Epoch = s.emptiestHost(b.ID), 1
	s.load[b.Node]++
	t.Layout++
}

func (s *State) build(t *Topic, b *Bucket, plan record.Plan) {
	s.lastBucket++
	b.ID, b.Stored = s.lastBucket, b.Held
	plan.Bucket, plan.Topic = b.ID, t.Name
	plan.Cut = record.Cut{TimeStep: t.Settings.MaxTimeStepPerSegment, MaxRecords: int(t.Settings.MaxIndexesPerSegment)}
	if b.IsCold() {
		plan.Cut = coldCut
	}
	s.effects.Builds = append(s.effects.Builds, plan)
}

// retire gives up the ledger and host of a bucket that is leaving the registry.
func (s *State) retire(t *Topic, b *Bucket) {
	s.unhost(t, b)
	s.effects.Drops = append(s.effects.Drops, b.ID)
}

func (s *State) unhost(t *Topic, b *Bucket) {
	s.load[b.Node]--
	t.Layout++
}

// shrink accounts for n records of a bucket that count no longer. Once it is drained it
// is deleted or, if history needs some of its records, archived as it is.
func (s *State) shrink(t *Topic, index int, n int64) {
	b := t.Buckets[index]
	if b.Held -= n; b.Held > 0 {
		return
	}
	t.Buckets = slices.Delete(t.Buckets, index, index+1)
	kept := t.onlyKept(b)
	if kept.size == 0 {
		s.retire(t, b)
		return
	}
	s.unhost(t, b)
	archived := *b
	archived.Node, archived.Epoch, archived.slots, archived.Held = "", 0, kept, kept.size
	archived.ArchivedAt = s.now.Floor()
	t.History.Messages.Buckets = append(t.History.Messages.Buckets, &archived)
}
