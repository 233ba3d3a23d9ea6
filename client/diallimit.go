package client

import (
	"context"
	"sync/atomic"
)

const maxDials = 4

// dialLimit bounds the calls that are getting a connection to one node. Left alone, net/http
// dials for each call that finds none, though all can share the first that is made.
type dialLimit struct {
	turns chan struct{}
	next  atomic.Pointer[dialFailure]
}

type dialFailure struct {
	happened chan struct{}
	err      error
}

func newDialLimit() *dialLimit {
	l := &dialLimit{turns: make(chan struct{}, maxDials)}
	l.next.Store(&dialFailure{happened: make(chan struct{})})
	return l
}

// enter waits for a turn, which leave gives back.
func (l *dialLimit) enter(ctx context.Context) error {
	failure := l.next.Load()
	select {
	case l.turns <- struct{}{}:
		return nil
	case <-failure.happened:
		return failure.err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (l *dialLimit) leave() { <-l.turns }

// fail gives a failure to connect to all that wait, or each would wait out a timeout of its own in turn.
func (l *dialLimit) fail(err error) {
	failure := l.next.Swap(&dialFailure{happened: make(chan struct{})})
	failure.err = err
	close(failure.happened)
}
