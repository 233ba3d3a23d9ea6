package raftstore

import (
	"bytes"
	"io"
	"os"
	"slices"
	"sync"
	"testing"

	"github.com/morrow/morrow/internal/core/state"
	logv1 "github.com/morrow/morrow/proto/morrow/log/v1"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

func nameCluster() *logv1.Command {
	return &logv1.Command{Op: &logv1.Command_NameCluster{NameCluster: &logv1.NameCluster{Id: "old"}}}
}

// expectNewCluster checks that the node leads alone, remembers no cluster, and takes in another.
func (g *group) expectNewCluster(id, oldCluster string, payloads ...string) {
	g.t.Helper()
	s := g.start(id)
	term := g.term()
	s.View(func(st *state.State) {
		if st.ClusterID() != "" || s.folder.Identity().Cluster == oldCluster || len(s.Servers()) != 1 {
			g.t.Errorf("the node is still in its old cluster: %q, %v", st.ClusterID(), s.Servers())
		}
	})
	must(g.t, term.PutServer(g.t.Context(), Server{Node: g.start("joiner").port.Self()}))
	g.fill("later")
	g.converge(append(payloads, "later")...)
}

// hookedWriter runs a function before its first write.
type hookedWriter struct {
	io.Writer
	first func()
}

func (w hookedWriter) Write(p []byte) (int, error) {
	w.first()
	return w.Writer.Write(p)
}

func TestABackupIsOnePointInTimeAndRestoresAsANewCluster(t *testing.T) {
	t.Parallel()
	g := newGroup(t, nil, "a")
	s := g.stores["a"]
	large := string(bytes.Repeat([]byte("x"), 600<<10))
	g.propose(nameCluster())
	g.fill(large, "two")
	g.propose(schedule("mutable"))
	var stream bytes.Buffer
	must(t, s.Backup(t.Context(), hookedWriter{&stream, sync.OnceFunc(func() {
		g.propose(purge())
		must(t, s.takeSnapshot())
		if bytes := s.reclaimable(); bytes > 0 {
			t.Errorf("%d bytes that only the backup keeps call for snapshot after snapshot", bytes)
		}
	})}))
	eventually(t, "the backup to let go of its ledgers", func() bool { return len(ledgerFiles(t, s)) == 0 })
	g.stop("a")

	wantError(t, Restore(g.folder("a"), "a", bytes.NewReader(stream.Bytes())), "already holds a node")
	must(t, Restore(g.folder("restored"), "restored", bytes.NewReader(stream.Bytes())))
	if report, err := Check(g.folder("restored")); err != nil || len(report[0].Damage) > 0 || report[0].Ledgers != 2 {
		t.Errorf("the restored folder gave %+v, %v", report, err)
	}
	g.expectNewCluster("restored", s.folder.Identity().Cluster, large, "two", "mutable")
}

func TestABackupThatIsCutOffOrDamagedAnywhereIsRefusedBeforeAnythingIsWritten(t *testing.T) {
	t.Parallel()
	g := newGroup(t, nil, "a")
	g.fill("one", "two")
	var stream bytes.Buffer
	must(t, g.stores["a"].Backup(t.Context(), &stream))
	sound := stream.Bytes()
	refused := func(how string, at int, bad []byte) {
		if err := Restore(g.folder("new"), "new", bytes.NewReader(bad)); err == nil {
			t.Fatalf("a backup that is %s at byte %d was restored", how, at)
		}
		if _, err := os.Stat(g.folder("new")); err == nil {
			t.Fatalf("a backup that is %s at byte %d left a folder", how, at)
		}
	}
	for i := 0; i < len(sound); i += 1 + i%3 {
		flipped := slices.Clone(sound)
		flipped[i] ^= 1 << (i % 8)
		refused("damaged", i, flipped)
		refused("cut off", i, sound[:i])
	}
	refused("longer", len(sound), append(sound, 0))
}

func TestADamagedLedgerNeverEntersABackup(t *testing.T) {
	t.Parallel()
	g := newGroup(t, nil, "a")
	s := g.stores["a"]
	g.fill("one")
	must(t, s.takeSnapshot())
	flipByte(t, ledgerFiles(t, s)[0], middle)
	if err := s.Backup(t.Context(), io.Discard); reasonOf(err) != morrowv1.Reason_REASON_LEDGER_DAMAGED {
		t.Errorf("got %v, want LEDGER_DAMAGED", err)
	}
}

func TestASurvivorIsRecoveredAfterAMajorityIsLost(t *testing.T) {
	t.Parallel()
	g := newGroup(t, nil, "a", "b", "c")
	g.propose(nameCluster())
	g.fill("in the snapshot")
	g.converge("in the snapshot")
	must(t, g.stores["c"].takeSnapshot())
	g.fill("in the log")
	g.converge("in the snapshot", "in the log")
	old := g.stores["c"].folder.Identity().Cluster
	wantError(t, Recover(g.folder("c")), "in use")
	for _, id := range []string{"a", "b", "c"} {
		g.stop(id)
	}
	must(t, Recover(g.folder("c")))
	must(t, Recover(g.folder("c")))
	g.expectNewCluster("c", old, "in the snapshot", "in the log")
}
