package router

import (
	"cmp"
	"context"
	"slices"

	"github.com/morrow/morrow/internal/api"
	"github.com/morrow/morrow/internal/api/relay"
	"github.com/morrow/morrow/internal/core/record"
	"github.com/morrow/morrow/internal/core/refusal"
	"github.com/morrow/morrow/internal/core/state"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

// Cancel implements QueueService.
func (r *Router) Cancel(ctx context.Context, req *morrowv1.CancelRequest) (*morrowv1.CancelResponse, error) {
	return routeTopic(ctx, r, req, relay.Group.Cancel, cancel)
}

func cancel(ctx context.Context, t *topic, req *morrowv1.CancelRequest) (*morrowv1.CancelResponse, error) {
	groups, err := api.CheckCancel(req)
	if err != nil {
		return nil, err
	}
	if len(req.Keys) > 0 && !t.keysHaveOnePartition() {
		return cancelEverywhere(ctx, t, req)
	}
	s := t.splitBy(len(req.Ids)+len(req.Keys), func(i int) int {
		if len(req.Keys) > 0 {
			return t.indexOfText(req.Keys[i])
		}
		return t.indexOfGroup(groups[i])
	})
	responses, err := write(s.parts, func(p part) (*morrowv1.CancelResponse, error) {
		own := shallow(req)
		own.Ids, own.Keys = pick(s, p, req.Ids), pick(s, p, req.Keys)
		return call(ctx, p, relay.Group.Cancel, own)
	})
	if err != nil {
		return nil, err
	}
	return &morrowv1.CancelResponse{Outcomes: unsplit(s, responses, (*morrowv1.CancelResponse).GetOutcomes)}, nil
}

func cancelEverywhere(ctx context.Context, t *topic, req *morrowv1.CancelRequest) (*morrowv1.CancelResponse, error) {
	responses, err := writeAll(ctx, t, relay.Group.Cancel, req)
	if err != nil {
		return nil, err
	}
	merged := responses[0]
	for _, response := range responses[1:] {
		for i, outcome := range response.Outcomes {
			if merged.Outcomes[i] == morrowv1.CancelOutcome_CANCEL_OUTCOME_NOT_FOUND || outcome == morrowv1.CancelOutcome_CANCEL_OUTCOME_CANCELLED_AFTER_DELIVERY {
				merged.Outcomes[i] = outcome
			}
		}
	}
	return merged, nil
}

// CancelByTag implements QueueService.
func (r *Router) CancelByTag(ctx context.Context, req *morrowv1.CancelByTagRequest) (*morrowv1.CancelByTagResponse, error) {
	return routeTopic(ctx, r, req, relay.Group.CancelByTag, func(ctx context.Context, t *topic, req *morrowv1.CancelByTagRequest) (*morrowv1.CancelByTagResponse, error) {
		responses, err := writeAll(ctx, t, relay.Group.CancelByTag, req)
		return &morrowv1.CancelByTagResponse{
			Cancelled:              sum(responses, (*morrowv1.CancelByTagResponse).GetCancelled),
			CancelledAfterDelivery: sum(responses, (*morrowv1.CancelByTagResponse).GetCancelledAfterDelivery),
		}, err
	})
}

// holders lists the partitions in which a message may be. What is malformed goes to one, to be refused.
func (t *topic) holders(id, key string) []part {
	switch parsed, _ := record.ParseID(id); {
	case id != "" || key == "":
		return []part{t.partition(t.indexOfGroup(state.GroupOf(parsed)))}
	case t.keysHaveOnePartition():
		return []part{t.partition(t.indexOfText(key))}
	}
	return t.all()
}

// Reschedule implements QueueService.
func (r *Router) Reschedule(ctx context.Context, req *morrowv1.RescheduleRequest) (*morrowv1.RescheduleResponse, error) {
	return routeTopic(ctx, r, req, relay.Group.Reschedule, func(ctx context.Context, t *topic, req *morrowv1.RescheduleRequest) (*morrowv1.RescheduleResponse, error) {
		responses, err := write(t.holders(req.Id, req.Key), func(p part) (*morrowv1.RescheduleResponse, error) { return call(ctx, p, relay.Group.Reschedule, req) })
		if err != nil {
			return nil, err
		}
		// The outcomes are numbered from RESCHEDULED to NOT_FOUND.
		return slices.MinFunc(responses, func(a, b *morrowv1.RescheduleResponse) int { return cmp.Compare(a.Outcome, b.Outcome) }), nil
	})
}

// Get implements QueueService. Partitions cannot tell which of their messages was scheduled last,
// so of several with one key it returns one that is waiting, if any is.
func (r *Router) Get(ctx context.Context, req *morrowv1.GetRequest) (*morrowv1.GetResponse, error) {
	return routeTopic(ctx, r, req, relay.Group.Get, func(ctx context.Context, t *topic, req *morrowv1.GetRequest) (found *morrowv1.GetResponse, err error) {
		if err := api.ReserveReply(ctx); err != nil {
			return nil, err
		}
		for _, p := range t.holders(req.Id, req.Key) {
			var response *morrowv1.GetResponse
			switch response, err = call(ctx, p, relay.Group.Get, req); {
			case err == nil && response.Waiting:
				return response, nil
			case err == nil:
				found = response
			case refusal.Reason(err) != morrowv1.Reason_REASON_MESSAGE_NOT_FOUND:
				return nil, err
			}
		}
		if found != nil {
			return found, nil
		}
		return nil, err
	})
}

// Contains implements QueueService.
func (r *Router) Contains(ctx context.Context, req *morrowv1.ContainsRequest) (*morrowv1.ContainsResponse, error) {
	return routeTopic(ctx, r, req, relay.Group.Contains, func(ctx context.Context, t *topic, req *morrowv1.ContainsRequest) (*morrowv1.ContainsResponse, error) {
		return call(ctx, t.partition(0), relay.Group.Contains, req)
	})
}

// PreviewRepeat implements QueueService.
func (r *Router) PreviewRepeat(_ context.Context, req *morrowv1.PreviewRepeatRequest) (*morrowv1.PreviewRepeatResponse, error) {
	return api.PreviewRepeat(req, r.config.Now())
}

// PurgeTopic implements AdminService.
func (r *Router) PurgeTopic(ctx context.Context, req *morrowv1.PurgeTopicRequest) (*morrowv1.PurgeTopicResponse, error) {
	return routeTopic(ctx, r, req, relay.Group.PurgeTopic, func(ctx context.Context, t *topic, req *morrowv1.PurgeTopicRequest) (*morrowv1.PurgeTopicResponse, error) {
		responses, err := writeAll(ctx, t, relay.Group.PurgeTopic, req)
		return &morrowv1.PurgeTopicResponse{Messages: sum(responses, (*morrowv1.PurgeTopicResponse).GetMessages)}, err
	})
}

// Replay implements AdminService.
func (r *Router) Replay(ctx context.Context, req *morrowv1.ReplayRequest) (*morrowv1.ReplayResponse, error) {
	return routeTopic(ctx, r, req, relay.Group.Replay, func(ctx context.Context, t *topic, req *morrowv1.ReplayRequest) (*morrowv1.ReplayResponse, error) {
		responses, err := writeAll(ctx, t, relay.Group.Replay, req)
		return &morrowv1.ReplayResponse{Messages: sum(responses, (*morrowv1.ReplayResponse).GetMessages)}, err
	})
}

// Redrive implements AdminService. Dead letters lie in the group that they died in. The partitions
// take turns, so that max holds for them all, and for a repeat as it did for the first try.
func (r *Router) Redrive(ctx context.Context, req *morrowv1.RedriveRequest) (*morrowv1.RedriveResponse, error) {
	return routeTopic(ctx, r, req, relay.Group.Redrive, func(ctx context.Context, t *topic, req *morrowv1.RedriveRequest) (*morrowv1.RedriveResponse, error) {
		merged, own := &morrowv1.RedriveResponse{}, shallow(req)
		for _, p := range t.all() {
			response, err := call(ctx, p, relay.Group.Redrive, own)
			if err != nil && merged.Messages > 0 {
				err = incomplete(err)
			}
			if err != nil {
				return nil, err
			}
			if merged.Messages += response.Messages; req.Max > 0 {
				if own.Max -= int32(response.Messages); own.Max <= 0 {
					break
				}
			}
		}
		return merged, nil
	})
}
