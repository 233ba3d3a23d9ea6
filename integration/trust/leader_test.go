package trust

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/morrow/morrow/integration/rig/testcluster"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

func TestAFrozenLeaderThatWakesHandsOutNothingThatWasAckedMeanwhile(t *testing.T) {
	c := newTrial(t, 3)
	stock, frozen := c.stock(70), c.Leader()
	// The leader has the first messages in memory, under leases that run out while it sleeps.
	_, err := frozen.GRPC().Poll(c.ctx(), &morrowv1.PollRequest{Topic: stock.Topic, Max: 30, Lease: durationpb.New(100 * time.Millisecond)})
	c.must(err)
	frozen.Pause()
	c.ack(stock.Topic, c.take(stock.Topic, stock.Messages))

	// Cut off, it cannot learn that it was deposed before it takes the calls.
	c.Partition(frozen)
	var calls sync.WaitGroup
	ctx := c.ctx()
	for i := range 8 {
		calls.Go(func() {
			if polled, _ := frozen.GRPC().Poll(ctx, &morrowv1.PollRequest{Topic: stock.Topic}); polled != nil {
				t.Errorf("a poll was answered: %v", polled)
			}
		})
		calls.Go(func() {
			if got, _ := frozen.GRPC().Get(ctx, &morrowv1.GetRequest{Topic: stock.Topic, Key: stock.Key(9 * i)}); got != nil {
				t.Errorf("a read was answered: %v", got)
			}
		})
	}
	frozen.Resume()
	calls.Wait()
	c.Heal()
	c.Eventually(func(ctx context.Context) error {
		polled, err := frozen.GRPC().Poll(ctx, &morrowv1.PollRequest{Topic: stock.Topic})
		if len(polled.GetMessages()) > 0 {
			t.Errorf("acked messages came back: %v", polled)
		}
		return err
	})
}

func TestALeaderThatWasCutOffUnderLoadLeadsAgainWithNoGhostAndNoLoss(t *testing.T) {
	c := newTrial(t, 3)
	stock, load, former := c.stock(70), c.startLoad(), c.Leader()
	c.Partition(former)
	// Enough to seal buckets, had they been committed.
	ghosts := &morrowv1.ScheduleRequest{Topic: stock.Topic}
	for i := range 100 {
		ghosts.Messages = append(ghosts.Messages, &morrowv1.NewMessage{Key: fmt.Sprint("ghost-", i)})
	}
	if _, err := former.GRPC().Schedule(c.ctx(), ghosts); err == nil {
		t.Fatal("a leader with no majority stored messages")
	}
	c.waitForLeader(func(n *testcluster.Node) bool { return n != former })
	load.goOn()
	c.Heal()
	c.WaitWhole()
	for _, n := range c.Others(former) {
		c.drain(n, false)
	}
	c.waitForLeader(func(n *testcluster.Node) bool { return n == former })
	load.finish()
	c.must(stock.Verify(c.ctx(), former.GRPC()))
}

func TestAClockThatStepsByAnHourCausesNoFloodAndNoStall(t *testing.T) {
	c := newTrial(t, 3)
	const topic = "clocks"
	schedule := func(key string, due time.Time) {
		t.Helper()
		c.Eventually(func(ctx context.Context) error {
			_, err := c.api().Schedule(ctx, &morrowv1.ScheduleRequest{
				Topic: topic, RequestId: key, Messages: []*morrowv1.NewMessage{{Key: key, DeliverAt: timestamppb.New(due)}},
			})
			return err
		})
	}
	schedule("in half an hour", time.Now().Add(30*time.Minute))
	expectOnlyWhatIsDue := func(key string) {
		t.Helper()
		schedule(key, time.Now())
		c.Eventually(func(ctx context.Context) error {
			polled, err := c.api().Poll(ctx, &morrowv1.PollRequest{Topic: topic, Wait: durationpb.New(200 * time.Millisecond), Lease: durationpb.New(time.Second)})
			if len(polled.GetMessages()) == 0 {
				return fmt.Errorf("%q has not come (%w)", key, err)
			}
			if len(polled.Messages) != 1 || polled.Messages[0].Key != key {
				t.Fatalf("in place of %q came %v", key, polled)
			}
			c.ack(topic, polled.Messages)
			return nil
		})
	}

	for _, step := range []time.Duration{time.Hour, -time.Hour} {
		stepped := c.Leader()
		c.SetFaults(stepped, testcluster.Faults{ClockOffset: step})
		expectOnlyWhatIsDue(fmt.Sprint("after a step of ", step))
		c.waitForLeader(func(n *testcluster.Node) bool { return n != stepped })
		c.SetFaults(stepped, testcluster.Faults{})
		c.WaitWhole()
	}

	// Only the node with the wrong time has the whole log, so only it can win the election.
	leader := c.Leader()
	skewed, behind := c.Others(leader)[0], c.Others(leader)[1]
	c.SetFaults(skewed, testcluster.Faults{ClockOffset: time.Hour})
	c.Partition(behind)
	expectOnlyWhatIsDue("before the failover")
	leader.Kill()
	c.Heal()
	expectOnlyWhatIsDue("after the failover")
	c.waitForLog(skewed, "over two seconds off the majority's")
}
