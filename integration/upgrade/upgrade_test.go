package upgrade

import (
	"bytes"
	"context"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/morrow/morrow/integration/rig/testcluster"
	"github.com/morrow/morrow/integration/rig/workload"
	"github.com/morrow/morrow/internal/core/format"
	"github.com/morrow/morrow/internal/core/refusal"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

const old, latest = format.V1, format.Latest

func TestARollingUpgradeWithARollbackLosesNothing(t *testing.T) {
	t.Parallel()
	c := newTrial(t, 3)
	n1, n2, n3 := c.Node("n1"), c.Node("n2"), c.Node("n3")
	c.Start(n1, n2, n3)
	c.WaitWhole()
	before := c.putStock("before")
	load, err := workload.Start(t.Context(), c.Cluster, workload.Options{Pause: 100 * time.Millisecond})
	c.check(err)
	work := func() {
		t.Helper()
		want := load.Calls() + 100
		c.Eventually(func(context.Context) error {
			if calls := load.Calls(); calls < want {
				return fmt.Errorf("the load has made %d of %d calls", calls, want)
			}
			return nil
		})
	}
	work()

	for _, n := range []*testcluster.Node{n1, n2} {
		c.roll(n, c.today)
		work()
	}
	c.makeLeader(n3)
	c.expectNoUpgrade(n1, n3)
	c.expectNoAckInAPoll(n1, morrowv1.Reason_REASON_UNKNOWN_FIELD)
	work()
	c.makeLeader(n1)
	c.expectNoAckInAPoll(n3, morrowv1.Reason_REASON_NEEDS_UPGRADE)
	c.expectNoUpgrade(n1, n3)
	c.expectFormats(old, latest, latest, old)
	mixed := c.putStock("mixed")
	c.expectEqualLedgers(n1, n3)
	c.roll(n3, c.today)
	c.makeLeader(n2)
	work()

	// The release reads the log, snapshot and ledgers that today's binary wrote as the leader.
	c.Stop(n2)
	n2.SetBinary(c.release)
	c.check(n2.Offline(t.Context(), "check"))
	c.Start(n2)
	c.WaitWhole()
	c.expectNoUpgrade(n1, n2)
	c.makeLeader(n2)
	c.expectStock(before, mixed)
	work()

	// With an empty folder, it takes a snapshot and ledgers from today's binary.
	logged := len(n2.Log())
	c.Wipe(n2)
	c.Start(n2)
	c.WaitWhole()
	if !strings.Contains(n2.Log()[logged:], "installed the leader's snapshot") {
		t.Fatal("n2 has caught up from the log alone")
	}
	work()
	c.roll(n2, c.today)
	c.expectFormats(old, latest, latest, latest)
	c.WaitAgreed() // though each state has been through the release

	c.check(c.upgrade(c.Follower()))
	c.check(c.upgrade(c.Leader()))
	c.expectFormats(latest, latest, latest, latest)
	c.awaitUpgradeEverywhere()
	c.check(load.AddFormat2(t.Context()))
	work()
	after := c.putStock("after")

	for _, n := range c.Nodes() {
		n.Kill()
		folder := c.readFolder(n.Dir)
		c.expectReleaseToStop(n, fmt.Sprintf("has layout %d, and this release reads up to %d", latest, old))
		if !maps.EqualFunc(folder, c.readFolder(n.Dir), bytes.Equal) {
			t.Fatalf("the release changed the folder of %s", n.ID)
		}
		n.SetBinary(c.today)
		c.Start(n)
		c.WaitWhole()
	}
	work()
	c.expectStock(before, mixed, after)
	ctx, cancel := context.WithTimeout(t.Context(), testcluster.Patience)
	defer cancel()
	_, err = load.Finish(ctx)
	c.check(err)
	c.WaitAgreed()
}

// expectNoAckInAPoll calls through a follower whose binary is not the leader's. Neither may drop the field unseen.
func (c trial) expectNoAckInAPoll(follower *testcluster.Node, want morrowv1.Reason) {
	c.t.Helper()
	for _, client := range []testcluster.Client{follower.GRPC(), follower.JSON()} {
		c.Eventually(func(ctx context.Context) error {
			if _, err := client.Poll(ctx, &morrowv1.PollRequest{Topic: "acks", Ack: []string{"receipt"}}); refusal.Reason(err) != want {
				return fmt.Errorf("a poll with acks did not give %v: %w", want, err)
			}
			return nil
		})
	}
}

func (c trial) readFolder(dir string) map[string][]byte {
	c.t.Helper()
	files := map[string][]byte{}
	c.check(filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files[path], err = os.ReadFile(path)
		}
		return err
	}))
	return files
}

// expectEqualLedgers compares the files that both nodes have at the moment.
func (c trial) expectEqualLedgers(a, b *testcluster.Node) {
	c.t.Helper()
	compared := 0
	for _, path := range a.Ledgers() {
		mine, deleted := os.ReadFile(path)
		theirs, missing := os.ReadFile(strings.Replace(path, a.Dir, b.Dir, 1))
		if deleted != nil || missing != nil {
			continue
		}
		if compared++; !bytes.Equal(mine, theirs) {
			c.t.Fatalf("%s and %s built %s differently", a.ID, b.ID, filepath.Base(path))
		}
	}
	if compared == 0 {
		c.t.Fatalf("%s and %s share no ledger", a.ID, b.ID)
	}
}

func TestAFounderOnTheReleaseKeepsANewClusterAtItsFormat(t *testing.T) {
	t.Parallel()
	// The lowest id founds the cluster, and the others pledge themselves to it.
	for id, reads := range map[string][]format.Version{"n1": {old, latest, latest}, "n3": {latest, latest, old}} {
		t.Run(id, func(t *testing.T) {
			c := newTrial(t, 3)
			for _, n := range c.Others(c.Node(id)) {
				n.SetBinary(c.today)
			}
			c.Start(c.Nodes()...)
			c.WaitWhole()
			c.makeLeader(c.Node("n2"))
			c.expectFormats(old, reads...)
		})
	}
}

func TestTheReleaseIsToldWhyItCannotJoinOrRejoinAnUpgradedCluster(t *testing.T) {
	t.Parallel()
	c := newTrial(t, 3)
	c.Start(c.Nodes()...)
	c.WaitWhole()
	// This is the folder of a node that went back to the release just before the upgrade's entry reached it.
	back, early := c.Follower(), filepath.Join(t.TempDir(), "folder")
	c.Stop(back)
	c.check(os.CopyFS(early, os.DirFS(back.Dir)))
	c.Start(back)
	for _, n := range c.Nodes() {
		c.roll(n, c.today)
	}
	c.check(c.upgrade(back))
	// Members that have yet to apply the upgrade would let it in, and it would stop at the entry instead.
	c.awaitUpgradeEverywhere()
	c.Wipe(back)
	c.check(os.Rename(early, back.Dir))

	stranger, err := c.Cluster.Add()
	c.check(err)
	for _, n := range []*testcluster.Node{back, stranger} {
		c.expectReleaseToStop(n, fmt.Sprintf("the cluster writes format %d, and node %q reads up to %d", latest, n.ID, old))
	}
	c.expectFormats(latest, latest, latest, latest)
}

func TestABackupPassesBetweenTheBinariesUntilTheUpgrade(t *testing.T) {
	t.Parallel()
	c := newTrial(t, 1)
	n, file := c.Nodes()[0], filepath.Join(t.TempDir(), "backup")
	restoreUnder := func(binary string) error {
		backup, err := n.Backup(t.Context())
		c.check(err)
		c.check(os.WriteFile(file, backup, 0o600))
		c.Wipe(n)
		n.SetBinary(binary)
		return n.Offline(t.Context(), "restore", file)
	}
	c.Start(n)
	var stocks []workload.Stock
	for i, binary := range []string{c.today, c.release, c.today} {
		stocks = append(stocks, c.putStock(fmt.Sprint("stock", i)))
		c.check(restoreUnder(binary))
		c.Start(n)
		c.expectStock(stocks...)
	}
	c.expectFormats(old, latest)

	c.check(c.upgrade(n))
	if err := restoreUnder(c.release); err == nil || !strings.Contains(err.Error(), fmt.Sprintf("state of format %d, and this release reads up to %d", latest, old)) {
		t.Fatalf("the release's restore of an upgraded backup gave %v", err)
	}
	n.SetBinary(c.today)
	c.check(n.Offline(t.Context(), "restore", file))
	c.expectReleaseToStop(n, "has layout")
	n.SetBinary(c.today)
	c.Start(n)
	c.expectFormats(latest, latest)
	c.expectStock(stocks...)
}
