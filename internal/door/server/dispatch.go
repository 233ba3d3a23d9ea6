package server

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/morrow/morrow/internal/core/refusal"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

const (
	// forwardedHeader marks a call that another node passed on, and names the host that made it.
	// Such a call is never passed on again.
	forwardedHeader = "Morrow-Forwarded"
	// declinedHeader marks the answer of a node that did not execute a forwarded call.
	declinedHeader = "Morrow-Declined"
	// leaderHeader tells a caller where its call was passed on to, so that it can go there itself.
	leaderHeader = "Morrow-Leader"
	// partitionsHeader, in a request, asks for the same in the answer: the leaders of the topic's partitions.
	partitionsHeader = "Morrow-Partitions"

	retryPause = 25 * time.Millisecond
	// The node that forwarded a call does the waiting, except for a leader that is nearly ready.
	forwardedWait = 200 * time.Millisecond
)

// errDeclined means that a call surely had no effect, and may be tried again.
var errDeclined = errors.New("the node does not lead")

// noWait has ended.
var noWait = func() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	return ctx
}()

// redirect is a NO_LEADER by which the Service says whose call it is.
type redirect interface {
	error
	Route
}

// dispatch gets the call answered by the leader, or returns the refusal to answer with.
func (s *Server) dispatch(ctx context.Context, c *call) error {
	wait := s.limits.leaderWait
	if isForwarded(c.request) {
		wait = forwardedWait
	}
	// On the leader nothing is waited for, and the timer is saved.
	deadline := time.Now().Add(wait)
	if _, self, _, _ := s.Cluster.LeaderAddress(noWait); self && ctx.Err() == nil {
		if err := c.execute(ctx); !errors.Is(err, errDeclined) {
			return err
		}
	}
	waiting, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()

	for waiting.Err() == nil {
		var changed <-chan struct{}
		err := errDeclined
		if _, redirected := errors.AsType[redirect](c.declined); !redirected {
			changed, err = s.try(ctx, waiting, c, s.Cluster)
		}
		if route, redirected := errors.AsType[redirect](c.declined); redirected && errors.Is(err, errDeclined) {
			c.declined = errors.Unwrap(route) // the next round asks again, since the topic may have changed
			changed, err = s.try(ctx, waiting, c, route)
		}
		if !errors.Is(err, errDeclined) {
			return err
		}
		if isForwarded(c.request) {
			break
		}
		select {
		case <-changed:
		case <-time.After(retryPause):
		case <-waiting.Done():
		}
	}
	if isForwarded(c.request) {
		c.reply.Header().Set(declinedHeader, "1")
	}
	return cmp.Or(c.declined, error(refusal.New(morrowv1.Reason_REASON_NO_LEADER, "",
		"this node found no leader to take the call, and nothing was changed; is a majority of the nodes up?")))
}

func isForwarded(r *http.Request) bool { return r.Header.Get(forwardedHeader) != "" }

// try gives the call to a route's leader, for which it waits as long as waiting lasts.
func (s *Server) try(ctx, waiting context.Context, c *call, route Route) (changed <-chan struct{}, err error) {
	address, self, changed, err := route.LeaderAddress(waiting)
	switch {
	case err == nil && self:
		c.declined = nil
		return changed, c.execute(ctx)
	case err != nil || isForwarded(c.request):
		return changed, errDeclined
	}
	return changed, s.forward(ctx, c, route, address, changed)
}
