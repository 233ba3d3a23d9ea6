package raftstore

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/hashicorp/raft"

	"github.com/morrow/morrow/internal/core/state"
	"github.com/morrow/morrow/raftstore/internal/snapshot"
)

func TestThePageOnTheLibraryNamesItsVersionAndTestsThatExist(t *testing.T) {
	t.Parallel()
	read := func(patterns ...string) string {
		var text []byte
		for _, pattern := range patterns {
			paths, err := filepath.Glob(pattern)
			must(t, err)
			for _, path := range paths {
				content, err := os.ReadFile(path)
				must(t, err)
				text = append(text, content...)
			}
		}
		return string(text)
	}
	page, tests := read("../docs/raft.md"), read("*_test.go", "internal/*/*_test.go", "../cluster/*_test.go", "../integration/standby/*_test.go")
	if version := regexp.MustCompile(`hashicorp/raft v\S+`).FindString(read("../go.mod")); !strings.Contains(page, version+" ") {
		t.Errorf("docs/raft.md is not about %s: check each of its rows against that version", version)
	}
	for _, name := range regexp.MustCompile(`Test[A-Z]\w+`).FindAllString(page, -1) {
		if !strings.Contains(tests, "func "+name+"(") {
			t.Errorf("docs/raft.md names %s, which does not exist", name)
		}
	}
}

func TestASnapshotNeverTakesTheStateBack(t *testing.T) {
	t.Parallel()
	g := newGroup(t, noTimeouts, "a", "b")
	term, b := g.term(), g.stores["b"]
	g.fill("one")
	must(t, term.store.takeSnapshot())
	file, err := snapshot.Read(term.store.dir.SnapshotPath())
	must(t, err)
	defer file.Close()
	g.fill("two")
	g.converge("one", "two")
	var response raft.InstallSnapshotResponse
	must(t, term.store.sendSnapshot(b.port.Self(), term.number, file, &response))
	if !response.Success || b.Stats().SnapshotsInstalled > 0 {
		t.Errorf("the snapshot was confirmed: %v; it was installed %d times", response.Success, b.Stats().SnapshotsInstalled)
	}
}

func TestATermBeginsOnlyOnceEarlierEntriesAreApplied(t *testing.T) {
	t.Parallel()
	g := newGroup(t, noTimeouts, "a", "b")
	old, b := g.term(), g.stores["b"]
	b.View(func(*state.State) { // meanwhile b applies nothing
		g.propose(schedule("earlier"))
		last := old.store.raft.LastIndex()
		must(t, old.Transfer(t.Context(), Server{Node: b.port.Self()}))
		eventually(t, "b to commit its no-op and its barrier", func() bool { return b.Term() != nil || b.raft.CommitIndex() >= last+2 })
		if b.Term() != nil {
			t.Error("b leads with a state that lacks an entry")
		}
	})
	if held(g.term().store) != 1 {
		t.Error("the new leader lacks the message")
	}
}

func TestACallGetsPastConnectionsThatThePeerHasClosed(t *testing.T) {
	t.Parallel()
	g := newGroup(t, noTimeouts, "a")
	a, b := g.term().store, Server{Node: g.start("b").port.Self()}
	for range 2 {
		request := &raft.RequestPreVoteRequest{RPCHeader: headerOf(a), Term: 1}
		must(t, a.transport.RequestPreVote(b.raftID(), b.raftAddress(), request, &raft.RequestPreVoteResponse{}))
		g.isolate("") // closes every connection
	}
}

// unanswered is a future that waits for the test's end.
type unanswered struct{ ctx context.Context }

func (u unanswered) Error() error {
	<-u.ctx.Done()
	return nil
}

func TestACallEndsThoughRaftNeverAnswersIt(t *testing.T) {
	t.Parallel()
	term := newGroup(t, nil, "a").term()
	err := term.await(t.Context(), func() raft.Future {
		term.store.Close()
		return unanswered{t.Context()}
	})
	if reasonOf(err) != reasonOf(leadershipLost()) {
		t.Errorf("got %v, want LEADERSHIP_LOST", err)
	}
}

func TestASnapshotThatWentBadOnDiskIsTakenAgain(t *testing.T) {
	t.Parallel()
	g := newGroup(t, nil, "a")
	s := g.term().store
	g.fill("one")
	must(t, s.takeSnapshot())
	flipByte(t, s.dir.SnapshotPath(), middle)
	if _, _, err := (checkedSnapshots{s.snapshots, s}).Open(""); err == nil {
		t.Fatal("a damaged snapshot was opened")
	}
	eventually(t, "a sound snapshot", func() bool {
		file, err := snapshot.Read(s.dir.SnapshotPath())
		return err == nil && file.Close() == nil
	})
}

func TestACallWithNoNewsIsNotSent(t *testing.T) {
	t.Parallel()
	term := newGroup(t, noTimeouts, "a").term()
	nowhere := parseServer("b/disk/b:1")
	term.store.transport.followers.note(nowhere.raftID(), progress{term: term.number, index: 5, commit: 4})
	call := func(commit uint64) error {
		request := &raft.AppendEntriesRequest{Term: term.number, PrevLogEntry: 5, LeaderCommitIndex: commit}
		return term.store.transport.AppendEntries(nowhere.raftID(), nowhere.raftAddress(), request, &raft.AppendEntriesResponse{})
	}
	must(t, call(4))
	if _, dialled := errors.AsType[dialError](call(5)); !dialled {
		t.Error("a new commit was not sent")
	}
}
