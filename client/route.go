package client

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

const (
	// A program that makes a few calls gains nothing from knowing the leader.
	callsBeforeLookup = 8
	lookupInterval    = 5 * time.Second
	// A leader that only this client cannot reach must not draw it back at once.
	shunFor = 30 * time.Second
)

// route is the node that calls go to.
type route struct {
	addresses []string

	mu         sync.Mutex
	current    int
	calls      int // that succeeded since the last lookup or failure
	nextLookup time.Time
	silent     map[int]time.Time // when each node last gave no answer
	forbidden  bool              // the token may not ask who leads
}

func (r *route) pick() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.current
}

// leave moves on from a node that failed, once for all the calls that it failed.
func (r *route) leave(node int, answered bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !answered {
		r.silent[node] = time.Now()
	}
	if r.current == node {
		r.current, r.calls, r.nextLookup = (node+1)%len(r.addresses), 0, time.Time{}
	}
}

// succeeded reports whether it is time to ask who leads.
func (r *route) succeeded() bool {
	if len(r.addresses) == 1 {
		return false
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.calls++; r.forbidden || r.calls < callsBeforeLookup || time.Now().Before(r.nextLookup) {
		return false
	}
	r.calls, r.nextLookup = 0, time.Now().Add(lookupInterval)
	return true
}

func (r *route) learn(cluster *morrowv1.GetClusterResponse, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.forbidden = errors.Is(err, ErrPermissionDenied)
	for _, node := range cluster.GetNodes() {
		if i := slices.Index(r.addresses, node.Address); i >= 0 && node.Id == cluster.Leader && time.Since(r.silent[i]) > shunFor {
			r.current = i
		}
	}
}

// followLeader saves a busy client the hop through a follower. No call waits for it.
func (c *Client) followLeader() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.open.Err() != nil {
		return
	}
	c.background.Go(func() {
		ctx, cancel := context.WithTimeout(c.open, lookupInterval)
		defer cancel()
		c.route.learn(c.admin.GetCluster(ctx, &morrowv1.GetClusterRequest{}))
	})
}
