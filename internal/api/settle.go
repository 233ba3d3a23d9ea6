package api

import (
	"cmp"
	"context"
	"slices"

	"github.com/morrow/morrow/internal/api/metrics"
	"github.com/morrow/morrow/internal/core/refusal"
	"github.com/morrow/morrow/internal/core/settings"
	"github.com/morrow/morrow/internal/core/state"
	"github.com/morrow/morrow/internal/storage/backlog"
	logv1 "github.com/morrow/morrow/proto/morrow/log/v1"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

// settling is a call about deliveries.
type settling struct {
	call
	incarnation uint64 // the subscription's
	given       []string
	receipts    []state.Receipt
}

func (s *Service) beginSettling(ctx context.Context, topic, subscription string, given []string) (settling, error) {
	c, err := s.begin(ctx, topic)
	if err != nil {
		return settling{}, err
	}
	return c.settle(subscription, "receipts", given)
}

// settle reads the receipts in the field that is named list.
func (c call) settle(subscription, list string, given []string) (settling, error) {
	incarnation, missing := c.subscription(subscription)
	receipts, err := parseReceipts(list, given, c.issuer(incarnation))
	return settling{c, incarnation, given, receipts}, cmp.Or(err, missing)
}

func (c settling) deliveries() *logv1.Deliveries {
	return state.PackReceipts(c.incarnation, c.receipts)
}

func (c settling) lost(indexes []int) []string {
	slices.Sort(indexes)
	lost := make([]string, len(indexes))
	for i, index := range indexes {
		lost[i] = c.given[index]
	}
	return lost
}

// moveLeases proposes a command that changes when leases end, and tells the
// coordinator, even if the caller has left meanwhile.
func (c settling) moveLeases(command *logv1.Command) (state.Result, error) {
	c.ctx = context.WithoutCancel(c.ctx)
	result, err := c.propose(command)
	if err == nil {
		slots := make([]uint64, len(c.receipts))
		for i, r := range c.receipts {
			slots[i] = r.Slot
		}
		c.config.Actors.Recheck(c.topic, c.incarnation, slots)
	}
	return result, err
}

// Ack implements QueueService.
func (s *Service) Ack(ctx context.Context, req *morrowv1.AckRequest) (*morrowv1.AckResponse, error) {
	c, err := s.beginSettling(ctx, req.Topic, req.Subscription, req.Receipts)
	if err != nil {
		return nil, err
	}
	result, err := c.propose(&logv1.Command{Op: &logv1.Command_Ack{Ack: &logv1.Ack{Deliveries: c.deliveries()}}})
	if err != nil {
		return nil, err
	}
	return &morrowv1.AckResponse{Lost: c.acked(result)}, nil
}

// acked counts an Ack that was applied, and returns its lost receipts.
func (c settling) acked(result state.Result) (lost []string) {
	c.config.Metrics.Count(c.topic, metrics.Acked, result.Removed)
	return c.lost(result.Lost)
}

// Extend implements QueueService.
func (s *Service) Extend(ctx context.Context, req *morrowv1.ExtendRequest) (*morrowv1.ExtendResponse, error) {
	length, err := leaseLength(req.Lease)
	if err != nil {
		return nil, err
	}
	c, err := s.beginSettling(ctx, req.Topic, req.Subscription, req.Receipts)
	if err != nil {
		return nil, err
	}
	result, err := c.moveLeases(&logv1.Command{Op: &logv1.Command_Extend{Extend: &logv1.Extend{Deliveries: c.deliveries(), Length: length}}})
	if err != nil {
		return nil, err
	}
	return &morrowv1.ExtendResponse{Lost: c.lost(result.Lost), LeaseExpiresAt: timestamp(result.End)}, nil
}

// Nack implements QueueService.
func (s *Service) Nack(ctx context.Context, req *morrowv1.NackRequest) (*morrowv1.NackResponse, error) {
	failure, err := checkNack(req)
	if err != nil {
		return nil, err
	}
	c, err := s.beginSettling(ctx, req.Topic, req.Subscription, req.Receipts)
	if err != nil {
		return nil, err
	}
	if err := c.needsV2(failure.Snooze, "release"); err != nil {
		return nil, err
	}
	var result state.Result
	if req.Release && !failure.Snooze {
		result, err = c.moveLeases(&logv1.Command{Op: &logv1.Command_Release{Release: &logv1.Release{Deliveries: c.deliveries()}}})
	} else {
		failure.Topic, failure.Subscription, failure.Receipts = c.topic, c.incarnation, c.receipts
		result.Lost, result.Removed, err = s.reader.Nack(ctx, c.term, failure)
		if s.config.Metrics.Count(c.topic, metrics.DeadLettered, result.Removed); result.Removed > 0 && c.routing != nil {
			c.listDeadLetters()
		}
	}
	if err != nil {
		return nil, err
	}
	event := metrics.Nacked
	if failure.Snooze {
		event = metrics.Snoozed
	}
	s.config.Metrics.Count(c.topic, event, int64(len(c.receipts)-len(result.Lost)))
	return &morrowv1.NackResponse{Lost: c.lost(result.Lost)}, nil
}

// listDeadLetters has the catalogue learn of a new dead-letter topic before the caller looks for it.
// If that fails, the mirror goes on trying.
func (c settling) listDeadLetters() {
	var unlisted string
	_ = c.view(func(s *state.State, t *state.Topic) error {
		if sub := t.Incarnate(c.incarnation); sub != nil {
			if letters := s.Topic(sub.Settings.DeadLetterTopic); letters != nil && letters.Source == 0 {
				unlisted = letters.Name
			}
		}
		return nil
	})
	if unlisted != "" {
		_ = c.config.Mirror.Sync(c.ctx, c.term, unlisted, 0)
	}
}

func checkNack(req *morrowv1.NackRequest) (backlog.Failure, error) {
	failure := backlog.Failure{DeadLetter: req.DeadLetter, Reason: req.Reason, Snooze: req.Release && req.Delay != nil}
	if req.DeadLetter && (req.Release || req.Delay != nil) {
		return failure, refusal.New(morrowv1.Reason_REASON_CONFLICTING_FIELDS, "deadLetter", "cannot be given together with delay or release")
	}
	if req.Delay != nil {
		delay, err := field{}.delay(req.Delay)
		if err != nil {
			return failure, err
		}
		failure.Delay = &delay
	}
	return failure, field{}.checkLength("reason", req.Reason, settings.MaxKeyBytes)
}
