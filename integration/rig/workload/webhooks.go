package workload

import (
	"context"
	"fmt"
	"time"

	"github.com/morrow/morrow/integration/rig/history"
	"github.com/morrow/morrow/integration/rig/testcluster"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

const (
	webhooksTopic = "webhooks"
	// Messages die in one subscription and are replayed to the other, since a Redrive passes over what was replayed.
	sender, audit = "sender", "audit"

	cancelOfWaiting = "a CancelByTag of what waits"
)

// webhooks have tags, and some repeat. They are snoozed, die, and are redriven, replayed and cancelled by tag.
func webhooks() traffic {
	b := &batches{topic: webhooksTopic, most: 2, orderingKeys: 24, complete: tagWebhooks}
	replay := func(byID bool) need {
		return func(call *history.Call) bool { return call.Moved > 0 && (call.Select.Names != nil) == byID }
	}
	return traffic{
		Topic: history.Topic{Name: webhooksTopic, Retention: wholeRun, Subscriptions: []history.Subscription{
			{Name: sender, Type: history.KeyShared, Lease: time.Second, MaxAttempts: 2},
			{Name: audit, Type: history.Shared, Lease: time.Second},
		}},
		producers: []round{b.produce, b.cancelByTag, b.lookBack},
		drainers:  []round{redriver(webhooksTopic, sender, false)},
		fates:     []fate{{12, ack}, {3, snooze}, {3, nack}, {2, deadLetterIn(sender)}, {1, nil}},
		needs: map[string]need{
			"a second occurrence":           occurrence(2),
			"a snooze":                      need(func(call *history.Call) bool { return call.Snooze }).in(sender),
			cancelOfWaiting:                 func(call *history.Call) bool { return call.MetWaiting > 0 },
			"a CancelByTag of dead letters": func(call *history.Call) bool { return call.DeadLetters && call.Met > call.MetWaiting },
			"a Replay by id":                replay(true).in(audit),
			"a Replay by time":              replay(false).in(audit),
			"an entry of a death":           answered(history.ReadHistory, history.DeadLettered),
		},
	}
}

// tagWebhooks uses each tag for a second, so that some are cancelled while more of their messages come.
func tagWebhooks(c *client, call *history.Call) {
	for i := range call.Messages {
		call.Messages[i].Tag = fmt.Sprint("t", time.Now().Unix(), "-", c.rand.IntN(4))
	}
	if c.oneIn(4) {
		call.Messages[0].Key = c.newName()
		c.repeat(call)
	}
}

// deadLetterIn acks in any other subscription.
func deadLetterIn(subscription string) func(*client, context.Context, *history.Call) {
	return func(c *client, ctx context.Context, call *history.Call) {
		if call.Subscription == subscription {
			deadLetter(c, ctx, call)
		} else {
			ack(c, ctx, call)
		}
	}
}

// cancelByTag takes the tag of a recent message, or of a dead letter. Until one has met a
// waiting message, each round aims at that, since under a light load chance alone can miss it.
func (b *batches) cancelByTag(c *client, ctx context.Context) {
	target, ok := b.pickFresh(c, 20)
	aim := c.lacks(b.topic, cancelOfWaiting)
	if !ok || !aim && !c.oneIn(8) {
		return
	}
	call := &history.Call{Kind: history.CancelByTag, Topic: b.topic, DeadLetters: c.oneIn(2)}
	if letters := c.peekDead(ctx, b.topic, sender); !aim && len(letters) > 0 && !c.oneIn(3) {
		target = letters[c.rand.IntN(len(letters))]
	}
	call.Select.Tag = target.Tag
	request := &morrowv1.CancelByTagRequest{Topic: b.topic, Tag: target.Tag, DeadLetters: call.DeadLetters, RequestId: c.newName()}
	c.record(ctx, call, true, func(ctx context.Context, api testcluster.Client) error {
		response, err := api.CancelByTag(ctx, request)
		call.MetWaiting, call.Met = int(response.GetCancelled()), int(response.GetCancelled()+response.GetCancelledAfterDelivery())
		return err
	})
}

// lookBack reads the history of a recent message or of its tag, or replays it or those that were due around it.
func (b *batches) lookBack(c *client, ctx context.Context) {
	target, ok := b.pick(c, 80)
	if !ok {
		return
	}
	alone := history.Selection{Names: []string{target.Name}}
	around := history.Selection{From: target.Due - int64(c.upTo(200*time.Millisecond)), To: target.Due + int64(time.Millisecond)}
	switch c.rand.IntN(6) {
	case 0:
		c.replay(ctx, b.topic, audit, alone, target.ID)
	case 1:
		c.replay(ctx, b.topic, audit, around, "")
	case 2:
		c.readHistory(ctx, b.topic, alone, target.ID)
	case 3:
		c.readHistory(ctx, b.topic, around, "")
	default:
		c.readHistory(ctx, b.topic, history.Selection{Tag: target.Tag}, "")
	}
}
