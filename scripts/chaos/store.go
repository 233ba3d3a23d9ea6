package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/morrow/morrow/integration/rig/testcluster"
	"github.com/morrow/morrow/integration/rig/teststore"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

// disturbStore makes an action of a fault. Its span, if it has one, is the delay.
func disturbStore(f teststore.Fault) func(*stage, context.Context, *node, time.Duration) error {
	return func(s *stage, _ context.Context, _ *node, span time.Duration) error {
		f.Delay = span
		s.store.SetFault(f)
		return nil
	}
}

func (s *stage) offload(ctx context.Context, on bool) error {
	s.recalled = !on
	return s.load.Offload(ctx, on, stockTopic)
}

// checkStore deletes every topic but the stock, and waits until the store has the stock's objects and no others.
func (s *stage) checkStore(ctx context.Context) error {
	return testcluster.Until(ctx, func(ctx context.Context) error {
		api := s.members[0].GRPC()
		listed, err := api.ListTopics(ctx, &morrowv1.ListTopicsRequest{})
		stock, failed := api.GetTopic(ctx, &morrowv1.GetTopicRequest{Topic: stockTopic})
		if err := errors.Join(err, failed); err != nil {
			return err
		}
		for _, t := range listed.Topics {
			if t.Topic != stock.Topic {
				_, failed := api.DeleteTopic(ctx, &morrowv1.DeleteTopicRequest{Topic: t.Topic})
				err = errors.Join(err, failed)
			}
		}
		keys, failed := s.store.Keys(ctx)
		if err := errors.Join(err, failed); err != nil {
			return err
		}
		if stock.ColdBytes == 0 || len(keys) != len(stock.Buckets) {
			return fmt.Errorf("the store has %v, and the stock is %v", keys, stock)
		}
		return nil
	})
}
