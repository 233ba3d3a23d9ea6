package client

import (
	"context"
	"fmt"
	"slices"
	"time"

	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

// maxItems is the API's limit on the messages or receipts in a call.
const maxItems = 10_000

// PollOptions may be nil.
type PollOptions struct {
	// Subscription is `default` if empty.
	Subscription string
	// Max is the most messages to take: up to 10,000, and 100 if 0.
	Max int
	// Wait is how long to wait when nothing is due: up to a minute.
	Wait time.Duration
	// Lease is 100 ms to 12 h, and the subscription's if 0.
	Lease time.Duration
	// Consumer says who is polling. EXCLUSIVE and FAILOVER subscriptions require it.
	Consumer string
}

// Poll leases the messages that are due, the earliest first. Each is the caller's until
// it is acked, nacked or released, or its lease runs out. [Client.Work] does all of that.
func (c *Client) Poll(ctx context.Context, topic string, options *PollOptions) ([]*Message, error) {
	messages, _, err := c.poll(ctx, topic, orZero(options), nil)
	return messages, err
}

// poll first acks messages of the same subscription, and counts those that were lost.
func (c *Client) poll(ctx context.Context, topic string, o PollOptions, acks []*Message) (messages []*Message, lost int, err error) {
	request := &morrowv1.PollRequest{
		Topic: topic, Subscription: o.Subscription, Max: narrow(o.Max),
		Wait: optionalDuration(o.Wait), Lease: optionalDuration(o.Lease), Consumer: o.Consumer,
	}
	for _, m := range acks {
		request.Ack = append(request.Ack, m.receipt)
	}
	response, err := c.queue.Poll(ctx, request)
	if err != nil {
		return nil, 0, err
	}
	return messagesOf(response.Messages, source{topic, o.Subscription}), len(response.Lost), nil
}

// Ack ends the deliveries of messages that were polled from one subscription: they
// never return to it. Those whose delivery was over already, since they were cancelled
// or handed out again, come back in lost.
//
// Concurrent calls with one message each share requests, as those of Schedule do.
func (c *Client) Ack(ctx context.Context, messages ...*Message) (lost []*Message, err error) {
	if len(messages) != 1 {
		return c.settle(ctx, acked, messages)
	}
	return withReceipts(messages, func(from source, receipts []string) ([]string, error) {
		result, err := c.share(ctx, form{source: from, list: receiptList}, item{name: receipts[0]}, func(ctx context.Context) (Result, error) {
			results := make([]Result, 1)
			err := c.ack(ctx, from, receipts, results)
			return results[0], err
		})
		if result.Outcome == NotFound {
			return receipts, nil
		}
		return nil, err
	})
}

// ack gives the outcome NotFound to each receipt that is lost.
func (c *Client) ack(ctx context.Context, from source, receipts []string, into []Result) error {
	response, err := c.queue.Ack(ctx, from.ack(receipts))
	lost := response.GetLost()
	slices.Sort(lost)
	for i, receipt := range receipts {
		if _, found := slices.BinarySearch(lost, receipt); found {
			into[i].Outcome = NotFound
		}
	}
	return err
}

func (from source) ack(receipts []string) *morrowv1.AckRequest {
	return &morrowv1.AckRequest{Topic: from.topic, Subscription: from.subscription, Receipts: receipts}
}

// Nack uses up an attempt. The messages return after the subscription's next retry
// delay, or go to the dead-letter topic after their last attempt, with the text of
// cause as the reason. A cause from [RetryAfter], [Snooze] or [DeadLetter] changes that.
// It may be nil. The messages and lost are as in Ack.
func (c *Client) Nack(ctx context.Context, cause error, messages ...*Message) (lost []*Message, err error) {
	return c.settle(ctx, failed(cause), messages)
}

// Release hands messages out again at once, in their old place and with no attempt
// used. The messages and lost are as in Ack.
func (c *Client) Release(ctx context.Context, messages ...*Message) (lost []*Message, err error) {
	return c.settle(ctx, verdict{release: true}, messages)
}

// Extend makes leases end that long from now, or after the subscription's lease if it
// is 0. The messages and lost are as in Ack.
func (c *Client) Extend(ctx context.Context, lease time.Duration, messages ...*Message) (lost []*Message, err error) {
	return withReceipts(messages, func(from source, receipts []string) ([]string, error) {
		response, err := c.queue.Extend(ctx, &morrowv1.ExtendRequest{
			Topic: from.topic, Subscription: from.subscription, Receipts: receipts, Lease: optionalDuration(lease),
		})
		return response.GetLost(), err
	})
}

func (c *Client) settle(ctx context.Context, v verdict, messages []*Message) ([]*Message, error) {
	return withReceipts(messages, func(from source, receipts []string) ([]string, error) {
		if v.ack {
			response, err := c.queue.Ack(ctx, from.ack(receipts))
			return response.GetLost(), err
		}
		response, err := c.queue.Nack(ctx, v.nack(from, receipts))
		return response.GetLost(), err
	})
}

// withReceipts makes a call about deliveries, and returns the messages whose receipts it lost.
func withReceipts(messages []*Message, call func(source, []string) (lost []string, err error)) ([]*Message, error) {
	if len(messages) == 0 {
		return nil, nil
	}
	receipts := make([]string, len(messages))
	for i, m := range messages {
		switch {
		case m == nil || m.receipt == "":
			return nil, fmt.Errorf("%w: message %d did not come from Poll", ErrInvalidArgument, i)
		case m.from != messages[0].from:
			return nil, fmt.Errorf("%w: messages 0 and %d came from different subscriptions", ErrInvalidArgument, i)
		}
		receipts[i] = m.receipt
	}
	lost, err := call(messages[0].from, receipts)
	if len(lost) == 0 {
		return nil, err
	}
	slices.Sort(lost)
	return slices.DeleteFunc(slices.Clone(messages), func(m *Message) bool {
		_, found := slices.BinarySearch(lost, m.receipt)
		return !found
	}), nil
}
