package router

import (
	"context"
	"slices"
	"time"

	"connectrpc.com/connect"

	"github.com/morrow/morrow/internal/api"
	"github.com/morrow/morrow/internal/api/relay"
	"github.com/morrow/morrow/internal/base/budget"
	"github.com/morrow/morrow/internal/base/pause"
	"github.com/morrow/morrow/internal/core/refusal"
	"github.com/morrow/morrow/internal/core/state"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

// Poll implements QueueService.
func (r *Router) Poll(ctx context.Context, req *morrowv1.PollRequest) (*morrowv1.PollResponse, error) {
	return route(ctx, r, req, relay.Group.Poll, r.poll)
}

func (r *Router) poll(ctx context.Context, req *morrowv1.PollRequest) (*morrowv1.PollResponse, error) {
	subscription, wait, err := api.CheckPoll(req)
	if err != nil {
		return nil, err
	}
	deadline := time.Now().Add(wait)
	create := func(name string) error { return r.create(ctx, name, subscription) }
	if r.config.NoAutoCreate || len(req.IfLabels) > 0 {
		create = nil
	}
	return withTopic(ctx, r, req, create, func(t *topic) (*morrowv1.PollResponse, error) {
		if !r.config.NoAutoCreate && r.lacksSubscriptions(t) {
			if err := r.create(ctx, t.name, subscription); err != nil {
				return nil, err
			}
		}
		switch {
		case len(t.Groups) > 1:
			return r.pollSpread(ctx, t, req, subscription, deadline)
		case wait > 0:
			return r.pollWhole(ctx, t, req, subscription, deadline)
		}
		return whole(ctx, t, relay.Group.Poll, req)
	})
}

// pollWhole waits in a topic's only partition, and starts again if the topic gains another. Its acks can be repeated.
func (r *Router) pollWhole(ctx context.Context, t *topic, req *morrowv1.PollRequest, subscription string, deadline time.Time) (*morrowv1.PollResponse, error) {
	alone, end := context.WithCancel(ctx)
	defer end()
	w := r.watches.enter(t, subscription)
	defer r.watches.leave(w)
	defer context.AfterFunc(w.spread, end)()
	response, err := whole(alone, t, relay.Group.Poll, req)
	if err == nil || alone.Err() == nil || ctx.Err() != nil {
		return response, err
	}
	if response, err = r.pollSpread(ctx, t.latest(), req, subscription, deadline); len(req.Ack) > 0 {
		err = refusal.Midway(err)
	}
	return response, err
}

func (r *Router) lacksSubscriptions(t *topic) (lacks bool) {
	r.config.Cluster.ViewCatalogue(func(st *state.State) {
		current := st.Topic(t.name)
		lacks = current != nil && len(current.Subscriptions) == 0
	})
	return lacks
}

// pollSpread waits on all partitions without leasing, and leases from one that has something
// due. It comes back empty only after it has asked each that has a leader.
func (r *Router) pollSpread(ctx context.Context, t *topic, req *morrowv1.PollRequest, subscription string, deadline time.Time) (*morrowv1.PollResponse, error) {
	response := &morrowv1.PollResponse{}
	if len(req.Ack) > 0 {
		acked, err := r.ack(ctx, t, &morrowv1.AckRequest{Topic: req.Topic, Subscription: req.Subscription, Receipts: req.Ack}, "ack")
		if err != nil {
			return nil, err
		}
		response.Lost = acked.Lost
	}
	now := shallow(req)
	now.Ack, now.Wait = nil, nil
	w := r.watches.enter(t, subscription)
	defer r.watches.leave(w)
	for {
		last := !time.Now().Before(deadline)
		var err error
		if response.Messages, err = r.sweep(ctx, t, w, now, last); err != nil && len(req.Ack) > 0 {
			err = refusal.Midway(err)
		}
		if err != nil || last || len(response.Messages) > 0 {
			return response, err
		}
		pause.For(ctx, time.Until(deadline), w.due)
		t = t.latest()
	}
}

// sweep leases from the first partition that has anything, from the one whose turn it is.
// Unless it is the poll's last, it passes over those that are being watched.
func (r *Router) sweep(ctx context.Context, t *topic, w *watch, req *morrowv1.PollRequest, last bool) ([]*morrowv1.Message, error) {
	first := uint32(req.GetFirstPartition())
	if req.FirstPartition == nil {
		first = r.watches.nextTurn(w.key)
	}
	parts := t.inTurn(int(first%uint32(len(t.Groups))), len(t.Groups))
	errs := make([]error, len(parts))
	for i, p := range parts {
		if !last && w.isWatching(p) {
			continue
		}
		if err := api.ReserveReply(ctx); err != nil {
			return nil, err
		}
		p.patience = skipAfter
		response, err := call(ctx, p, relay.Group.Poll, req)
		if err == nil && len(response.Messages) > 0 {
			return response.Messages, nil
		}
		budget.FromContext(ctx).Release()
		if errs[i] = err; err != nil && connect.CodeOf(err) != connect.CodeUnavailable {
			return nil, err
		}
		if !last {
			w.start(p, req)
		}
	}
	if !slices.Contains(errs, nil) && last {
		return nil, failure(parts, errs)
	}
	return nil, ctx.Err()
}
