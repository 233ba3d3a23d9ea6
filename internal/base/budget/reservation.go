package budget

import (
	"container/list"
	"context"
	"errors"
	"time"
)

// ErrFull means that Wait found no room.
var ErrFull = errors.New("the budget has no room")

// Reservation is one call's part of a Budget. It is safe for concurrent use. A nil or
// closed one is granted everything, and counts nothing.
type Reservation struct {
	budget *Budget
	owner  string
	size   int
	closed bool

	// These are set while it waits.
	place   *list.Element
	wanted  int
	wake    func()
	arrival uint64
}

// Reserve returns a reservation that holds nothing yet.
func (b *Budget) Reserve(owner string) *Reservation { return &Reservation{budget: b, owner: owner} }

// Try makes the reservation hold size bytes, and never blocks. Shrinking always succeeds.
//
// If it reports false, the reservation holds nothing. Given a wake, it then waits in line,
// and keeps its place if it asks again. When its turn comes it is given the size that it
// last asked for, and wake is called once, on any goroutine. wake must not block.
func (r *Reservation) Try(size int, wake func()) bool {
	if r == nil {
		return true
	}
	r.budget.mu.Lock()
	defer r.budget.unlock()
	return r.try(size, wake)
}

// Wait is Try for a caller that may block. It returns ErrFull or the error of ctx.
func (r *Reservation) Wait(ctx context.Context, size int) error {
	if r.Try(size, nil) {
		return nil
	}
	b, granted := r.budget, make(chan struct{})
	b.mu.Lock()
	if queue := b.poolFor(size).waiting[r.owner]; queue != nil && queue.Len() >= b.limits.MaxWaiting {
		b.unlock()
		return ErrFull
	}
	held := r.try(size, func() { close(granted) })
	if b.unlock(); held {
		return nil
	}
	select {
	case <-granted:
		return nil
	case <-ctx.Done():
		r.Release()
		return ctx.Err()
	case <-time.After(b.limits.MaxWait):
		r.Release()
		return ErrFull
	}
}

// Force makes the reservation hold size bytes, even past the limit. It is for memory that is already taken.
func (r *Reservation) Force(size int) {
	if r == nil {
		return
	}
	r.budget.mu.Lock()
	defer r.budget.unlock()
	r.hold(size)
}

// Release gives back the room, or the place in line. The reservation can be used again.
func (r *Reservation) Release() { r.Force(0) }

// Close releases the reservation for good.
func (r *Reservation) Close() {
	if r == nil {
		return
	}
	r.budget.mu.Lock()
	defer r.budget.unlock()
	r.hold(0)
	r.closed = true
}

// Scarce reports whether the reservation holds room while its owner has all its share. For
// NoOwner, that is while over half of the room is held.
func (r *Reservation) Scarce() bool {
	if r == nil {
		return false
	}
	r.budget.mu.Lock()
	defer r.budget.mu.Unlock()
	p := r.budget.poolFor(r.size)
	// Who is refused gives back its room, so a budget that is fought over is seldom quite full.
	return r.size > 0 && (!p.admits(r.owner) || r.owner == NoOwner && 2*p.used > p.limit)
}

func (r *Reservation) try(size int, wake func()) bool {
	b := r.budget
	p := b.poolFor(size)
	// One that has been let in may grow past its owner's share, or many would stop halfway.
	grows := r.size > 0 && b.poolFor(r.size) == p && p.used-r.size < p.limit
	if r.closed || size <= r.size || grows || p.admits(r.owner) {
		r.hold(size)
		return true
	}
	if r.place == nil || wake == nil || b.poolFor(r.wanted) != p {
		r.hold(0)
	}
	if wake == nil {
		return false
	}
	if r.place == nil {
		if p.waiting[r.owner] == nil {
			p.waiting[r.owner] = list.New()
		}
		b.arrivals++
		r.place, r.arrival = p.waiting[r.owner].PushBack(r), b.arrivals
	}
	r.wanted, r.wake = size, wake
	return false
}

// hold also ends the wait.
func (r *Reservation) hold(size int) {
	b := r.budget
	if r.place != nil {
		waiting := b.poolFor(r.wanted).waiting
		if waiting[r.owner].Remove(r.place); waiting[r.owner].Len() == 0 {
			delete(waiting, r.owner)
		}
		r.place, r.wake = nil, nil
	}
	if r.closed || size == r.size {
		return
	}
	b.poolFor(r.size).add(r.owner, -r.size)
	b.poolFor(size).add(r.owner, size)
	r.size = size
}

type contextKey struct{}

// NewContext gives a call the reservation for its reply.
func NewContext(ctx context.Context, r *Reservation) context.Context {
	return context.WithValue(ctx, contextKey{}, r)
}

// FromContext returns the reservation for a call's reply, or nil. Its size is that of
// the encoded reply, and it is held until the caller has read that.
func FromContext(ctx context.Context) *Reservation {
	r, _ := ctx.Value(contextKey{}).(*Reservation)
	return r
}
