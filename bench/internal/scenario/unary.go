package scenario

import (
	"context"
	"errors"

	"github.com/morrow/morrow/bench/internal/load"
	"github.com/morrow/morrow/bench/internal/system"
)

const (
	unarySingles = 20_000
	unaryBatched = 200_000
)

// unary calls one node without the Go client, so that each call is a request of its own.
func (r *Run) unary(ctx context.Context) (failures error) {
	for range r.Rounds {
		failures = errors.Join(failures, r.with(ctx, "unary", r.OneNode, func(t *trial) error { return t.plainCalls(ctx) }))
	}
	return failures
}

func (t *trial) plainCalls(ctx context.Context) error {
	batched, singles := t.count(unaryBatched), t.count(unarySingles)
	callers, work := t.morrow.JSONCallers(system.Topic, singleCallers), load.NewWork(t.PayloadSize, load.PastMonth())
	if err := t.part("json_schedule").fill(ctx, callers[:batchCallers], work, 0, batched, load.Batch, batched); err != nil {
		return err
	}
	if err := t.part("json_drain").drain(ctx, callers[:batchCallers], load.NewTally(work, batched)); err != nil {
		return err
	}
	work = load.NewWork(t.PayloadSize, load.NextMonth())
	if err := t.part("json_single").fill(ctx, callers, work, 0, singles, 1, singles); err != nil {
		return err
	}
	return t.part("proto_single").fill(ctx, t.morrow.PlainCallers(system.Topic, singleCallers), work, singles, 2*singles, 1, 2*singles)
}
