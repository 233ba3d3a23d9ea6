package workload

import (
	"context"
	"errors"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/morrow/morrow/integration/rig/history"
	"github.com/morrow/morrow/integration/rig/testcluster"
	"github.com/morrow/morrow/internal/api"
	"github.com/morrow/morrow/internal/core/refusal"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

const longestLease = 1700 * time.Millisecond // long enough to outlast a failover

// fate is one way to deal with a message that a poll gave.
type fate struct {
	weight int
	// settle completes a call that lists the deliveries, and makes it. If it is nil, their leases run out.
	settle func(*client, context.Context, *history.Call)
}

func mostlyAcked() []fate { return []fate{{22, ack}, {1, nack}, {1, release}, {1, nil}} }

func (c *client) draw(fates []fate) (index int) {
	total := 0
	for i, f := range fates {
		if total += f.weight; c.rand.IntN(total) < f.weight {
			index = i
		}
	}
	return index
}

// consumer polls, and deals with what it gets. Once the producers have stopped, it acks everything.
func consumer(topic string, s history.Subscription, fates []fate) round {
	return func(c *client, ctx context.Context) {
		most := 1 << c.rand.IntN(7)
		messages, _ := c.poll(ctx, topic, s.Name, most, nil)
		if len(messages) > 0 && c.format2.Load() && c.oneIn(4) {
			messages = c.ackWithPoll(ctx, &history.Call{Topic: topic, Subscription: s.Name, Messages: settling(messages...)}, most)
		}
		fates := fates
		if c.draining.Load() {
			fates = []fate{{1, ack}}
		}
		dealt := make([][]history.Message, len(fates))
		for _, m := range messages {
			i := c.draw(fates)
			dealt[i] = append(dealt[i], settling(m)...)
		}
		for i, f := range fates {
			if len(dealt[i]) > 0 && f.settle != nil {
				f.settle(c, ctx, &history.Call{Topic: topic, Subscription: s.Name, Messages: dealt[i]})
			}
		}
		if caughtUp := len(messages) > 0 && len(messages) < most; s.OneAtATime() && caughtUp && !c.draining.Load() && c.oneIn(3) {
			time.Sleep(c.upTo(longestLease)) // so that another takes over, or nearly does
		}
	}
}

// settling keeps of deliveries what an Ack or Nack names.
func settling(deliveries ...history.Message) (named []history.Message) {
	for _, m := range deliveries {
		named = append(named, history.Message{Name: m.Name, Key: m.Key, Receipt: m.Receipt})
	}
	return named
}

// poll acks some receipts first. It returns the reply to those, or nil if there was none.
func (c *client) poll(ctx context.Context, topic, subscription string, most int, acks []string) ([]history.Message, *morrowv1.PollResponse) {
	const shortestLease = 200 * time.Millisecond
	call := &history.Call{
		Kind: history.Poll, Topic: topic, Subscription: subscription, Consumer: c.name, Span: shortestLease + c.upTo(longestLease-shortestLease),
	}
	request := &morrowv1.PollRequest{
		Topic: topic, Subscription: subscription, Consumer: c.name, Max: int32(most), Ack: acks,
		Wait: durationpb.New(c.upTo(300 * time.Millisecond)), Lease: durationpb.New(call.Span),
	}
	var response *morrowv1.PollResponse
	c.record(ctx, call, false, func(ctx context.Context, client testcluster.Client) (err error) {
		response, err = client.Poll(ctx, request)
		if call.Busy = refusal.Reason(err) == morrowv1.Reason_REASON_CONSUMER_BUSY; call.Busy {
			return nil
		}
		for _, m := range response.GetMessages() {
			seen := c.identify(topic, m)
			seen.LeaseEnd, seen.Receipt, seen.Attempt = nanos(m.LeaseExpiresAt), m.Receipt, int(m.Attempt)
			seen.Group, seen.Record, seen.Lease = api.DeliveryOf(m.Receipt)
			call.Messages = append(call.Messages, seen)
		}
		return err
	})
	return call.Messages, response
}

func ack(c *client, ctx context.Context, call *history.Call) {
	call.Kind = history.Ack
	c.record(ctx, call, true, func(ctx context.Context, client testcluster.Client) error { return tryAck(ctx, client, call) })
}

func tryAck(ctx context.Context, client testcluster.Client, call *history.Call) error {
	response, err := client.Ack(ctx, &morrowv1.AckRequest{Topic: call.Topic, Subscription: call.Subscription, Receipts: receiptsOf(call)})
	markLost(call, response.GetLost())
	return err
}

// ackWithPoll returns what the poll gave. However that fails, it may have acked, and a repeat is a plain Ack.
func (c *client) ackWithPoll(ctx context.Context, call *history.Call, most int) (next []history.Message) {
	call.Kind, call.WithPoll = history.Ack, true
	c.record(ctx, call, true, func(ctx context.Context, client testcluster.Client) error {
		if call.Tries > 1 {
			return tryAck(ctx, client, call)
		}
		var response *morrowv1.PollResponse
		if next, response = c.poll(ctx, call.Topic, call.Subscription, most, receiptsOf(call)); response == nil {
			return errors.New("its poll failed")
		}
		markLost(call, response.Lost)
		return nil
	})
	return next
}

func nack(c *client, ctx context.Context, call *history.Call) {
	call.Kind, call.Span = history.Nack, c.upTo(500*time.Millisecond)
	c.giveBack(ctx, call, &morrowv1.NackRequest{Delay: durationpb.New(call.Span)})
}

func snooze(c *client, ctx context.Context, call *history.Call) {
	call.Kind, call.Snooze, call.Span = history.Nack, true, 10*time.Millisecond+c.upTo(400*time.Millisecond)
	c.giveBack(ctx, call, &morrowv1.NackRequest{Release: true, Delay: durationpb.New(call.Span)})
}

func release(c *client, ctx context.Context, call *history.Call) {
	call.Kind = history.Release
	c.giveBack(ctx, call, &morrowv1.NackRequest{Release: true})
}

// giveBack tries once, since a repeated Nack would list as lost what its first try gave back.
func (c *client) giveBack(ctx context.Context, call *history.Call, request *morrowv1.NackRequest) {
	request.Topic, request.Subscription, request.Receipts = call.Topic, call.Subscription, receiptsOf(call)
	c.record(ctx, call, false, func(ctx context.Context, client testcluster.Client) error {
		response, err := client.Nack(ctx, request)
		markLost(call, response.GetLost())
		return err
	})
}

func receiptsOf(call *history.Call) (receipts []string) {
	for _, m := range call.Messages {
		receipts = append(receipts, m.Receipt)
	}
	return receipts
}

func markLost(call *history.Call, lost []string) {
	for i, m := range call.Messages {
		if slices.Contains(lost, m.Receipt) {
			call.Messages[i].Result = history.Lost
		}
	}
}
