package workload

import (
	"context"
	"fmt"
	"time"

	"github.com/morrow/morrow/integration/rig/history"
)

// prices supersede each other under a few keys. Their retention is short, so history is trimmed all the time.
func prices() traffic {
	const topic = "prices"
	key := func(c *client) string { return fmt.Sprint("p", c.rand.IntN(10)) }
	produce := func(c *client, ctx context.Context) {
		call := &history.Call{Topic: topic, Messages: []history.Message{{Key: key(c)}}}
		switch c.rand.IntN(6) {
		case 0:
			c.touch(ctx, call, "")
		case 1, 2:
			c.readHistory(ctx, topic, history.Selection{Key: key(c)}, "")
		default:
			call.Replace, call.Supersede, call.Span = true, !c.oneIn(4), c.upTo(300*time.Millisecond)
			c.schedule(ctx, call)
		}
	}
	return traffic{
		Topic:     history.Topic{Name: topic, Retention: 2 * time.Second, Subscriptions: shared("shop")},
		producers: []round{produce, produce},
		fates:     []fate{{4, ack}, {2, nack}, {2, snooze}, {1, nil}},
		needs: map[string]need{
			"a SUPERSEDE":                     func(call *history.Call) bool { return call.Supersede },
			"a snooze":                        func(call *history.Call) bool { return call.Snooze },
			"an entry of a cancelled message": answered(history.ReadHistory, history.Cancelled),
			"an entry of a replaced message":  answered(history.ReadHistory, history.Replaced),
		},
	}
}
