package load

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

// DrainPart takes exactly n of a tally's messages, and returns how long that took.
// It gives the rest up for lost once a caller has got none for as long as patience.
func DrainPart(ctx context.Context, callers []Caller, tally *Tally, n, batchSize int64, patience time.Duration) (time.Duration, error) {
	var claimed atomic.Int64
	began := time.Now()
	group, ctx := errgroup.WithContext(ctx)
	for _, caller := range callers {
		group.Go(func() error {
			for owed, since := 0, time.Now(); ctx.Err() == nil; {
				if owed == 0 {
					if owed = int(min(batchSize, n+batchSize-claimed.Add(batchSize))); owed <= 0 {
						return nil
					}
				}
				taken, err := Take(ctx, caller, tally, owed)
				switch owed -= taken; {
				case err != nil:
					return fmt.Errorf("draining %d messages: %w", n, err)
				case taken > 0:
					since = time.Now()
				case time.Since(since) > patience:
					return fmt.Errorf("fewer than %d messages were delivered", n)
				}
			}
			return ctx.Err()
		})
	}
	err := group.Wait()
	return time.Since(began), err
}
