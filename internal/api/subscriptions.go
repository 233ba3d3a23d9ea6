package api

import (
	"context"

	"github.com/morrow/morrow/internal/api/auth"
	"github.com/morrow/morrow/internal/core/names"
	"github.com/morrow/morrow/internal/core/refusal"
	"github.com/morrow/morrow/internal/core/settings"
	"github.com/morrow/morrow/internal/core/state"
	"github.com/morrow/morrow/internal/storage/backlog"
	logv1 "github.com/morrow/morrow/proto/morrow/log/v1"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

// PutSubscription implements AdminService.
func (s *Service) PutSubscription(ctx context.Context, req *morrowv1.PutSubscriptionRequest) (*morrowv1.Subscription, error) {
	c, err := s.begin(ctx, req.Topic)
	if err != nil {
		return nil, err
	}
	name, err := subscriptionName(req.Subscription)
	if err != nil {
		return nil, err
	}
	if err := c.needsV2(req.Config.GetPush() != nil, "config.push"); err != nil {
		return nil, err
	}
	if err := c.untilFresh(func() error { return c.putSubscription(name, req) }); err != nil {
		return nil, err
	}

	var response subscriptionReport
	err = c.view(func(s *state.State, t *state.Topic) error {
		sub := t.Subscription(name)
		if sub == nil {
			return state.NoSubscription(t.Name, name)
		}
		response = c.describeSubscription(s, t, sub)
		return nil
	})
	if err != nil {
		return nil, err
	}
	return c.completeSubscription(response, c.reader.CountLetters())
}

func (c call) putSubscription(name string, req *morrowv1.PutSubscriptionRequest) (err error) {
	op := &logv1.PutSubscription{Name: name, Settings: settings.DefaultSubscription(c.topic, name), Create: settings.DefaultTopic()}
	missing := c.view(func(_ *state.State, t *state.Topic) error {
		sub := t.Subscription(name)
		if sub == nil {
			return state.NoSubscription(t.Name, name)
		}
		op.Settings, op.Revision = sub.Settings, sub.Revision
		return nil
	})
	// One that is deleted after this look has lost its revision, and so the command is stale.
	if missing != nil && req.MustExist {
		return c.confirm(missing)
	}
	before := op.Settings.DeadLetterTopic
	if op.Settings, err = settings.PatchSubscription(c.topic, name, op.Settings, req.Config, req.Reset_); err != nil {
		return err
	}
	if deadLetters := op.Settings.DeadLetterTopic; deadLetters != before && deadLetters != names.DeadLetterTopic(c.topic, name) {
		if err := c.checkDeadLetterTopic(deadLetters); err != nil {
			return err
		}
	}
	if given := req.Config.GetPush().GetUrl(); given != "" {
		if err := c.pushes.pusher.Check(given); err != nil {
			return err
		}
	}
	return c.changeSubscriptions(&logv1.Command{Op: &logv1.Command_PutSubscription{PutSubscription: op}})
}

// checkDeadLetterTopic keeps a subscription from writing where its admin could not.
func (c call) checkDeadLetterTopic(name string) error {
	if err := auth.FromContext(c.ctx).Check(auth.Produce, name); err != nil {
		return err
	}
	var refused error
	c.config.Store.View(func(s *state.State) {
		if t := s.Topic(name); t != nil && t.Settings.CallerIds {
			refused = refusal.New(morrowv1.Reason_REASON_WRONG_TOPIC_KIND, "config.deadLetterTopic",
				"%q is a tracker topic (callerIds), and dead letters get ids of their own", name)
		}
	})
	return refused
}

// DeleteSubscription implements AdminService.
func (s *Service) DeleteSubscription(ctx context.Context, req *morrowv1.DeleteSubscriptionRequest) (*morrowv1.DeleteSubscriptionResponse, error) {
	c, err := s.begin(ctx, req.Topic)
	if err != nil {
		return nil, err
	}
	name, err := subscriptionName(req.Subscription)
	if err == nil {
		err = c.changeSubscriptions(&logv1.Command{Op: &logv1.Command_DeleteSubscription{DeleteSubscription: &logv1.DeleteSubscription{Name: name}}})
	}
	return &morrowv1.DeleteSubscriptionResponse{}, err
}

// subscriptionReport is what a View tells of a subscription at once. The rest takes
// ledgers and a walk of the leases, and is left to completeSubscription.
type subscriptionReport struct {
	partial     *morrowv1.Subscription
	incarnation uint64
	leases      *state.LeaseSnapshot
	secrets     int
	siblings    int // the topic's subscriptions, with this one
}

func (c call) describeSubscription(s *state.State, t *state.Topic, sub *state.Subscription) subscriptionReport {
	return subscriptionReport{&morrowv1.Subscription{
		Name: sub.Name, Config: settings.SubscriptionConfig(sub.Settings, t.MaxAttempts(sub)),
		Backlog: t.Waiting() + sub.Owed(), DeadLetters: c.deadLetters(s, sub),
	}, sub.Incarnation, sub.SnapshotLeases(), len(sub.Settings.Push.GetSecrets()), len(t.Subscriptions)}
}

func (c call) completeSubscription(r subscriptionReport, letters *backlog.LetterCount) (_ *morrowv1.Subscription, err error) {
	if r.partial.Config.Push != nil {
		c.describePush(r)
	}
	r.partial.Leased = r.leases.Lasting(c.config.Now().UnixMilli())
	r.partial.OwnDeadLetters = letters.Of(c.ctx, r.partial.Config.GetDeadLetterTopic(), c.topic, r.partial.Name)
	r.partial.OldestDueAt, err = c.oldestDue(backlog.Set{Topic: c.topic, Subscription: r.incarnation})
	return r.partial, err
}

func (c call) deadLetters(s *state.State, sub *state.Subscription) int64 {
	if deadLetters := s.Topic(sub.Settings.DeadLetterTopic); deadLetters != nil && auth.FromContext(c.ctx).Sees(deadLetters.Name) {
		return deadLetters.Waiting()
	}
	return 0
}
