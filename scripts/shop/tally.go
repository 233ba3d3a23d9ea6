package main

import (
	"sync"
	"time"

	"github.com/morrow/morrow/client"
)

// history is what the shop saw of one order. A delivery can be seen before the answer
// to its Schedule, so nothing is judged until the end. Times are Unix nanoseconds, and
// the nodes share this machine's clock.
type history struct {
	id                     string
	due, notBefore         int64
	received, acked        int64 // the first time
	lastAsked              int64 // when the latest poll that brought it began
	lastAttempt, ackedWith int
	deliveries             int
	doubled                bool
}

func (h *history) named(id string) {
	if h.id == "" {
		h.id = id
	}
	h.doubled = h.doubled || h.id != id
}

// tally is safe for concurrent use.
type tally struct {
	mu                      sync.Mutex
	orders                  []history
	placed, taken, garbled  int
	lastPlaced, lastSettled time.Time
}

func newTally(orders int) *tally { return &tally{orders: make([]history, orders)} }

func (t *tally) scheduled(order int, result client.Result, notBefore, now time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	h := &t.orders[order]
	h.named(result.ID)
	h.due, h.notBefore = result.DeliverAt.UnixNano(), notBefore.UnixNano()
	t.placed, t.lastPlaced = t.placed+1, now
}

func (t *tally) knows(order int) bool { return order >= 0 && order < len(t.orders) }

func (t *tally) delivered(order int, m *client.Message, asked, received time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.knows(order) {
		t.garbled++
		return
	}
	h := &t.orders[order]
	h.named(m.ID)
	if h.deliveries++; h.deliveries == 1 {
		h.received = received.UnixNano()
		t.taken++
	}
	h.received = min(h.received, received.UnixNano())
	h.lastAsked, h.lastAttempt = max(h.lastAsked, asked.UnixNano()), max(h.lastAttempt, m.Attempt)
}

func (t *tally) acked(order int, m *client.Message, now time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.knows(order) {
		return
	}
	if h := &t.orders[order]; h.acked == 0 || m.Attempt < h.ackedWith {
		h.acked, h.ackedWith = now.UnixNano(), m.Attempt
	}
	t.lastSettled = now
}

func (t *tally) progress() (scheduled, delivered int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.placed, t.taken
}
