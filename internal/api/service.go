// Package api carries out the calls of morrow.v1 on the leader of one group. It checks each
// request, prepares a command, and turns the command's result into a response.
// Package router finds a call's groups. Transport, tokens and forwarding are package server's.
package api

import (
	"context"
	"time"

	"github.com/morrow/morrow/actors"
	"github.com/morrow/morrow/cluster"
	"github.com/morrow/morrow/internal/api/metrics"
	"github.com/morrow/morrow/internal/api/mirror"
	"github.com/morrow/morrow/internal/core/format"
	"github.com/morrow/morrow/internal/core/names"
	"github.com/morrow/morrow/internal/core/refusal"
	"github.com/morrow/morrow/internal/core/settings"
	"github.com/morrow/morrow/internal/core/state"
	"github.com/morrow/morrow/internal/storage/backlog"
	logv1 "github.com/morrow/morrow/proto/morrow/log/v1"
	peerv1 "github.com/morrow/morrow/proto/morrow/peer/v1"
	"github.com/morrow/morrow/proto/morrow/peer/v1/peerv1connect"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
	"github.com/morrow/morrow/proto/morrow/v1/morrowv1connect"
	"github.com/morrow/morrow/raftstore"
)

// Config is one replica's parts.
type Config struct {
	Store   *raftstore.Store
	Cluster *cluster.Group
	// Actors and Mirror are nil in the catalogue.
	Actors  *actors.Supervisor
	Mirror  *mirror.Mirror
	Metrics *metrics.Set
	Now     func() time.Time
	// NoAutoCreate keeps Schedule and Poll from creating topics and subscriptions.
	NoAutoCreate bool
}

// Service implements QueueService and AdminService. The proto comments are its contract.
type Service struct {
	config Config
	reader *backlog.Reader
	gates  gates
	pushes pushes
}

var (
	_ morrowv1connect.QueueServiceHandler = (*Service)(nil)
	_ morrowv1connect.AdminServiceHandler = (*Service)(nil)
	_ peerv1connect.GroupServiceHandler   = (*Service)(nil)
)

// New starts nothing.
func New(config Config) *Service {
	if config.Actors == nil {
		return &Service{config: config, reader: backlog.NewReader(config.Store)}
	}
	return &Service{config: config, reader: config.Actors.Reader()}
}

// identity tells this group of this cluster from all others. It has the folder's
// cluster id, since the state learns that only after the first election.
func (s *Service) identity() string {
	id := s.config.Store.Folder().Identity().Cluster
	if group := s.config.Store.Group(); group != 0 {
		id += "/" + names.GroupLabel(group)
	}
	return id
}

// call is one request, within one term of leadership.
type call struct {
	*Service
	ctx   context.Context
	term  *raftstore.Term
	topic string // the full name
	// mustExist keeps the call from creating its topic.
	mustExist bool
	routing   *peerv1.Routing // nil in a cluster without groups
}

func (s *Service) lead(ctx context.Context) (call, error) {
	term := s.config.Store.Term()
	if term == nil {
		return call{}, refusal.New(morrowv1.Reason_REASON_NO_LEADER, "", "this node has just stopped leading; repeat the call")
	}
	return call{Service: s, ctx: ctx, term: term, routing: RoutingOf(ctx)}, nil
}

// begin starts a call about a topic.
func (s *Service) begin(ctx context.Context, topic string) (call, error) {
	name, err := TopicName(topic)
	if err != nil {
		return call{}, err
	}
	c, err := s.lead(ctx)
	c.topic = name
	return c, err
}

func (c call) propose(command *logv1.Command) (state.Result, error) {
	command.Topic, command.Source = c.topic, c.routing.GetSource()
	return c.term.Propose(c.ctx, command)
}

// view shows f the call's topic, unless it is missing.
func (c call) view(f func(*state.State, *state.Topic) error) (err error) {
	c.config.Store.View(func(s *state.State) {
		if t := s.Topic(c.topic); t != nil && (c.routing.GetSource() == 0 || t.Source == c.routing.Source) {
			err = f(s, t)
		} else {
			err = state.NoTopic(c.topic)
		}
	})
	return err
}

// read is view for an answer that goes to the caller: it reflects every write that finished before.
// It reserves the reply's room, so a call comes here before it reads any message.
func (c call) read(f func(*state.State, *state.Topic) error) error {
	if err := c.term.Barrier(c.ctx); err != nil {
		return err
	}
	if err := c.reserveReply(); err != nil {
		return err
	}
	return c.view(f)
}

// reserveReply waits for room for the largest reply. What the reply does not need is given back once it is encoded.
func (c call) reserveReply() error { return ReserveReply(c.ctx) }

// confirm passes on a refusal that rests on this node's state alone, once it is
// sure that the node still leads and so that its state is the latest.
func (c call) confirm(refused error) error {
	if refused == nil {
		return nil
	}
	if err := c.term.Barrier(c.ctx); err != nil {
		return err
	}
	return refused
}

// needsV2 refuses a field, if it is used, while the cluster writes format 1.
func (c call) needsV2(used bool, field string) (err error) {
	if used {
		c.config.Store.View(func(s *state.State) { err = s.Format().Require(format.V2, field) })
	}
	return c.confirm(err)
}

// subscription returns the incarnation of one of the topic's subscriptions.
func (c call) subscription(given string) (incarnation uint64, err error) {
	name, err := subscriptionName(given)
	if err != nil {
		return 0, err
	}
	err = c.view(func(_ *state.State, t *state.Topic) error {
		sub := t.Subscription(name)
		if sub == nil {
			return state.NoSubscription(t.Name, name)
		}
		incarnation = sub.Incarnation
		return nil
	})
	return incarnation, c.confirm(err)
}

// autoCreate returns the settings for a topic that a call creates on the way, or nil if it may not.
func (c call) autoCreate() *logv1.TopicSettings {
	if c.config.NoAutoCreate || c.mustExist || c.routing.GetSource() != 0 {
		return nil
	}
	return settings.DefaultTopic()
}

// leadLatest starts a read that is about no one topic.
func (s *Service) leadLatest(ctx context.Context) (call, error) {
	c, err := s.lead(ctx)
	if err != nil {
		return c, err
	}
	return c, c.term.Barrier(ctx)
}
