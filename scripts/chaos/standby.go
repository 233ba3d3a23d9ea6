package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/morrow/morrow/integration/rig/testcluster"
	"github.com/morrow/morrow/integration/rig/workload"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

// startStandby starts a node that follows the cluster of these options. An empty dir is a temporary one.
func startStandby(options testcluster.Options, dir string) (*testcluster.Cluster, error) {
	options.Nodes, options.Dir = 1, dir
	c, err := testcluster.Prepare(options)
	if err != nil {
		return nil, err
	}
	c.Nodes()[0].SetFlags("--standby")
	if err := c.Nodes()[0].Start(); err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

// checkStandby promotes the standby of a drained cluster, and requires the same topics, history and stock of it.
func (s *stage) checkStandby(ctx context.Context, standby *node, stock workload.Stock) error {
	source := s.members[0].GRPC()
	want, err := describe(ctx, source)
	if err = errors.Join(err, stock.Verify(ctx, source), standby.WaitShipped(ctx, time.Now())); err != nil {
		return err
	}
	if _, err := standby.GRPC().Promote(ctx, &morrowv1.PromoteRequest{}); err != nil {
		return fmt.Errorf("promoting the standby: %w", err)
	}
	got, err := describe(ctx, standby.GRPC())
	if err != nil {
		return err
	}
	for i := range min(len(got), len(want)) {
		if got[i] != want[i] {
			return fmt.Errorf("the promoted standby has\n\t%s\nwhere its source has\n\t%s", got[i], want[i])
		}
	}
	return errors.Join(stock.Verify(ctx, standby.GRPC()), standby.Stop(ctx), standby.Offline(ctx, "check"))
}

// describe gives a line for each topic, subscription and entry of its history, and a last one that counts them.
func describe(ctx context.Context, api testcluster.Client) (lines []string, err error) {
	err = testcluster.Until(ctx, func(ctx context.Context) error {
		listed, err := api.ListTopics(ctx, &morrowv1.ListTopicsRequest{})
		if err != nil {
			return err
		}
		lines = nil
		for _, summary := range listed.Topics {
			t, err := api.GetTopic(ctx, &morrowv1.GetTopicRequest{Topic: summary.Topic})
			if err != nil {
				return err
			}
			lines = append(lines, fmt.Sprintf("%s: %d held, %d retained, %v", t.Topic, t.Held, t.Retained, t.Config))
			for _, sub := range t.Subscriptions {
				lines = append(lines, fmt.Sprintf("%s: %s has %d left, %v", t.Topic, sub.Name, sub.Backlog, sub.Config))
			}
			request := &morrowv1.HistoryRequest{Topic: t.Topic, PageSize: 500}
			for more := t.Retained > 0; more; more = request.PageToken != "" {
				page, err := api.History(ctx, request)
				if err != nil {
					return err
				}
				for _, entry := range page.Entries {
					lines = append(lines, fmt.Sprint(t.Topic, ": ", entry))
				}
				request.PageToken = page.NextPageToken
			}
		}
		return nil
	})
	return append(lines, fmt.Sprint(len(lines), " lines in all")), err
}
