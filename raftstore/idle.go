package raftstore

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/morrow/morrow/internal/core/names"
)

// A node may have hundreds of replicas, most of which have nothing to do. So a data group's replica
// that has seen no entry and no trouble for a while is idle: its periodic work then runs once a
// second, and at the same moment as that of all others, which wakes the process only once.
const (
	idleAfter = 2 * time.Second
	idlePause = time.Second
)

// processStart is what the replicas count their common moments from.
var processStart = time.Now()

// untilNext is the time to the next common multiple of a period.
func untilNext(period time.Duration) time.Duration { return period - time.Since(processStart)%period }

// broadcast has a channel only while someone waits.
type broadcast struct{ waiting atomic.Pointer[chan struct{}] }

// next is closed by the next send.
func (b *broadcast) next() <-chan struct{} {
	for {
		if c := b.waiting.Load(); c != nil {
			return *c
		}
		c := make(chan struct{})
		if b.waiting.CompareAndSwap(nil, &c) {
			return c
		}
	}
}

func (b *broadcast) send() {
	if c := b.waiting.Swap(nil); c != nil {
		close(*c)
	}
}

type activity struct {
	last  atomic.Int64 // since processStart
	woken broadcast
}

// Wake ends each Pause that idleness has made longer, and keeps the replica from being idle for a while.
func (s *Store) Wake() {
	s.activity.last.Store(int64(time.Since(processStart)))
	s.activity.woken.send()
}

func (s *Store) isIdle() bool {
	return time.Since(processStart)-time.Duration(s.activity.last.Load()) > idleAfter &&
		s.cfg.Group != names.Catalogue && s.folder.Identity().Grouped()
}

// Pause is the rest between two rounds of periodic work: d, or up to a second while the replica is
// idle. Early, which may be nil, ends it. It tells whether the context outlived it.
func (s *Store) Pause(ctx context.Context, d time.Duration, early <-chan struct{}) bool {
	woken := s.activity.woken.next()
	if s.isIdle() {
		d = untilNext(idlePause)
	} else {
		woken = nil
	}
	select {
	case <-time.After(d):
	case <-woken:
	case <-early:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}
