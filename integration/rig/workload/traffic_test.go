package workload

import (
	"strings"
	"testing"

	"github.com/morrow/morrow/integration/rig/history"
)

func TestTrafficThatNeverHappenedIsNamed(t *testing.T) {
	c := newCoverage()
	c.require(format1Traffic()...)
	poll := func(subscription, consumer string) *history.Call {
		return &history.Call{
			Kind: history.Poll, Topic: "accounts", Subscription: subscription, Consumer: consumer,
			Outcome: history.Done, Messages: make([]history.Message, 1),
		}
	}
	for _, call := range []*history.Call{
		poll("exclusive", "x"), poll("failover", "y"), poll("exclusive", "y"), poll("failover", "y"),
		{Kind: history.Redrive, Topic: "jobs", Subscription: "shared", Outcome: history.Done},
		{Kind: history.Nack, Topic: "jobs", Backoff: true, Outcome: history.Unknown},
		{Kind: history.Ack, Topic: Orders, Subscription: "mail", Outcome: history.Done, Messages: make([]history.Message, 1)},
	} {
		c.note(call)
	}
	err := c.complete()
	for name, missing := range map[string]bool{
		"a takeover in exclusive": false, "a takeover in failover": true, "a Redrive of some ids": true,
		"a retry after the subscription's delay": true, "orders: an Ack in mail": false, "keys: an Ack in mail": true,
	} {
		if err == nil || strings.Contains(err.Error(), name) != missing {
			t.Errorf("%q is missing: %v, but got %v", name, missing, err)
		}
	}
}
