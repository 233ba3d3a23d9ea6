package upgrade

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/morrow/morrow/client"
	"github.com/morrow/morrow/integration/rig/testcluster"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

func TestTodaysGoClientWorksWithTheReleaseAndAtItsFormat(t *testing.T) {
	t.Parallel()
	c := newTrial(t, 1)
	n := c.Nodes()[0]
	c.Start(n)
	c.useClient("release", "REASON_UNKNOWN_FIELD")
	c.roll(n, c.today)
	c.useClient("format-1", "REASON_NEEDS_UPGRADE")
}

// together makes calls while the node is paused, so that they share requests, and counts their outcomes.
func (c trial) together(calls int, want map[string]int, call func(int) (client.Result, error)) {
	c.t.Helper()
	var begun, all sync.WaitGroup
	outcomes := make([]string, calls)
	c.Nodes()[0].Pause()
	for i := range calls {
		begun.Add(1)
		all.Go(func() {
			begun.Done()
			result, err := call(i)
			if outcomes[i] = string(result.Outcome); err != nil {
				outcomes[i] = err.Error()
			}
			if refused, ok := errors.AsType[*client.Error](err); ok && !errors.Is(err, client.ErrOutcomeUnknown) {
				outcomes[i] = refused.Reason.String()
			}
		})
	}
	begun.Wait()
	c.Nodes()[0].Resume()
	all.Wait()
	got := map[string]int{}
	for _, outcome := range outcomes {
		got[outcome]++
	}
	if !maps.Equal(got, want) {
		c.t.Fatalf("got %v, want %v", got, want)
	}
}

func (c trial) useClient(topic, ofTags string) {
	today, err := client.New(client.Config{Addresses: []string{c.Nodes()[0].Address}})
	c.check(err)
	defer today.Close()
	ctx, cancel := context.WithTimeout(c.t.Context(), testcluster.Patience)
	defer cancel()
	c.together(104, map[string]int{"scheduled": 50, "duplicate": 50, "REASON_OUT_OF_RANGE": 2, ofTags: 2}, func(i int) (client.Result, error) {
		message := client.NewMessage{Key: fmt.Sprint(i / 2)}
		switch i / 2 {
		case 30:
			message.Delay = -time.Second
		case 40:
			message.Tags = []string{"new"}
		}
		return today.Schedule(ctx, topic, message, nil)
	})
	c.together(20, map[string]int{"cancelled": 10, "not found": 10}, func(i int) (client.Result, error) {
		return today.Cancel(ctx, topic, client.ByKey(fmt.Sprint(i/2)), nil)
	})

	polled, err := today.Poll(ctx, topic, &client.PollOptions{Max: 10, Wait: time.Minute})
	c.check(err)
	_, err = today.Cancel(ctx, topic, client.ByID(polled[len(polled)-1].ID), nil)
	c.check(err)
	c.together(2*len(polled), map[string]int{"0 lost": 2*len(polled) - 2, "1 lost": 2}, func(i int) (client.Result, error) {
		lost, err := today.Ack(ctx, polled[i/2])
		return client.Result{Outcome: client.Outcome(fmt.Sprint(len(lost), " lost"))}, err
	})

	// The leases outlast the test, so nothing is held afterwards only if no ack was dropped.
	var left atomic.Int64
	left.Store(int64(40 - len(polled)))
	working, stop := context.WithCancel(ctx)
	defer stop()
	c.check(today.Work(working, topic, func(context.Context, *client.Message) error {
		if left.Add(-1) == 0 {
			stop()
		}
		return nil
	}, &client.WorkOptions{Concurrency: 4, Lease: time.Hour}))
	after, err := today.Admin().GetTopic(ctx, &morrowv1.GetTopicRequest{Topic: topic})
	if c.check(err); after.Held != 0 || left.Load() != 0 {
		c.t.Fatalf("%d messages are held, and %d were not handled", after.Held, left.Load())
	}
}
