package morrowtest

import (
	"context"
	"fmt"
	"slices"
	"time"

	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

// maxAhead keeps the clock within what the log can record.
const maxAhead = 100 * 365 * 24 * time.Hour

// Now reads the server's clock, which runs at the real pace, ahead by all that it was advanced.
// Compute a DeliverAt from this, and not from time.Now.
func (s *Server) Now() time.Time { return time.Now().Add(time.Duration(s.ahead.Load())).Round(0) }

// Advance moves the server's clock forward in one jump, as if no one had polled meanwhile.
// Every later call sees the new time: messages are due, and leases have ended. Waiting
// polls wake at once, and what has passed its ttl or its last lease goes a moment later.
//
// A poll's Wait and a subscription's rate stay in real time. It panics if d is negative,
// or takes the clock more than 100 years ahead.
func (s *Server) Advance(d time.Duration) {
	s.advancing.Lock()
	defer s.advancing.Unlock()
	if left := maxAhead - time.Duration(s.ahead.Load()); d < 0 || d > left {
		panic(fmt.Sprintf("morrowtest: cannot advance the clock by %v: it moves only forward, and by %v more at most", d, left))
	}
	// Due times are rounded up to a millisecond, and a Delay of just d must be over.
	time.Sleep(time.Millisecond)
	s.ahead.Add(int64(d))
	s.node.ClockStepped()
}

// WaitSettled waits until no message is leased. A worker acks or nacks a moment after its
// handler returns, so call this before an Advance that should not end that lease.
func (s *Server) WaitSettled(ctx context.Context) error {
	for request := (&morrowv1.ListTopicsRequest{}); ; {
		page, err := s.Client.Admin().ListTopics(ctx, request)
		switch {
		case err != nil:
			return fmt.Errorf("waiting for leases to be settled: %w", err)
		case slices.ContainsFunc(page.Topics, func(t *morrowv1.TopicSummary) bool { return t.Leased > 0 }):
			request.PageToken = ""
			time.Sleep(time.Millisecond)
		case page.NextPageToken == "":
			return nil
		default:
			request.PageToken = page.NextPageToken
		}
	}
}
