// Package budget bounds the bytes that many calls hold at once, and shares them fairly.
//
// A call takes a Reservation, and sizes it before it takes the memory. One that is
// refused or waits holds nothing, so reservations cannot deadlock.
//
// A caller that must not block, such as an actor, asks with a function that wakes it:
//
//	room := budget.FromContext(ctx)
//	if !room.Try(size, wake) {
//		return // wake is called once the room is held; then ask again
//	}
//
// If it then has no use for the room, it calls Release. Whoever made the reservation closes it.
package budget

import (
	"container/list"
	"sync"
	"time"
)

// Limits are the bounds of a Budget. Each bound in bytes can be passed by one
// reservation, so that the largest gets its turn.
type Limits struct {
	// Reservations of up to Small bytes count against SmallBytes, and the others
	// against LargeBytes, so that a few large ones cannot keep out the many small ones.
	Small, SmallBytes, LargeBytes int
	// Wait gives up after MaxWait, and at once if MaxWaiting of the same owner wait already.
	MaxWait    time.Duration
	MaxWaiting int
}

// Budget is room in bytes. An owner gets a further reservation only while it holds less
// than is free: one alone gets half, and two get a third each. Of the owners that wait,
// the one that holds least goes first.
type Budget struct {
	limits       Limits
	mu           sync.Mutex
	small, large pool
	arrivals     uint64
}

// NoOwner is for reservations that are held to no share, and may fill the budget.
const NoOwner = ""

// New returns a budget of which nothing is held.
func New(limits Limits) *Budget {
	return &Budget{limits: limits, small: newPool(limits.SmallBytes), large: newPool(limits.LargeBytes)}
}

// Held is the size of all reservations.
func (b *Budget) Held() int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.small.used + b.large.used
}

func (b *Budget) poolFor(size int) *pool {
	if size > b.limits.Small {
		return &b.large
	}
	return &b.small
}

// unlock first hands what is free to those who wait, and wakes them outside the lock.
func (b *Budget) unlock() {
	wakes := b.large.grant(b.small.grant(nil))
	b.mu.Unlock()
	for _, wake := range wakes {
		wake()
	}
}

type pool struct {
	limit, used int
	held        map[string]int        // by owner
	waiting     map[string]*list.List // each owner's reservations, oldest first
}

func newPool(limit int) pool {
	return pool{limit: limit, held: map[string]int{}, waiting: map[string]*list.List{}}
}

func (p *pool) admits(owner string) bool { return p.held[owner] < p.limit-p.used }

func (p *pool) add(owner string, bytes int) {
	if p.used += bytes; owner == NoOwner {
		return
	}
	if p.held[owner] += bytes; p.held[owner] == 0 {
		delete(p.held, owner)
	}
}

func (p *pool) grant(wakes []func()) []func() {
	for len(p.waiting) > 0 && p.used < p.limit {
		var next *Reservation
		for owner, queue := range p.waiting {
			r := queue.Front().Value.(*Reservation)
			if next == nil || p.held[owner] < p.held[next.owner] || p.held[owner] == p.held[next.owner] && r.arrival < next.arrival {
				next = r
			}
		}
		if !p.admits(next.owner) {
			break
		}
		wakes = append(wakes, next.wake)
		next.hold(next.wanted)
	}
	return wakes
}
