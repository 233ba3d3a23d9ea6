package actors

import (
	"sync"
	"time"
)

// detourFor is how long the leader reads a silent host's buckets itself before it tries the host again.
const detourFor = 30 * time.Second

// detours are the hosts that count as healthy and yet give no pieces. Health is judged
// on the Raft port, while a piece needs a connection to each side's actor port.
type detours struct {
	mu    sync.Mutex
	until map[string]time.Time // by node
}

func (d *detours) around(node string, now time.Time) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return now.Before(d.until[node])
}

// begin reports whether the detour is new.
func (d *detours) begin(node string, now time.Time) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	if now.Before(d.until[node]) {
		return false
	}
	if d.until == nil {
		d.until = map[string]time.Time{}
	}
	d.until[node] = now.Add(detourFor)
	return true
}

func (d *detours) end(node string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	delete(d.until, node)
}
