package actors

import (
	"sync"
	"time"
)

// fallBackFor is how long the leader reads a silent host's buckets itself before it tries the host again.
const fallBackFor = 30 * time.Second

// fallbacks are the hosts that count as healthy and yet give no pieces. Health is judged
// on the Raft port, while a piece needs a connection to each side's actor port.
type fallbacks struct {
	mu    sync.Mutex
	until map[string]time.Time // by node
}

func (f *fallbacks) has(node string) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return time.Now().Before(f.until[node])
}

// begin reports whether the fallback is new.
func (f *fallbacks) begin(node string) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	now := time.Now()
	if now.Before(f.until[node]) {
		return false
	}
	if f.until == nil {
		f.until = map[string]time.Time{}
	}
	f.until[node] = now.Add(fallBackFor)
	return true
}

func (f *fallbacks) end(node string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	delete(f.until, node)
}

// hosts implements coordinator.Hosts.
type hosts struct{ *leadership }

func (h hosts) Self() string { return h.config.Store.NodeID() }

func (h hosts) Up(node string) bool {
	_, up := h.config.Cluster.ActorAddress(node)
	return up
}

func (h hosts) FallenBack(node string) bool { return h.fallbacks.has(node) }
