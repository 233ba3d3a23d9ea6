// Package actors runs the leader's coordinators, one for each topic. A
// coordinator decides when: when a poll gets which records, when buckets merge,
// when a ttl or a last lease has run out. It only proposes, and the log decides
// whether. All that it knows can be rebuilt from the replicated state, so a
// coordinator that crashes or is deposed can delay a delivery and do no other harm.
//
// The choices are made by package coordinator. This one carries them out.
package actors

import (
	"context"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/morrow/morrow/actors/internal/coordinator"
	"github.com/morrow/morrow/internal/storage/backlog"
	"github.com/morrow/morrow/raftstore"
)

// Transport reaches the bucket actors of the cluster's nodes.
type Transport interface {
	System() *actor.ActorSystem
	// ActorAddress is called on the leader, at times inside a View of the store.
	ActorAddress(node string) (address string, up bool)
}

// Observer is told of what happens without a call.
type Observer interface {
	DeadLettered(topic string, messages int64)
	// Loaded is told how long a bucket actor took to send records, or that it did not answer in time.
	Loaded(topic string, took time.Duration, ok bool)
}

// Config is what coordinators need.
type Config struct {
	Store    *raftstore.Store
	Cluster  Transport
	Disks    backlog.Disks
	Now      func() time.Time // the wall clock that stamps commands
	Logger   *slog.Logger
	Observer Observer
	// MemoryBytes is shared by all topics: two thirds for mutable buckets, and the
	// rest for records loaded from segments. The node's replicas each have an equal part.
	MemoryBytes int64
}

// Supervisor runs coordinators whenever this node leads.
type Supervisor struct {
	config Config
	reader *backlog.Reader
	stop   context.CancelFunc
	done   chan struct{}

	current atomic.Pointer[latest]
}

// latest is the newest leadership, if there has been one, and a signal for the next.
type latest struct {
	leadership *leadership
	next       chan struct{}
}

// Start returns at once.
func Start(config Config) *Supervisor {
	ctx, stop := context.WithCancel(context.Background())
	s := &Supervisor{config: config, reader: backlog.NewReader(config.Store), stop: stop, done: make(chan struct{})}
	s.current.Store(&latest{next: make(chan struct{})})
	go s.run(ctx)
	return s
}

// Stop ends open polls and returns once the coordinators have stopped. It can be repeated.
func (s *Supervisor) Stop() {
	s.stop()
	<-s.done
}

// Reader reads this node's backlog.
func (s *Supervisor) Reader() *backlog.Reader { return s.reader }

// Loaded is the number of a topic's records that have been loaded from segments and are in memory.
func (s *Supervisor) Loaded(topic string) int64 {
	if l := s.current.Load().leadership; l != nil {
		if m := l.find(topic); m != nil {
			return m.loaded.Load()
		}
	}
	return 0
}

// Recheck tells a coordinator that leases were released or extended. Called
// before the caller is answered, it puts them in order for any later Poll.
func (s *Supervisor) Recheck(topic string, subscription uint64, slots []uint64) {
	if l := s.current.Load().leadership; l != nil {
		if m := l.find(topic); m != nil {
			m.send(coordinator.LeasesMoved{Subscription: subscription, Slots: slots})
		}
	}
}

func (s *Supervisor) run(ctx context.Context) {
	defer close(s.done)
	for ctx.Err() == nil {
		term, err := s.config.Store.Lead(ctx)
		if err != nil {
			return
		}
		l := newLeadership(ctx, s, term)
		close(s.current.Swap(&latest{leadership: l, next: make(chan struct{})}).next)
		l.run()
	}
}

// leadershipOf waits out the moment between a term's start and its coordinators'.
func (s *Supervisor) leadershipOf(term *raftstore.Term) (*leadership, error) {
	for {
		now := s.current.Load()
		if now.leadership != nil && now.leadership.term.Number() == term.Number() {
			return now.leadership, nil
		}
		select {
		case <-now.next:
		case <-term.Context().Done():
			return nil, deposed()
		case <-s.done:
			return nil, deposed()
		}
	}
}
