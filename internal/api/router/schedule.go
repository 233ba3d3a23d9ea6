package router

import (
	"cmp"
	"context"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/morrow/morrow/internal/api"
	"github.com/morrow/morrow/internal/api/relay"
	"github.com/morrow/morrow/internal/core/refusal"
	"github.com/morrow/morrow/internal/core/settings"
	logv1 "github.com/morrow/morrow/proto/morrow/log/v1"
	peerv1 "github.com/morrow/morrow/proto/morrow/peer/v1"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

const (
	// A batch without keys passes over a partition that has had no leader for this long.
	skipAfter = 100 * time.Millisecond
	// One that may be a repeat waits out an election first, since passing over may be refused.
	skipRepeatAfter = 2 * time.Second
)

// Schedule implements QueueService.
func (r *Router) Schedule(ctx context.Context, req *morrowv1.ScheduleRequest) (*morrowv1.ScheduleResponse, error) {
	return route(ctx, r, req, relay.Group.Schedule, r.schedule)
}

func (r *Router) schedule(ctx context.Context, req *morrowv1.ScheduleRequest) (*morrowv1.ScheduleResponse, error) {
	create := func(name string) error {
		if err := api.CheckSchedule(req, name, settings.DefaultTopic(), r.config.Now()); err != nil {
			return err
		}
		if err := r.checkFirstBatch(ctx, name, req.Messages); err != nil {
			return err
		}
		return r.create(ctx, name, "")
	}
	if r.config.NoAutoCreate || len(req.IfLabels) > 0 {
		create = nil
	}
	return withTopic(ctx, r, req, create, func(t *topic) (*morrowv1.ScheduleResponse, error) {
		if t.partitions() == 1 {
			p := t.partition(0)
			if _, err := p.here(); err != nil {
				return nil, err
			}
			p.patience, p.room = 0, r.roomFor(ctx, t, len(req.Messages))
			return call(ctx, p, relay.Group.Schedule, req)
		}
		return r.scheduleSpread(ctx, t, req)
	})
}

// keyOf returns what picks a message's partition, if anything does.
func (t *topic) keyOf(m *morrowv1.NewMessage) string {
	if t.settings.PartitionBy == logv1.PartitionBy_PARTITION_BY_ORDERING_KEY {
		return cmp.Or(m.OrderingKey, m.Key, m.DeduplicationId)
	}
	return cmp.Or(m.Key, m.OrderingKey, m.DeduplicationId)
}

// scheduleSpread puts messages without a key where the first with one goes, so that a repeat splits alike.
func (r *Router) scheduleSpread(ctx context.Context, t *topic, given *morrowv1.ScheduleRequest) (*morrowv1.ScheduleResponse, error) {
	req := shallow(given)
	if age := req.FirstTryAge; age != nil && age.AsDuration() == 0 && req.RequestId != "" {
		req.FirstTryAge = nil // there is no earlier try that could have been forgotten
	}
	room := r.roomFor(ctx, t, len(req.Messages))
	keyed := slices.IndexFunc(req.Messages, func(m *morrowv1.NewMessage) bool { return t.keyOf(m) != "" })
	if keyed < 0 {
		return r.scheduleAnywhere(ctx, t, room, req, given.FirstTryAge != nil)
	}
	s := t.splitBy(len(req.Messages), func(i int) int { return t.indexOfText(cmp.Or(t.keyOf(req.Messages[i]), t.keyOf(req.Messages[keyed]))) })
	if len(s.parts) > 1 {
		err := api.CheckSchedule(req, t.name, t.settings, r.config.Now())
		if err == nil && room != nil {
			room, err = roomForParts(ctx, s, req, room)
		}
		if err != nil {
			return nil, err
		}
	}
	responses, errs := each(s.parts, func(p part) (*morrowv1.ScheduleResponse, error) {
		own := shallow(req)
		own.Messages, p.room = pick(s, p, req.Messages), room
		return call(ctx, p, relay.Group.Schedule, own)
	})
	if i := slices.IndexFunc(errs, isOverQuota); i >= 0 && room != nil {
		return nil, errs[i] // with no room, no other part has stored anything
	}
	if err := failedWrite(s.parts, errs); err != nil {
		return nil, err
	}
	return &morrowv1.ScheduleResponse{Results: unsplit(s, responses, (*morrowv1.ScheduleResponse).GetResults)}, nil
}

// scheduleAnywhere stores a batch without keys in the first partition that has a leader, from the
// one that its request id picks. Dated says that the caller has told whether this is a repeat.
func (r *Router) scheduleAnywhere(ctx context.Context, t *topic, room *logv1.Room, req *morrowv1.ScheduleRequest, dated bool) (*morrowv1.ScheduleResponse, error) {
	first := t.indexOfText(req.RequestId)
	if req.RequestId == "" {
		first = rand.IntN(t.partitions())
	}
	parts := t.inTurn(first, t.partitions())
	store := func(p part) (*morrowv1.ScheduleResponse, error) {
		p.room = room
		return call(ctx, p, relay.Group.Schedule, req)
	}
	if req.RequestId != "" && (!dated || req.FirstTryAge != nil) {
		choose := fenceNext
		if dated {
			choose = fenceAll
		}
		p, err := choose(ctx, parts, &morrowv1.ScheduleRequest{Topic: req.Topic, RequestId: req.RequestId, FirstTryAge: req.FirstTryAge})
		if err != nil {
			return nil, readFailed(err)
		}
		return store(p)
	}
	errs := make([]error, len(parts))
	for i, p := range parts {
		p.patience = skipAfter
		response, err := store(p)
		if errs[i] = err; refusal.Reason(err) != morrowv1.Reason_REASON_NO_LEADER {
			return response, err
		}
	}
	return nil, failure(parts, errs)
}

// hasStored is false for a partition that does not answer.
func hasStored(ctx context.Context, p part, req *morrowv1.ScheduleRequest) bool {
	look := &peerv1.FenceRequest{Schedule: &morrowv1.ScheduleRequest{Topic: req.Topic, RequestId: req.RequestId}, OnlyLook: true}
	seen, err := call(ctx, p, relay.Group.Fence, look)
	return err == nil && seen.Stored
}

// fenceAll is for a repeat. It returns the partition that has the request or else the
// first, once no other can still take an earlier try. That takes an answer from each.
func fenceAll(ctx context.Context, parts []part, req *morrowv1.ScheduleRequest) (part, error) {
	if hasStored(ctx, parts[0], req) {
		return parts[0], nil
	}
	others := parts[1:]
	responses, errs := each(others, func(p part) (*peerv1.FenceResponse, error) {
		return call(ctx, p, relay.Group.Fence, &peerv1.FenceRequest{Schedule: req})
	})
	if i := slices.IndexFunc(responses, (*peerv1.FenceResponse).GetStored); i >= 0 && errs[i] == nil {
		return others[i], nil
	}
	return parts[0], failure(others, errs)
}

// fenceNext is for a try that may or may not be the first. It fences the partition that
// would be next, which is enough as long as no more than one is without a leader.
func fenceNext(ctx context.Context, parts []part, req *morrowv1.ScheduleRequest) (part, error) {
	var chosen, silent *part
	errs := make([]error, len(parts))
	for i, p := range parts {
		if p.patience = skipRepeatAfter; chosen == nil {
			// The route may still name a leader that has just died, or lost its majority.
			if _, errs[i] = call(ctx, p, relay.Group.Revision, &peerv1.RevisionRequest{}); errs[i] == nil {
				chosen = &parts[i]
			}
			continue
		}
		switch response, err := call(ctx, p, relay.Group.Fence, &peerv1.FenceRequest{Schedule: req}); {
		case refusal.Reason(err) == morrowv1.Reason_REASON_NO_LEADER:
			silent = &parts[i]
		case err == nil && response.Stored:
			return parts[i], nil
		case err == nil && response.Fenced && silent != nil && !hasStored(ctx, *chosen, req):
			return part{}, silent.noLeader() // there was an earlier try, and it may be there
		default:
			return *chosen, err
		}
	}
	if chosen == nil {
		return part{}, failure(parts, errs)
	}
	return *chosen, nil
}
