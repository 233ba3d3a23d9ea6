package scenario

import (
	"context"
	"errors"

	"github.com/morrow/morrow/bench/internal/load"
	"github.com/morrow/morrow/bench/internal/result"
	"github.com/morrow/morrow/bench/internal/system"
)

const (
	singleMessages = 150_000
	singleCallers  = 64
)

// Sizes are the messages that schedule and drain take, before Scale.
type Sizes struct {
	// Scheduled in no order of due time. Of those, Drained are drained, and as many are scheduled in due order and drained.
	Scheduled, Drained int64
}

// batches schedules messages that are past due and then drains them: in no order of time,
// and on a new system in due order.
func (r *Run) batches(ctx context.Context) error {
	err := r.alternate(ctx, func(kind system.Kind) error {
		scheduled, drained := r.countFor(kind, r.Sizes.Scheduled), r.countFor(kind, r.Sizes.Drained)
		return errors.Join(
			r.fillAndDrain(ctx, kind, "", load.PastMonth(), scheduled, drained),
			r.fillAndDrain(ctx, kind, "_in_order", load.InOrder(drained), drained, drained),
		)
	})
	for _, scenario := range []string{"schedule", "schedule_in_order", "drain", "drain_in_order"} {
		r.compareWithRedis(scenario, scenario, rate(scenario, system.Redis))
	}
	return err
}

func rate(scenario, kind string) string { return scenario + "/" + kind + "/rate" }

func (r *Run) compareWithRedis(name, scenario, against string) {
	r.compare(name+result.OneNodeVsRedis, rate(scenario, system.Morrow1), against)
	r.compare(name+result.ThreeNodesVsRedis, rate(scenario, system.Morrow3), against)
}

// fillAndDrain adds order to the scenarios' names. An eager system would deliver while it
// schedules, so its schedule figure comes from a trial of its own, with times that lie ahead.
func (r *Run) fillAndDrain(ctx context.Context, kind system.Kind, order string, due load.Timetable, scheduled, drained int64) (err error) {
	schedule, drain := "schedule"+order, "drain"+order
	if kind.Eager && r.wants("schedule") {
		err = r.scheduleAhead(ctx, schedule, kind, due.Ahead(), scheduled, batchCallers, load.Batch)
	}
	if kind.Eager && !r.wants("drain") {
		return err
	}
	return errors.Join(err, r.with(ctx, schedule, kind, func(t *trial) error {
		if kind.Eager {
			t = t.as(drain).part("fill")
		}
		callers, err := system.Connect(ctx, t.system, batchCallers)
		if err != nil {
			return err
		}
		work := load.NewWork(t.PayloadSize, due)
		if err := t.fill(ctx, callers, work, 0, scheduled, load.Batch, scheduled); err != nil {
			return err
		}
		if err := errors.Join(t.recordDisk(scheduled), t.recordBuckets(ctx)); err != nil || !t.wants("drain") {
			return err
		}
		tally := load.NewTally(work, scheduled)
		tally.Spare(scheduled - drained)
		return t.as(drain).drain(ctx, callers, tally)
	}))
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

// single has many callers schedule one message at a time. Redis gets a second turn, in
// which its client gathers their calls as Morrow's does.
func (r *Run) single(ctx context.Context) error {
	const pipelined = "single_pipelined"
	err := r.alternate(ctx, func(kind system.Kind) error {
		n := r.countFor(kind, singleMessages)
		err := r.scheduleAhead(ctx, "single", kind, load.NextMonth(), n, singleCallers, 1)
		if kind.Name != system.Redis {
			return err
		}
		return errors.Join(err, r.with(ctx, pipelined, kind, func(t *trial) error {
			callers, err := t.system.(*system.RedisServer).PipelinedCallers(singleCallers)
			if err != nil {
				return err
			}
			return t.fill(ctx, callers, load.NewWork(r.PayloadSize, load.NextMonth()), 0, n, 1, n)
		}))
	})
	r.compareWithRedis("single", "single", rate("single", system.Redis))
	r.compareWithRedis(pipelined, "single", rate(pipelined, system.Redis))
	r.compare("single_3nodes_vs_nats", rate("single", system.Morrow3), rate("single", system.NATS))
	return err
}

func (r *Run) scheduleAhead(ctx context.Context, scenario string, kind system.Kind, due load.Timetable, n int64, callers int, batch int64) error {
	return r.with(ctx, scenario, kind, func(t *trial) error {
		connected, err := system.Connect(ctx, t.system, callers)
		if err != nil {
			return err
		}
		return t.fill(ctx, connected, load.NewWork(r.PayloadSize, due), 0, n, batch, n)
	})
}
