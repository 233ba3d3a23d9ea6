// Package router makes a cluster's groups look like one. It finds a call's topic in this
// node's copy of the catalogue, and gets each part of the call to its group's leader.
//
// A call about a topic with one partition runs whole on that leader's node. Any
// other runs where it arrived. Without groups, every call goes to group 0 as it is.
package router

import (
	"context"
	"sync"
	"time"

	"github.com/morrow/morrow/cluster"
	"github.com/morrow/morrow/internal/api"
	"github.com/morrow/morrow/internal/api/relay"
	"github.com/morrow/morrow/internal/core/names"
	"github.com/morrow/morrow/internal/core/refusal"
	"github.com/morrow/morrow/internal/core/state"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
	"github.com/morrow/morrow/proto/morrow/v1/morrowv1connect"
)

// Config is the node's parts.
type Config struct {
	Cluster *cluster.Cluster
	Peers   *relay.Clients
	Now     func() time.Time
	// NoAutoCreate keeps Schedule and Poll from creating topics and subscriptions.
	NoAutoCreate bool
	// Promote carries out that call, which concerns this node alone.
	Promote func(context.Context, *morrowv1.PromoteRequest) (*morrowv1.PromoteResponse, error)
}

// Router implements QueueService and AdminService.
type Router struct {
	config   Config
	services sync.Map // by group: the *api.Service of this node's replica
	watches  watches
	usage    usage
}

var (
	_ morrowv1connect.QueueServiceHandler = (*Router)(nil)
	_ morrowv1connect.AdminServiceHandler = (*Router)(nil)
)

// New starts nothing.
func New(config Config) *Router { return &Router{config: config} }

// Add takes the calls of a replica on this node, until remove.
func (r *Router) Add(group uint32, service *api.Service) (remove func()) {
	r.services.Store(group, service)
	return func() { r.services.Delete(group) }
}

func (r *Router) local(group uint32) (*api.Service, error) {
	if service, ok := r.services.Load(group); ok {
		return service.(*api.Service), nil
	}
	return nil, relay.NotLeading(group)
}

// ungrouped returns group 0 for as long as it has every topic, and nothing once the catalogue routes calls.
func (r *Router) ungrouped() (*api.Service, error) {
	c := r.config.Cluster
	if c.Group(names.Catalogue) == nil {
		return r.local(0)
	}
	if c.Grouped() {
		return nil, nil
	}
	whole := false
	if first := c.Group(0); first != nil {
		first.Store().View(func(st *state.State) { whole = st.Share().GetGrouping() != nil })
	}
	if !whole {
		return nil, refusal.New(morrowv1.Reason_REASON_NO_LEADER, "", "this node has yet to get the catalogue; nothing was changed")
	}
	return r.local(0)
}

// method is one of a group's calls.
type method[Request, Response any] func(relay.Group, context.Context, Request) (*Response, error)

// route runs a call in one of two ways, as the cluster has groups or not.
func route[Request, Response any](ctx context.Context, r *Router, req Request, m method[Request, Response],
	grouped func(context.Context, Request) (*Response, error),
) (*Response, error) {
	switch first, err := r.ungrouped(); {
	case err != nil:
		return nil, err
	case first != nil:
		return m(first, ctx, req)
	}
	return grouped(ctx, req)
}

type topicRequest interface{ GetTopic() string }

// spreader runs a call about a topic.
type spreader[Request, Response any] func(context.Context, *topic, Request) (*Response, error)

// routeTopic runs a call about a topic that must exist. Spread is for a topic with several partitions.
func routeTopic[Request topicRequest, Response any](ctx context.Context, r *Router, req Request, m method[Request, Response], spread spreader[Request, Response]) (*Response, error) {
	return route(ctx, r, req, m, func(ctx context.Context, req Request) (*Response, error) {
		return withTopic(ctx, r, req, nil, func(t *topic) (*Response, error) {
			if len(t.Groups) == 1 {
				return whole(ctx, t, m, req)
			}
			return spread(ctx, t, req)
		})
	})
}

// routeRoot runs a call about the cluster on the node that leads the root group.
func routeRoot[Request, Response any](ctx context.Context, r *Router, req Request, m method[Request, Response]) (*Response, error) {
	return route(ctx, r, req, m, func(ctx context.Context, req Request) (*Response, error) {
		service, err := r.catalogue().here()
		if err != nil {
			return nil, err
		}
		return m(service, ctx, req)
	})
}

// whole runs a call about a topic with one partition, if this node leads that.
func whole[Request, Response any](ctx context.Context, t *topic, m method[Request, Response], req Request) (*Response, error) {
	p := t.partition(0)
	if _, err := p.here(); err != nil {
		return nil, err
	}
	p.patience = 0 // the API port does the waiting
	return call(ctx, p, m, req)
}
