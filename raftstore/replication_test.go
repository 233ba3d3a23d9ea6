package raftstore

import (
	"context"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/raft"

	"github.com/morrow/morrow/internal/base/pause"
	"github.com/morrow/morrow/internal/core/format"
	logv1 "github.com/morrow/morrow/proto/morrow/log/v1"
	peerv1 "github.com/morrow/morrow/proto/morrow/peer/v1"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
	"github.com/morrow/morrow/raftstore/internal/raftlog"
)

func shortLog(c *Config) { c.SnapshotBytes, c.TrailBytes = 1, 1 }

// trimPast has every reachable store drop its log up to an index.
func (g *group) trimPast(index uint64) {
	g.t.Helper()
	for id, s := range g.stores {
		eventually(g.t, id+" to trim its log", func() bool {
			if id == g.isolated || s.Stats().FirstIndex > index+1 {
				return true
			}
			g.propose(&logv1.Command{})
			time.Sleep(housekeepingTick)
			return false
		})
	}
}

func TestAFollowerBehindATrimmedLogCatchesUpWithItsLedgersAndCanLead(t *testing.T) {
	t.Parallel()
	g := newGroup(t, shortLog, "a", "b", "c")
	g.fill("one")
	away := g.follower()
	g.converge("one")
	g.stop(away)
	g.fill("two", "three")
	g.trimPast(g.term().store.Applied())

	s := g.start(away)
	eventually(t, "the snapshot", func() bool { return s.Stats().SnapshotsInstalled > 0 })
	if files, damaged := ledgerFiles(t, s), s.ledgers.Damaged(); len(files) != 3 || len(damaged) > 0 {
		t.Errorf("the snapshot was installed with files %q, and %d missing", files, damaged)
	}
	g.makeLeader(away)
	g.fill("four")
	g.converge("one", "two", "three", "four")
}

func TestACutOffLeadersEntriesLeaveNoGhostEvenPastTheSnapshotThatItGets(t *testing.T) {
	t.Parallel()
	g := newGroup(t, shortLog, "a", "b", "c")
	g.fill("before")
	old := g.term()
	g.isolate(old.store.NodeID())
	ghost, err := encodeCommand(schedule("ghost"))
	must(t, err)
	var futures []raft.ApplyFuture
	for range 400 {
		futures = append(futures, old.store.raft.Apply(encodeFrame(format.V1, kindCommands, old.number, ghost), 0))
	}
	for _, future := range futures {
		if future.Error() == nil {
			t.Fatal("a leader without a majority committed an entry")
		}
	}
	if err := old.Barrier(t.Context()); reasonOf(err) != morrowv1.Reason_REASON_NO_LEADER && reasonOf(err) != morrowv1.Reason_REASON_LEADERSHIP_LOST {
		t.Fatalf("a deposed leader's barrier gave %v", err)
	}
	g.fill("during")
	g.trimPast(g.term().store.Applied())

	g.isolate("")
	g.makeLeader(old.store.NodeID())
	g.fill("after")
	g.converge("before", "during", "after")
}

func TestANodeThatLostItsDiskGivesNoVote(t *testing.T) {
	t.Parallel()
	g := newGroup(t, nil, "a", "b", "c")
	g.makeLeader("a")
	g.stop("c")
	g.fill("on a and b")
	g.stop("a")
	g.stop("b")
	must(t, os.RemoveAll(g.folder("b")))
	// With b's vote, c would lead and drop the message.
	wiped, stale := g.start("b"), g.start("c")
	eventually(t, "c to ask b for its vote", func() bool { return wiped.port.Claimant() != "" })
	if stale.Term() != nil || wiped.folder.Identity().Cluster != "" || wiped.Stats().Term != 0 {
		t.Fatalf("the wiped node took part: %+v", wiped.Stats())
	}
	g.stop("b")
	g.start("a")
	g.converge("on a and b")
}

func TestALeaderThatFreezesDuringASnapshotBlocksNoElection(t *testing.T) {
	t.Parallel()
	g := newGroup(t, nil, "a", "b", "c")
	term := g.makeLeader("a")
	for _, id := range []string{"b", "c"} {
		conn, err := term.store.port.Dial(t.Context(), g.stores[id].port.Self(), peerv1.Purpose_PURPOSE_SNAPSHOT, time.Minute)
		must(t, err)
		must(t, conn.Send(&peerv1.SnapshotOffer{Term: term.number, Size: 1 << 30}))
		go func() {
			// A trickle keeps the transfer alive, past any deadline.
			for pause.For(t.Context(), 100*time.Millisecond, nil) {
				_, _ = conn.Write([]byte{0})
			}
		}()
	}
	must(t, term.store.raft.Shutdown().Error())
	delete(g.stores, "a")
	g.fill("after")
	g.converge("after")
}

func TestTheLedgersOfAFailedTransferGoOnceTheLogHasOvertakenIt(t *testing.T) {
	t.Parallel()
	g := newGroup(t, nil, "a")
	s := g.stores["a"]
	g.fill("one")
	must(t, s.takeSnapshot())
	s.keepArrived(&arrival{s.ledgers.Retain(s.snapshots.Manifest()), s.Applied() + 1})
	g.propose(purge())
	eventually(t, "the ledger to be deleted", func() bool { return len(ledgerFiles(t, s)) == 0 })
}

func TestADamagedLedgerIsFetchedFromAPeer(t *testing.T) {
	t.Parallel()
	g := newGroup(t, nil, "a", "b", "c")
	payload := strings.Repeat("p", 4<<10)
	g.fill(payload)
	for _, s := range g.stores {
		eventually(t, "the file", func() bool { return len(ledgerFiles(t, s)) == 1 })
	}
	must(t, g.stores["b"].takeSnapshot())
	path := ledgerFiles(t, g.stores["b"])[0]
	g.stop("b")
	flipByte(t, path, middle)
	g.start("b")
	g.converge(payload)
}

func TestANonVoterDoesNotKeepALeaderInOffice(t *testing.T) {
	t.Parallel()
	g := newGroup(t, nil, "a", "b")
	learner := g.start("c")
	term := g.makeLeader("a")
	must(t, term.PutServer(t.Context(), Server{Node: learner.port.Self()}))
	must(t, term.store.takeSnapshot())
	eventually(t, "the non-voter to catch up", func() bool { return learner.Applied() >= term.store.Applied() })
	g.stop("b")
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	if err := term.Barrier(ctx); reasonOf(err) == morrowv1.Reason_REASON_UNSPECIFIED {
		t.Errorf("a barrier without a majority gave %v", err)
	}
}

func TestTheTransportKeepsPreVoteAndDoesNotPipeline(t *testing.T) {
	t.Parallel()
	var transport raft.Transport = newGroup(t, nil, "a").term().store.transport
	if _, ok := transport.(raft.WithPreVote); !ok {
		t.Error("pre-vote is off")
	}
	if _, err := transport.AppendEntriesPipeline("b/x", "b/x/b:1"); err != raft.ErrPipelineReplicationNotSupported { //nolint:errorlint // as Raft compares it
		t.Errorf("pipelining gave %v", err)
	}
}

func TestAnAppendWaitsForAFollowerThatIsDown(t *testing.T) {
	t.Parallel()
	g := newGroup(t, nil, "a", "b", "c")
	term := g.makeLeader("a")
	away := Server{Node: g.stores["c"].port.Self()}
	g.stop("c")
	done := make(chan error, 1)
	go func() {
		request := &raft.AppendEntriesRequest{RPCHeader: raft.RPCHeader{ProtocolVersion: raft.ProtocolVersionMax}, Term: term.number, PrevLogEntry: 1, PrevLogTerm: 1}
		done <- term.store.transport.AppendEntries(away.raftID(), away.raftAddress(), request, &raft.AppendEntriesResponse{})
	}()
	g.fill("meanwhile")
	g.start("c")
	if err := <-done; err != nil && term.ctx.Err() == nil {
		t.Errorf("the append failed, which sets off Raft's backoff: %v", err)
	}
}

func TestRequestsAreFittedToATrimmedLog(t *testing.T) {
	t.Parallel()
	for _, test := range []struct {
		name                  string
		prev, entries, commit uint64
		want                  [3]uint64
	}{
		{"after the snapshot", 11, 2, 12, [3]uint64{11, 2, 12}},
		{"commit past the request", 11, 2, 20, [3]uint64{11, 2, 13}},
		{"right at the snapshot", 10, 2, 11, [3]uint64{0, 2, 11}},
		{"across the snapshot", 7, 5, 12, [3]uint64{0, 2, 12}},
		{"within the snapshot", 3, 4, 12, [3]uint64{0, 0, 0}},
	} {
		req := &raft.AppendEntriesRequest{PrevLogEntry: test.prev, LeaderCommitIndex: test.commit, Entries: slices.Repeat([]*raft.Log{{Term: 2}}, int(test.entries))}
		fitToLog(req, raftlog.Base{Index: 10, Term: 2})
		if got := [3]uint64{req.PrevLogEntry, uint64(len(req.Entries)), req.LeaderCommitIndex}; got != test.want {
			t.Errorf("%s: got prev, entries and commit %d, want %d", test.name, got, test.want)
		}
	}
}
