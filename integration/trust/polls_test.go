package trust

import (
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/morrow/morrow/internal/core/refusal"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

// subscribeAll makes a topic whose buckets seal when they hold so many messages, and its subscriptions.
func (c trial) subscribeAll(topic string, perBucket int32, subscriptions ...string) {
	c.t.Helper()
	api := c.api()
	_, err := api.PutTopic(c.ctx(), &morrowv1.PutTopicRequest{
		Topic: topic, Config: &morrowv1.TopicConfig{MinIndexCountPerBucket: &perBucket, MaxEntriesPerLedger: &perBucket},
	})
	c.must(err)
	for _, name := range subscriptions {
		_, err := api.PutSubscription(c.ctx(), &morrowv1.PutSubscriptionRequest{Topic: topic, Subscription: name})
		c.must(err)
	}
}

// The leases outlast the test, so a message whose reply was cut off would never come.
func TestAThousandPollsTakeTurnsForRoomAndNoneLosesItsLeases(t *testing.T) {
	t.Run("from the mutable bucket", func(t *testing.T) { pollLargeMessages(t, false) })
	t.Run("from a ledger", func(t *testing.T) { pollLargeMessages(t, true) })
}

func pollLargeMessages(t *testing.T, sealed bool) {
	const subscriptions, messages, size = 1000, 4, megabyte / 4
	c := newWeighedTrial(t, 1)
	n := c.Leader()
	names := make([]string, subscriptions)
	for i := range names {
		names[i] = fmt.Sprint("s", i)
	}
	c.subscribeAll("large", messages, names...)
	rise := watchMemory(t, n)

	var polls sync.WaitGroup
	for _, name := range names {
		polls.Go(func() {
			for got := 0; got < messages; {
				polled, err := n.GRPC().Poll(t.Context(), &morrowv1.PollRequest{
					Topic: "large", Subscription: name, Wait: durationpb.New(time.Minute), Lease: longLease(),
				})
				if refusal.Reason(err) == morrowv1.Reason_REASON_OVERLOADED {
					continue
				}
				if got += len(polled.GetMessages()); len(polled.GetMessages()) == 0 {
					t.Errorf("%s has got %d messages, and then none: %v", name, got, err)
					return
				}
			}
		})
	}
	message := &morrowv1.NewMessage{Payload: make([]byte, size), Delay: durationpb.New(time.Second)}
	batch := slices.Repeat([]*morrowv1.NewMessage{message}, messages)
	if sealed {
		batch = append(batch, &morrowv1.NewMessage{Delay: durationpb.New(time.Hour)})
	}
	_, err := n.GRPC().Schedule(c.ctx(), &morrowv1.ScheduleRequest{Topic: "large", Messages: batch})
	polls.Wait()
	c.must(err)
	bytes := rise()
	if t.Logf("the node's memory rose by %d MB", bytes/megabyte); bytes > subscriptions*messages*size*3/4 {
		t.Error("that is most of all replies, of which each is copied several times")
	}
}
