package testcluster

import (
	"cmp"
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
	since := map[int32]int64{}
	return Until(ctx, func(ctx context.Context) error {
		for _, n := range c.Nodes() {
			if line := divergence.FindString(n.Log()); line != "" {
				return fmt.Errorf("replicas have diverged, so %w: %s logged %s", errHopeless, n.ID, line)
			}
		}
		return c.agreedSince(ctx, since)
	})
}

// agreedSince notes in since each group's applied index, as it first sees it.
func (c *Cluster) agreedSince(ctx context.Context, since map[int32]int64) error {
	_, view, err := c.describe(ctx)
	if err != nil || len(view.Nodes) == 1 {
		return err
	}
	for _, g := range view.Groups {
		if since[g.Id] = cmp.Or(since[g.Id], g.AppliedIndex); g.Leader == "" || g.AgreedIndex < since[g.Id] {
			err = errors.Join(err, fmt.Errorf("the replicas have not compared equal at entry %d or later: %v", since[g.Id], g))
		}
	}
	for _, member := range view.Nodes {
		if n := c.Node(member.Id); n != nil && n.Awake() && (member.Diverged || !member.Healthy) {
			err = errors.Join(err, fmt.Errorf("%s has diverged, or was not compared: %v", n.ID, member))
		}
	}
	return err
}

// WaitAgreed waits until the states of the members that are awake have compared equal, and never otherwise.
func (c *Test) WaitAgreed() {
	c.t.Helper()
	c.must(c.Cluster.WaitAgreed)
}
