package workload

import (
	"context"
	"fmt"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/morrow/morrow/integration/rig/testcluster"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

// Stock is a backlog that lies still in several buckets. Its messages are due a
// millisecond apart, in an order that goes to and fro between the buckets.
type Stock struct {
	Topic    string
	Messages int
	FirstDue time.Time
}

// Key names the message at a place in the due order.
func (s Stock) Key(place int) string { return fmt.Sprint(s.Topic, "-", place) }

// Put creates the topic with a bucket for every 20 messages, and returns once their files are written.
func (s Stock) Put(ctx context.Context, api testcluster.Client) error {
	config := SmallBuckets()
	*config.MaxNumBuckets = -1
	request := &morrowv1.ScheduleRequest{Topic: s.Topic, RequestId: "stock"}
	const stride = 7
	for first := range stride {
		for place := first; place < s.Messages; place += stride {
			due := timestamppb.New(s.FirstDue.Add(time.Duration(place) * time.Millisecond))
			request.Messages = append(request.Messages, &morrowv1.NewMessage{Key: s.Key(place), Payload: payloadOf(s.Key(place)), DeliverAt: due})
		}
	}
	return testcluster.Until(ctx, func(ctx context.Context) error {
		topic, err := api.PutTopic(ctx, &morrowv1.PutTopicRequest{Topic: s.Topic, Config: config})
		if err != nil {
			return err
		}
		if _, err := api.Schedule(ctx, request); err != nil {
			return err
		}
		written := len(topic.Buckets) > 0
		for _, bucket := range topic.Buckets {
			written = written && bucket.SizeBytes > 0
		}
		if !written {
			return fmt.Errorf("the buckets of %s are not yet written", s.Topic)
		}
		return nil
	})
}

// Match requires the messages to be the whole stock, in order.
func (s Stock) Match(messages []*morrowv1.Message) error {
	for place, m := range messages {
		if m.Key != s.Key(place) || nameIn(m.Payload) != m.Key {
			return fmt.Errorf("in the place of %s is %v", s.Key(place), m)
		}
	}
	if len(messages) != s.Messages {
		return fmt.Errorf("%s has %d of its %d messages", s.Topic, len(messages), s.Messages)
	}
	return nil
}

// Verify reads the stock, and takes no lease.
func (s Stock) Verify(ctx context.Context, api testcluster.Client) error {
	var page *morrowv1.PeekResponse
	err := testcluster.Until(ctx, func(ctx context.Context) (err error) {
		page, err = api.Peek(ctx, &morrowv1.PeekRequest{Topic: s.Topic, PageSize: int32(s.Messages + 1)})
		return err
	})
	if err != nil {
		return err
	}
	return s.Match(page.Messages)
}
