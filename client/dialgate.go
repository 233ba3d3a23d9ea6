package client

import (
	"context"
	"sync/atomic"
)

const maxDials = 4

// dialGate bounds the calls that are getting a connection to one node. Left alone, net/http
// dials for each call that finds none, though all can share the first that is made.
type dialGate struct {
	turns chan struct{}
	next  atomic.Pointer[dialFailure]
}

type dialFailure struct {
	happened chan struct{}
	err      error
}

func newDialGate() *dialGate {
	g := &dialGate{turns: make(chan struct{}, maxDials)}
	g.next.Store(&dialFailure{happened: make(chan struct{})})
	return g
}

// enter waits for a turn, which leave gives back.
func (g *dialGate) enter(ctx context.Context) error {
	failure := g.next.Load()
	select {
	case g.turns <- struct{}{}:
		return nil
	case <-failure.happened:
		return failure.err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (g *dialGate) leave() { <-g.turns }

// fail gives a failure to connect to all that wait, or each would wait out a timeout of its own in turn.
func (g *dialGate) fail(err error) {
	failure := g.next.Swap(&dialFailure{happened: make(chan struct{})})
	failure.err = err
	close(failure.happened)
}
