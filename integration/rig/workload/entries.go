package workload

import (
	"context"
	"fmt"
	"sync/atomic"

	"github.com/morrow/morrow/integration/rig/history"
	"github.com/morrow/morrow/integration/rig/testcluster"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

const (
	entriesTopic     = "entries"
	entriesPerLedger = 12
)

// entries is a tracker topic.
func entries() traffic {
	b := new(broker)
	return traffic{
		Topic:     history.Topic{Name: entriesTopic, Tracker: true, Subscriptions: shared("billing", "mail")},
		producers: []round{b.use, b.use},
		fates:     mostlyAcked(),
		needs: map[string]need{
			"a duplicate":        answered(history.Schedule, history.Duplicate),
			"a Cancel":           answered(history.Cancel, history.Cancelled),
			"an id that is held": answered(history.Contains, history.Held),
			"an id that is free": answered(history.Contains, history.NotFound),
		},
	}
}

// broker uses the ids of a few ledgers at a time, in any order, and moves slowly on to later ones.
type broker struct{ rounds atomic.Int64 }

func entryID(ledger int64, entry int) string { return fmt.Sprint(ledger, ":", entry) }

func (b *broker) use(c *client, ctx context.Context) {
	ledger := b.rounds.Add(1)/20 + c.rand.Int64N(4)
	call := &history.Call{Topic: entriesTopic}
	for _, entry := range c.rand.Perm(entriesPerLedger)[:1+c.rand.IntN(3)] {
		call.Messages = append(call.Messages, history.Message{Key: entryID(ledger, entry)})
	}
	switch c.rand.IntN(6) {
	case 0:
		c.contains(ctx, ledger)
	case 1, 2:
		call.Messages = call.Messages[:1]
		c.touch(ctx, call, call.Messages[0].Key)
	case 3:
		// An id that is picked at random seldom still waits, least of all on a slow machine.
		call.Span = longestDelay
		c.schedule(ctx, call)
		id := call.Messages[0].Key
		c.touch(ctx, &history.Call{Topic: entriesTopic, Messages: []history.Message{{Key: id}}}, id)
	default:
		call.Span = c.upTo(longestDelay / 2)
		c.schedule(ctx, call)
	}
}

func (c *client) contains(ctx context.Context, ledger int64) {
	call := &history.Call{Kind: history.Contains, Topic: entriesTopic}
	c.record(ctx, call, false, func(ctx context.Context, api testcluster.Client) error {
		response, err := api.Contains(ctx, &morrowv1.ContainsRequest{Topic: call.Topic, Ledger: ledger, LastEntry: entriesPerLedger - 1})
		if err != nil {
			return err
		}
		for entry := range uint32(entriesPerLedger) {
			m := history.Message{Key: entryID(ledger, int(entry)), Result: history.NotFound}
			for _, held := range response.Ranges {
				if held.First <= entry && entry <= held.Last {
					m.Result = history.Held
				}
			}
			call.Messages = append(call.Messages, m)
		}
		return nil
	})
}
