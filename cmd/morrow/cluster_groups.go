package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

type clusterGroupsCommand struct {
	Groups   *int32 `arg:"" optional:"" help:"How many groups there are to be. It can never be lowered."`
	Replicas int32  `placeholder:"N" help:"On how many nodes each group lies: 3 or 5. At first it is 3."`
}

func (*clusterGroupsCommand) Help() string {
	return "Existing topics stay in group 0. New ones go to the groups that bear least, and replicas even out by themselves.\n\n" +
		"  morrow cluster groups\n  morrow cluster groups 12\n  morrow topic put orders --partitions 6"
}

func (c *clusterGroupsCommand) Run(s *session) error {
	if c.Groups == nil && c.Replicas != 0 {
		return fail(exitInvalid, "--replicas needs the number of groups too, as in: morrow cluster groups 6 --replicas %d", c.Replicas)
	}
	if c.Groups != nil {
		if _, err := call(s, s.admin.SetGroups, &morrowv1.SetGroupsRequest{Groups: *c.Groups, Replicas: c.Replicas}); err != nil {
			return err
		}
	}
	cluster, err := call(s, s.admin.GetCluster, &morrowv1.GetClusterRequest{})
	if err != nil {
		return err
	}
	return s.show(cluster, func(p page) { p.groups(cluster) })
}

func (p page) groups(cluster *morrowv1.GetClusterResponse) {
	if cluster.Replicas == 0 {
		p.line("The cluster has one group, on every node.")
		return
	}
	p.line("Each group is to have %d replicas. %s leads the catalogue.", cluster.Replicas, cluster.CatalogueLeader)
	if len(cluster.Nodes) < int(cluster.Replicas) && !cluster.Standby {
		p.line("They have fewer until more nodes join: the cluster has %s.", count(len(cluster.Nodes), "node"))
	}
	p.row()
	p.row("GROUP", "LEADER", "NODES", "LEDGERS", "STATE")
	for _, g := range cluster.Groups {
		p.row(number(g.Id), cmp.Or(g.Leader, "-"), strings.Join(g.Nodes, ", "), size(g.LedgerBytes), groupState(g))
	}
}

func groupState(g *morrowv1.Group) string {
	var moves []string
	for _, m := range g.Moves {
		text := "copying to " + m.To
		if m.From != "" {
			text = fmt.Sprintf("moving from %s to %s", m.From, m.To)
		}
		moves = append(moves, fmt.Sprintf("%s (%s of %s)", text, size(m.CopiedBytes), size(g.LedgerBytes)))
	}
	switch {
	case g.Leader == "":
		return "no leader"
	case len(moves) > 0:
		return strings.Join(moves, ", ")
	case !g.Settled:
		return "settling"
	}
	return "settled"
}

func groupRole(groups []*morrowv1.Group, node string) string {
	led, replicas := 0, 0
	for _, g := range groups {
		if g.Leader == node {
			led++
		}
		if slices.Contains(g.Nodes, node) {
			replicas++
		}
	}
	return fmt.Sprintf("leads %d of %d", led, replicas)
}
