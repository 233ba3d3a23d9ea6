package router

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/morrow/morrow/internal/api"
	"github.com/morrow/morrow/internal/api/relay"
	"github.com/morrow/morrow/internal/core/names"
	"github.com/morrow/morrow/internal/core/refusal"
	"github.com/morrow/morrow/internal/core/settings"
	"github.com/morrow/morrow/internal/core/state"
	peerv1 "github.com/morrow/morrow/proto/morrow/peer/v1"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

// define makes a change in the catalogue, and returns once the topic's partitions have it.
func define[Request topicRequest, Response any](ctx context.Context, r *Router, req Request, m method[Request, Response]) error {
	name, err := api.TopicName(req.GetTopic())
	if err == nil {
		err = r.refresh(ctx)
	}
	if err != nil {
		return err
	}
	before := r.lookUp(name)
	if _, err := call(ctx, r.catalogue(), m, req); err != nil {
		return err
	}
	if err := r.refresh(ctx); err != nil {
		return incomplete(err)
	}
	t := cmp.Or(r.lookUp(name), before)
	if t == nil {
		return nil
	}
	_, revision := r.groups()
	parts := t.all()
	_, errs := each(parts, func(p part) (*peerv1.SyncResponse, error) { return p.sync(ctx, revision) })
	return incomplete(failure(parts, errs))
}

// PutTopic implements AdminService.
func (r *Router) PutTopic(ctx context.Context, req *morrowv1.PutTopicRequest) (*morrowv1.GetTopicResponse, error) {
	return route(ctx, r, req, relay.Group.PutTopic, func(ctx context.Context, req *morrowv1.PutTopicRequest) (*morrowv1.GetTopicResponse, error) {
		if err := r.checkKind(ctx, req); err != nil {
			return nil, err
		}
		if err := define(ctx, r, req, relay.Group.PutTopic); err != nil {
			return nil, err
		}
		response, err := r.getTopic(ctx, &morrowv1.GetTopicRequest{Topic: req.Topic})
		return response, refusal.Midway(err)
	})
}

// checkKind asks the topic's group what the catalogue cannot know: whether callerIds can still change.
func (r *Router) checkKind(ctx context.Context, req *morrowv1.PutTopicRequest) error {
	name, _ := api.TopicName(req.Topic) // the catalogue refuses what is wrong with the request
	t := r.lookUp(name)
	if t == nil {
		return nil
	}
	if next, err := settings.PatchTopic(t.settings, req.Config, req.Reset_); err != nil || next.CallerIds == t.settings.CallerIds {
		return nil
	}
	synced, err := t.partition(0).sync(ctx, t.revision)
	if err == nil && (synced.Used || len(t.Groups) > t.partitions()) {
		return state.CallerIDsFixed(name, !t.settings.CallerIds)
	}
	return readFailed(err)
}

// DeleteTopic implements AdminService.
func (r *Router) DeleteTopic(ctx context.Context, req *morrowv1.DeleteTopicRequest) (*morrowv1.DeleteTopicResponse, error) {
	return route(ctx, r, req, relay.Group.DeleteTopic, func(ctx context.Context, req *morrowv1.DeleteTopicRequest) (*morrowv1.DeleteTopicResponse, error) {
		err := define(ctx, r, req, relay.Group.DeleteTopic)
		return &morrowv1.DeleteTopicResponse{}, err
	})
}

// PutSubscription implements AdminService.
func (r *Router) PutSubscription(ctx context.Context, req *morrowv1.PutSubscriptionRequest) (*morrowv1.Subscription, error) {
	return route(ctx, r, req, relay.Group.PutSubscription, func(ctx context.Context, req *morrowv1.PutSubscriptionRequest) (*morrowv1.Subscription, error) {
		if err := define(ctx, r, req, relay.Group.PutSubscription); err != nil {
			return nil, err
		}
		described, err := r.getTopic(ctx, &morrowv1.GetTopicRequest{Topic: req.Topic})
		if err != nil {
			return nil, refusal.Midway(err)
		}
		name := cmp.Or(req.Subscription, names.DefaultSubscription)
		if sub := subscriptionNamed(described, name); sub != nil {
			return sub, nil
		}
		return nil, state.NoSubscription(described.Topic, name)
	})
}

// DeleteSubscription implements AdminService.
func (r *Router) DeleteSubscription(ctx context.Context, req *morrowv1.DeleteSubscriptionRequest) (*morrowv1.DeleteSubscriptionResponse, error) {
	return route(ctx, r, req, relay.Group.DeleteSubscription, func(ctx context.Context, req *morrowv1.DeleteSubscriptionRequest) (*morrowv1.DeleteSubscriptionResponse, error) {
		err := define(ctx, r, req, relay.Group.DeleteSubscription)
		return &morrowv1.DeleteSubscriptionResponse{}, err
	})
}

// MoveBucket implements AdminService.
func (r *Router) MoveBucket(ctx context.Context, req *morrowv1.MoveBucketRequest) (*morrowv1.MoveBucketResponse, error) {
	return routeTopic(ctx, r, req, relay.Group.MoveBucket, func(ctx context.Context, t *topic, req *morrowv1.MoveBucketRequest) (*morrowv1.MoveBucketResponse, error) {
		own, group := shallow(req), t.Groups[0]
		if bucket, label, named := strings.Cut(req.Bucket, "."); named {
			if parsed, ok := names.ParseGroup(label); ok && slices.Contains(t.Groups, parsed) {
				own.Bucket, group = bucket, parsed
			}
		}
		return call(ctx, t.partition(t.indexOfGroup(group)), relay.Group.MoveBucket, own)
	})
}
