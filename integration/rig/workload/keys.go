package workload

import (
	"context"
	"fmt"

	"github.com/morrow/morrow/integration/rig/history"
)

// Keys takes single messages under a few keys that all its producers fight over.
const Keys = "keys"

func keys() traffic {
	return traffic{
		Topic:     history.Topic{Name: Keys, Subscriptions: shared("billing", "mail")},
		producers: []round{useKey, useKey, useKey},
		fates:     mostlyAcked(),
		needs: map[string]need{
			"a duplicate":   answered(history.Schedule, history.Duplicate),
			"a replacement": answered(history.Schedule, history.Replaced),
			"a Cancel":      answered(history.Cancel, history.Cancelled),
		},
	}
}

func useKey(c *client, ctx context.Context) {
	const keyCount = 24
	call := &history.Call{Topic: Keys, Messages: []history.Message{{Key: fmt.Sprint("k", c.rand.IntN(keyCount))}}}
	if c.oneIn(2) {
		c.touch(ctx, call, "")
		return
	}
	call.Replace, call.Span = c.oneIn(2), c.upTo(longestDelay/2)
	c.schedule(ctx, call)
}
