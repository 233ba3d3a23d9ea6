package cluster

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/morrow/morrow/internal/core/names"
	"github.com/morrow/morrow/internal/host/peer"
	peerv1 "github.com/morrow/morrow/proto/morrow/peer/v1"
	"github.com/morrow/morrow/raftstore"
)

// Group is this node's part in one Raft group. It is safe for concurrent use.
type Group struct {
	*Cluster
	store  *raftstore.Store
	route  *Route
	opened time.Time

	// These hide the Cluster's.
	log     *slog.Logger
	port    peer.Group
	ctx     context.Context
	cancel  context.CancelFunc
	workers sync.WaitGroup

	stopServing func()
	leader      atomic.Pointer[leader]  // the latest term that this node led
	contact     atomic.Pointer[contact] // the latest probe from a leader
}

func (c *Cluster) openGroup(number uint32) (*Group, error) {
	config, log := c.cfg.Replica, c.log
	if number != 0 {
		log = log.With("group", names.GroupLabel(number))
	}
	config.Group, config.Logger = number, log
	store, err := raftstore.Open(config)
	if err != nil {
		return nil, err
	}
	g := &Group{Cluster: c, store: store, route: c.Route(number), opened: time.Now(), log: log, port: store.Port()}
	g.ctx, g.cancel = context.WithCancel(c.ctx)
	store.SetClockCheck(g.clockIsSound)
	g.stopServing = sync.OnceFunc(c.serve(g))
	g.port.Handle(peerv1.Purpose_PURPOSE_PROBE, g.serveProbes)
	g.port.Handle(peerv1.Purpose_PURPOSE_WATCH, g.serveWatch)
	g.workers.Go(g.watch)
	g.workers.Go(g.leadWhenElected)
	if number != names.Catalogue {
		g.workers.Go(func() { store.Cold().Follow(g.ctx, g) })
	}
	return g, nil
}

func (g *Group) close() {
	g.stopServing()
	g.cancel()
	g.workers.Wait()
	g.store.Close()
	g.announce()
}

// Store is the replica.
func (g *Group) Store() *raftstore.Store { return g.store }

// Logger names the group, unless it is the first.
func (g *Group) Logger() *slog.Logger { return g.log }

// Number is the group's.
func (g *Group) Number() uint32 { return g.store.Group() }

// watch passes on what happens in the Store.
func (g *Group) watch() {
	for {
		_, changed := g.store.Leader()
		g.announce()
		select {
		case <-changed:
		case err := <-g.store.Failed():
			g.fail(err)
		case <-g.ctx.Done():
			return
		}
	}
}

// leading returns nil unless this node leads.
func (g *Group) leading() *leader {
	if l := g.leader.Load(); l != nil && l.term.Context().Err() == nil {
		return l
	}
	return nil
}

// announce must follow every change that may bear on the route.
func (g *Group) announce() {
	g.route.update(func(known *knowledge) {
		id, _ := g.store.Leader()
		known.local, known.term = Leader{}, nil
		if l := g.leading(); l != nil && l.serving.Load() {
			known.local, known.term = g.leaderOf(g.card), l.term.Context()
		} else if term := g.store.Term(); term != nil && g.Standby() {
			known.local, known.term = g.leaderOf(g.card), term.Context()
		} else if last := g.contact.Load(); last != nil && last.leader.Id == id {
			known.local = g.leaderOf(last.leader)
		}
	})
}

// standing tells whether the replica knows a leader, and whether it has caught up with one and votes.
func (g *Group) standing() (led, ready bool) {
	leader, _ := g.route.ownLeader()
	if leader.ID == "" || leader.Self {
		return leader.Self, leader.Self
	}
	last := g.contact.Load()
	return true, last != nil && g.store.Applied() >= last.caughtUpIndex && g.votes()
}

func (g *Group) votes() bool {
	self := g.port.Self()
	return slices.ContainsFunc(g.store.Servers(), func(s raftstore.Server) bool { return s.Voter && s.Is(self) && s.Replica == self.Replica })
}
