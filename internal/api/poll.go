package api

import (
	"cmp"
	"context"
	"errors"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/morrow/morrow/actors"
	"github.com/morrow/morrow/internal/core/record"
	"github.com/morrow/morrow/internal/core/refusal"
	"github.com/morrow/morrow/internal/core/settings"
	"github.com/morrow/morrow/internal/core/state"
	logv1 "github.com/morrow/morrow/proto/morrow/log/v1"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

// Poll implements QueueService.
func (s *Service) Poll(ctx context.Context, req *morrowv1.PollRequest) (*morrowv1.PollResponse, error) {
	return s.poll(ctx, req, false)
}

func (s *Service) poll(ctx context.Context, req *morrowv1.PollRequest, push bool) (*morrowv1.PollResponse, error) {
	c, err := s.begin(ctx, req.Topic)
	if err != nil {
		return nil, err
	}
	poll, err := checkPoll(req)
	if err != nil {
		return nil, err
	}
	if err := c.requireLabels(req.IfLabels); err != nil {
		return nil, err
	}
	poll.Topic, poll.Push = c.topic, push
	if err := c.needsV2(len(req.Ack) > 0, "ack"); err != nil {
		return nil, err
	}
	response := &morrowv1.PollResponse{}
	var leased actors.Leased
	if len(req.Ack) > 0 {
		leased, response.Lost, err = c.ackAndPoll(req.Ack, poll)
	} else if err = c.ensureSubscription(poll); err == nil {
		leased, err = s.config.Actors.Poll(ctx, c.term, poll)
	}
	if err != nil {
		return nil, err
	}
	s.config.Metrics.Delivered(c.topic, poll.Subscription, leased, s.config.Now())
	response.Messages = leasedMessages(leased, s.issuer(leased.Subscription))
	return response, nil
}

func (c call) ackAndPoll(receipts []string, poll actors.Poll) (leased actors.Leased, lost []string, err error) {
	settled, err := c.settleFirst(receipts, poll)
	if err != nil {
		return leased, nil, err
	}
	// Any of the receipts may come back in the reply.
	lostBytes := len(`""`+",") * len(receipts)
	for _, receipt := range receipts {
		lostBytes += len(receipt)
	}
	poll.Fits = func(size int, r *record.Record) (int, bool) { return fits(max(size, lostBytes), r) }

	applied := false
	leased, err = c.config.Actors.AckAndPoll(c.ctx, c.term, &actors.Ack{
		Deliveries: settled.deliveries(),
		Applied:    func(result state.Result) { applied, lost = true, settled.acked(result) },
	}, poll)
	if applied && err != nil {
		err = refusal.Midway(err)
	}
	return leased, lost, err
}

// settleFirst makes the checks that must come before a poll's acks, so that an invalid call changes nothing.
func (c call) settleFirst(receipts []string, poll actors.Poll) (settling, error) {
	settled, err := c.settle(poll.Subscription, "ack", receipts)
	if isMissing(err) {
		if err = c.ensureSubscription(poll); err == nil {
			settled, err = c.settle(poll.Subscription, "ack", receipts)
		}
	}
	if err != nil {
		return settled, err
	}
	return settled, c.confirm(c.view(func(_ *state.State, t *state.Topic) error {
		if sub := t.Incarnate(settled.incarnation); sub != nil {
			return sub.CheckConsumer(poll.Consumer, poll.Push)
		}
		return nil
	}))
}

func checkPoll(req *morrowv1.PollRequest) (actors.Poll, error) {
	name, badName := subscriptionName(req.Subscription)
	most, badMax := howMany("max", req.Max)
	lease, badLease := leaseLength(req.Lease)
	var wait int64
	var badWait error
	if req.Wait != nil {
		wait, badWait = settings.Millis("wait", req.Wait, 0, maxWait)
	}
	return actors.Poll{
		Subscription: name, Max: most, Fits: fits, Wait: time.Duration(wait) * time.Millisecond, Lease: lease, Consumer: req.Consumer,
	}, cmp.Or(badName, badMax, badWait, badLease, field{}.checkLength("consumer", req.Consumer, maxLabelBytes))
}

// ensureSubscription creates a topic's first subscription, and the topic with it.
func (c call) ensureSubscription(poll actors.Poll) error {
	name, first := poll.Subscription, true
	missing := c.view(func(_ *state.State, t *state.Topic) error {
		if t.Subscription(name) != nil {
			return nil
		}
		first = len(t.Subscriptions) == 0
		return state.NoSubscription(t.Name, name)
	})
	if missing == nil || !first || poll.Push || c.config.NoAutoCreate || c.routing != nil {
		return c.confirm(missing)
	}
	_, err := c.propose(c.firstSubscription(name, c.autoCreate()))
	if errors.Is(err, state.ErrStale) {
		return nil // another poll has made it
	}
	return err
}

func (c call) firstSubscription(name string, create *logv1.TopicSettings) *logv1.Command {
	return &logv1.Command{Op: &logv1.Command_PutSubscription{PutSubscription: &logv1.PutSubscription{
		Name: name, Settings: settings.DefaultSubscription(c.topic, name), Create: create, OnlyFirst: true,
	}}}
}

func leasedMessages(leased actors.Leased, from issuer) []*morrowv1.Message {
	n := len(leased.Grants)
	messages, slab, times := make([]*morrowv1.Message, n), make([]morrowv1.Message, n), make([]timestamppb.Timestamp, n)
	texts, end := newTexts(2*n), timestamp(leased.End)
	for i, g := range leased.Grants {
		r, m := &leased.Records[g.Index], &slab[i]
		setTime(&times[i], r.Due)
		m.Id, m.Receipt = texts.id(r.ID), texts.receipt(from, r.Slot, g.Number)
		m.DeliverAt, m.Attempt, m.LeaseExpiresAt, messages[i] = &times[i], int32(g.Attempt), end, m
		setContent(m, r)
	}
	return messages
}
