package api

import (
	"context"
	"crypto/sha256"
	"fmt"
	"net/url"
	"sync"

	"github.com/morrow/morrow/internal/api/auth"
	"github.com/morrow/morrow/internal/core/settings"
	"github.com/morrow/morrow/internal/core/state"
	logv1 "github.com/morrow/morrow/proto/morrow/log/v1"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
	"github.com/morrow/morrow/raftstore"
)

// Pusher is the door that serves push subscriptions. None of its methods blocks.
type Pusher interface {
	// Assign names all of a topic's push subscriptions, by their incarnations and with
	// their secrets. This node is to serve them until ctx ends, or the next Assign.
	Assign(ctx context.Context, topic string, subscriptions map[string]*morrowv1.Subscription)
	// Check refuses a URL that this node would not call.
	Check(url string) error
	// Status is never nil.
	Status(topic, incarnation string) *morrowv1.PushStatus
}

type pushes struct {
	pusher    Pusher
	assigning sync.Mutex // so that a later view of the state is never assigned first
}

// AssignPushes gives the pusher the subscriptions of the topics that this node leads,
// from now until stop. It is called once, before any call.
func (s *Service) AssignPushes(pusher Pusher) (stop func()) {
	if s.pushes.pusher = pusher; s.config.Mirror == nil {
		return func() {} // the catalogue only checks URLs
	}
	s.config.Mirror.OnChange(s.assignPushes)
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		for ctx.Err() == nil {
			term, err := s.config.Store.Lead(ctx)
			if err != nil {
				return
			}
			for _, topic := range s.pushedTopics() {
				s.assignPushes(term, topic)
			}
			select {
			case <-term.Context().Done():
			case <-ctx.Done():
			}
		}
	})
	return func() {
		cancel()
		running.Wait()
	}
}

func (s *Service) pushedTopics() (topics []string) {
	s.config.Store.View(func(st *state.State) {
		for t := range st.Topics() {
			for _, sub := range t.Subscriptions {
				if sub.Settings.Push != nil {
					topics = append(topics, t.Name)
					break
				}
			}
		}
	})
	return topics
}

func (s *Service) assignPushes(term *raftstore.Term, topic string) {
	s.pushes.assigning.Lock()
	defer s.pushes.assigning.Unlock()
	pushed, cluster := map[string]*morrowv1.Subscription{}, s.identity()
	s.config.Store.View(func(st *state.State) {
		t := st.Topic(topic)
		if t == nil {
			return
		}
		for _, sub := range t.Subscriptions {
			if push := sub.Settings.Push; push != nil {
				config := settings.SubscriptionConfig(sub.Settings, t.MaxAttempts(sub))
				config.Push.Secrets = push.Secrets
				pushed[pushIncarnation(cluster, sub.Incarnation)] = &morrowv1.Subscription{Name: sub.Name, Config: config}
			}
		}
	})
	s.pushes.pusher.Assign(term.Context(), topic, pushed)
}

// pushIncarnation tells a subscription from all others, in any cluster. Receivers see it, and so it is a hash.
func pushIncarnation(cluster string, subscription uint64) string {
	return fmt.Sprintf("%.8x", sha256.Sum256(fmt.Appendf(nil, "%s/%d", cluster, subscription)))
}

// changeSubscriptions proposes a command that may start, change or end a push, and tells
// the pusher before the caller is answered, or even if the caller has left.
func (c call) changeSubscriptions(command *logv1.Command) error {
	c.ctx = context.WithoutCancel(c.ctx)
	_, err := c.propose(command)
	if err == nil && c.config.Mirror != nil {
		c.assignPushes(c.term, c.topic)
	}
	return err
}

func (c call) describePush(r subscriptionReport) {
	const errorsOfTopic = 1000 // so that GetTopic keeps to the limit on a response
	status := c.pushes.pusher.Status(c.topic, pushIncarnation(c.identity(), r.incarnation))
	status.SecretCount, status.Errors = int32(r.secrets), status.Errors[:min(len(status.Errors), errorsOfTopic/r.siblings)]
	r.partial.PushStatus = status
	if auth.FromContext(c.ctx).Allows(auth.Admin, c.topic) {
		return
	}
	// Many receivers take a token in the path or the query.
	push, origin := r.partial.Config.Push, ""
	if u, err := url.Parse(push.Url); err == nil {
		origin = u.Scheme + "://" + u.Host
	}
	push.Url = origin
}

// PushQueue is the Service as a Pusher calls it.
type PushQueue struct{ *Service }

// PushQueue returns the calls for a Pusher, which has every right.
func (s *Service) PushQueue() PushQueue { return PushQueue{s} }

// Poll serves only push subscriptions, and creates nothing.
func (q PushQueue) Poll(ctx context.Context, req *morrowv1.PollRequest) (*morrowv1.PollResponse, error) {
	return q.poll(ctx, req, true)
}
