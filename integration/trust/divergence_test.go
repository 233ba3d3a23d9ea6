package trust

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/morrow/morrow/integration/rig/testcluster"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

// diverge has one node alone put a message of a new topic under another name.
func (c trial) diverge(n *testcluster.Node, topic string) {
	c.t.Helper()
	c.SetFaults(n, testcluster.Faults{Misfile: "public/default/" + topic})
	c.Eventually(func(ctx context.Context) error {
		_, err := c.api().Schedule(ctx, &morrowv1.ScheduleRequest{Topic: topic, RequestId: topic, Messages: []*morrowv1.NewMessage{{}}})
		return err
	})
}

func (c trial) waitForMembers(want string, holds func(*morrowv1.Node) bool) {
	c.t.Helper()
	c.Eventually(func(context.Context) error {
		if view := c.view(); slices.ContainsFunc(view.Nodes, func(n *morrowv1.Node) bool { return !holds(n) }) {
			return fmt.Errorf("not every member is %s: %v", want, view)
		}
		return nil
	})
}

// waitForRepair waits until a node, and no other, has replaced its state with one that compares equal.
func (c trial) waitForRepair(odd *testcluster.Node) {
	c.t.Helper()
	c.waitForLog(odd, "level=ERROR", "state has diverged")
	since := c.view().AppliedIndex
	c.waitForMembers("sound again", func(n *morrowv1.Node) bool {
		return n.Voter && n.AgreedIndex >= since && !n.Diverged && n.HasQuarantine == (n.Id == odd.ID)
	})
	c.WaitWhole()
}

func TestAReplicaThatDivergesUnderLoadIsReplacedAndNothingIsLost(t *testing.T) {
	for role, pick := range map[string]func(trial) *testcluster.Node{"follower": trial.Follower, "leader": trial.Leader} {
		t.Run(role, func(t *testing.T) {
			c := newTrial(t, 3)
			stock, load := c.stock(140), c.startLoad()
			c.WaitAgreed()
			odd := pick(c)
			c.diverge(odd, "lost")
			c.waitForRepair(odd)
			load.goOn()
			_, err := load.Finish(c.ctx())
			c.must(err)
			if err := c.Cluster.WaitAgreed(c.ctx()); err == nil || !strings.Contains(err.Error(), "replicas have diverged") {
				t.Errorf("a chaos run would end with %v", err)
			}

			// As the leader, it shows what it has.
			for _, n := range c.Others(odd) {
				_, err := c.api().DrainNode(c.ctx(), &morrowv1.DrainNodeRequest{Node: n.ID})
				c.must(err)
			}
			c.Eventually(func(context.Context) error {
				if leader := c.Leader(); leader != odd {
					return fmt.Errorf("%s leads", leader.ID)
				}
				return nil
			})
			c.take("lost", 1)
			c.must(stock.Match(c.take(stock.Topic, stock.Messages)))
		})
	}
}

func TestAnIdleReplicaKeepsTheEvidenceOfItsDivergenceAndNeverOverwritesIt(t *testing.T) {
	c := newTrial(t, 3)
	c.stock(140)
	odd := c.Follower()
	c.diverge(odd, "first")
	c.waitForRepair(odd)
	quarantine := filepath.Join(odd.Dir, "quarantine")
	states, _ := filepath.Glob(filepath.Join(quarantine, "group-0", "state-*"))
	ledgers, _ := filepath.Glob(filepath.Join(quarantine, "group-0", "ledgers", "*"))
	if len(states) != 1 || len(ledgers) == 0 || metric(c.ctx(), odd, "morrow_quarantine") != 1 {
		t.Fatalf("the quarantine holds %v and %v, or has no metric", states, ledgers)
	}
	if state, err := os.ReadFile(states[0]); err != nil || !strings.Contains(string(state), "first-misfiled") {
		t.Errorf("the saved state is not the diverged one (%v)", err)
	}
	c.must(odd.Offline(c.ctx(), "check", "--data-dir", quarantine))

	c.diverge(odd, "second")
	if err := odd.Wait(c.ctx()); err == nil {
		t.Error("the node ended as if nothing were wrong")
	}
	c.waitForLog(odd, "has diverged before", quarantine)
	c.must(os.RemoveAll(quarantine))
	c.Start(odd)
	c.waitForRepair(odd)
}

func TestOfTwoReplicasThatDifferNeitherIsReplacedUntilAPersonChooses(t *testing.T) {
	c := newTrial(t, 2)
	leader, odd := c.Leader(), c.Follower()
	c.diverge(odd, "lost")
	c.waitForMembers("diverged", func(n *morrowv1.Node) bool { return n.Diverged && n.Healthy && !n.HasQuarantine })
	c.waitForLog(leader, "level=ERROR", "states of members differ")
	if got := metric(c.ctx(), leader, "morrow_member_diverged"); got != 1 {
		t.Errorf("the metric is %v", got)
	}
	c.take("lost", 1)

	_, err := c.api().RemoveNode(c.ctx(), &morrowv1.RemoveNodeRequest{Node: odd.ID})
	c.must(err)
	c.Wipe(odd)
	c.Start(odd)
	c.waitForMembers("agreed", func(n *morrowv1.Node) bool { return !n.Diverged && n.AgreedIndex > 0 })
}
