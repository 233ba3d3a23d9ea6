package raftlog

import (
	"testing"

	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
	"go.etcd.io/bbolt"
)

// vote makes Raft's two calls.
func vote(t *testing.T, l *Log, term uint64, candidate string) {
	must(t, l.SetUint64([]byte("LastVoteTerm"), term))
	must(t, l.Set([]byte("LastVoteCand"), []byte(candidate)))
}

// expectVote closes the log, and reads its vote as the first release does.
func expectVote(t *testing.T, l *Log, term uint64, candidate string) {
	t.Helper()
	must(t, l.Close())
	plain, err := raftboltdb.NewBoltStore(l.path)
	must(t, err)
	defer plain.Close()
	gotTerm, err := plain.GetUint64([]byte("LastVoteTerm"))
	must(t, err)
	got, err := plain.Get([]byte("LastVoteCand"))
	must(t, err)
	if gotTerm != term || string(got) != candidate {
		t.Errorf("the vote is for %s in term %d, want %s in term %d", got, gotTerm, candidate, term)
	}
}

func TestACrashWithinAVoteLeavesTheVoteBefore(t *testing.T) {
	l := filled(t, 1, 300)
	vote(t, l, 2, "a")
	must(t, l.SetUint64([]byte("LastVoteTerm"), 3))
	expectVote(t, l, 2, "a")
}

func TestAVoteIsOneTransaction(t *testing.T) {
	l := filled(t, 1, 300)
	transactions := func() (n int) {
		must(t, l.bolt.db().View(func(tx *bbolt.Tx) error {
			n = tx.ID()
			return nil
		}))
		return n
	}
	before := transactions()
	vote(t, l, 3, "b")
	if got := transactions() - before; got != 1 {
		t.Errorf("the vote took %d transactions", got)
	}
	expectVote(t, l, 3, "b")
}

func TestEntriesAreSyncedBeforeTheTermChanges(t *testing.T) {
	l := filled(t, 3, 1<<10)
	must(t, l.add([]*raft.Log{{Index: 4, Term: 1}}))
	if last, _ := l.bolt.LastIndex(); last != 3 || l.Synced() != 3 {
		t.Fatalf("the file ends at %d, and the log counts as synced up to %d", last, l.Synced())
	}
	must(t, l.SetUint64([]byte("CurrentTerm"), 2))
	if last, _ := l.bolt.LastIndex(); last != 4 || l.Synced() < 4 {
		t.Errorf("the file ends at %d, and the log counts as synced up to %d", last, l.Synced())
	}
}
