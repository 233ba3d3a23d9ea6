package cold

import (
	"context"
	"fmt"
	"slices"
	"testing"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/morrow/morrow/integration/rig/testcluster"
	"github.com/morrow/morrow/integration/rig/teststore"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

func TestEveryCallWorksOnColdMessages(t *testing.T) {
	c := newTrial(t, 1)
	cold, api := c.scheduleCold(), c.api()
	for _, b := range cold.Buckets {
		if b.SizeBytes > payloadBytes/10 || cold.ColdBytes < 30*(payloadBytes-20) {
			t.Fatalf("the payloads have not left the disk: %v", cold)
		}
	}
	c.configure(&morrowv1.TopicConfig{MaxNumBuckets: new(int32(2))})
	c.waitForTopic(func(t *morrowv1.GetTopicResponse) bool { return len(t.Buckets) == 2 && t.ColdBytes == cold.ColdBytes })
	c.peek(span(0, 30))
	got, err := c.get(4)
	c.must(err)
	byID, err := api.Get(c.ctx(), &morrowv1.GetRequest{Topic: topic, Id: got.Message.Id})
	c.must(err)
	tagged, err := api.Peek(c.ctx(), &morrowv1.PeekRequest{Topic: topic, Tag: "tag-4"})
	c.must(err)
	c.match(append(tagged.Messages, got.Message, byID.Message), []int{4, 14, 24, 4, 4})

	// All of this needs no payload.
	c.store.SetFault(down)
	_, err = api.Cancel(c.ctx(), &morrowv1.CancelRequest{Topic: topic, Keys: []string{key(1)}})
	c.must(err)
	_, err = api.CancelByTag(c.ctx(), &morrowv1.CancelByTagRequest{Topic: topic, Tag: "tag-2"})
	c.must(err)
	_, err = api.Schedule(c.ctx(), &morrowv1.ScheduleRequest{Topic: topic, OnConflict: morrowv1.OnConflict_ON_CONFLICT_REPLACE, Messages: []*morrowv1.NewMessage{
		{Key: key(3), Payload: payload(key(3)), Properties: map[string]string{"of": key(3)}},
	}})
	c.must(err)
	c.consume([]int{3})
	c.waitForTopic(func(t *morrowv1.GetTopicResponse) bool { return t.Held == 26 && t.Subscriptions[0].OldestDueAt != nil })

	_, err = c.get(4)
	c.expectRefusal(err, morrowv1.Reason_REASON_STORE_UNAVAILABLE)
	sooner := &morrowv1.RescheduleRequest{Topic: topic, Key: key(20), Delay: durationpb.New(0)}
	_, err = api.Reschedule(c.ctx(), sooner)
	c.expectRefusal(err, morrowv1.Reason_REASON_STORE_UNAVAILABLE)
	c.store.SetFault(teststore.Fault{})
	_, err = api.Reschedule(c.ctx(), sooner)
	c.must(err)
	c.consume([]int{20})

	c.moveTo(firstDay + 4)
	c.consume([]int{0})
	polled, err := api.Poll(c.ctx(), &morrowv1.PollRequest{Topic: topic})
	c.must(err)
	c.match(polled.Messages, []int{4})
	_, err = api.Nack(c.ctx(), &morrowv1.NackRequest{Topic: topic, Receipts: []string{polled.Messages[0].Receipt}, Delay: durationpb.New(0)})
	c.must(err)
	c.consume([]int{4})

	c.moveTo(firstDay + 30)
	c.consume(slices.DeleteFunc(span(5, 30), func(n int) bool { return n%10 == 2 || n == 20 }))
	c.waitForObjects(0)
	c.waitForMetric(c.Leader(), "morrow_cold_fetched_bytes", is(0))
}

func TestOldHistoryGoesColdAndCanBeReadAndReplayed(t *testing.T) {
	c := newTrial(t, 1)
	c.configure(&morrowv1.TopicConfig{Retention: durationpb.New(100 * day)})
	c.moveTo(firstDay + 30)
	c.schedule()
	c.consume(span(0, 30))
	if got := c.waitForTopic(func(t *morrowv1.GetTopicResponse) bool { return t.Retained == messages }); got.ColdBytes != 0 {
		t.Fatalf("young history is cold: %v", got)
	}
	c.moveTo(firstDay + 33)
	c.waitForTopic(func(t *morrowv1.GetTopicResponse) bool { return t.ColdBytes > 30*(payloadBytes-20) })
	c.waitForMetric(c.Leader(), "morrow_history_bytes{.*}", func(bytes float64) bool { return bytes < payloadBytes })

	history, err := c.api().History(c.ctx(), &morrowv1.HistoryRequest{Topic: topic})
	c.must(err)
	var retained []*morrowv1.Message
	for _, entry := range history.Entries {
		retained = append(retained, entry.Message)
	}
	c.match(retained, span(0, 30))
	_, err = c.api().Replay(c.ctx(), &morrowv1.ReplayRequest{Topic: topic, Ids: []string{retained[7].Id, retained[20].Id}})
	c.must(err)
	c.consume([]int{7, 20})

	c.moveTo(firstDay + 200)
	c.waitForObjects(0)
}

func TestAMostlyCancelledObjectIsReplacedByASmallerOne(t *testing.T) {
	c := newTrial(t, 1)
	c.scheduleCold()
	cancel := &morrowv1.CancelRequest{Topic: topic}
	for _, n := range span(0, 26) {
		cancel.Keys = append(cancel.Keys, key(n))
	}
	_, err := c.api().Cancel(c.ctx(), cancel)
	c.must(err)
	c.waitForTopic(func(t *morrowv1.GetTopicResponse) bool {
		return t.ColdBytes > 2.5*payloadBytes && t.ColdBytes < 4*payloadBytes
	})
	c.waitForObjects(3)
	c.peek(span(27, 30))
}

func TestOffloadingNeedsAStore(t *testing.T) {
	t.Parallel()
	c := trial{Test: testcluster.New(t, testcluster.Options{}), t: t}
	c.Eventually(func(ctx context.Context) error {
		_, err := c.api().PutTopic(ctx, &morrowv1.PutTopicRequest{Topic: topic, Config: &morrowv1.TopicConfig{OffloadBeyond: durationpb.New(day)}})
		if want := "failed_precondition: config.offloadBeyond: needs --object-store on every node"; fmt.Sprint(err) != want {
			return fmt.Errorf("got %w", err)
		}
		return nil
	})
}
