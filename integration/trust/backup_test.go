package trust

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/morrow/morrow/integration/rig/testcluster"
	"github.com/morrow/morrow/integration/rig/workload"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

// startCounting schedules batches that are numbered in turn, through seals and merges, until it is stopped.
func (c trial) startCounting(topic string) (stored *atomic.Int64, stop func()) {
	api, ctx := c.api(), c.ctx()
	_, err := api.PutTopic(ctx, &morrowv1.PutTopicRequest{Topic: topic, Config: workload.SmallBuckets()})
	c.must(err)
	stored = new(atomic.Int64)
	var stopping atomic.Bool
	ended := make(chan error, 1)
	go func() {
		var err error
		for err == nil && !stopping.Load() {
			request := &morrowv1.ScheduleRequest{Topic: topic}
			for i := range int64(countingBatch) {
				request.Messages = append(request.Messages, &morrowv1.NewMessage{Key: fmt.Sprint(stored.Load() + i)})
			}
			if _, err = api.Schedule(ctx, request); err == nil {
				stored.Add(countingBatch)
			}
		}
		ended <- err
	}()
	c.Eventually(func(context.Context) error {
		if stored.Load() < 300 {
			return fmt.Errorf("%d messages are stored", stored.Load())
		}
		return nil
	})
	return stored, func() {
		stopping.Store(true)
		c.must(<-ended)
	}
}

const countingBatch = 7

// describe leaves out what belongs to the cluster, and not to the topic.
func (c trial) describe(name string) *morrowv1.GetTopicResponse {
	c.t.Helper()
	topic, err := c.api().GetTopic(c.ctx(), &morrowv1.GetTopicRequest{Topic: name})
	c.must(err)
	topic.LoadedMessages, topic.Incarnation = 0, ""
	for _, bucket := range topic.Buckets {
		bucket.Node = ""
	}
	return topic
}

func (c trial) backup(from *testcluster.Node) []byte {
	c.t.Helper()
	backup, err := from.Backup(c.ctx())
	c.must(err)
	return backup
}

// restore starts a new cluster of one node.
func (c trial) restore(backup []byte) trial {
	c.t.Helper()
	restored, file := trial{testcluster.NewStopped(c.t, testcluster.Options{}), c.t}, filepath.Join(c.t.TempDir(), "backup")
	c.must(os.WriteFile(file, backup, 0o600))
	c.must(restored.Nodes()[0].Offline(c.ctx(), "restore", file))
	restored.Start(restored.Nodes()...)
	return restored
}

func TestABackupUnderLoadRestoresTheSameMessagesKeysSubscriptionsAndSettings(t *testing.T) {
	c := newTrial(t, 3)
	stock := c.stock(140)
	for name, config := range map[string]*morrowv1.SubscriptionConfig{
		"default": {MaxAttempts: proto.Int32(3)},
		"audit":   {Type: morrowv1.SubscriptionType_SUBSCRIPTION_TYPE_KEY_SHARED.Enum(), Lease: durationpb.New(time.Minute)},
	} {
		_, err := c.api().PutSubscription(c.ctx(), &morrowv1.PutSubscriptionRequest{Topic: stock.Topic, Subscription: name, Config: config})
		c.must(err)
	}
	taken := c.take(stock.Topic, 30)
	c.ack(stock.Topic, taken[:10])
	want := c.describe(stock.Topic)

	stored, stop := c.startCounting("count")
	before := stored.Load()
	backup := c.backup(c.Follower())
	stop()

	restored := trial{testcluster.NewStopped(t, testcluster.Options{}), t}
	n, file := restored.Nodes()[0], filepath.Join(t.TempDir(), "backup")
	flipped := slices.Clone(backup)
	flipped[len(flipped)*3/4]++
	for _, bad := range [][]byte{backup[:len(backup)-1], flipped} {
		c.must(os.WriteFile(file, bad, 0o600))
		err := n.Offline(c.ctx(), "restore", file)
		if _, missing := os.Stat(n.Dir); err == nil || !errors.Is(missing, fs.ErrNotExist) {
			t.Fatalf("a bad backup got %v, and its folder %v", err, missing)
		}
	}
	c.must(os.WriteFile(file, backup, 0o600))
	c.must(n.Offline(c.ctx(), "restore", file))
	restored.Start(n)

	if got := restored.describe(stock.Topic); !proto.Equal(got, want) {
		t.Errorf("restored %v\nfrom %v", got, want)
	}
	again, err := n.GRPC().Schedule(c.ctx(), &morrowv1.ScheduleRequest{Topic: stock.Topic, Messages: []*morrowv1.NewMessage{{Key: stock.Key(99)}}})
	if c.must(err); again.Results[0].Outcome != morrowv1.ScheduleOutcome_SCHEDULE_OUTCOME_DUPLICATE {
		t.Errorf("a key was forgotten: %v", again)
	}
	c.must(stock.Match(append(taken, restored.take(stock.Topic, 110)...)))

	held := restored.describe("count").Held
	if held < before || held > stored.Load() || held%countingBatch != 0 {
		t.Fatalf("%d messages were restored, of %d before the backup and %d after it", held, before, stored.Load())
	}
	for i, m := range restored.take("count", int(held)) {
		if m.Key != fmt.Sprint(i) {
			t.Fatalf("message %d is %v", i, m)
		}
	}
}

func TestNoIDOrReceiptFromAfterABackupNamesAMessageOfARestoredCluster(t *testing.T) {
	const topic = "orders"
	c := newTrial(t, 1)
	leaseNew := func(c trial) *morrowv1.Message {
		_, err := c.api().Schedule(c.ctx(), &morrowv1.ScheduleRequest{Topic: topic, Messages: []*morrowv1.NewMessage{{}}})
		c.must(err)
		return c.take(topic, 1)[0]
	}
	c.ack(topic, []*morrowv1.Message{leaseNew(c)})
	backup := c.backup(c.Leader())

	foreign := []*morrowv1.Message{leaseNew(c)}
	for range 2 {
		restored := c.restore(backup)
		own := leaseNew(restored)
		for _, m := range foreign {
			acked, err := restored.api().Ack(c.ctx(), &morrowv1.AckRequest{Topic: topic, Receipts: []string{m.Receipt}})
			if c.must(err); len(acked.Lost) != 1 || m.Id == own.Id || restored.describe(topic).Held != 1 {
				t.Fatalf("%v of another cluster stands for %v", m, own)
			}
		}
		foreign = append(foreign, own)
	}
}

func TestASurvivorBecomesAWholeClusterAfterAMajorityIsLost(t *testing.T) {
	c := newTrial(t, 3)
	stock, survivor, former := c.stock(140), c.Leader(), c.view().ClusterId
	taken := c.take(stock.Topic, 40)
	c.ack(stock.Topic, taken)
	for _, n := range c.Others(survivor) {
		c.Wipe(n)
	}
	c.Stop(survivor)
	c.must(survivor.Offline(c.ctx(), "recover", "--force"))
	c.Start(c.Nodes()...)
	c.WaitWhole()
	if view := c.view(); view.ClusterId == former || len(view.Nodes) != 3 {
		t.Fatalf("cluster %s has become %v", former, view)
	}
	c.Wipe(survivor)
	if held := c.describe(stock.Topic).Held; held != 100 {
		t.Errorf("%d messages are held", held)
	}
	c.must(stock.Match(append(taken, c.take(stock.Topic, 100)...)))

	fresh, err := c.api().Schedule(c.ctx(), &morrowv1.ScheduleRequest{Topic: stock.Topic, Messages: []*morrowv1.NewMessage{{}}})
	c.must(err)
	var ledger, entry int64
	if _, err := fmt.Sscanf(fresh.Results[0].Id, "%d:%d", &ledger, &entry); err != nil || ledger < 1e12 || entry != 0 {
		t.Errorf("the id %s may be one that the lost nodes gave out", fresh.Results[0].Id)
	}
}
