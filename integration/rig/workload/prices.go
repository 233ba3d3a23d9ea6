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
	produce := func(c *client, ctx context.Context) {
		key := fmt.Sprint("p", c.rand.IntN(10))
		about := func() *history.Call { return &history.Call{Topic: topic, Messages: []history.Message{{Key: key}}} }
		put := func(delay time.Duration) {
			call := about()
			call.Replace, call.Supersede, call.Span = true, !c.oneIn(4), delay
			c.schedule(ctx, call)
		}
		switch c.rand.IntN(7) {
		case 0:
			c.touch(ctx, about(), "")
		case 1, 2:
			c.readHistory(ctx, topic, history.Selection{Key: key}, "")
		case 3:
			// On a slow machine, calls on random keys seldom meet within the retention.
			put(longestDelay)
			put(longestDelay)
			c.touch(ctx, about(), "")
			c.readHistory(ctx, topic, history.Selection{Key: key}, "")
		default:
			put(c.upTo(300 * time.Millisecond))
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
