package raftstore

import (
	"errors"
	"reflect"
	"sync"
	"testing"

	"go.etcd.io/bbolt"
)

// holdDisk lets no write to a node's log end, until it is released.
func holdDisk(t *testing.T, s *Store) (release func()) {
	db := (*bbolt.DB)(reflect.ValueOf(s.log).Elem().FieldByName("bolt").Field(0).Elem().FieldByName("conn").UnsafePointer())
	tx, err := db.Begin(true)
	must(t, err)
	release = sync.OnceFunc(func() { must(t, tx.Rollback()) })
	t.Cleanup(release)
	return release
}

// proposeUnsynced returns once Raft takes a message for committed that the leader's disk does not have.
func proposeUnsynced(t *testing.T, term *Term) (index uint64, answered <-chan error) {
	s, ended := term.store, make(chan error, 1)
	index = s.raft.LastIndex() + 1
	go func() {
		_, err := term.Propose(t.Context(), schedule("unsynced"))
		ended <- err
	}()
	eventually(t, "Raft to count the entry", func() bool { return s.raft.CommitIndex() >= index })
	return index, ended
}

func TestALeaderSyncsBesideItsFollowersAndNothingRestsOnThatBeforeItEnds(t *testing.T) {
	t.Parallel()
	for _, ids := range [][]string{{"a"}, {"a", "b"}} {
		g := newGroup(t, noTimeouts, ids...)
		term := g.term()
		release := holdDisk(t, term.store)
		index, answered := proposeUnsynced(t, term)
		// The call that carries a second entry is made after that commit, and so would tell of it.
		_, second := proposeUnsynced(t, term)
		for id, s := range g.stores {
			if s.raft.LastIndex() <= index || held(s) != 0 || s != term.store && s.raft.CommitIndex() >= index {
				t.Errorf("%s has entries up to %d, commits up to %d and holds %d, before entry %d is synced", id, s.raft.LastIndex(), s.raft.CommitIndex(), held(s), index)
			}
		}
		if len(answered) > 0 {
			t.Error("the proposal was answered before it was synced")
		}
		release()
		must(t, errors.Join(<-answered, <-second))
		for _, s := range g.stores {
			eventually(t, "both to be applied", func() bool { return held(s) == 2 })
		}
	}
}

func TestALeaderThatCannotSyncAppliesNothingAndStops(t *testing.T) {
	t.Parallel()
	term := newGroup(t, nil, "a", "b", "c").term()
	s := term.store
	must(t, s.log.Close())
	if _, err := term.Propose(t.Context(), schedule("unsynced")); err == nil || held(s) != 0 {
		t.Errorf("got %v, and %d held", err, held(s))
	}
	wantError(t, <-s.Failed(), "the log "+s.folder.Replica(0).LogPath())
}
