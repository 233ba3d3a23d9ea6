package raftstore

import (
	"bytes"
	"context"
	"errors"
	"os"
	"sync"
	"testing"

	"github.com/hashicorp/raft"

	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

func TestBarriersWriteNothing(t *testing.T) {
	t.Parallel()
	for _, ids := range [][]string{{"a"}, {"a", "b", "c"}} {
		g := newGroup(t, noTimeouts, ids...)
		term := g.term()
		files := map[*Store][]byte{}
		for _, s := range g.stores {
			eventually(t, "the log to be applied", func() bool { return s.Applied() == term.store.raft.LastIndex() })
			files[s] = readLog(t, s)
		}
		errs := make([]error, 16)
		var readers sync.WaitGroup
		for i := range errs {
			readers.Go(func() {
				for range 50 {
					errs[i] = errors.Join(errs[i], term.Barrier(t.Context()))
				}
			})
		}
		readers.Wait()
		must(t, errors.Join(errs...))
		for s, before := range files {
			if !bytes.Equal(before, readLog(t, s)) {
				t.Errorf("the log of %s, one of %d nodes, has changed", s.NodeID(), len(ids))
			}
		}
	}
}

func readLog(t *testing.T, s *Store) []byte {
	content, err := os.ReadFile(s.folder.Replica(0).LogPath())
	must(t, err)
	return content
}

func TestABarrierNeedsOnlyAMajority(t *testing.T) {
	t.Parallel()
	g := newGroup(t, noTimeouts, "a", "b", "c")
	term := g.term()
	g.stop("c")
	for range 3 {
		must(t, term.Barrier(t.Context()))
	}
}

// startBarrier returns once the barrier has its number.
func startBarrier(t *testing.T, term *Term) <-chan error {
	last := func() uint64 {
		term.confirmations.mu.Lock()
		defer term.confirmations.mu.Unlock()
		return term.confirmations.last
	}
	before, ended := last(), make(chan error, 1)
	go func() { ended <- term.Barrier(t.Context()) }()
	eventually(t, "the barrier to begin", func() bool { return last() > before })
	return ended
}

func TestADeposedLeaderPassesNoBarrier(t *testing.T) {
	t.Parallel()
	g, old, _ := pausedLeader(t)
	g.fill("unknown to the old leader")
	ended := startBarrier(t, old)
	g.isolate("")
	if err := <-ended; reasonOf(err) != morrowv1.Reason_REASON_NO_LEADER {
		t.Errorf("got %v, want NO_LEADER", err)
	}
}

func TestAHeartbeatConfirmsNoBarrierThatBeganAfterIt(t *testing.T) {
	t.Parallel()
	g := newGroup(t, noTimeouts, "a", "b")
	term, b := g.term(), g.stores["b"]
	// Each of b's answers is made at once, and is then held up on its way.
	answered, arrive := make(chan struct{}), make(chan raft.AppendEntriesResponse)
	b.transport.NetworkTransport.SetHeartbeatHandler(func(rpc raft.RPC) {
		select {
		case answered <- struct{}{}:
			rpc.Respond(new(<-arrive), nil)
		case <-t.Context().Done():
		}
	})
	early := startBarrier(t, term)
	<-answered
	late := startBarrier(t, term)
	arrive <- raft.AppendEntriesResponse{Term: term.number, Success: true}
	must(t, <-early)
	select {
	case <-answered:
		arrive <- raft.AppendEntriesResponse{Term: term.number + 1}
	case err := <-late:
		t.Fatalf("the later barrier ended with %v, and no heartbeat of its own", err)
	}
	if err := <-late; reasonOf(err) != morrowv1.Reason_REASON_NO_LEADER {
		t.Errorf("got %v, want NO_LEADER", err)
	}
}

func TestABarrierEndsWithItsContext(t *testing.T) {
	t.Parallel()
	g := newGroup(t, noTimeouts, "a", "b")
	term := g.term()
	g.stop("b")
	ctx, cancel := context.WithCancel(t.Context())
	go cancel()
	if err := term.Barrier(ctx); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}
