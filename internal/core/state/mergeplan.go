package state

import (
	"math"
	"slices"

	"github.com/morrow/morrow/internal/core/format"
	logv1 "github.com/morrow/morrow/proto/morrow/log/v1"
)

const (
	// maxPlannedPairs bounds the work of one plan, and with longestRun the inputs of one merge.
	maxPlannedPairs = 256
	longestRun      = 64
)

// PlanMerge returns the merges that a topic needs, or nil.
//
// PIP-195 merges the adjacent pair that holds the fewest messages, leftmost on a tie, leaving
// out the newest bucket. That rewrites the same tail again and again. So format 1 applies it
// several times on paper, and writes each result once. Later formats let longer runs compete
// with the pairs, which rewrites a quarter as much on the way to a billion messages.
//
// The buckets that hold messages come first, then those of each archive.
func (t *Topic) PlanMerge(version format.Version) *logv1.Merge {
	most := int(t.Settings.MaxNumBuckets)
	for _, buckets := range t.bucketLists() {
		switch excess := len(buckets) - most; {
		case most < 0 || excess <= 0:
		case version < format.V2:
			return planMerge(buckets, max(excess, most/4), 2)
		default:
			return planMerge(buckets, excess, min(max(2, most/4*2), longestRun))
		}
	}
	return nil
}

// plannedBucket is a bucket on paper: those from one index to another.
type plannedBucket struct {
	from, to int
	held     int64
}

// planMerge leaves fewer buckets by at least a given number.
func planMerge(buckets []*Bucket, fewer, longest int) *logv1.Merge {
	paper := make([]plannedBucket, len(buckets)-1)
	for i := range paper {
		paper[i] = plannedBucket{i, i + 1, buckets[i].Held}
	}
	for want := len(paper) - min(fewer, maxPlannedPairs); len(paper) > want; {
		first, last, held := cheapestRun(paper, longest)
		paper = slices.Replace(paper, first, last+1, plannedBucket{paper[first].from, paper[last].to, held})
	}

	merge := &logv1.Merge{}
	for _, p := range paper {
		if p.to-p.from == 1 {
			continue
		}
		run := &logv1.Merge_Run{}
		for _, b := range buckets[p.from:p.to] {
			run.Buckets = append(run.Buckets, b.ID)
		}
		merge.Runs = append(merge.Runs, run)
	}
	return merge
}

// cheapestRun weighs a run's messages against the square of the places that it frees: n places
// take about n²/2 new buckets before any of those has to be merged twice.
func cheapestRun(paper []plannedBucket, longest int) (first, last int, held int64) {
	least := math.Inf(1)
	for i := range paper {
		sum := paper[i].held
		for j := i + 1; j < min(i+longest, len(paper)); j++ {
			sum += paper[j].held
			if cost := float64(sum) / float64((j-i)*(j-i)); cost < least {
				first, last, held, least = i, j, sum, cost
			}
		}
	}
	return first, last, held
}
