package raftstore

import (
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"

	"github.com/morrow/morrow/internal/core/format"
	"github.com/morrow/morrow/internal/core/state"
	logv1 "github.com/morrow/morrow/proto/morrow/log/v1"
)

// noTimeouts leaves every election but the first to the test, and makes a cut-off leader a paused one.
func noTimeouts(c *Config) { c.ElectionTimeout = time.Hour }

// pipeTo dials one store's transport in memory, and accepts nothing.
type pipeTo struct {
	*stream
	to *stream
}

func (p pipeTo) Dial(raft.ServerAddress, time.Duration) (net.Conn, error) {
	near, far := net.Pipe()
	p.to.accepted <- far
	return near, nil
}

// callerOf makes Raft's calls on a store, even on one that is cut off.
func callerOf(t *testing.T, s *Store) *raft.NetworkTransport {
	caller := raft.NewNetworkTransportWithLogger(pipeTo{&stream{closed: make(chan struct{})}, s.transport.stream}, 0, 0, hclog.NewNullLogger())
	t.Cleanup(func() { _ = caller.Close() })
	return caller
}

func headerOf(s *Store) raft.RPCHeader {
	self := Server{Node: s.port.Self()}
	return raft.RPCHeader{ProtocolVersion: raft.ProtocolVersionMax, ID: []byte(self.raftID()), Addr: []byte(self.raftAddress())}
}

// pausedLeader returns the term of a, which is cut off and has not noticed, and that of b, which has replaced it.
func pausedLeader(t *testing.T) (g *group, old, next *Term) {
	g = newGroup(t, noTimeouts, "a", "b", "c")
	old = g.term()
	g.fill("before")
	g.converge("before")
	eventually(t, "b to have the whole log", func() bool { return g.stores["b"].raft.LastIndex() == old.store.raft.LastIndex() })
	g.isolate("a")
	must(t, callerOf(t, g.stores["b"]).TimeoutNow("", "", &raft.TimeoutNowRequest{RPCHeader: headerOf(old.store)}, &raft.TimeoutNowResponse{}))
	return g, old, g.term()
}

func TestAHeartbeatThatOvertakesTheNewLeadersEntriesLosesNothing(t *testing.T) {
	t.Parallel()
	g, old, next := pausedLeader(t)
	a := old.store
	g.fill("acknowledged")
	ghost, err := encodeCommand(schedule("ghost"))
	must(t, err)

	heartbeat := &raft.AppendEntriesRequest{RPCHeader: headerOf(next.store), Term: next.number}
	must(t, callerOf(t, a).AppendEntries("", "", heartbeat, &raft.AppendEntriesResponse{}))
	eventually(t, "a to learn the term", func() bool { return a.raft.CurrentTerm() == next.number })
	last := a.raft.LastIndex()
	_ = a.raft.Apply(encodeFrame(format.V1, kindCommands, old.number, ghost), 0).Error()
	if a.raft.LastIndex() != last {
		t.Fatal("the old leader wrote an entry under the new leader's term")
	}

	g.isolate("")
	g.fill("after")
	g.converge("before", "acknowledged", "after")
}

func TestADeposedLeaderSendsNothingUnderItsOldTerm(t *testing.T) {
	t.Parallel()
	g, old, next := pausedLeader(t)
	g.isolate("")
	eventually(t, "a to follow b", func() bool { return old.store.Applied() >= next.store.Applied() })
	// Its replication reads the log without a lock, so by now it may have read b's entries.
	c := Server{Node: g.stores["c"].port.Self()}
	request := &raft.AppendEntriesRequest{RPCHeader: headerOf(old.store), Term: old.number, PrevLogEntry: 1, PrevLogTerm: 1}
	if old.store.transport.AppendEntries(c.raftID(), c.raftAddress(), request, &raft.AppendEntriesResponse{}) == nil {
		t.Error("the request was sent")
	}
}

func TestOnlyTheLeaderThatANodeFollowsCanMakeItStand(t *testing.T) {
	t.Parallel()
	g, old, next := pausedLeader(t)
	for _, id := range []string{"b", "c"} {
		late := &raft.TimeoutNowRequest{RPCHeader: headerOf(old.store)}
		if callerOf(t, g.stores[id]).TimeoutNow("", "", late, &raft.TimeoutNowResponse{}) == nil {
			t.Fatalf("%s obeyed a deposed leader", id)
		}
	}
	must(t, next.Barrier(t.Context()))
}

func TestFollowersWhoseMainLoopsStandStillKeepTheirLeader(t *testing.T) {
	t.Parallel()
	const timeout = time.Second
	g := newGroup(t, func(c *Config) { c.ElectionTimeout = timeout }, "a", "b", "c")
	term := g.makeLeader("a")
	followers := []*Store{g.stores["b"], g.stores["c"]}
	var stood atomic.Bool
	resumed := make(chan struct{})
	resume := sync.OnceFunc(func() { close(resumed) })
	defer resume()
	for _, s := range followers {
		eventually(t, "a to be followed", func() bool { return s.Applied() >= term.store.Applied() })
		s.raft.RegisterObserver(raft.NewObserver(nil, false, func(o *raft.Observation) bool {
			if o.Data == raft.Candidate {
				stood.Store(true)
			}
			return false
		}))
		// Once its queue for the state is full, the main loop waits within an append, as it does for a slow disk.
		go s.View(func(*state.State) { <-resumed })
	}
	var writer sync.WaitGroup
	writer.Go(func() {
		for err := error(nil); err == nil; {
			select {
			case <-resumed:
				return
			default:
				_, err = term.Propose(t.Context(), &logv1.Command{})
			}
		}
	})
	eventually(t, "both main loops to stand still for three timeouts", func() bool {
		return term.ctx.Err() != nil || min(time.Since(followers[0].raft.LastContact()), time.Since(followers[1].raft.LastContact())) > 3*timeout
	})
	resume()
	writer.Wait()
	if err := term.Barrier(t.Context()); err != nil || stood.Load() {
		t.Errorf("the leader's barrier gave %v; a follower stood for election: %v", err, stood.Load())
	}
}
