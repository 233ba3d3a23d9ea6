package raftstore

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/morrow/morrow/internal/base/pause"
	"github.com/morrow/morrow/internal/core/state"
	peerv1 "github.com/morrow/morrow/proto/morrow/peer/v1"
)

// Replicas hash their state at the same indexes without a word about it, and so with
// nothing new in the log: after each entry that is stamped in another period than the
// one before it, and after the last entry once a period has passed without one.
//
// Each replica chooses its period by what a digest costs it. Periods are powers of two
// of minDigestPeriod, so the ends of a longer one are ends of all shorter ones.
const (
	minDigestPeriod = 2 * time.Second
	// A replica rests this many times as long as a digest takes, which bounds its share of a core.
	digestRest = 50
	// An unchanged state is hashed again after this many periods, in case memory has gone bad.
	idlePeriods = 16
	// keptDigests cover the time by which one replica may be behind another.
	keptDigests = 16
)

// digestPace keeps the cost of digests in proportion.
type digestPace struct {
	last time.Duration
	cost time.Duration // the lesser of the last two, since one may span a pause of the process
}

func (p *digestPace) note(took time.Duration) { p.cost, p.last = min(p.last, took), took }

func (p *digestPace) rest() time.Duration { return digestRest * p.cost }

func (p *digestPace) period() time.Duration {
	period := minDigestPeriod
	for period < 2*p.rest() {
		period *= 2
	}
	return period
}

// capturedState is the state as it was after the entry at index.
type capturedState struct {
	*state.Snapshot
	index uint64
}

type digests struct {
	period    atomic.Int64 // in nanoseconds; 0 while no digest is wanted
	lastStamp int64        // belongs to the apply goroutine
	captured  chan capturedState

	mu     sync.Mutex
	recent []*peerv1.Digest // replaced, never changed
}

// Digests returns the latest digests of this replica's state, newest first. They must
// not be changed. A cluster's only member makes none.
func (s *Store) Digests() []*peerv1.Digest {
	s.digests.mu.Lock()
	defer s.digests.mu.Unlock()
	return s.digests.recent
}

func (d *digests) add(digest *peerv1.Digest) {
	d.mu.Lock()
	defer d.mu.Unlock()
	older := slices.DeleteFunc(slices.Clone(d.recent), func(o *peerv1.Digest) bool { return o.Index >= digest.Index })
	d.recent = slices.Insert(older[:min(len(older), keptDigests-1)], 0, digest)
}

// offer is called after each entry, under the state's lock.
func (d *digests) offer(st *state.State, index uint64, stamp int64) {
	if period := d.period.Load(); period > 0 && stamp/period != d.lastStamp/period && len(d.captured) == 0 {
		d.period.Store(0)
		d.captured <- capturedState{st.Snapshot(), index}
	}
	d.lastStamp = stamp
}

func (s *Store) captureState() capturedState {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return capturedState{s.state.Snapshot(), s.Applied()}
}

// keepDigests hashes the state beside the apply goroutine, until the Store stops.
func (s *Store) keepDigests() {
	for pace := new(digestPace); pause.For(s.ctx, pace.rest(), nil); {
		if captured, ok := s.awaitCapture(pace.period()); ok {
			began := time.Now()
			s.digests.add(&peerv1.Digest{Index: captured.index, Sum: captured.Digest()})
			pace.note(time.Since(began))
		}
	}
}

// awaitCapture returns the next state to hash, or false if the Store stops.
func (s *Store) awaitCapture(period time.Duration) (capturedState, bool) {
	d := &s.digests
	defer d.period.Store(0)
	const ticks = 8 // in a period
	for applied, quiet := s.Applied(), 0; ; quiet++ {
		wanted := period
		if len(s.Servers()) < 2 {
			wanted = 0
		}
		d.period.Store(int64(wanted))
		if now := s.Applied(); now != applied || wanted == 0 {
			applied, quiet = now, 0
		}
		recent := s.Digests()
		if hashed := len(recent) > 0 && recent[0].Index == applied; quiet >= ticks && !hashed || quiet >= ticks*idlePeriods {
			return s.captureState(), true
		}
		select {
		case captured := <-d.captured:
			return captured, true
		case <-time.After(untilNext(period / ticks)):
		case <-s.ctx.Done():
			return capturedState{}, false
		}
	}
}
