package testcluster

import (
	"context"
	"fmt"
	"hash/crc32"
	"maps"
	"slices"

	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

// SetGroups gives the cluster groups, and waits until they have settled. Replicas of 0 is the default.
func (c *Cluster) SetGroups(ctx context.Context, groups, replicas int) error {
	err := Until(ctx, func(ctx context.Context) error {
		leader, _, err := c.describe(ctx)
		if err == nil {
			_, err = leader.GRPC().SetGroups(ctx, &morrowv1.SetGroupsRequest{Groups: int32(groups), Replicas: int32(replicas)})
		}
		return err
	})
	if err == nil {
		_, err = c.WaitSettled(ctx)
	}
	return err
}

// WaitSettled waits until no replica is on the move, and each group is led by the node that is meant to.
func (c *Cluster) WaitSettled(ctx context.Context) (view *morrowv1.GetClusterResponse, err error) {
	err = Until(ctx, func(ctx context.Context) error {
		if _, view, err = c.describe(ctx); err != nil {
			return err
		}
		for _, g := range view.Groups {
			if leader := c.Node(g.Leader); !g.Settled || leader == nil || !leader.Awake() {
				return fmt.Errorf("group %d has not settled: %v", g.Id, view.Groups)
			}
		}
		return nil
	})
	return view, err
}

// Uneven reports it if two members that do not drain differ by more than one in their replicas, or in the groups that they lead.
func Uneven(view *morrowv1.GetClusterResponse) error {
	replicas, led := map[string]int{}, map[string]int{}
	for _, n := range view.Nodes {
		if !n.Draining {
			replicas[n.Id], led[n.Id] = 0, 0
		}
	}
	for _, g := range view.Groups {
		led[g.Leader]++
		for _, id := range g.Nodes {
			replicas[id]++
		}
	}
	for _, counts := range []map[string]int{replicas, led} {
		if sorted := slices.Sorted(maps.Values(counts)); sorted[len(sorted)-1] > sorted[0]+1 {
			return fmt.Errorf("the nodes have %v replicas, and lead %v", replicas, led)
		}
	}
	return nil
}

// SetGroups gives the cluster groups, and waits until they have settled.
func (c *Test) SetGroups(groups, replicas int) {
	c.t.Helper()
	c.must(func(ctx context.Context) error { return c.Cluster.SetGroups(ctx, groups, replicas) })
}

// WaitSettled waits until no replica or leadership is on the move.
func (c *Test) WaitSettled() (view *morrowv1.GetClusterResponse) {
	c.t.Helper()
	c.must(func(ctx context.Context) (err error) {
		view, err = c.Cluster.WaitSettled(ctx)
		return err
	})
	return view
}

// Cripple kills two of four nodes, and returns those of some partitions that are left without a majority.
func (c *Test) Cripple(partitions []*morrowv1.Partition) (killed []*Node, stopped []*morrowv1.Partition) {
	c.t.Helper()
	groups := c.WaitSettled().Groups
	ids := groups[len(groups)-1].Nodes[1:]
	for _, p := range partitions {
		if voters := groups[p.Group].Nodes; slices.Contains(voters, ids[0]) && slices.Contains(voters, ids[1]) {
			stopped = append(stopped, p)
		}
	}
	if len(stopped) == 0 || len(stopped) == len(partitions) {
		c.t.Fatalf("%d of %d partitions are on %v", len(stopped), len(partitions), ids)
	}
	for _, id := range ids {
		killed = append(killed, c.Node(id))
		c.Node(id).Kill()
	}
	return killed, stopped
}

// Stops reports whether a key, or a request id, picks one of the stopped partitions of a topic that has so many.
func Stops(stopped []*morrowv1.Partition, partitions int, key string) bool {
	index := int32(crc32.ChecksumIEEE([]byte(key)) % uint32(partitions))
	return slices.ContainsFunc(stopped, func(p *morrowv1.Partition) bool { return p.Index == index })
}
