package client

import (
	"slices"
	"sync"
	"time"
)

// leaderHeader is how a follower names the node that it passed a call to.
const leaderHeader = "Morrow-Leader"

// A leader that only this client cannot reach must not draw it back at once.
const shunFor = 30 * time.Second

// route is the node that calls go to.
type route struct {
	addresses []string

	mu      sync.Mutex
	current int
	silent  map[int]time.Time // when each node last gave no answer
}

// pick prefers a leader, if that is among the addresses and has not been silent.
func (r *route) pick(leader string) int {
	r.mu.Lock()
	defer r.mu.Unlock()
	if node := slices.Index(r.addresses, leader); node >= 0 && time.Since(r.silent[node]) > shunFor {
		return node
	}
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
		r.current = (node + 1) % len(r.addresses)
	}
}

// follow saves later calls the hop through a follower, if the leader is among the addresses.
func (r *route) follow(leader string) {
	node := slices.Index(r.addresses, leader)
	if node < 0 {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if time.Since(r.silent[node]) > shunFor {
		r.current = node
	}
}
