package scenario

import (
	"context"
	"errors"

	"github.com/morrow/morrow/bench/internal/load"
	"github.com/morrow/morrow/bench/internal/system"
)

const (
	// batchMessages fill 72 buckets at the default settings, where merges begin after 64.
	batchMessages  = 3_600_000
	singleMessages = 60_000
	singleCallers  = 64
)

// batches schedules messages that are past due, in no order of time, and then drains them.
// An eager system would deliver while it schedules, so its schedule figure comes from a
// trial of its own, with times that lie ahead.
func (r *Run) batches(ctx context.Context) error {
	err := r.alternate(ctx, func(kind system.Kind) (err error) {
		n := r.countFor(kind, batchMessages)
		if kind.Eager && r.wants("schedule") {
			err = r.scheduleAhead(ctx, "schedule", kind, n, batchCallers, load.Batch)
		}
		if kind.Eager && !r.wants("drain") {
			return err
		}
		return errors.Join(err, r.with(ctx, "schedule", kind, func(t *trial) error {
			if kind.Eager {
				t = t.as("drain").part("fill")
			}
			return t.fillAndDrain(ctx, n)
		}))
	})
	for _, scenario := range []string{"schedule", "drain"} {
		r.compare(scenario+"_1node_vs_redis", rate(scenario, system.Morrow1), rate(scenario, system.Redis))
		r.compare(scenario+"_3nodes_vs_redis", rate(scenario, system.Morrow3), rate(scenario, system.Redis))
	}
	return err
}

func rate(scenario, kind string) string { return scenario + "/" + kind + "/rate" }

func (t *trial) fillAndDrain(ctx context.Context, n int64) error {
	callers, err := system.Connect(ctx, t.system, batchCallers)
	if err != nil {
		return err
	}
	work := load.NewWork(t.PayloadSize, load.PastMonth())
	if err := t.fill(ctx, callers, work, 0, n, load.Batch, n); err != nil {
		return err
	}
	if err := errors.Join(t.recordDisk(n), t.recordBuckets(ctx)); err != nil || !t.wants("drain") {
		return err
	}
	return t.as("drain").drain(ctx, callers, load.NewTally(work, n))
}

// recordBuckets shows how much sealing, merging and snapshotting a fill of Morrow took in.
func (t *trial) recordBuckets(ctx context.Context) error {
	if t.morrow == nil {
		return nil
	}
	topic, err := t.morrow.Describe(ctx)
	snapshots, metricErr := t.morrow.Metric(ctx, "morrow_snapshots_taken_total")
	if err := errors.Join(err, metricErr); err != nil {
		return err
	}
	var merges int64
	for _, bucket := range topic.Buckets {
		merges += bucket.EndLedger - bucket.StartLedger
	}
	t.record("sealed", "% of messages", 100*float64(topic.Held-topic.MutableMessages)/float64(topic.Held))
	t.record("merges", "merges", float64(merges))
	t.record("snapshots", "snapshots", snapshots)
	return nil
}

// single has many callers schedule one message at a time.
func (r *Run) single(ctx context.Context) error {
	err := r.alternate(ctx, func(kind system.Kind) error {
		return r.scheduleAhead(ctx, "single", kind, r.countFor(kind, singleMessages), singleCallers, 1)
	})
	r.compare("single_1node_vs_redis", rate("single", system.Morrow1), rate("single", system.Redis))
	r.compare("single_3nodes_vs_nats", rate("single", system.Morrow3), rate("single", system.NATS))
	return err
}

func (r *Run) scheduleAhead(ctx context.Context, scenario string, kind system.Kind, n int64, callers int, batch int64) error {
	return r.with(ctx, scenario, kind, func(t *trial) error {
		connected, err := system.Connect(ctx, t.system, callers)
		if err != nil {
			return err
		}
		return t.fill(ctx, connected, load.NewWork(r.PayloadSize, load.NextMonth()), 0, n, batch, n)
	})
}
