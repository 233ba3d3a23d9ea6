package scenario

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/morrow/morrow/bench/internal/load"
	"github.com/morrow/morrow/bench/internal/system"
)

const (
	sqsCallers  = 16
	sqsMessages = 60_000
	// sqsBatch is the most that SQS takes in a call.
	sqsBatch = 10
)

// sqs does the same work in native JSON and through the SQS door, there with a bare client and with AWS's SDK.
func (r *Run) sqs(ctx context.Context) (failures error) {
	ways := []string{"native", "bare", "sdk"}
	for range r.Rounds {
		for _, way := range ways {
			failures = errors.Join(failures, r.with(ctx, "sqs", r.OneNode, func(t *trial) error { return t.inSmallBatches(ctx, way) }))
		}
		slices.Reverse(ways)
	}
	prefix := "sqs/" + r.OneNode.Name + "/"
	for _, phase := range []string{"send", "drain"} {
		for _, way := range []string{"bare", "sdk"} {
			r.compare("sqs_"+way+"_"+phase+"_vs_native", prefix+way+"/"+phase+"/rate", prefix+"native/"+phase+"/rate")
		}
	}
	return failures
}

func (t *trial) inSmallBatches(ctx context.Context, way string) (err error) {
	callers := t.morrow.JSONCallers(system.Topic, sqsCallers)
	if way != "native" {
		if callers, err = t.morrow.SQSCallers(ctx, system.Topic, sqsCallers, way == "sdk"); err != nil {
			return err
		}
	}
	for i, caller := range callers {
		callers[i] = smallLeases{caller}
	}
	n, work := t.count(sqsMessages), load.NewWork(t.PayloadSize, load.At(time.Now()))
	if err := t.part(way).part("send").fill(ctx, callers, work, 0, n, sqsBatch, n); err != nil {
		return err
	}
	return t.part(way).part("drain").drain(ctx, callers, load.NewTally(work, n))
}

type smallLeases struct{ load.Caller }

func (c smallLeases) Lease(ctx context.Context, most int) ([][]byte, error) {
	return c.Caller.Lease(ctx, min(most, sqsBatch))
}
