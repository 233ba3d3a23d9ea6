package scenario

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/morrow/morrow/bench/internal/load"
	"github.com/morrow/morrow/bench/internal/system"
	"github.com/morrow/morrow/bench/internal/usage"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

const (
	sharedMessages = 2_000_000
	idleTopics     = 10_000
	idleMillis     = 3000
)

// subscriptions compares the disk that one backlog takes under one subscription and under ten.
// One of the ten has acked half of it, so that the other nine are owed those messages.
func (r *Run) subscriptions(ctx context.Context) error {
	n := r.count(sharedMessages)
	hold := func(name string, others int, acked int64) error {
		return r.with(ctx, "subscriptions", r.OneNode, func(t *trial) error {
			for i := range others + 1 {
				request := &morrowv1.PutSubscriptionRequest{Topic: system.Topic}
				if i > 0 {
					request.Subscription = fmt.Sprint("other-", i)
				}
				if _, err := t.morrow.Admin.PutSubscription(ctx, request); err != nil {
					return err
				}
			}
			t = t.part(name)
			callers, work := t.morrow.Callers(system.Topic, batchCallers), load.NewWork(r.PayloadSize, load.PastMonth())
			if err := t.fill(ctx, callers, work, 0, n, load.Batch, n); err != nil {
				return err
			}
			for tally := load.NewTally(work, n); n-tally.Missing() < acked; {
				if taken, err := load.Take(ctx, callers[0], tally, 10_000); err != nil || taken == 0 {
					return errors.Join(errors.New("due messages were not delivered"), err)
				}
			}
			return errors.Join(t.settle(ctx, n), t.recordDisk(n))
		})
	}
	err := errors.Join(hold("one", 0, 0), hold("ten", 9, n/2))
	prefix := "subscriptions/" + r.OneNode.Name
	r.compare("disk_10_subscriptions_vs_1", prefix+"/ten/disk_held", prefix+"/one/disk_held")
	return err
}

// topics measures a node with many idle topics. Each has been polled, and holds one message for later.
func (r *Run) topics(ctx context.Context) error {
	return r.with(ctx, "topics", r.OneNode, func(t *trial) error {
		n, work := r.count(idleTopics), load.NewWork(r.PayloadSize, load.NextMonth())
		t.recordMemory("rss_anon_empty", usage.RssAnon(t.system.PIDs()))
		var group errgroup.Group
		group.SetLimit(singleCallers)
		for i := range n {
			group.Go(func() error {
				topic := fmt.Sprint("idle-", i)
				if _, err := load.Fill(ctx, t.morrow.Callers(topic, 1), work, i, i+1, 1); err != nil {
					return err
				}
				_, err := t.morrow.Queue.Poll(ctx, &morrowv1.PollRequest{Topic: topic})
				return err
			})
		}
		if err := group.Wait(); err != nil {
			return err
		}
		rest := func() error {
			return sleepUntil(ctx, time.Now().Add(time.Duration(r.count(idleMillis))*time.Millisecond))
		}
		if err := t.profiled(ctx, rest); err != nil {
			return err
		}
		t.record("count", "topics", float64(n))
		t.recordMemory("rss_anon", usage.RssAnon(t.system.PIDs()))
		return errors.Join(t.timeScrape(ctx), t.timeCalls("list_all", 3, func() error {
			reply, err := t.morrow.Admin.ListTopics(ctx, &morrowv1.ListTopicsRequest{PageSize: idleTopics})
			if listed := int64(len(reply.GetTopics())); err == nil && listed != min(n, idleTopics) {
				return fmt.Errorf("%d of %d topics are listed", listed, n)
			}
			return err
		}))
	})
}
