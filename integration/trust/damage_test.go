package trust

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/morrow/morrow/integration/rig/testcluster"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

func TestEveryLedgerOfTheLeaderIsDamagedAndAllArrivesWholeAndInOrder(t *testing.T) {
	c := newTrial(t, 3, "--scrub-pause=2s")
	stock, leader := c.stock(420), c.Leader()
	damaged, err := leader.DamageLedgers()
	if c.must(err); damaged != 20 {
		t.Fatalf("%d ledgers were damaged", damaged)
	}
	c.must(stock.Match(c.take(stock.Topic, stock.Messages)))

	// Nothing is acked, so every file is still needed.
	c.Eventually(func(context.Context) error { return leader.VerifyLedgers() })
	if files := leader.Ledgers(); len(files) != damaged {
		t.Errorf("of %d ledgers, these are left: %v", damaged, files)
	}
	c.waitForLog(leader, "replaced a damaged ledger with a peer's copy")
	c.Stop(leader)
	c.must(leader.Offline(c.ctx(), "check"))
}

// forgetSeals has a node take a snapshot. A log that begins after the seals cannot build the files again.
func (c trial) forgetSeals(n *testcluster.Node) {
	c.t.Helper()
	_, err := c.api().Schedule(c.ctx(), &morrowv1.ScheduleRequest{Topic: "filler", Messages: []*morrowv1.NewMessage{{Payload: make([]byte, 256<<10)}}})
	c.must(err)
	c.Eventually(func(ctx context.Context) error {
		if metric(ctx, n, "morrow_snapshots_taken_total") < 1 {
			return fmt.Errorf("%s has taken no snapshot", n.ID)
		}
		return nil
	})
}

func TestWithNoGoodCopyANodeSaysSoAndSkipsNothing(t *testing.T) {
	c := newTrial(t, 1)
	stock, n := c.stock(140), c.Leader()
	c.forgetSeals(n)
	c.Stop(n)
	path := n.Ledgers()[2]
	sound, err := os.ReadFile(path)
	c.must(err)
	c.must(os.WriteFile(path, make([]byte, len(sound)), 0o600))
	if n.Offline(c.ctx(), "check") == nil {
		t.Error("check found nothing")
	}

	c.Start(n)
	var messages []*morrowv1.Message
	for len(messages) < stock.Messages && err == nil {
		var polled *morrowv1.PollResponse
		polled, err = n.GRPC().Poll(c.ctx(), &morrowv1.PollRequest{Topic: stock.Topic, Lease: longLease()})
		if messages = append(messages, polled.GetMessages()...); err == nil && len(polled.Messages) == 0 {
			t.Fatal("a poll came back empty, as if nothing were due")
		}
	}
	c.expectRefusal(err, morrowv1.Reason_REASON_LEDGER_DAMAGED)
	c.waitForLog(n, "level=ERROR", "no good copy", filepath.Base(path), "20 messages of topic public/default/stock")
	if view := c.view(); view.Nodes[0].DamagedLedgers != 1 || metric(c.ctx(), n, "morrow_ledgers_damaged") != 1 {
		t.Errorf("the damage is not shown: %v", view)
	}

	c.must(os.WriteFile(path, sound, 0o600))
	c.must(stock.Match(append(messages, c.take(stock.Topic, stock.Messages-len(messages))...)))
}

func TestALostLedgerBlocksNoSubscriptionThatHasAckedAllOfIt(t *testing.T) {
	c := newTrial(t, 1)
	n := c.Leader()
	c.subscribeAll("orders", 2, "default", "behind")
	c.store(n, "orders", 3, 10)
	c.ack("orders", c.take("orders", 2))
	c.forgetSeals(n)
	c.Stop(n)
	c.must(os.WriteFile(n.Ledgers()[0], nil, 0o600))

	c.Start(n)
	polled, err := c.api().Poll(c.ctx(), &morrowv1.PollRequest{Topic: "orders"})
	if len(polled.GetMessages()) != 1 {
		t.Errorf("the message after the lost ones did not come: %v, %v", polled, err)
	}
	_, err = n.GRPC().Poll(c.ctx(), &morrowv1.PollRequest{Topic: "orders", Subscription: "behind"})
	c.expectRefusal(err, morrowv1.Reason_REASON_LEDGER_DAMAGED)
}

// The leader's probes still get their answers, so the followers keep their buckets.
func TestHostsThatCannotReachTheLeadersActorsHoldUpNoDelivery(t *testing.T) {
	c := newTrial(t, 3)
	stock, leader := c.stock(420), c.Leader()
	for _, n := range c.Nodes() {
		if n != leader {
			c.SetFaults(n, testcluster.Faults{Cut: []*testcluster.Node{leader}})
		}
	}
	c.must(stock.Match(c.take(stock.Topic, stock.Messages)))
	c.waitForLog(leader, "gives no pieces")
}
