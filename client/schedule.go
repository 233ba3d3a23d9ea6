package client

import (
	"context"
	"fmt"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

// ScheduleOptions may be nil.
type ScheduleOptions struct {
	// Replace puts a message in the place of the waiting one with its key. Otherwise
	// that one stays, and the outcome is Duplicate.
	Replace bool
	// Supersede is Replace that also cancels the key's messages which are out or being
	// retried, so that no retry of an old version follows the new one.
	Supersede bool
	// RequestID lets the caller repeat the call after [ErrOutcomeUnknown] or a crash, for as
	// long as the cluster remembers it: ten minutes, or less on the busiest topics. The
	// client's own repeats are safe without it.
	RequestID string
}

// Schedule stores a message. When it returns, the message is on the disks of a majority.
//
// Concurrent calls share requests, unless they have a RequestID. Each keeps its own outcome and deadline.
func (c *Client) Schedule(ctx context.Context, topic string, message NewMessage, options *ScheduleOptions) (Result, error) {
	alone := func(ctx context.Context) (Result, error) {
		results, err := c.ScheduleMany(ctx, topic, []NewMessage{message}, options)
		if err != nil {
			return Result{}, err
		}
		return results[0], nil
	}
	o := orZero(options)
	if o.RequestID != "" {
		return alone(ctx)
	}
	message.Properties = withTrace(message.Properties, c.traceparent(ctx, ""))
	return c.share(ctx, scheduleForm(topic, o.Replace, o.Supersede), item{message: &message}, alone)
}

// ScheduleMany stores 1 to 10,000 messages in order, or none, and returns a result for each.
// On a topic with several partitions, that holds for the messages of each.
func (c *Client) ScheduleMany(ctx context.Context, topic string, messages []NewMessage, options *ScheduleOptions) ([]Result, error) {
	o, parts := orZero(options), make([]wireNewMessage, len(messages))
	request := &morrowv1.ScheduleRequest{Topic: topic, OnConflict: onConflict(o.Replace, o.Supersede)}
	request.RequestId, request.Messages = o.RequestID, make([]*morrowv1.NewMessage, len(messages))
	traceparent := c.traceparent(ctx, o.RequestID)
	for i := range messages {
		request.Messages[i] = parts[i].set(&messages[i])
		request.Messages[i].Properties = withTrace(messages[i].Properties, traceparent)
	}
	results := make([]Result, len(messages))
	if err := c.schedule(ctx, request, results); err != nil {
		return nil, err
	}
	return results, nil
}

func scheduleForm(topic string, replace, supersede bool) form {
	return form{source: source{topic: topic}, list: messageList, onConflict: onConflict(replace, supersede)}
}

func onConflict(replace, supersede bool) morrowv1.OnConflict {
	switch {
	case supersede:
		return morrowv1.OnConflict_ON_CONFLICT_SUPERSEDE
	case replace:
		return morrowv1.OnConflict_ON_CONFLICT_REPLACE
	}
	return morrowv1.OnConflict_ON_CONFLICT_UNSPECIFIED
}

func (c *Client) schedule(ctx context.Context, request *morrowv1.ScheduleRequest, into []Result) error {
	response, err := c.queue.Schedule(ctx, request)
	if err != nil {
		return err
	}
	if len(response.Results) != len(into) {
		return miscounted(len(response.Results), len(into))
	}
	for i, r := range response.Results {
		into[i] = resultOf(r)
	}
	return nil
}

func miscounted(results, messages int) error {
	return fmt.Errorf("%w: the server gave %d results for %d messages", ErrOutcomeUnknown, results, messages)
}

// CancelOptions may be nil.
type CancelOptions struct {
	// DeadLetters also removes the topic's dead letters that have the key or tag, or had
	// the id, so that neither Redrive nor Replay revives them.
	DeadLetters bool
	// RequestID is as in ScheduleOptions: a repeat gets the first outcome.
	RequestID string
}

// Cancel removes a message from every subscription; by key, all that are held under it,
// which ends a series. The outcome says whether it was in time: Cancelled,
// CancelledAfterDelivery or NotFound.
//
// Concurrent calls with no options share requests, as those of Schedule do.
func (c *Client) Cancel(ctx context.Context, topic string, ref Ref, options *CancelOptions) (Result, error) {
	o, f, name := orZero(options), form{source: source{topic: topic}, list: keyList}, ref.key
	if ref.id != "" {
		f.list, name = idList, ref.id
	}
	alone := func(ctx context.Context) (Result, error) {
		request, results := cancelRequest(f, []string{name}), make([]Result, 1)
		request.DeadLetters, request.RequestId = o.DeadLetters, o.RequestID
		err := c.cancel(ctx, request, results)
		return results[0], err
	}
	if o != (CancelOptions{}) {
		return alone(ctx)
	}
	return c.share(ctx, f, item{name: name}, alone)
}

func cancelRequest(f form, names []string) *morrowv1.CancelRequest {
	if f.list == idList {
		return &morrowv1.CancelRequest{Topic: f.topic, Ids: names}
	}
	return &morrowv1.CancelRequest{Topic: f.topic, Keys: names}
}

func (c *Client) cancel(ctx context.Context, request *morrowv1.CancelRequest, into []Result) error {
	response, err := c.queue.Cancel(ctx, request)
	if err != nil {
		return err
	}
	if len(response.Outcomes) != len(into) {
		return miscounted(len(response.Outcomes), len(into))
	}
	for i, outcome := range response.Outcomes {
		into[i].Outcome = outcomeOf(outcome, Cancelled, CancelledAfterDelivery, NotFound)
	}
	return nil
}

// CancelCounts is the answer to CancelByTag.
type CancelCounts struct {
	// Cancelled counts the messages that no one had received.
	Cancelled int64
	// CancelledAfterDelivery counts those that someone had, and dead letters.
	CancelledAfterDelivery int64
}

// CancelByTag cancels every held message that has a tag and was scheduled before the
// call, series included. It works in steps: after an error some may be gone already.
func (c *Client) CancelByTag(ctx context.Context, topic, tag string, options *CancelOptions) (CancelCounts, error) {
	o := orZero(options)
	response, err := c.queue.CancelByTag(ctx, &morrowv1.CancelByTagRequest{Topic: topic, Tag: tag, DeadLetters: o.DeadLetters, RequestId: o.RequestID})
	return CancelCounts{Cancelled: response.GetCancelled(), CancelledAfterDelivery: response.GetCancelledAfterDelivery()}, err
}

// RescheduleOptions may be nil.
type RescheduleOptions struct {
	// RequestID is as in ScheduleOptions: a repeat gets the first result.
	RequestID string
}

// Reschedule gives a waiting message a new due time, and keeps its id. The outcome is
// Rescheduled, AlreadyDelivered or NotFound.
func (c *Client) Reschedule(ctx context.Context, topic string, ref Ref, deliverAt time.Time, options *RescheduleOptions) (Result, error) {
	return c.reschedule(ctx, &morrowv1.RescheduleRequest{Topic: topic, Id: ref.id, Key: ref.key, DeliverAt: timestamppb.New(deliverAt)}, options)
}

// RescheduleIn is Reschedule to a delay from now, by the leader's clock.
func (c *Client) RescheduleIn(ctx context.Context, topic string, ref Ref, delay time.Duration, options *RescheduleOptions) (Result, error) {
	return c.reschedule(ctx, &morrowv1.RescheduleRequest{Topic: topic, Id: ref.id, Key: ref.key, Delay: durationpb.New(delay)}, options)
}

func (c *Client) reschedule(ctx context.Context, request *morrowv1.RescheduleRequest, options *RescheduleOptions) (Result, error) {
	request.RequestId = orZero(options).RequestID
	response, err := c.queue.Reschedule(ctx, request)
	if err != nil {
		return Result{}, err
	}
	outcome := outcomeOf(response.Outcome, Rescheduled, AlreadyDelivered, NotFound)
	return Result{Outcome: outcome, ID: response.Id, DeliverAt: timeOf(response.DeliverAt)}, nil
}
