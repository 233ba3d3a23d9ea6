package testcluster

import (
	"context"
	"errors"
	"fmt"
	"time"

	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

// ShippedAt waits until the cluster has one.
func (c *Cluster) ShippedAt(ctx context.Context) (at time.Time, err error) {
	err = Until(ctx, func(ctx context.Context) error {
		_, view, err := c.describe(ctx)
		if at = view.GetShippedAt().AsTime(); err == nil && view.ShippedAt == nil {
			return errors.New("the cluster has no shippedAt")
		}
		return err
	})
	return at, err
}

// WaitShipped waits until the node's shippedAt has reached a time.
func (n *Node) WaitShipped(ctx context.Context, at time.Time) error {
	return Until(ctx, func(ctx context.Context) error {
		view, err := n.GRPC().GetCluster(ctx, &morrowv1.GetClusterRequest{})
		if err == nil && view.ShippedAt.AsTime().Before(at) {
			return fmt.Errorf("the shippedAt of %s is %s, and not yet %s", n.ID, view.ShippedAt.AsTime(), at.UTC())
		}
		return err
	})
}

// WaitShipped waits until the node's shippedAt covers all that has been written so far.
func (c *Test) WaitShipped(n *Node) {
	c.t.Helper()
	c.must(func(ctx context.Context) error { return n.WaitShipped(ctx, time.Now()) })
}
