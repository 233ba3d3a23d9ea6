package testcluster

import (
	"context"
	"errors"
	"fmt"
	"regexp"
)

// A node logs one of these whenever it finds that states differ.
var divergence = regexp.MustCompile(`(?m)^.*(state has diverged from the majority|states of members differ).*$`)

// WaitAgreed waits until the state of every member that is awake has compared equal at an
// index that covers all that was applied before the call. It fails at once if any node has
// ever found a difference, even one that has been repaired. Each must run a release that has digests.
func (c *Cluster) WaitAgreed(ctx context.Context) error {
	var since int64
	return Until(ctx, func(ctx context.Context) error {
		for _, n := range c.Nodes() {
			if line := divergence.FindString(n.Log()); line != "" {
				return fmt.Errorf("replicas have diverged, so %w: %s logged %s", errHopeless, n.ID, line)
			}
		}
		return c.agreedSince(ctx, &since)
	})
}

// agreedSince sets since, if it is 0, to the leader's applied index.
func (c *Cluster) agreedSince(ctx context.Context, since *int64) error {
	_, view, err := c.describe(ctx)
	if err != nil || len(view.Nodes) == 1 {
		return err
	}
	if *since == 0 {
		*since = view.AppliedIndex
	}
	for _, member := range view.Nodes {
		if n := c.Node(member.Id); n != nil && n.Awake() && (member.Diverged || member.AgreedIndex < *since) {
			err = errors.Join(err, fmt.Errorf("%s has not compared equal at entry %d or later: %v", n.ID, *since, member))
		}
	}
	return err
}

// WaitAgreed waits until the states of the members that are awake have compared equal, and never otherwise.
func (c *Test) WaitAgreed() {
	c.t.Helper()
	c.must(c.Cluster.WaitAgreed)
}
