package workload

import (
	"context"
	"strconv"
	"time"

	"github.com/morrow/morrow/integration/rig/history"
	"github.com/morrow/morrow/integration/rig/testcluster"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

// jobs often fail, die and are redriven. Nothing cancels or reads them, since those calls do not reach a dead letter.
func jobs() traffic {
	const topic, attempts = "jobs", 3
	delays := []time.Duration{40 * time.Millisecond, 250 * time.Millisecond}
	died := func(lastAttempt bool) need {
		return func(call *history.Call) bool {
			return call.Kind == history.PeekDead && len(call.Messages) > 0 && (call.Messages[0].Attempt == attempts) == lastAttempt
		}
	}
	redriven := need(func(call *history.Call) bool { return call.Moved > 0 })
	return traffic{
		Topic: history.Topic{Name: topic, Subscriptions: []history.Subscription{
			{Name: "shared", Type: history.Shared, Lease: time.Second, MaxAttempts: attempts, RetryDelays: delays},
			{Name: "key-shared", Type: history.KeyShared, Lease: time.Second, MaxAttempts: attempts, RetryDelays: delays},
		}},
		producers: []round{(&batches{topic: topic, most: 2, orderingKeys: 12}).produce},
		drainers:  []round{redriver(topic, "shared", false), redriver(topic, "key-shared", true)},
		fates:     []fate{{12, ack}, {7, backOff}, {1, nack}, {1, deadLetter}, {1, release}, {2, nil}},
		needs: map[string]need{
			"a retry after the subscription's delay": func(call *history.Call) bool { return call.Backoff },
			"a death on the last attempt":            died(true),
			"a death on request":                     died(false),
			"a Redrive of some ids":                  redriven.in("shared"),
			"a Redrive of all":                       redriven.in("key-shared"),
		},
	}
}

func backOff(c *client, ctx context.Context, call *history.Call) {
	call.Kind, call.Backoff = history.Nack, true
	c.giveBack(ctx, call, &morrowv1.NackRequest{})
}

func deadLetter(c *client, ctx context.Context, call *history.Call) {
	call.Kind = history.DeadLetter
	c.giveBack(ctx, call, &morrowv1.NackRequest{DeadLetter: true})
}

func deadLetterTopic(topic, subscription string) string { return topic + "-" + subscription + "-DLQ" }

// redriver looks at a subscription's dead letters, and sends back all or some. It must be the only
// one to do so. It lets them gather, so that some are sealed first.
func redriver(topic, subscription string, all bool) round {
	return func(c *client, ctx context.Context) {
		if !c.oneIn(5) {
			return
		}
		letters := c.peekDead(ctx, topic, subscription)
		if len(letters) == 0 || len(letters) < 25 && !c.draining.Load() && !c.oneIn(4) {
			return
		}
		call := &history.Call{Kind: history.Redrive, Topic: topic, Subscription: subscription, All: all}
		request := &morrowv1.RedriveRequest{Topic: topic, Subscription: subscription, RequestId: c.newName()}
		for i, letter := range letters {
			if all || i == 0 || !c.oneIn(4) {
				call.Messages = append(call.Messages, letter)
				request.Ids = append(request.Ids, letter.Letter)
			}
		}
		if all {
			request.Ids = nil
		}
		c.record(ctx, call, true, func(ctx context.Context, api testcluster.Client) error {
			response, err := api.Redrive(ctx, request)
			call.Moved = int(response.GetMessages())
			return err
		})
	}
}

func (c *client) peekDead(ctx context.Context, topic, subscription string) []history.Message {
	call := &history.Call{Kind: history.PeekDead, Topic: topic, Subscription: subscription}
	c.record(ctx, call, false, func(ctx context.Context, api testcluster.Client) error {
		page, err := api.Peek(ctx, &morrowv1.PeekRequest{Topic: deadLetterTopic(topic, subscription), PageSize: 1000})
		for _, m := range page.GetMessages() {
			letter := c.identify(topic, m)
			letter.ID, letter.Letter = m.Properties["morrow.origin.id"], m.Id
			letter.Attempt, _ = strconv.Atoi(m.Properties["morrow.attempts"]) // the checker refuses 0
			call.Messages = append(call.Messages, letter)
		}
		return err
	})
	return call.Messages
}
