package workload

import (
	"context"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/morrow/morrow/integration/rig/history"
	"github.com/morrow/morrow/integration/rig/testcluster"
	"github.com/morrow/morrow/internal/api"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

// consume polls once. It acks most of what it gets, nacks or releases some, and lets a few
// leases run out. Some leases are long enough to outlast a failover.
func (c *client) consume(ctx context.Context, topic, subscription string) {
	poll := &history.Call{Kind: history.Poll, Topic: topic, Subscription: subscription, Span: 200*time.Millisecond + c.upTo(1500*time.Millisecond)}
	request := &morrowv1.PollRequest{
		Topic: topic, Subscription: subscription, Max: 1 << c.rand.IntN(7),
		Wait: durationpb.New(c.upTo(300 * time.Millisecond)), Lease: durationpb.New(poll.Span),
	}
	c.record(ctx, poll, false, func(ctx context.Context, client testcluster.Client) error {
		response, err := client.Poll(ctx, request)
		for _, m := range response.GetMessages() {
			poll.Messages = append(poll.Messages, history.Message{
				Name: nameIn(m.Payload), Key: m.Key, ID: m.Id, Due: nanos(m.DeliverAt), LeaseEnd: nanos(m.LeaseExpiresAt),
				Receipt: m.Receipt, Attempt: int(m.Attempt), Lease: api.DeliveryNumber(m.Receipt),
			})
		}
		return err
	})

	fates := map[history.Kind][]history.Message{}
	for _, m := range poll.Messages {
		fate := history.Ack
		switch c.rand.IntN(25) {
		case 0:
			continue
		case 1:
			fate = history.Nack
		case 2:
			fate = history.Release
		}
		fates[fate] = append(fates[fate], history.Message{Name: m.Name, Key: m.Key, Receipt: m.Receipt})
	}
	for _, kind := range []history.Kind{history.Ack, history.Nack, history.Release} {
		if len(fates[kind]) > 0 {
			c.settle(ctx, &history.Call{Kind: kind, Topic: topic, Subscription: subscription, Messages: fates[kind]})
		}
	}
}

func (c *client) settle(ctx context.Context, call *history.Call) {
	request := &morrowv1.NackRequest{Topic: call.Topic, Subscription: call.Subscription, Release: call.Kind == history.Release}
	if call.Kind == history.Nack {
		call.Span = c.upTo(500 * time.Millisecond)
		request.Delay = durationpb.New(call.Span)
	}
	for _, m := range call.Messages {
		request.Receipts = append(request.Receipts, m.Receipt)
	}
	// A repeated Nack would list as lost what its first try gave back.
	c.record(ctx, call, call.Kind == history.Ack, func(ctx context.Context, client testcluster.Client) (err error) {
		var response interface{ GetLost() []string }
		if call.Kind == history.Ack {
			response, err = client.Ack(ctx, &morrowv1.AckRequest{Topic: call.Topic, Subscription: call.Subscription, Receipts: request.Receipts})
		} else {
			response, err = client.Nack(ctx, request)
		}
		for i, m := range call.Messages {
			if slices.Contains(response.GetLost(), m.Receipt) {
				call.Messages[i].Result = history.Lost
			}
		}
		return err
	})
}
