package metrics

import (
	"math"

	"github.com/morrow/morrow/internal/storage/cold"
)

// collectCold sums over the node's replicas.
func (s *Set) collectCold(out samples) {
	if objects := s.sources.Objects; objects != nil {
		for _, c := range objects.Counts() {
			op := out.with("op", c.Op.String())
			op.counter("morrow_store_requests_total", "Requests to the object store. An upload in parts counts once.", float64(c.Requests))
			op.counter("morrow_store_failures_total", "Requests that the object store failed, or left unanswered.", float64(c.Failed))
			op.counter("morrow_store_bytes_total", "Bytes of objects that were written and read.", float64(c.Bytes))
		}
	}
	var sum cold.Stats
	needed := math.Inf(1)
	for _, r := range s.sources.Replicas() {
		stats := r.Store().Cold().Stats()
		sum.FetchedBytes, sum.UnfetchedBytes = sum.FetchedBytes+stats.FetchedBytes, sum.UnfetchedBytes+stats.UnfetchedBytes
		sum.OffloadBytes, sum.Borrowed = sum.OffloadBytes+stats.OffloadBytes, sum.Borrowed+stats.Borrowed
		if stats.UnfetchedBytes > 0 {
			needed = min(needed, float64(stats.UnfetchedDue-r.Store().Now().UnixMilli())/1000)
		}
	}
	if s.sources.Objects == nil && sum == (cold.Stats{}) {
		return
	}
	out.gauge("morrow_cold_fetched_bytes", "Cold payloads that this node has fetched ahead of their time.", float64(sum.FetchedBytes))
	out.gauge("morrow_cold_unfetched_bytes", "What it should have fetched, and has not.", float64(sum.UnfetchedBytes))
	out.gauge("morrow_cold_unfetched_due_seconds", "The time until the first of that is due, or +Inf.", needed)
	out.gauge("morrow_cold_offload_pending_bytes", "Ledgers that wait for their upload, in the groups that this node leads.", float64(sum.OffloadBytes))
	out.gauge("morrow_cold_objects_borrowed", "Objects that those groups have yet to copy from the cluster that they were restored from.", float64(sum.Borrowed))
}
