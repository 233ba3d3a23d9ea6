package load

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

// Batch is the number of messages in a call, where calls are batched.
const Batch = 500

// Caller makes one call at a time. Each returns once its writes are synced.
type Caller interface {
	Schedule(ctx context.Context, batch []Message) error
	// Lease returns the payloads of up to most due messages, valid until the next call. It may wait a little for some.
	Lease(ctx context.Context, most int) ([][]byte, error)
	// Ack ends the deliveries of the last Lease.
	Ack(ctx context.Context) error
}

// Fill schedules the messages [from, to), and returns how long that took.
func Fill(ctx context.Context, callers []Caller, work *Work, from, to, batchSize int64) (time.Duration, error) {
	var next atomic.Int64
	next.Store(from)
	began := time.Now()
	group, ctx := errgroup.WithContext(ctx)
	for _, caller := range callers {
		group.Go(func() error {
			room := make([]Message, batchSize)
			for ctx.Err() == nil {
				first := next.Add(batchSize) - batchSize
				if first >= to {
					return nil
				}
				batch := room[:min(batchSize, to-first)]
				work.fill(batch, first)
				if err := caller.Schedule(ctx, batch); err != nil {
					return fmt.Errorf("scheduling from message %d: %w", first, err)
				}
			}
			return ctx.Err()
		})
	}
	err := group.Wait()
	return time.Since(began), err
}

// Take leases, counts and acks one batch, and returns its length.
func Take(ctx context.Context, caller Caller, tally *Tally, most int) (int, error) {
	payloads, err := caller.Lease(ctx, most)
	if err != nil || len(payloads) == 0 {
		return 0, err
	}
	if err := tally.Add(payloads, time.Now()); err != nil {
		return 0, err
	}
	return len(payloads), caller.Ack(ctx)
}

// Drain takes messages until the tally is complete, and returns the time of the
// last ack. It gives the rest up for lost once none has come for as long as patience.
func Drain(ctx context.Context, callers []Caller, tally *Tally, patience time.Duration) (time.Time, error) {
	acked := make([]time.Time, len(callers))
	group, ctx := errgroup.WithContext(ctx)
	for i, caller := range callers {
		group.Go(func() error {
			missing, since := tally.Missing(), time.Now()
			for missing > 0 && ctx.Err() == nil {
				n, err := Take(ctx, caller, tally, Batch)
				if err != nil {
					return fmt.Errorf("draining, with %d messages to go: %w", missing, err)
				}
				if n > 0 {
					acked[i] = time.Now()
				}
				if left := tally.Missing(); left < missing {
					missing, since = left, time.Now()
				} else if time.Since(since) > patience {
					return fmt.Errorf("%d messages were never delivered", missing)
				}
			}
			return ctx.Err()
		})
	}
	err := group.Wait()
	return slices.MaxFunc(acked, time.Time.Compare), err
}
