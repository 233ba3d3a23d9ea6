package state

import (
	"slices"

	logv1 "github.com/morrow/morrow/proto/morrow/log/v1"
)

// maxPlannedPairs bounds the work of one plan, and the inputs of one merge.
const maxPlannedPairs = 256

// PlanMerge returns the merges that a topic needs, or nil.
//
// The rule is PIP-195's: merge the adjacent pair that holds the fewest messages,
// leftmost on a tie, leaving out the newest bucket. Applied one pair at a time it
// rewrites the same tail again and again, so it is applied several times on
// paper, and each result is written once.
//
// The buckets that hold messages come first, then those of each archive.
func (t *Topic) PlanMerge() *logv1.Merge {
	most := int(t.Settings.MaxNumBuckets)
	for _, buckets := range t.bucketLists() {
		if most >= 0 && len(buckets) > most {
			return planMerge(buckets, most)
		}
	}
	return nil
}

func planMerge(buckets []*Bucket, most int) *logv1.Merge {
	type run struct {
		from, to int
		held     int64
	}
	runs := make([]run, len(buckets)-1)
	for i := range runs {
		runs[i] = run{i, i + 1, buckets[i].Held}
	}
	for range min(max(len(buckets)-most, most/4), maxPlannedPairs) {
		best := 0
		for i := 1; i+1 < len(runs); i++ {
			if runs[i].held+runs[i+1].held < runs[best].held+runs[best+1].held {
				best = i
			}
		}
		runs[best].to, runs[best].held = runs[best+1].to, runs[best].held+runs[best+1].held
		runs = slices.Delete(runs, best+1, best+2)
	}

	merge := &logv1.Merge{}
	for _, r := range runs {
		if r.to-r.from == 1 {
			continue
		}
		planned := &logv1.Merge_Run{}
		for _, b := range buckets[r.from:r.to] {
			planned.Buckets = append(planned.Buckets, b.ID)
		}
		merge.Runs = append(merge.Runs, planned)
	}
	return merge
}
