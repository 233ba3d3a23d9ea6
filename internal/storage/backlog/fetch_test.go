package backlog

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/morrow/morrow/internal/core/record"
)

// interleaved schedules two buckets and the mutable one over the same span of time.
func interleaved(r *replica) (all []record.Record) {
	for bucket := range 3 {
		all = append(all, r.schedule(1024, func(i int) (int64, int) { return now + int64(i), i % 200 })...)
		if bucket < 2 {
			r.seal()
		}
	}
	slices.SortFunc(all, func(a, b record.Record) int { return a.Compare(b.Position) })
	return all
}

func (r *replica) expectFetch(asked []record.Record, maxBytes int) {
	r.t.Helper()
	var at []record.Position
	var want []record.Record
	size := 0
	for _, each := range asked {
		if at = append(at, each.Position); !r.topic().Holds(each.Slot) {
			each = record.Record{Position: each.Position}
		}
		if size < maxBytes {
			want, size = append(want, each), size+len(each.Body)
		}
	}
	got, err := r.Fetch(r.t.Context(), orders, r.topic().Incarnation, at, maxBytes)
	must(r.t, err)
	if !slices.EqualFunc(got, want, func(a, b record.Record) bool {
		return a.Position == b.Position && a.ID == b.ID && bytes.Equal(a.Body, b.Body)
	}) {
		r.t.Fatalf("within %d bytes, got %d records that are not the %d wanted", maxBytes, len(got), len(want))
	}
}

func TestAFetchReadsEachSegmentOnce(t *testing.T) {
	r := newReplica(t, 1)
	r.expectFetch(interleaved(r), 1<<30)
	if reads := r.reads.Load(); reads > 6 {
		t.Errorf("%d reads for two ledgers, each of a root, a page and a segment", reads)
	}
}

func TestAFetchInAnyOrderStopsAtItsBytes(t *testing.T) {
	r := newReplica(t, 8<<20)
	all := interleaved(r)
	r.remove(all[100:900]...)
	all = append(all, all[1000:1100]...)
	rand.New(rand.NewPCG(1, 0)).Shuffle(len(all), func(i, j int) { all[i], all[j] = all[j], all[i] })
	for _, maxBytes := range []int{1, 500, 50_000, 1 << 30} {
		r.expectFetch(all, maxBytes)
	}
}
