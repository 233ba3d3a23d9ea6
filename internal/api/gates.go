package api

import (
	"errors"
	"sync"

	"github.com/morrow/morrow/internal/core/state"
)

// sharedTries is how often a call may find its lookup stale before it holds back the topic's other writes.
const sharedTries = 2

// gates has a lock for each topic that is being written to.
type gates struct {
	mu   sync.Mutex
	open map[string]*gate
}

type gate struct {
	sync.RWMutex
	users int
}

func (g *gates) enter(topic string) *gate {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.open[topic] == nil {
		if g.open == nil {
			g.open = map[string]*gate{}
		}
		g.open[topic] = &gate{}
	}
	g.open[topic].users++
	return g.open[topic]
}

func (g *gates) leave(topic string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.open[topic].users--; g.open[topic].users == 0 {
		delete(g.open, topic)
	}
}

// untilFresh runs a Schedule, or one command that depends on a lookup, again
// for as long as it is stale. A lookup goes stale when another write seals a
// bucket, so with tiny buckets it needs the topic to itself to get through.
func (c call) untilFresh(attempt func() error) error {
	g := c.gates.enter(c.topic)
	defer c.gates.leave(c.topic)
	for try := 0; c.ctx.Err() == nil; try++ {
		lock := g.RLocker()
		if try >= sharedTries {
			lock = g
		}
		if err := locked(lock, attempt); !errors.Is(err, state.ErrStale) {
			return err
		}
	}
	return c.ctx.Err()
}

func locked(lock sync.Locker, f func() error) error {
	lock.Lock()
	defer lock.Unlock()
	return f()
}
