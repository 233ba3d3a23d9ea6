package cluster

import (
	"context"
	"time"

	"github.com/morrow/morrow/internal/base/pause"
	"github.com/morrow/morrow/internal/core/state"
	"github.com/morrow/morrow/internal/host/peer"
	logv1 "github.com/morrow/morrow/proto/morrow/log/v1"
	peerv1 "github.com/morrow/morrow/proto/morrow/peer/v1"
)

// A node learns who leads a group that it has no replica of by watching one of
// that group's replicas. So calls find their way without the catalogue's leader.
const (
	watchRepeat   = 400 * time.Millisecond
	watchPatience = 3 * watchRepeat
	// unwatchAfter is longer than any poll waits.
	unwatchAfter = 2 * time.Minute
)

func (g *Group) serveWatch(conn *peer.Conn) {
	for {
		leader, changed := g.route.ownLeader()
		told := &peerv1.Leadership{}
		if leader.ID != "" {
			told.Leader = &logv1.Member{Id: leader.ID, DiskId: leader.Disk, RaftAddress: leader.Address, ApiAddress: leader.APIAddress}
		}
		if conn.Send(told) != nil || !pause.For(g.ctx, watchRepeat, changed) {
			return
		}
	}
}

func (c *Cluster) startWatch(r *Route) {
	c.routes.mu.RLock()
	defer c.routes.mu.RUnlock()
	if c.ctx.Err() == nil {
		c.workers.Go(r.watch)
	}
}

func (r *Route) watch() {
	for !r.endWatch() {
		for _, replica := range r.cluster.replicasOf(r.group) {
			r.watchReplica(replica)
		}
		r.hear(Leader{})
		if !pause.For(r.cluster.ctx, probeInterval/2, nil) {
			return
		}
	}
}

// endWatch ends one that no call needs.
func (r *Route) endWatch() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.watching = r.needsWatch()
	return !r.watching
}

func (r *Route) needsWatch() bool { return r.local.ID == "" && time.Since(r.usedAt) < unwatchAfter }

func (r *Route) hear(leader Leader) (needed bool) {
	r.update(func(known *knowledge) { known.heard, needed = leader, r.needsWatch() })
	return needed
}

// watchReplica returns once that replica knows no leader, or is silent.
func (r *Route) watchReplica(replica peer.Node) {
	c := r.cluster
	conn, err := c.port.Visit(r.group).Dial(c.ctx, replica, peerv1.Purpose_PURPOSE_WATCH, watchPatience)
	if err != nil {
		return
	}
	defer conn.Close()
	defer context.AfterFunc(c.ctx, func() { _ = conn.Close() })()
	for {
		var told peerv1.Leadership
		if conn.Receive(&told) != nil {
			return
		}
		if leader := c.leaderOf(told.Leader); leader.ID == "" || leader.Self || !r.hear(leader) {
			return
		}
	}
}

// replicasOf lists a group's replicas on other nodes, as far as this node's catalogue knows.
func (c *Cluster) replicasOf(group uint32) (replicas []peer.Node) {
	c.ViewCatalogue(func(st *state.State) {
		groups := st.Catalogue().Groups
		if int(group) >= len(groups) {
			return
		}
		for _, r := range groups[group].Replicas {
			if r.Node != c.card.Id && !r.Lost {
				replicas = append(replicas, nodeOfReplica(r))
			}
		}
		if len(groups[group].Replicas) == 0 { // group 0 of a new catalogue
			for _, m := range st.Members() {
				replicas = append(replicas, nodeOfMember(m))
			}
		}
	})
	return replicas
}

func nodeOfReplica(r *logv1.Replica) peer.Node {
	return peer.Node{ID: r.Node, Disk: r.Disk, Address: r.Address, Replica: r.Number}
}

func replicaOfNode(n peer.Node) *logv1.Replica {
	return &logv1.Replica{Node: n.ID, Disk: n.Disk, Address: n.Address, Number: n.Replica}
}
