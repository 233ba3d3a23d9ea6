package scenario

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"

	"github.com/morrow/morrow/bench/internal/load"
	"github.com/morrow/morrow/bench/internal/system"
	"github.com/morrow/morrow/bench/internal/usage"
	"github.com/morrow/morrow/integration/rig/testcluster"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

const (
	fewKeys, manyKeys = 100_000, 10_000_000
	singleCancels     = 300
	batchCancels      = 20
	cancelBatch       = 100
)

// keys fills one node without keys and one with them, and cancels by key in a small backlog and a large one.
func (r *Run) keys(ctx context.Context) error {
	// However small the scale, the cancels must leave most of the backlog.
	few := max(r.count(fewKeys), 2*(singleCancels+batchCancels*cancelBatch))
	many := max(r.count(manyKeys), 4*few)
	var plainMemory float64
	err := r.with(ctx, "keys", r.OneNode, func(t *trial) (err error) {
		t = t.part("without")
		work := load.NewWork(r.PayloadSize, load.NextMonth())
		if err := t.fill(ctx, t.morrow.Callers(system.Topic, batchCallers), work, 0, many, load.Batch, many); err != nil {
			return err
		}
		plainMemory, err = t.footprint(ctx, many)
		return err
	})
	if err != nil {
		return err
	}
	return r.with(ctx, "keys", r.OneNode, func(t *trial) error {
		callers, work := t.morrow.Callers(system.Topic, batchCallers), load.NewWork(r.PayloadSize, load.NextMonth())
		work.Keyed = true
		if _, err := load.Fill(ctx, callers, work, 0, few, load.Batch); err != nil {
			return err
		}
		cancelled := map[int64]bool{}
		if err := errors.Join(t.settle(ctx, few), t.at(few).cancel(ctx, few, cancelled)); err != nil {
			return err
		}
		with := t.part("with")
		if err := with.fill(ctx, callers, work, few, many, load.Batch, many-int64(len(cancelled))); err != nil {
			return err
		}
		r.compare("schedule_with_keys_vs_without", with.prefix+"rate", t.part("without").prefix+"rate")
		memory, err := with.footprint(ctx, many)
		if err != nil {
			return err
		}
		t.record("memory_per_key", "bytes/key", (memory-plainMemory)/float64(many))
		err = t.at(many).cancel(ctx, many, cancelled)
		for _, figure := range []string{"cancel", "cancel_batch"} {
			r.compare(figure+"_"+label(many)+"_vs_"+label(few), t.at(many).prefix+figure, t.at(few).prefix+figure)
		}
		return err
	})
}

// footprint returns the live heap and the resident pages of mapped ledgers, in bytes. RssAnon
// swings by more between two collections than millions of keys may add.
func (t *trial) footprint(ctx context.Context, held int64) (float64, error) {
	if err := t.awaitDeletions(ctx); err != nil {
		return 0, err
	}
	heap, mapped, err := t.memoryInUse(ctx)
	return heap + mapped, errors.Join(err, t.recordDisk(held))
}

func (t *trial) memoryInUse(ctx context.Context) (heap, mapped float64, err error) {
	heap, heapErr := t.morrow.LiveHeap(ctx)
	resident, err := usage.Mapped(t.morrow.Leader.PID(), "/ledgers/")
	if err := errors.Join(heapErr, err); err != nil {
		return 0, 0, err
	}
	t.recordMemory("live_heap", int64(heap))
	t.recordMemory("mapped_ledgers", resident)
	return heap, float64(resident), nil
}

// awaitDeletions waits for the snapshot that frees the inputs of the last merges.
func (t *trial) awaitDeletions(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	return testcluster.Until(ctx, func(ctx context.Context) error {
		topic, err := t.morrow.Describe(ctx)
		if files := t.morrow.Leader.Ledgers(); err == nil && len(files) > len(topic.Buckets) {
			err = fmt.Errorf("%d buckets have %d files", len(topic.Buckets), len(files))
		}
		return err
	})
}

// cancel times Cancel with random keys among the first n, which it adds to those that are cancelled.
func (t *trial) cancel(ctx context.Context, n int64, cancelled map[int64]bool) error {
	call := func(keys int) error {
		request := &morrowv1.CancelRequest{Topic: system.Topic}
		for len(request.Keys) < keys {
			if serial := rand.Int64N(n); !cancelled[serial] {
				cancelled[serial] = true
				request.Keys = append(request.Keys, load.Key(serial))
			}
		}
		reply, err := t.morrow.Queue.Cancel(ctx, request)
		for i, outcome := range reply.GetOutcomes() {
			if outcome != morrowv1.CancelOutcome_CANCEL_OUTCOME_CANCELLED {
				return fmt.Errorf("%s: %v", request.Keys[i], outcome)
			}
		}
		return err
	}
	return t.profiled(ctx, func() error {
		err := errors.Join(
			t.timeCalls("cancel", singleCancels, func() error { return call(1) }),
			t.timeCalls("cancel_batch", batchCancels, func() error { return call(cancelBatch) }),
		)
		if err != nil {
			return err
		}
		return t.expectHeld(ctx, n-int64(len(cancelled)))
	})
}
