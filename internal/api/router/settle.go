package router

import (
	"context"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/morrow/morrow/internal/api"
	"github.com/morrow/morrow/internal/api/relay"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

// Ack implements QueueService.
func (r *Router) Ack(ctx context.Context, req *morrowv1.AckRequest) (*morrowv1.AckResponse, error) {
	return routeTopic(ctx, r, req, relay.Group.Ack, func(ctx context.Context, t *topic, req *morrowv1.AckRequest) (*morrowv1.AckResponse, error) {
		return r.ack(ctx, t, req, "receipts")
	})
}

func (r *Router) ack(ctx context.Context, t *topic, req *morrowv1.AckRequest, list string) (*morrowv1.AckResponse, error) {
	_, lost, err := settle(t, list, req.Receipts, (*morrowv1.AckResponse).GetLost, func(p part, receipts []string) (*morrowv1.AckResponse, error) {
		own := shallow(req)
		own.Receipts = receipts
		return call(ctx, p, relay.Group.Ack, own)
	})
	return &morrowv1.AckResponse{Lost: lost}, err
}

// Nack implements QueueService.
func (r *Router) Nack(ctx context.Context, req *morrowv1.NackRequest) (*morrowv1.NackResponse, error) {
	return routeTopic(ctx, r, req, relay.Group.Nack, func(ctx context.Context, t *topic, req *morrowv1.NackRequest) (*morrowv1.NackResponse, error) {
		_, lost, err := settle(t, "receipts", req.Receipts, (*morrowv1.NackResponse).GetLost, func(p part, receipts []string) (*morrowv1.NackResponse, error) {
			own := shallow(req)
			own.Receipts = receipts
			return call(ctx, p, relay.Group.Nack, own)
		})
		return &morrowv1.NackResponse{Lost: lost}, err
	})
}

// Extend implements QueueService. Each partition has a clock of its own, so the answer has the earliest end.
func (r *Router) Extend(ctx context.Context, req *morrowv1.ExtendRequest) (*morrowv1.ExtendResponse, error) {
	return routeTopic(ctx, r, req, relay.Group.Extend, func(ctx context.Context, t *topic, req *morrowv1.ExtendRequest) (*morrowv1.ExtendResponse, error) {
		responses, lost, err := settle(t, "receipts", req.Receipts, (*morrowv1.ExtendResponse).GetLost, func(p part, receipts []string) (*morrowv1.ExtendResponse, error) {
			own := shallow(req)
			own.Receipts = receipts
			return call(ctx, p, relay.Group.Extend, own)
		})
		merged := &morrowv1.ExtendResponse{Lost: lost}
		for _, response := range responses {
			merged.LeaseExpiresAt = earlier(merged.LeaseExpiresAt, response.LeaseExpiresAt)
		}
		return merged, err
	})
}

// settle sends each receipt to the group that it names, and returns those that are lost in the request's order.
func settle[Response any](t *topic, list string, receipts []string, lostOf func(*Response) []string,
	send func(part, []string) (*Response, error),
) (responses []*Response, lost []string, err error) {
	groups, err := api.GroupsOfReceipts(list, receipts)
	if err != nil {
		return nil, nil, err
	}
	s := t.splitBy(len(receipts), func(i int) int { return t.indexOfGroup(groups[i]) })
	if responses, err = write(s.parts, func(p part) (*Response, error) { return send(p, pick(s, p, receipts)) }); err != nil {
		return nil, nil, err
	}
	times := map[string]int{}
	for _, response := range responses {
		for _, receipt := range lostOf(response) {
			times[receipt]++
		}
	}
	for _, receipt := range receipts {
		if times[receipt] > 0 {
			times[receipt]--
			lost = append(lost, receipt)
		}
	}
	return responses, lost, nil
}

// earlier takes nil for none.
func earlier(a, b *timestamppb.Timestamp) *timestamppb.Timestamp {
	if a == nil || b != nil && b.AsTime().Before(a.AsTime()) {
		return b
	}
	return a
}
