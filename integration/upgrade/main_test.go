// Package upgrade tests on real processes that the last release and this source share a
// cluster, its folders and its backups until the format is upgraded, and no longer.
package upgrade

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"connectrpc.com/connect"

	"github.com/morrow/morrow/integration/rig/testcluster"
	"github.com/morrow/morrow/integration/rig/workload"
	"github.com/morrow/morrow/internal/core/format"
	_ "github.com/morrow/morrow/internal/node" // so that a change to it voids cached results
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

// trial is a cluster whose nodes may run either binary.
type trial struct {
	*testcluster.Test
	t              *testing.T
	release, today string
}

// newTrial starts no node, and gives each the release. They keep a short log, so snapshots pass between the binaries.
func newTrial(t *testing.T, nodes int) trial {
	release, err := testcluster.BuildRelease("node")
	if errors.Is(err, testcluster.ErrNoRelease) {
		t.Skip(err)
	}
	today, failed := testcluster.Build()
	if err := errors.Join(err, failed); err != nil {
		t.Fatal(err)
	}
	options := testcluster.Options{Nodes: nodes, Binary: release, Flags: []string{"--snapshot-after=16KiB", "--log-keep=4KiB"}}
	return trial{testcluster.NewStopped(t, options), t, release, today}
}

func (c trial) check(err error) {
	if c.t.Helper(); err != nil {
		c.t.Fatal(err)
	}
}

// roll restarts a node on a binary, as docs/operations.md says to.
func (c trial) roll(n *testcluster.Node, binary string) {
	c.t.Helper()
	c.Stop(n)
	n.SetBinary(binary)
	c.Start(n)
	c.WaitWhole()
}

// makeLeader drains the others until the node leads.
func (c trial) makeLeader(n *testcluster.Node) {
	c.t.Helper()
	for _, undo := range []bool{false, true} {
		c.Eventually(func(ctx context.Context) (err error) {
			for _, other := range c.Others(n) {
				_, refused := n.GRPC().DrainNode(ctx, &morrowv1.DrainNodeRequest{Node: other.ID, Undo: undo})
				err = errors.Join(err, refused)
			}
			if leader := c.Leader(); !undo && leader != n {
				return errors.Join(err, fmt.Errorf("%s still leads", leader.ID))
			}
			return err
		})
	}
}

func (c trial) putStock(topic string) workload.Stock {
	c.t.Helper()
	stock := workload.Stock{Topic: topic, Messages: 100, FirstDue: time.Now().Add(time.Hour)}
	c.Eventually(func(ctx context.Context) error { return stock.Put(ctx, c.Leader().GRPC()) })
	return stock
}

func (c trial) expectStock(stocks ...workload.Stock) {
	c.t.Helper()
	for _, stock := range stocks {
		c.Eventually(func(ctx context.Context) error { return stock.Verify(ctx, c.Leader().GRPC()) })
	}
}

// upgrade calls UpgradeFormat through a node until it has a definite answer.
func (c trial) upgrade(through *testcluster.Node) (err error) {
	c.t.Helper()
	c.Eventually(func(ctx context.Context) error {
		if _, err = through.JSON().UpgradeFormat(ctx, &morrowv1.UpgradeFormatRequest{}); connect.CodeOf(err) == connect.CodeUnavailable {
			return err
		}
		return nil
	})
	return err
}

func (c trial) expectNoUpgrade(through, old *testcluster.Node) {
	c.t.Helper()
	if err := c.upgrade(through); connect.CodeOf(err) != connect.CodeFailedPrecondition || !strings.Contains(err.Error(), fmt.Sprintf("node %q", old.ID)) {
		c.t.Fatalf("with %s on the release, UpgradeFormat gave %v", old.ID, err)
	}
}

// awaitUpgradeEverywhere waits until each node's metrics give the latest format.
func (c trial) awaitUpgradeEverywhere() {
	c.t.Helper()
	for _, n := range c.Nodes() {
		c.Eventually(func(context.Context) error {
			response, err := n.HTTP().Get(n.URL() + "/metrics")
			if err != nil {
				return err
			}
			defer response.Body.Close()
			metrics, err := io.ReadAll(response.Body)
			if err == nil && !bytes.Contains(metrics, fmt.Appendf(nil, "\nmorrow_format %d\n", format.Latest)) {
				err = fmt.Errorf("%s has not applied the upgrade", n.ID)
			}
			return err
		})
	}
}

// expectFormats needs a leader that runs today's binary. It takes the format in use, and what each node reads.
func (c trial) expectFormats(inUse format.Version, reads ...format.Version) {
	c.t.Helper()
	c.Eventually(func(ctx context.Context) error {
		view, err := c.Leader().GRPC().GetCluster(ctx, &morrowv1.GetClusterRequest{})
		var got []int32
		for _, n := range view.GetNodes() {
			got = append(got, n.MaxFormat)
		}
		if fmt.Sprint(view.GetFormat(), got) != fmt.Sprint(inUse, reads) {
			return errors.Join(err, fmt.Errorf("want format %d and nodes that read %d, got %v", inUse, reads, view))
		}
		return nil
	})
}

// expectReleaseToStop starts the release on a node, and wants it to end with a reason as its last line.
func (c trial) expectReleaseToStop(n *testcluster.Node, reason string) {
	c.t.Helper()
	n.SetBinary(c.release)
	c.check(n.Start())
	ctx, cancel := context.WithTimeout(c.t.Context(), testcluster.Patience)
	defer cancel()
	err := n.Wait(ctx)
	log := strings.TrimSpace(n.Log())
	if last := log[strings.LastIndex(log, "\n")+1:]; err == nil || !strings.Contains(last, reason) || !strings.Contains(last, "run a newer release") {
		c.t.Fatalf("the release ended with %v and %q, want %q", err, last, reason)
	}
}
