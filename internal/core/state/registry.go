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
	Keyed                  bool  // false only if none has a key

	Node  string // empty until the cluster has named its hosts
	Epoch uint64 // grows with each move
}

// Bucket returns nil if the topic has none with that id.
func (t *Topic) Bucket(id uint64) *Bucket {
	if i := t.indexOfBucket(id); i >= 0 {
		return t.Buckets[i]
	}
	return nil
}

func (t *Topic) indexOfBucket(id uint64) int {
	return slices.IndexFunc(t.Buckets, func(b *Bucket) bool { return b.ID == id })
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

// Buckets returns the id of every bucket in the registry, ascending.
func (s *State) Buckets() []uint64 {
	var ids []uint64
	for _, t := range s.topics {
		for _, b := range t.Buckets {
			ids = append(ids, b.ID)
		}
	}
	slices.Sort(ids)
	return ids
}

// DescribeBucket tells an operator what is at stake in a bucket.
func (s *State) DescribeBucket(id uint64) string {
	for _, t := range s.topics {
		if b := t.Bucket(id); b != nil {
			return fmt.Sprintf("%d messages of topic %s, due from %s to %s", b.Held, t.Name,
				time.UnixMilli(b.FirstDue).UTC().Format(time.RFC3339), time.UnixMilli(b.LastDue).UTC().Format(time.RFC3339))
		}
	}
	return "a bucket that has been merged or drained"
}

// seal turns the mutable bucket's held records into an immutable bucket.
func (s *State) seal(t *Topic) {
	records := t.Mutable.take(t.nextSlot)
	if len(records) == 0 {
		return
	}
	first := &records[0]
	b := &Bucket{
		FirstSlot: first.Slot, LastSlot: records[len(records)-1].Slot,
		StartLedger: first.ID.Ledger, FirstDue: first.Due, Held: int64(len(records)),
	}
	for i := range records {
		r := &records[i]
		b.StartLedger, b.EndLedger = min(b.StartLedger, r.ID.Ledger), max(b.EndLedger, r.ID.Ledger)
		b.FirstDue, b.LastDue = min(b.FirstDue, r.Due), max(b.LastDue, r.Due)
		b.Keyed = b.Keyed || len(r.Body.Key()) > 0
	}
	s.register(t, b, record.Plan{Records: records})
	t.Buckets = append(t.Buckets, b)
}

func (s *State) merge(t *Topic, c *logv1.Merge) {
	for _, run := range c.Runs {
		// Buckets may have drained since the merge was planned.
		var at []int
		for _, id := range run.Buckets {
			if i := t.indexOfBucket(id); i >= 0 {
				at = append(at, i)
			}
		}
		if len(at) >= max(1, min(2, len(run.Buckets))) && consecutive(at) {
			s.mergeRun(t, at[0], at[0]+len(at))
		}
	}
}

func consecutive(indexes []int) bool {
	for n, i := range indexes {
		if i != indexes[0]+n {
			return false
		}
	}
	return true
}

func (s *State) mergeRun(t *Topic, from, to int) {
	merged := *t.Buckets[from]
	merged.Held = 0
	var plan record.Plan
	for _, b := range t.Buckets[from:to] {
		merged.LastSlot = b.LastSlot
		merged.StartLedger, merged.EndLedger = min(merged.StartLedger, b.StartLedger), max(merged.EndLedger, b.EndLedger)
		merged.FirstDue, merged.LastDue = min(merged.FirstDue, b.FirstDue), max(merged.LastDue, b.LastDue)
		merged.Held += b.Held
		merged.Keyed = merged.Keyed || b.Keyed
		plan.Inputs = append(plan.Inputs, b.ID)
		s.retire(t, b)
	}
	plan.Keep = t.waiting.within(merged.FirstSlot, merged.LastSlot)
	for _, sub := range t.Subscriptions {
		plan.Keep.Or(sub.owed.within(merged.FirstSlot, merged.LastSlot))
	}
	s.register(t, &merged, plan)
	t.Buckets = slices.Replace(t.Buckets, from, to, &merged)
}

// register names and places a new bucket, and has its ledger built.
func (s *State) register(t *Topic, b *Bucket, plan record.Plan) {
	s.lastBucket++
	b.ID, b.Stored, b.Epoch = s.lastBucket, b.Held, 1
	b.Node = s.emptiestHost(b.ID)
	s.load[b.Node]++
	t.Layout++

	plan.Bucket, plan.Topic = b.ID, t.Name
	plan.Cut = record.Cut{TimeStep: t.Settings.MaxTimeStepPerSegment, MaxRecords: int(t.Settings.MaxIndexesPerSegment)}
	s.effects.Builds = append(s.effects.Builds, plan)
}

// retire gives up the ledger and host of a bucket that is leaving the registry.
func (s *State) retire(t *Topic, b *Bucket) {
	s.load[b.Node]--
	t.Layout++
	s.effects.Drops = append(s.effects.Drops, b.ID)
}

// shrink accounts for n records of a bucket that count no longer, and deletes it once it is drained.
func (s *State) shrink(t *Topic, index int, n int64) {
	b := t.Buckets[index]
	if b.Held -= n; b.Held == 0 {
		s.retire(t, b)
		t.Buckets = slices.Delete(t.Buckets, index, index+1)
	}
}
