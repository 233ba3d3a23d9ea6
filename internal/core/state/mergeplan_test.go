package state

import (
	"slices"
	"testing"

	"github.com/morrow/morrow/internal/core/format"
	"github.com/morrow/morrow/internal/core/settings"
)

func TestAFillToABillionRewritesEachMessageFewTimes(t *testing.T) {
	const seals = 20_000 // of 50,000 messages
	topic := &Topic{Settings: settings.DefaultTopic()}
	var rewritten, largest int64
	for id := range uint64(seals) {
		topic.Buckets = append(topic.Buckets, &Bucket{ID: id, Held: 1})
		for _, run := range topic.PlanMerge(format.V2).GetRuns() {
			from, to, _ := findRun(topic.Buckets, run)
			merged, _ := bucketOver(topic.Buckets[from:to])
			topic.Buckets = slices.Replace(topic.Buckets, from, to, merged)
			rewritten, largest = rewritten+merged.Held, max(largest, merged.Held)
		}
		if n := len(topic.Buckets); n > int(topic.Settings.MaxNumBuckets) || topic.Buckets[n-1].ID != id {
			t.Fatalf("seal %d left %d buckets, or was merged at once", id, n)
		}
	}
	if rewritten > 3*seals || largest > seals/8 {
		t.Errorf("%d seals were rewritten as %d, and the largest merge had %d", seals, rewritten, largest)
	}
}
