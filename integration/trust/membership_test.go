package trust

import (
	"context"
	"fmt"
	"slices"
	"testing"

	"github.com/morrow/morrow/integration/rig/testcluster"
	"github.com/morrow/morrow/internal/core/refusal"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

// waitForEvenSpread allows for the buckets that a load seals and drains meanwhile.
func (c trial) waitForEvenSpread(hosts int) {
	c.t.Helper()
	c.Eventually(func(context.Context) error {
		var counts []int32
		for _, n := range c.view().Nodes {
			counts = append(counts, n.Buckets)
		}
		if len(counts) != hosts || slices.Min(counts) == 0 || slices.Max(counts)-slices.Min(counts) > 2 {
			return fmt.Errorf("the nodes have %v buckets", counts)
		}
		return nil
	})
}

func (c trial) remove(n *testcluster.Node) {
	c.t.Helper()
	c.Eventually(func(ctx context.Context) error {
		_, err := c.api().RemoveNode(ctx, &morrowv1.RemoveNodeRequest{Node: n.ID})
		if refusal.Reason(err) == morrowv1.Reason_REASON_NODE_NOT_FOUND {
			return nil
		}
		return err
	})
	c.expectToEnd(n, "was removed from cluster")
}

func (c trial) expectToEnd(n *testcluster.Node, saying ...string) {
	c.t.Helper()
	if err := n.Wait(c.ctx()); err == nil || n.Running() {
		c.t.Fatalf("%s did not end with an error: %v", n.ID, err)
	}
	c.waitForLog(n, saying...)
}

func (c trial) drain(n *testcluster.Node, undo bool) {
	c.t.Helper()
	c.Eventually(func(ctx context.Context) error {
		_, err := c.api().DrainNode(ctx, &morrowv1.DrainNodeRequest{Node: n.ID, Undo: undo})
		return err
	})
}

func (c trial) waitForLeader(fits func(*testcluster.Node) bool) {
	c.t.Helper()
	c.Eventually(func(context.Context) error {
		if leader := c.Leader(); !fits(leader) {
			return fmt.Errorf("%s leads", leader.ID)
		}
		return nil
	})
}

func TestAClusterGrowsToFiveAndShrinksToOneUnderLoad(t *testing.T) {
	c := newTrial(t, 1)
	stock, load := c.stock(420), c.startLoad()
	for _, size := range []int{3, 5} {
		c.Add()
		c.Add()
		c.waitForEvenSpread(size)
	}
	for _, size := range []int{3, 1} {
		c.remove(c.Leader())
		c.remove(c.Follower())
		c.waitForEvenSpread(size)
	}
	load.finish()
	c.must(stock.Match(c.take(stock.Topic, stock.Messages)))
}

func TestBucketsMoveNodesDrainAndARemovalKeepsTheQuorum(t *testing.T) {
	c := newTrial(t, 3)
	stock := c.stock(140)
	c.waitForEvenSpread(3)
	buckets := func() []*morrowv1.Bucket {
		topic, err := c.api().GetTopic(c.ctx(), &morrowv1.GetTopicRequest{Topic: stock.Topic})
		c.must(err)
		return topic.Buckets
	}
	bucket := buckets()[0]
	move := func(to *testcluster.Node) error {
		_, err := c.api().MoveBucket(c.ctx(), &morrowv1.MoveBucketRequest{Topic: stock.Topic, Bucket: bucket.Id, Node: to.ID})
		return err
	}
	target := c.Others(c.Node(bucket.Node))[0]
	if c.must(move(target)); buckets()[0].Node != target.ID {
		t.Fatalf("the bucket is not on %s: %v", target.ID, buckets()[0])
	}
	messages := c.take(stock.Topic, 40)

	drained := c.Leader()
	c.drain(drained, false)
	c.waitForLeader(func(n *testcluster.Node) bool { return n != drained })
	if slices.ContainsFunc(buckets(), func(b *morrowv1.Bucket) bool { return b.Node == drained.ID }) {
		t.Fatalf("%s is drained, and has one of %v", drained.ID, buckets())
	}
	c.expectRefusal(move(drained), morrowv1.Reason_REASON_NODE_NOT_HOSTING)
	messages = append(messages, c.take(stock.Topic, 40)...)
	c.drain(drained, true)
	c.waitForEvenSpread(3)

	leader, dead := c.Leader(), c.Follower()
	dead.Kill()
	c.waitForLog(leader, `msg="a member does not answer" member=`+dead.ID)
	_, err := c.api().RemoveNode(c.ctx(), &morrowv1.RemoveNodeRequest{Node: c.Follower().ID})
	c.expectRefusal(err, morrowv1.Reason_REASON_QUORUM_AT_RISK)
	_, err = c.api().RemoveNode(c.ctx(), &morrowv1.RemoveNodeRequest{Node: dead.ID})
	c.must(err)
	c.waitForEvenSpread(2)
	c.must(stock.Match(append(messages, c.take(stock.Topic, 60)...)))
}

func TestEachNodeInTurnLosesItsDiskUnderLoadAndNothingIsLost(t *testing.T) {
	c := newTrial(t, 3)
	stock, load, cluster := c.stock(140), c.startLoad(), c.view().ClusterId
	for _, n := range c.Nodes() {
		c.Wipe(n)
		c.Start(n)
		c.WaitWhole()
		load.goOn()
	}
	load.finish()
	c.must(stock.Match(c.take(stock.Topic, stock.Messages)))
	if view := c.view(); view.ClusterId != cluster || len(view.Nodes) != 3 {
		t.Errorf("cluster %s has become %v", cluster, view)
	}
}

func TestANodeComesBackOnAnotherAddressAndStrangersAreRefusedByName(t *testing.T) {
	c := newTrial(t, 3)
	stock, former := c.stock(140), c.Follower()
	former.Kill()
	moved, err := c.Cluster.Add()
	c.must(err)
	moved.ID, moved.Dir, former.ID = former.ID, former.Dir, "former"
	c.Start(moved)
	c.Eventually(func(context.Context) error {
		if view := c.view(); !slices.ContainsFunc(view.Nodes, func(n *morrowv1.Node) bool { return n.Id == moved.ID && n.Address == moved.Address }) {
			return fmt.Errorf("the new address is not known: %v", view)
		}
		return nil
	})
	c.waitForEvenSpread(3)
	c.must(stock.Match(c.take(stock.Topic, stock.Messages)))

	double := testcluster.NewStopped(t, testcluster.Options{}).Nodes()[0]
	double.SetFlags("--id", moved.ID, "--join", c.Leader().Address)
	c.must(double.Start())
	c.expectToEnd(double, "belongs to a live member", moved.ID, moved.Address)

	other := trial{testcluster.New(t, testcluster.Options{}), t}
	stranger := other.Nodes()[0]
	other.Stop(stranger)
	stranger.SetFlags("--join", c.Leader().Address)
	c.must(stranger.Start())
	c.waitForLog(stranger, "so it is refused by node", c.view().ClusterId)
	c.waitForLog(c.Leader(), "refused a node of another cluster", "stranger=n1")
	if view := c.view(); len(view.Nodes) != 3 {
		t.Errorf("the cluster has become %v", view)
	}
}
