package router

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"connectrpc.com/connect"

	"github.com/morrow/morrow/cluster"
	"github.com/morrow/morrow/internal/api"
	"github.com/morrow/morrow/internal/api/relay"
	"github.com/morrow/morrow/internal/base/pause"
	"github.com/morrow/morrow/internal/core/names"
	"github.com/morrow/morrow/internal/core/refusal"
	logv1 "github.com/morrow/morrow/proto/morrow/log/v1"
	peerv1 "github.com/morrow/morrow/proto/morrow/peer/v1"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

const (
	// leaderPatience is how long a group may be without a leader before its calls are refused at once.
	leaderPatience = 3 * time.Second
	retryPause     = 25 * time.Millisecond
	// handOverGrace is how long a former leader has to answer the calls that it was sent.
	handOverGrace = 300 * time.Millisecond
)

// part is a group, as one call uses it.
type part struct {
	router   *Router
	group    uint32
	topic    *topic // nil in a call about none
	index    int
	room     *logv1.Room
	patience time.Duration
}

func (r *Router) group(number uint32) part {
	return part{router: r, group: number, patience: leaderPatience}
}

func (r *Router) catalogue() part { return r.group(names.Catalogue) }

func (t *topic) partition(index int) part {
	p := t.router.group(t.Groups[index])
	p.topic, p.index = t, index
	return p
}

func (p part) String() string {
	if p.topic == nil {
		return names.Group(p.group)
	}
	return fmt.Sprintf("partition %d (group %d) of %q", p.index, p.group, p.topic.name)
}

func (p part) route() *cluster.Route { return p.router.config.Cluster.Route(p.group) }

func (p part) noLeader() *connect.Error {
	return refusal.New(morrowv1.Reason_REASON_NO_LEADER, "", "%s has no leader that this node can reach, and nothing was changed; is a majority of its nodes up?", p)
}

// elsewhere has the API port pass a call on to the leader of a route.
type elsewhere struct {
	*cluster.Route
	refused error
}

func (e elsewhere) Error() string { return e.refused.Error() }
func (e elsewhere) Unwrap() error { return e.refused }

// here returns the group's calls if this node leads it.
func (p part) here() (*api.Service, error) {
	if leader, _ := p.route().Current(); !leader.Self {
		return nil, elsewhere{p.route(), p.noLeader()}
	}
	return p.router.local(p.group)
}

// leader waits for one, unless the group has had none for longer than the part's patience.
func (p part) leader(ctx context.Context) (cluster.Leader, <-chan struct{}, error) {
	route := p.route()
	leader, changed := route.Current()
	if leader.ID != "" {
		return leader, changed, nil
	}
	waiting, cancel := context.WithTimeout(ctx, p.patience-route.Leaderless())
	defer cancel()
	leader, changed, err := route.Await(waiting)
	if err != nil {
		err = cmp.Or(ctx.Err(), error(p.noLeader()))
	}
	return leader, changed, err
}

// call gets a call answered by a part's leader. A group may have yet to learn of a topic
// or subscription, so before one counts as missing, the group is brought up to date.
func call[Request, Response any](ctx context.Context, p part, m method[Request, Response], req Request) (*Response, error) {
	response, err := callLeader(ctx, p, m, req)
	if reason := refusal.Reason(err); p.topic == nil || reason != morrowv1.Reason_REASON_TOPIC_NOT_FOUND && reason != morrowv1.Reason_REASON_SUBSCRIPTION_NOT_FOUND {
		return response, err
	}
	_ = p.router.refresh(ctx) // without the catalogue's leader, this node's copy has to do
	current := p.router.lookUp(p.topic.name)
	if current == nil || current.source != p.topic.source {
		if _, waits := any(req).(*morrowv1.PollRequest); waits && current == nil {
			return nil, err // a poll that waited must not make its topic again
		}
		return nil, errRedefined
	}
	if _, err := p.sync(ctx, current.revision); err != nil {
		return nil, readFailed(err)
	}
	return callLeader(ctx, p, m, req)
}

func (p part) sync(ctx context.Context, revision uint64) (*peerv1.SyncResponse, error) {
	req := &peerv1.SyncRequest{Revision: revision}
	if p.topic != nil {
		req.Topic = p.topic.name
	}
	return callLeader(ctx, p, relay.Group.Sync, req)
}

// callLeader repeats a call that was declined, for as long as the part's patience lasts.
func callLeader[Request, Response any](ctx context.Context, p part, m method[Request, Response], req Request) (*Response, error) {
	routing := &peerv1.Routing{Group: p.group, Room: p.room}
	if p.topic != nil {
		routing.Source = p.topic.source
	}
	ctx = api.WithRouting(ctx, routing)
	for began := time.Now(); ; {
		leader, changed, err := p.leader(ctx)
		if err != nil {
			return nil, err
		}
		var response *Response
		if !leader.Self {
			response, err = callPeer(ctx, p, leader, changed, m, req)
		} else if service, missing := p.router.local(p.group); missing == nil {
			response, err = m(service, ctx, req)
		} else {
			err = missing
		}
		if refusal.Reason(err) != morrowv1.Reason_REASON_NO_LEADER {
			return response, err
		}
		if time.Since(began) >= p.patience {
			return nil, p.noLeader()
		}
		pause.For(ctx, retryPause, changed)
	}
}

// callPeer ends the call once its leader is no longer the leader: one that is frozen or cut off would never answer.
func callPeer[Request, Response any](ctx context.Context, p part, leader cluster.Leader, changed <-chan struct{}, m method[Request, Response], req Request) (*Response, error) {
	calling, end := context.WithCancel(ctx)
	defer end()
	go func() {
		for current := leader; current.ID == leader.ID; current, changed = p.route().Current() {
			select {
			case <-changed:
				pause.For(calling, handOverGrace, nil)
			case <-calling.Done():
				return
			}
		}
		end()
	}()
	response, err := m(p.router.config.Peers.To(leader.Node), calling, req)
	switch {
	case err == nil:
		return response, nil
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case refusal.Reason(err) != morrowv1.Reason_REASON_UNSPECIFIED:
		return nil, refusal.Relayed(err)
	}
	return nil, refusal.New(morrowv1.Reason_REASON_LEADERSHIP_LOST, "",
		"the leader of %s changed or failed under the call (%v), and its outcome is unknown; repeat it with the same requestId", p, err)
}
