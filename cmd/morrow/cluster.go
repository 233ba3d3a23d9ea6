package main

import (
	"slices"
	"strings"

	"connectrpc.com/connect"

	"github.com/morrow/morrow/internal/core/format"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

type clusterCommands struct {
	Status     clusterStatusCommand  `cmd:"" default:"1" help:"List the nodes, as the leader sees them."`
	Groups     clusterGroupsCommand  `cmd:"" help:"List the groups, or spread the cluster over more of them."`
	Drain      clusterDrainCommand   `cmd:"" help:"Take a node's buckets and leadership away, ahead of work on it."`
	Remove     clusterRemoveCommand  `cmd:"" help:"End a node's membership."`
	Upgrade    clusterUpgradeCommand `cmd:"" help:"Raise the format for good, once every node runs the new release."`
	Promote    clusterPromoteCommand `cmd:"" help:"Make a standby a cluster, and fence the one that it follows."`
	MoveBucket moveBucketCommand     `cmd:"" help:"Make another node serve a bucket."`
}

type nodeArg struct {
	Node string `arg:"" help:"The node's id."`
}

type clusterStatusCommand struct{}

func (*clusterStatusCommand) Run(s *session) error {
	cluster, err := call(s, s.admin.GetCluster, &morrowv1.GetClusterRequest{})
	if err != nil {
		return err
	}
	return s.show(cluster, func(p page) {
		inUse := format.OfField(uint32(cluster.Format))
		p.line("Cluster %s, in term %d, writes format %d.", cluster.ClusterId, cluster.Term, inUse)
		if !cluster.Standby && !slices.ContainsFunc(cluster.Nodes, func(n *morrowv1.Node) bool { return format.Version(n.MaxFormat) <= inUse }) {
			p.line("Every node reads a newer one: `morrow cluster upgrade` raises it.")
		}
		describeShipping(p, cluster)
		p.row()
		p.row("NODE", "ADDRESS", "ROLE", "STATE", "BUCKETS", "LAG", "FREE DISK", "VERSION", "MAX FORMAT")
		for _, n := range cluster.Nodes {
			role := "joining"
			switch {
			case cluster.Standby:
				role = "standby"
			case cluster.Replicas > 0 && n.Voter:
				role = groupRole(cluster.Groups, n.Id)
			case n.Id == cluster.Leader:
				role = "leader"
			case n.Voter:
				role = "follower"
			}
			reads := "-"
			if n.MaxFormat > 0 {
				reads = number(n.MaxFormat)
			}
			p.row(n.Id, n.Address, role, nodeState(n), number(n.Buckets), number(n.Lag), size(n.DiskFreeBytes), n.Version, reads)
		}
		if cluster.Replicas > 0 {
			p.row()
			p.groups(cluster)
		}
	})
}

func nodeState(n *morrowv1.Node) string {
	states := []string{"healthy"}
	if !n.Healthy {
		states[0] = "down"
	} else if !n.CaughtUp {
		states[0] = "catching up"
	}
	if n.Draining {
		states = append(states, "draining")
	}
	if n.Diverged {
		states = append(states, "diverged")
	}
	if n.HasQuarantine {
		states = append(states, "has a quarantine")
	}
	if n.DamagedLedgers > 0 {
		states = append(states, count(int(n.DamagedLedgers), "damaged ledger"))
	}
	return strings.Join(states, ", ")
}

type clusterDrainCommand struct {
	nodeArg
	Undo bool `help:"End the drain."`
}

func (*clusterDrainCommand) Help() string {
	return "The node stays a voter, and goes on taking calls. With groups, its replicas move to other nodes.\n\n  morrow cluster drain n2\n  morrow cluster drain n2 --undo"
}

func (c *clusterDrainCommand) Run(s *session) error {
	response, err := call(s, s.admin.DrainNode, &morrowv1.DrainNodeRequest{Node: c.Node, Undo: c.Undo})
	if err != nil {
		return err
	}
	return s.show(response, func(p page) {
		if c.Undo {
			p.line("%s is no longer draining.", c.Node)
		} else {
			p.line("%s is draining.", c.Node)
		}
	})
}

type clusterRemoveCommand struct {
	nodeArg
	confirmFlag
}

func (c *clusterRemoveCommand) Run(s *session) error {
	if err := c.confirm(s, "remove the node %s from the cluster", c.Node); err != nil {
		return err
	}
	response, err := call(s, s.admin.RemoveNode, &morrowv1.RemoveNodeRequest{Node: c.Node})
	if err != nil {
		return err
	}
	return s.show(response, func(p page) { p.line("Removed %s.", c.Node) })
}

type clusterUpgradeCommand struct{}

func (*clusterUpgradeCommand) Help() string {
	return "Until then any node can go back to the old release. Afterwards none can, so take a backup first."
}

func (*clusterUpgradeCommand) Run(s *session) error {
	response, err := call(s, s.admin.UpgradeFormat, &morrowv1.UpgradeFormatRequest{})
	if connect.CodeOf(err) == connect.CodeUnimplemented {
		return fail(exitConflict, "the node that answered runs a release that has only format 1: upgrade every node first, and see their versions with `morrow cluster`")
	}
	if err != nil {
		return err
	}
	return s.show(response, func(p page) { p.line("The cluster writes format %d.", response.Format) })
}

type moveBucketCommand struct {
	topicArg
	Bucket string `arg:"" help:"The bucket's id, from topic get."`
	nodeArg
}

func (c *moveBucketCommand) Run(s *session) error {
	response, err := call(s, s.admin.MoveBucket, &morrowv1.MoveBucketRequest{Topic: c.Topic, Bucket: c.Bucket, Node: c.Node})
	if err != nil {
		return err
	}
	return s.show(response, func(p page) { p.line("%s now serves the bucket %s.", c.Node, c.Bucket) })
}
