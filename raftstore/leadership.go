package raftstore

import (
	"context"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"

	"github.com/morrow/morrow/internal/base/pause"
	logv1 "github.com/morrow/morrow/proto/morrow/log/v1"
)

// leadership is who leads, as this node sees it.
type leadership struct {
	term    atomic.Pointer[Term] // once it is ready
	running sync.WaitGroup       // the goroutines that may start flights

	mu      sync.Mutex
	changed chan struct{}
}

func (l *leadership) announce() {
	l.mu.Lock()
	defer l.mu.Unlock()
	close(l.changed)
	l.changed = make(chan struct{})
}

func (l *leadership) nextChange() <-chan struct{} {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.changed
}

// Leader returns the leader's id, or "" if none is known. The channel is closed
// when that changes, and when Term does.
func (s *Store) Leader() (id string, changed <-chan struct{}) {
	changed = s.leadership.nextChange()
	if s.ctx.Err() != nil {
		return "", changed
	}
	if s.standby {
		return s.NodeID(), changed
	}
	address, _ := s.raft.LeaderWithID()
	return parseServer(address).ID, changed
}

// Term returns this node's leadership, or nil unless it leads and has applied all earlier entries.
func (s *Store) Term() *Term {
	if t := s.leadership.term.Load(); t != nil && t.ctx.Err() == nil {
		return t
	}
	return nil
}

// Lead waits for a Term that can propose. It fails when the context ends or the Store stops.
func (s *Store) Lead(ctx context.Context) (*Term, error) {
	for {
		changed := s.leadership.nextChange()
		if t := s.Term(); t != nil && !s.standby {
			return t, nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-s.ctx.Done():
			return nil, context.Cause(s.ctx)
		}
	}
}

func (s *Store) followLeadership() {
	observed := make(chan raft.Observation, 1)
	s.raft.RegisterObserver(raft.NewObserver(observed, false, func(o *raft.Observation) bool {
		_, ok := o.Data.(raft.LeaderObservation)
		return ok
	}))
	end := func() {}
	for known := ""; s.ctx.Err() == nil; {
		s.leadership.announce()
		s.Wake()
		if id, _ := s.Leader(); id != known && id != "" {
			s.logger.Info("the cluster has a leader", "leader", id, "term", s.raft.CurrentTerm())
			known = id
		}
		select {
		case <-observed:
		case leading := <-s.raft.LeaderCh():
			// The channel keeps only its last value, so even true ends the term before.
			end()
			if leading {
				end = s.beginTerm()
			}
		case <-s.ctx.Done():
		}
	}
	end()
	s.leadership.announce()
}

func (s *Store) beginTerm() (end func()) {
	s.founding.Lock()
	t := newTerm(s, s.raft.CurrentTerm())
	s.founding.Unlock()
	var work sync.WaitGroup
	work.Go(t.dispatch)
	work.Go(func() {
		// Raft announces a leader before the entries of earlier terms are applied.
		for {
			if _, err := t.Propose(t.ctx, &logv1.Command{}); err == nil {
				break
			}
			if !pause.For(t.ctx, 10*time.Millisecond, nil) {
				return
			}
		}
		s.leadership.term.Store(t)
		s.leadership.announce()
	})
	return func() {
		t.end()
		work.Wait()
	}
}

// watchLeader starts an election soon after the timeout. Left alone, Raft looks
// at the time so seldom that it may take three timeouts to notice.
func (s *Store) watchLeader() {
	timeout := s.cfg.ElectionTimeout
	for left := timeout; pause.For(s.ctx, max(left, timeout/20)+rand.N(timeout/4), nil); {
		if id, _ := s.Leader(); id == "" || s.raft.State() != raft.Follower {
			left = timeout
		} else if left = timeout - time.Since(s.raft.LastContact()); left < 0 {
			s.nudge()
		}
	}
}

// nudge makes a follower check now whether its leader is overdue, which Raft does
// whenever its heartbeat timeout is lowered.
func (s *Store) nudge() {
	s.nudging.Lock()
	defer s.nudging.Unlock()
	config := s.raft.ReloadableConfig()
	for _, timeout := range []time.Duration{s.cfg.ElectionTimeout + 1, s.cfg.ElectionTimeout} {
		config.HeartbeatTimeout, config.ElectionTimeout = timeout, timeout
		_ = s.raft.ReloadConfig(config) // valid, since it was at the start
	}
}
