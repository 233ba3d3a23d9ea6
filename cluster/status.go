package cluster

import (
	"context"
	"time"

	"github.com/morrow/morrow/internal/core/names"
	"github.com/morrow/morrow/internal/core/state"
)

// LeaderAddress says where calls go: to the leader of group 0 or to this node, which with groups routes them, and as a standby answers them.
func (c *Cluster) LeaderAddress(ctx context.Context) (apiAddress string, self bool, changed <-chan struct{}, err error) {
	if c.Grouped() || c.started.Load() == nil {
		return c.card.ApiAddress, true, nil, nil
	}
	return c.Route(0).LeaderAddress(ctx)
}

// LeaderID is that of group 0's leader, or "" while this node knows none.
func (c *Cluster) LeaderID() string { return c.Route(0).LeaderID() }

// Grouped tells whether this node has a catalogue that is filled.
func (c *Cluster) Grouped() bool { return c.ViewCatalogue(func(*state.State) {}) }

// electionGrace is how long after the start a replica without a leader keeps the node unready.
const electionGrace = 3 * time.Second

// Ready tells whether this node has a leader, has caught up, and votes. With groups,
// that goes for each voter that it had at its start, but one whose group has no majority holds nothing up.
func (c *Cluster) Ready() (ready bool) {
	root, started := c.Root(), c.started.Load()
	if started == nil {
		return c.Standby() && c.Followed() != nil
	}
	if leader, _ := root.route.ownLeader(); !leader.Self && !c.folder.Identity().Admitted {
		return false
	}
	if root.Number() == names.Catalogue && !c.Grouped() {
		return false
	}
	for _, g := range c.Groups() {
		switch led, caughtUp := g.standing(); {
		case caughtUp:
			ready = true
		case g != root && (!g.votes() || g.opened.After(*started)):
		case led || time.Since(*started) < electionGrace:
			return false
		}
	}
	return ready
}

// ActorAddress returns where a member's actors are, and whether they are worth
// sending to: the queue to a silent node has no bound. Only the leader knows.
func (g *Group) ActorAddress(node string) (address string, up bool) {
	if node == g.card.Id {
		return g.card.ActorAddress, true
	}
	if l := g.leading(); l != nil {
		for _, n := range l.nodes() {
			if n.ID == node {
				return n.report.GetMember().GetActorAddress(), n.healthy
			}
		}
	}
	return "", false
}

// FullDisk names a node whose disk is nearly full. The leader knows of every member that answers.
func (g *Group) FullDisk() (node string, full bool) {
	if g.disk.Load().full {
		return g.card.Id, true
	}
	if l := g.leading(); l != nil {
		for _, n := range l.nodes() {
			if n.healthy && n.report.DiskFull {
				return n.ID, true
			}
		}
	}
	return "", false
}
