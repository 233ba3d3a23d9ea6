// Package pause has the rest between the rounds of a loop that a context ends.
package pause

import (
	"context"
	"time"
)

// For returns after d, or as soon as wake, which may be nil, fires. It reports whether the context still lasts.
func For(ctx context.Context, d time.Duration, wake <-chan struct{}) bool {
	select {
	case <-time.After(d):
	case <-wake:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}
