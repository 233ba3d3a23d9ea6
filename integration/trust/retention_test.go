package trust

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/morrow/morrow/integration/rig/testcluster"
	"github.com/morrow/morrow/integration/rig/workload"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

// retain makes a topic with small buckets and a retention.
func (c trial) retain(topic string, span time.Duration) {
	c.t.Helper()
	config := workload.SmallBuckets()
	config.Retention = durationpb.New(span)
	_, err := c.api().PutTopic(c.ctx(), &morrowv1.PutTopicRequest{Topic: topic, Config: config})
	c.must(err)
}

// history joins all pages.
func (c trial) history(request *morrowv1.HistoryRequest) *morrowv1.HistoryResponse {
	c.t.Helper()
	for all := new(morrowv1.HistoryResponse); ; {
		page, err := c.api().History(c.ctx(), request)
		c.must(err)
		if all.Entries, request.PageToken = append(all.Entries, page.Entries...), page.NextPageToken; page.NextPageToken == "" {
			return all
		}
	}
}

// The node has its usual flags, so no snapshot comes for the length of its log.
func TestTheDiskComesBackAsRetentionEnds(t *testing.T) {
	const topic, wave, size = "reminders", 400, 2 << 10
	t.Parallel()
	c := trial{testcluster.New(t, testcluster.Options{}), t}
	n := c.Leader()
	c.retain(topic, 24*time.Hour)
	finish := func(count int) {
		messages := make([]*morrowv1.NewMessage, count)
		for i := range messages {
			messages[i] = &morrowv1.NewMessage{Payload: make([]byte, size)}
			rand.Read(messages[i].Payload)
		}
		c.schedule(topic, messages...)
		c.ack(topic, c.take(topic, count))
	}
	// A bucket's worth may lie in memory, and a file is rewritten only once over half of it is dead.
	await := func(retained int64) {
		t.Helper()
		c.Eventually(func(context.Context) error {
			_, bytes, err := ledgerSizes(n)
			if got := c.describe(topic).Retained; err != nil || got != retained || bytes < retained*size/2 || bytes > retained*size*5/2 {
				return fmt.Errorf("want %d messages, and %d are retained in %d bytes (%w)", retained, got, bytes, err)
			}
			return nil
		})
		if entries := len(c.history(&morrowv1.HistoryRequest{Topic: topic}).Entries); int64(entries) != retained {
			t.Fatalf("%d messages have %d entries", retained, entries)
		}
	}
	finish(4 * wave)
	c.SetFaults(n, testcluster.Faults{ClockOffset: 12 * time.Hour})
	finish(wave)
	await(5 * wave)
	c.SetFaults(n, testcluster.Faults{ClockOffset: 25 * time.Hour})
	await(wave)
	c.SetFaults(n, testcluster.Faults{ClockOffset: 37 * time.Hour})
	await(0)
}

func TestALeaderWhoseClockStepsPastTheRetentionHidesNoHistory(t *testing.T) {
	const topic = "reminders"
	c := newTrial(t, 3)
	c.retain(topic, 30*time.Minute)
	c.schedule(topic, &morrowv1.NewMessage{})
	c.ack(topic, c.take(topic, 1))
	stepped, ctx := c.Leader(), c.ctx()
	var (
		readers    sync.WaitGroup
		handedOver atomic.Bool
	)
	defer readers.Wait()
	defer handedOver.Store(true)
	for range 2 {
		readers.Go(func() {
			for !handedOver.Load() {
				if page, err := stepped.GRPC().History(ctx, &morrowv1.HistoryRequest{Topic: topic}); err == nil && len(page.Entries) != 1 {
					t.Errorf("the history has %d entries", len(page.Entries))
					return
				}
			}
		})
	}
	c.SetFaults(stepped, testcluster.Faults{ClockOffset: time.Hour})
	c.waitForLeader(func(n *testcluster.Node) bool { return n != stepped })
	if page := c.history(&morrowv1.HistoryRequest{Topic: topic}); len(page.Entries) != 1 {
		t.Errorf("the next leader has %v", page)
	}
}

func TestABackupRestoresSeriesTagsAndHistoryWhole(t *testing.T) {
	const topic, count = "reminders", 150
	c := newTrial(t, 1)
	c.retain(topic, time.Hour)
	start := time.Now().Add(-90 * time.Minute).Truncate(time.Second)
	messages := []*morrowv1.NewMessage{hourly("series", start.Add(-time.Hour))}
	for i := range count {
		messages = append(messages, &morrowv1.NewMessage{
			Key: fmt.Sprint(i), Payload: fmt.Append(nil, "reminder ", i), Tags: []string{fmt.Sprint("customer-", i%5)},
			DeliverAt: timestamppb.New(start.Add(time.Duration(i+1) * time.Second)),
		})
	}
	c.schedule(topic, messages...)
	// Two occurrences and 80 others go out. One dies, one is snoozed, the rest are acked, and a customer leaves.
	taken := slices.Concat(c.take(topic, 1), c.take(topic, 1), c.take(topic, 80))
	for i, nack := range []*morrowv1.NackRequest{{DeadLetter: true}, {Release: true, Delay: durationpb.New(time.Hour)}} {
		nack.Topic, nack.Receipts = topic, []string{taken[80+i].Receipt}
		_, err := c.api().Nack(c.ctx(), nack)
		c.must(err)
	}
	c.ack(topic, taken[:80])
	_, err := c.api().CancelByTag(c.ctx(), &morrowv1.CancelByTagRequest{Topic: topic, Tag: "customer-0"})
	c.must(err)

	restored := c.restore(c.backup(c.Leader()))
	for tag, want := range map[string][2]int{"": {81 + 14, 1 + 1 + 56}, "series": {2, 1}, "customer-0": {30, 0}, "customer-4": {15, 15}} {
		var histories, backlogs [2]proto.Message
		for i, from := range []trial{c, restored} {
			history := from.history(&morrowv1.HistoryRequest{Topic: topic, Tag: tag})
			backlog, err := from.api().Peek(c.ctx(), &morrowv1.PeekRequest{Topic: topic, Tag: tag})
			if c.must(err); [2]int{len(history.Entries), len(backlog.Messages)} != want {
				t.Fatalf("tag %q has %d entries and %d messages, want %v", tag, len(history.Entries), len(backlog.Messages), want)
			}
			histories[i], backlogs[i] = history, backlog
		}
		if !proto.Equal(histories[0], histories[1]) || !proto.Equal(backlogs[0], backlogs[1]) {
			t.Errorf("tag %q had %v %v\nand has %v %v", tag, histories[0], backlogs[0], histories[1], backlogs[1])
		}
	}

	replayed, err := restored.api().Replay(c.ctx(), &morrowv1.ReplayRequest{Topic: topic, From: timestamppb.New(start.Add(-time.Hour))})
	if c.must(err); replayed.Messages != 81 {
		t.Fatalf("%d were replayed, of 81 that were acked or dead", replayed.Messages)
	}
	again := restored.take(topic, 81+56+1)
	for i, m := range taken[:81] {
		if again[i].Id != m.Id || string(again[i].Payload) != string(m.Payload) {
			t.Fatalf("in the place of %v came %v", m, again[i])
		}
	}
	restored.expectOccurrence(again[len(again)-1], 3, start.Add(-time.Hour))
	restored.expectWaiting(topic, "series", 4, start.Add(-time.Hour))
}
