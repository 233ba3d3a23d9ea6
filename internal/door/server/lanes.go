package server

import (
	"sync"

	"github.com/morrow/morrow/internal/core/refusal"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

// Each kind of call has bounds of its own, so that neither long polls nor a flood
// of Schedules can keep out the calls that drain a topic.
type laneID int

const (
	generalLane laneID = iota
	scheduleLane
	pollLane
	settleLane
	routeLane
	openRouteLane
	laneCount
)

// A request over smallRequestBytes is counted apart, so that a few huge or slow
// ones cannot keep out the many small ones.
const smallRequestBytes = 64 << 10

// The bounds in bytes can be passed by one request, so the largest gets its turn
// without waiting for an empty lane.
type laneLimits struct {
	name                   string
	calls                  int
	smallBytes, largeBytes int
}

type lane struct {
	laneLimits
	mu                 sync.Mutex
	open, small, large int
}

// ticket is one call's share of a lane.
type ticket struct {
	lane  *lane
	bytes int
}

func (l *lane) enter() (ticket, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.open >= l.calls {
		return ticket{}, overloaded("the node has its limit of %d open %s", l.calls, l.name)
	}
	l.open++
	return ticket{lane: l}, nil
}

func (l *lane) pool(requestBytes int) (used *int, limit int) {
	if requestBytes > smallRequestBytes {
		return &l.large, l.largeBytes
	}
	return &l.small, l.smallBytes
}

// resize sets how many bytes the call holds. After a refusal it holds none.
func (t *ticket) resize(bytes int) error {
	l := t.lane
	l.mu.Lock()
	defer l.mu.Unlock()
	before, _ := l.pool(t.bytes)
	*before -= t.bytes
	used, limit := l.pool(bytes)
	// A call that has been let into a pool is not put out because others came after it.
	if admitted := t.bytes > 0 && used == before; *used >= limit && (!admitted || *used+bytes > 2*limit) {
		t.bytes = 0
		return overloaded("the node holds its limit of %d bytes of %s", limit, l.name)
	}
	*used += bytes
	t.bytes = bytes
	return nil
}

func (t *ticket) leave() {
	l := t.lane
	l.mu.Lock()
	defer l.mu.Unlock()
	used, _ := l.pool(t.bytes)
	*used -= t.bytes
	l.open--
}

func overloaded(format string, args ...any) error {
	return refusal.New(morrowv1.Reason_REASON_OVERLOADED, "", format+"; back off and repeat the call", args...)
}
