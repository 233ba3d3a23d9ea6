package scenario

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/morrow/morrow/bench/internal/load"
	"github.com/morrow/morrow/bench/internal/result"
	"github.com/morrow/morrow/bench/internal/system"
	"github.com/morrow/morrow/integration/rig/testcluster"
	"github.com/morrow/morrow/integration/rig/teststore"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

const (
	shippedMessages = 3_600_000
	followedMillis  = 8000
	// followedStep is how often the paced load sends, and the standby's lag is read.
	followedStep = 50 * time.Millisecond
)

// shipping compares the Schedule rate with and without shipping. Then a standby follows at half of that rate, and is promoted.
func (r *Run) shipping(ctx context.Context) (failures error) {
	n := r.count(shippedMessages)
	fill := func(t *trial) error {
		return t.fill(ctx, t.morrow.Callers(system.Topic, batchCallers), load.NewWork(r.PayloadSize, load.NextMonth()), 0, n, load.Batch, n)
	}
	turns := []func() error{
		func() error {
			return r.with(ctx, "shipping", r.OneNode, func(t *trial) error { return fill(t.part("off")) })
		},
		func() error {
			return r.withShipping(ctx, func(t *trial, _ testcluster.Options) error {
				if err := fill(t.part("on")); err != nil {
					return err
				}
				// A rate counts only if shipping has kept up with it.
				waiting, cancel := context.WithTimeout(ctx, patience)
				defer cancel()
				filled := time.Now()
				err := t.morrow.Leader.WaitShipped(waiting, filled)
				t.recordTime("on/shipped_after", time.Since(filled))
				return err
			})
		},
	}
	for range r.Rounds {
		failures = errors.Join(failures, turns[0](), turns[1]())
		slices.Reverse(turns)
	}
	prefix := "shipping/" + r.OneNode.Name
	r.compare("schedule_shipping_vs_not", prefix+"/on/rate", prefix+"/off/rate")
	if failures != nil {
		return failures
	}
	return r.withShipping(ctx, func(t *trial, options testcluster.Options) error {
		return t.part("standby").followAndPromote(ctx, options, r.Results.Figures[prefix+"/on/rate"].Median/2)
	})
}

// withShipping also gives the options for a standby.
func (r *Run) withShipping(ctx context.Context, do func(*trial, testcluster.Options) error) error {
	store, err := teststore.Start(ctx, "", false)
	if err != nil {
		return err
	}
	defer store.Close()
	node := r.Node
	node.Flags, node.Env = []string{"--object-store", store.URL, "--ship-every=1s"}, store.Env
	kind, err := node.Kind(1)
	if err != nil {
		return err
	}
	return r.with(ctx, "shipping", kind, func(t *trial) error {
		return do(t, testcluster.Options{Dir: filepath.Join(t.dir, "standby"), Binary: node.Binary, Flags: append(node.Flags, "--standby"), Env: node.Env})
	})
}

func (t *trial) followAndPromote(ctx context.Context, options testcluster.Options, rate float64) (err error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	due := &morrowv1.ScheduleRequest{Topic: "due", Messages: []*morrowv1.NewMessage{{}}}
	if _, err := t.morrow.Queue.Schedule(ctx, due); err != nil {
		return err
	}
	region, err := testcluster.Prepare(options)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, region.Close()) }()
	standby := region.Nodes()[0]
	if err := errors.Join(standby.Start(), standby.WaitShipped(ctx, time.Now())); err != nil {
		return err
	}
	sent, err := t.follow(ctx, standby, rate)
	if err != nil {
		return err
	}
	t.morrow.Leader.Kill()

	began := time.Now()
	promoted, err := standby.GRPC().Promote(ctx, &morrowv1.PromoteRequest{})
	if err != nil {
		return err
	}
	polled, err := standby.GRPC().Poll(ctx, &morrowv1.PollRequest{Topic: due.Topic, Wait: durationpb.New(time.Minute)})
	if len(polled.GetMessages()) != 1 {
		return errors.Join(errors.New("the promoted standby has not delivered"), err)
	}
	t.recordTime("promote_to_delivery", time.Since(began))
	var shipped int64
	for _, step := range sent {
		if step.at.Before(promoted.ShippedAt.AsTime()) {
			shipped = step.messages
		}
	}
	topic, err := standby.GRPC().GetTopic(ctx, &morrowv1.GetTopicRequest{Topic: system.Topic})
	if err == nil && topic.Held < shipped {
		return fmt.Errorf("%d messages were written before shippedAt, and the promoted standby holds %d", shipped, topic.Held)
	}
	return err
}

// sentBy is how many messages had been stored at a time.
type sentBy struct {
	at       time.Time
	messages int64
}

// follow schedules at a rate, and records the standby's lag meanwhile.
func (t *trial) follow(ctx context.Context, standby *testcluster.Node, rate float64) (sent []sentBy, err error) {
	callers, work := t.morrow.Callers(system.Topic, batchCallers), load.NewWork(t.PayloadSize, load.NextMonth())
	began := time.Now()
	end := began.Add(time.Duration(t.count(followedMillis)) * time.Millisecond)
	var group errgroup.Group
	group.Go(func() error {
		var messages int64
		for time.Now().Before(end) {
			to := int64((time.Since(began) + followedStep).Seconds() * rate)
			if _, err := load.Fill(ctx, callers, work, messages, to, load.Batch); err != nil {
				return err
			}
			messages, sent = to, append(sent, sentBy{time.Now(), to})
			if err := sleepUntil(ctx, began.Add(time.Duration(float64(to)/rate*float64(time.Second)))); err != nil {
				return err
			}
		}
		t.record("rate", perSecond, float64(messages)/time.Since(began).Seconds())
		return nil
	})
	var lags []float64
	for err == nil && (len(lags) == 0 || time.Now().Before(end)) {
		var view *morrowv1.GetClusterResponse
		if view, err = standby.GRPC().GetCluster(ctx, &morrowv1.GetClusterRequest{}); err == nil {
			lags, err = append(lags, millis(time.Since(view.ShippedAt.AsTime()))), sleepUntil(ctx, time.Now().Add(followedStep))
		}
	}
	if err := errors.Join(err, group.Wait()); err != nil {
		return nil, err
	}
	t.record("lag_p50", "ms", result.Quantile(lags, 0.5))
	t.record("lag_max", "ms", slices.Max(lags))
	return sent, nil
}
