package load

import (
	"errors"
	"fmt"
	"sync"
	"time"
)

// Tally counts deliveries, and refuses any that is altered, repeated or early.
type Tally struct {
	work *Work

	mu              sync.Mutex
	seen            []uint64
	count, expected int64
	spared          int64
	lateness        []float64 // in milliseconds; kept only if not nil
}

// NewTally expects the serial numbers below n, once each.
func NewTally(work *Work, n int64) *Tally {
	return &Tally{work: work, seen: make([]uint64, (n+63)/64), expected: n}
}

// Add counts payloads that arrived at a given time.
func (t *Tally) Add(payloads [][]byte, at time.Time) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	now := at.UnixMicro()
	for _, payload := range payloads {
		serial, ok := t.work.serial(payload)
		if !ok || serial >= t.expected {
			return errors.New("a payload was delivered that was never scheduled")
		}
		word, bit := &t.seen[serial/64], uint64(1)<<(serial%64)
		if *word&bit != 0 {
			return fmt.Errorf("message %d was delivered twice", serial)
		}
		late := now - t.work.due(serial)*1000
		if late < 0 {
			return fmt.Errorf("message %d was delivered %d µs early", serial, -late)
		}
		*word |= bit
		t.count++
		if t.lateness != nil {
			t.lateness = append(t.lateness, float64(late)/1000)
		}
	}
	return nil
}

// Spare lets a drain end with n messages left, or a few batches fewer.
func (t *Tally) Spare(n int64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.spared = n
}

// Missing is the number of messages that have yet to be delivered.
func (t *Tally) Missing() int64 {
	t.mu.Lock()
	defer t.mu.Unlock()
	return max(0, t.expected-t.count-t.spared)
}

// Left is Missing with those that were spared.
func (t *Tally) Left() int64 {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.expected - t.count
}

// endAt says that no more than n messages were scheduled after all.
func (t *Tally) endAt(n int64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.expected = n
}
