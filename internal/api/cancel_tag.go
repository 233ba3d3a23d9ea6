package api

import (
	"cmp"
	"context"

	"github.com/morrow/morrow/internal/api/metrics"
	"github.com/morrow/morrow/internal/core/record"
	"github.com/morrow/morrow/internal/core/refusal"
	"github.com/morrow/morrow/internal/core/state"
	"github.com/morrow/morrow/internal/storage/backlog"
	logv1 "github.com/morrow/morrow/proto/morrow/log/v1"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

// maxCancelled bounds the work of one step of a Cancel.
const maxCancelled = 2048

// cancellation is a Cancel in several steps.
type cancellation struct {
	steps
	tag string
}

// CancelByTag implements QueueService.
func (s *Service) CancelByTag(ctx context.Context, req *morrowv1.CancelByTagRequest) (*morrowv1.CancelByTagResponse, error) {
	c, err := s.begin(ctx, req.Topic)
	if err != nil {
		return nil, err
	}
	if req.Tag == "" {
		return nil, refusal.New(morrowv1.Reason_REASON_MISSING_FIELD, "tag", "is required")
	}
	if err := cmp.Or(field{}.checkTag("tag", req.Tag), c.needsV2(true, "tag")); err != nil {
		return nil, err
	}
	x := cancellation{steps: steps{call: c}, tag: req.Tag}
	if x.request, err = c.request(req, &morrowv1.CancelByTagRequest{Tag: req.Tag, DeadLetters: req.DeadLetters}); err != nil {
		return nil, err
	}
	if req.DeadLetters {
		err = x.withLetters(backlog.Filter{Tag: req.Tag}, nil, func() error { return x.cancelTagged(true) })
	} else {
		err = x.cancelTagged(false)
	}
	if err != nil {
		return nil, x.explain(err)
	}
	if !x.repeat {
		s.config.Metrics.Count(c.topic, metrics.Cancelled, x.answer.MetWaiting+x.answer.MetOwed)
	}
	return &morrowv1.CancelByTagResponse{Cancelled: x.answer.MetWaiting, CancelledAfterDelivery: x.answer.MetOwed}, nil
}

// cancelTagged goes through what is held, and then through what was written meanwhile, since a
// retry or a series' next occurrence is a new record. The log itself sees to the last of those.
func (x *cancellation) cancelTagged(unfinished bool) error {
	searched, err := x.cancelFrom(0, x.untilFresh)
	if err != nil || x.finished() {
		return x.confirm(err)
	}
	return x.untilFresh(func() error {
		upTo, err := x.cancelFrom(searched, func(attempt func() error) error { return attempt() })
		if err != nil || x.finished() {
			return err
		}
		searched = upTo
		return x.cancel(&logv1.Cancel{FromSlot: searched, Unfinished: unfinished})
	})
}

// cancelFrom cancels the messages with the tag from one slot on, up to the one that it returns.
func (x *cancellation) cancelFrom(slot uint64, run func(attempt func() error) error) (upTo uint64, err error) {
	err = x.view(func(_ *state.State, t *state.Topic) error {
		upTo = t.NextSlot()
		return nil
	})
	if err != nil {
		return 0, err
	}
	var ids []record.ID
	flush := func() error {
		if len(ids) == 0 {
			return nil
		}
		defer func() { ids = nil }()
		return run(func() error { return x.cancelIDs(x.topic, ids, nil) })
	}
	for r, err := range x.reader.ScanLocal(x.ctx, backlog.Set{Topic: x.topic, FromSlot: slot, Filter: backlog.Filter{Tag: x.tag}}, record.Position{}, record.End.Due) {
		if err == nil && len(ids) == maxCancelled {
			err = flush()
		}
		if err != nil || x.finished() {
			return 0, err
		}
		ids = append(ids, r.ID)
	}
	return upTo, flush()
}

// cancelIDs is one step. It goes by id, so that all records of a message go, and count, together.
func (x *cancellation) cancelIDs(topic string, ids []record.ID, letters *logv1.DeadLetters) error {
	found, err := x.reader.Find(x.ctx, backlog.Search{Topic: topic, IDs: ids, Tag: x.tag})
	if err != nil && !isMissing(err) {
		return err
	}
	op := &logv1.Cancel{Lookup: found.Lookup, DeadLetters: letters, Unfinished: true}
	for _, id := range ids {
		op.Ids = append(op.Ids, state.LogID(id))
	}
	return x.cancel(op)
}

func (x *cancellation) cancel(op *logv1.Cancel) error {
	op.Tag = x.tag
	return x.step(x.propose, &logv1.Command{Op: &logv1.Command_Cancel{Cancel: op}})
}
