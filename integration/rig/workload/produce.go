package workload

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/morrow/morrow/integration/rig/history"
	"github.com/morrow/morrow/integration/rig/testcluster"
	"github.com/morrow/morrow/internal/core/refusal"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

const (
	longestDelay = 2500 * time.Millisecond
	recentCount  = 200
	// orderedPause is the least mean rest between batches with ordering keys. Each
	// failure blocks a key for a while, so consumers could not keep up with more.
	orderedPause = 50 * time.Millisecond
)

// batches fills a topic with messages that have no key.
type batches struct {
	topic        string
	most         int // messages in a batch
	orderingKeys int // how many are in use; some messages have none
	// complete, unless nil, adds to each Schedule.
	complete func(*client, *history.Call)

	mu     sync.Mutex
	recent []history.Message
}

// produce schedules a batch. Half of the due times fall on a coarse grid, so that batches tie, and a few are past.
func (b *batches) produce(c *client, ctx context.Context) {
	if b.orderingKeys > 0 {
		time.Sleep(orderedPause - c.pause)
	}
	call := &history.Call{Topic: b.topic, Span: c.upTo(longestDelay), Messages: make([]history.Message, 1+c.rand.IntN(b.most))}
	if c.oneIn(2) {
		const grid = 250 * time.Millisecond
		call.At, call.Span = time.Now().Add(call.Span).Truncate(grid).UnixNano()-int64(grid)-1, 0
	}
	for i := range call.Messages {
		if b.orderingKeys > 0 && !c.oneIn(6) {
			call.Messages[i].OrderingKey = fmt.Sprint("o", c.rand.IntN(b.orderingKeys))
		}
	}
	if b.complete != nil {
		b.complete(c, call)
	}
	if c.schedule(ctx, call); call.Outcome == history.Done {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.recent = append(b.recent[max(0, len(b.recent)-recentCount):], call.Messages...)
	}
}

// pick returns one of the latest messages, if there is any.
func (b *batches) pick(c *client, latest int) (m history.Message, ok bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.recent) == 0 {
		return m, false
	}
	return b.recent[len(b.recent)-1-c.rand.IntN(min(latest, len(b.recent)))], true
}

// pickFresh is pick, but half the time among the very latest, which still wait even on a slow machine.
func (b *batches) pickFresh(c *client, latest int) (history.Message, bool) {
	if c.oneIn(2) {
		latest = b.most
	}
	return b.pick(c, latest)
}

// meddle cancels, reschedules or reads a recent message by its id, whatever has become of it.
func (b *batches) meddle(c *client, ctx context.Context) {
	if target, ok := b.pickFresh(c, recentCount); ok {
		c.touch(ctx, &history.Call{Topic: b.topic, Messages: []history.Message{{Name: target.Name}}}, target.ID)
	}
}

func (c *client) schedule(ctx context.Context, call *history.Call) {
	call.Kind = history.Schedule
	request := &morrowv1.ScheduleRequest{Topic: call.Topic, RequestId: c.newName()}
	if call.Supersede {
		request.OnConflict = morrowv1.OnConflict_ON_CONFLICT_SUPERSEDE
	} else if call.Replace {
		request.OnConflict = morrowv1.OnConflict_ON_CONFLICT_REPLACE
	}
	for i := range call.Messages {
		m := &call.Messages[i]
		m.Name = c.newName()
		message := &morrowv1.NewMessage{Payload: payloadOf(m.Name), Key: m.Key, OrderingKey: m.OrderingKey, Delay: durationpb.New(call.Span)}
		if message.Repeat = repeatOf(m.Rule); m.Tag != "" {
			message.Tags = []string{m.Tag}
		}
		if c.topic(call.Topic).Tracker {
			message.Id, message.Key = m.Key, ""
		}
		if call.At != 0 {
			message.Delay, message.DeliverAt = nil, timestamppb.New(time.Unix(0, call.At))
		}
		request.Messages = append(request.Messages, message)
	}
	c.record(ctx, call, true, func(ctx context.Context, api testcluster.Client) error {
		if c.topic(call.Topic).Partitions > 1 {
			if request.FirstTryAge = durationpb.New(0); call.Tries > 1 {
				request.FirstTryAge = durationpb.New(time.Since(time.Unix(0, call.Began)))
			}
		}
		response, err := api.Schedule(ctx, request)
		for i, result := range response.GetResults() {
			m := &call.Messages[i]
			m.ID, m.Due, m.Result = result.Id, nanos(result.DeliverAt), resultOf(result.Outcome)
		}
		return err
	})
}

// touch makes one of the calls that name a message: by the id, or else by the call's key.
func (c *client) touch(ctx context.Context, call *history.Call, id string) {
	m, requestID := &call.Messages[0], c.newName()
	var key string
	if id == "" {
		key = m.Key
	}
	switch c.rand.IntN(4) {
	case 0:
		call.Kind = history.Cancel
		request := &morrowv1.CancelRequest{Topic: call.Topic, Ids: []string{id}, RequestId: requestID}
		if id == "" {
			request.Ids, request.Keys = nil, []string{key}
		}
		c.record(ctx, call, true, func(ctx context.Context, api testcluster.Client) error {
			response, err := api.Cancel(ctx, request)
			if err == nil {
				m.Result = resultOf(response.Outcomes[0])
			}
			return err
		})
	case 1:
		call.Kind, call.Span = history.Reschedule, c.upTo(longestDelay/2)
		request := &morrowv1.RescheduleRequest{Topic: call.Topic, Id: id, Key: key, Delay: durationpb.New(call.Span), RequestId: requestID}
		c.record(ctx, call, true, func(ctx context.Context, api testcluster.Client) error {
			response, err := api.Reschedule(ctx, request)
			if err == nil {
				m.ID, m.Due, m.Result = response.Id, nanos(response.DeliverAt), resultOf(response.Outcome)
			}
			return err
		})
	default:
		call.Kind = history.Get
		c.record(ctx, call, false, func(ctx context.Context, api testcluster.Client) error {
			response, err := api.Get(ctx, &morrowv1.GetRequest{Topic: call.Topic, Id: id, Key: key})
			if refusal.Reason(err) == morrowv1.Reason_REASON_MESSAGE_NOT_FOUND {
				m.Result = history.NotFound
				return nil
			}
			if err == nil {
				seen := c.identify(call.Topic, response.Message)
				m.Name, m.ID, m.Due, m.Result = seen.Name, seen.ID, seen.Due, history.Owed
			}
			if response.GetWaiting() {
				m.Result = history.Waiting
			}
			return err
		})
	}
}

func resultOf(outcome fmt.Stringer) history.Result {
	_, result, _ := strings.Cut(outcome.String(), "OUTCOME_")
	return history.Result(result)
}

func nanos(t *timestamppb.Timestamp) int64 { return t.AsTime().UnixNano() }
