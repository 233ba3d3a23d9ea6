package raftstore

import (
	"errors"
	"sync"
	"testing"

	"github.com/hashicorp/raft"

	"github.com/morrow/morrow/internal/host"
	"github.com/morrow/morrow/internal/storage/ledgerstore"
	logv1 "github.com/morrow/morrow/proto/morrow/log/v1"
)

// stalledGroup is led by a, and c's disk has stood still for more batches than Raft queues.
func stalledGroup(t *testing.T) (g *group, resume func()) {
	resumed := make(chan struct{})
	resume = sync.OnceFunc(func() { close(resumed) })
	g = newGroupOn(t, func(c *host.Config) {
		if c.NodeID == "c" {
			noBacklog(c)
		}
	}, func(c *Config) {
		if c.Host.NodeID() == "c" {
			c.LedgerStorage = func(s ledgerstore.Storage) ledgerstore.Storage { return stalledStorage{s, resumed} }
		}
	}, "a", "b", "c")
	t.Cleanup(resume)
	g.makeLeader("a")
	g.fill("one")
	eventually(t, "c's backlog", g.stores["c"].ledgers.Backlogged)
	for range 300 {
		g.propose(&logv1.Command{})
	}
	return g, resume
}

func TestAFollowerWhoseDiskStandsStillGoesOnVoting(t *testing.T) {
	t.Parallel()
	g, resume := stalledGroup(t)
	g.stop("a")
	eventually(t, "b to win c's vote", func() bool { return g.stores["b"].raft.State() == raft.Leader })
	resume()
	g.converge("one")
}

func TestACallThatRaftDoesNotTakeIsAnsweredWithAnError(t *testing.T) {
	t.Parallel()
	deaf := &transport{store: newGroup(t, nil, "a").stores["a"], rpcs: make(chan raft.RPC)}
	if err := deaf.deliver(raft.RPC{Command: &raft.RequestVoteRequest{}}); !errors.Is(err, errBusy) {
		t.Errorf("got %v", err)
	}
}

func TestTransfersToANodeWhoseReplicationHangsLeaveTheLeaderWorking(t *testing.T) {
	t.Parallel()
	g, resume := stalledGroup(t)
	term, hung := g.makeLeader("a"), Server{Node: g.stores["c"].port.Self()}
	for range 3 {
		if term.Transfer(t.Context(), hung) == nil || term.MayTransfer(hung) {
			t.Fatal("a node that lacks entries counts as a successor")
		}
	}
	g.propose(&logv1.Command{})
	resume()
	eventually(t, "c to be worth another try", func() bool { return g.term().MayTransfer(hung) })
	g.makeLeader("c")
}
