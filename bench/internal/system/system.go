// Package system starts Morrow and its peers on loopback, each with every write
// synced before its reply, and gives each the same small client.
package system

import (
	"context"
	"time"

	"github.com/morrow/morrow/bench/internal/load"
)

// The systems' names.
const (
	Morrow1  = "morrow1"
	Morrow3  = "morrow3"
	Redis    = "redis"
	Postgres = "postgres"
	NATS     = "nats"
)

const (
	lease        = 30 * time.Second
	startTimeout = time.Minute
	mostCallers  = 256
	// pollWait is how long a system that can wait for a due message is asked to.
	pollWait = 250 * time.Millisecond
	// idle is how long a caller rests when nothing is due and its system cannot wait for it.
	idle = 5 * time.Millisecond
)

// System is one running queue, empty at first.
type System interface {
	// Connect adds a caller, which lasts until Close.
	Connect(ctx context.Context) (load.Caller, error)
	// Settle waits for the work that a fill left to the background.
	Settle(ctx context.Context) error
	// Held counts the messages that were scheduled and not acked.
	Held(ctx context.Context) (int64, error)
	// PIDs are the servers' processes, without their children.
	PIDs() []int
	Close() error
}

// Kind is a system that is installed.
type Kind struct {
	Name, Version string
	// Most, if not 0, limits the messages in a phase for a system that would take
	// minutes over them all. The smaller backlog is in its favour.
	Most int64
	// Eager marks a system that moves a message as soon as it is due, whether or not anyone asks for it.
	Eager bool
	// Start runs it in an empty folder.
	Start func(ctx context.Context, dir string) (System, error)
}

// Connect adds n callers.
func Connect(ctx context.Context, s System, n int) (callers []load.Caller, err error) {
	callers = make([]load.Caller, n)
	for i := range callers {
		if callers[i], err = s.Connect(ctx); err != nil {
			return nil, err
		}
	}
	return callers, nil
}
