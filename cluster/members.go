package cluster

import (
	"context"
	"slices"
	"time"

	"github.com/morrow/morrow/internal/core/refusal"
	"github.com/morrow/morrow/internal/core/state"
	logv1 "github.com/morrow/morrow/proto/morrow/log/v1"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
	"github.com/morrow/morrow/raftstore"
)

const handOverTime = 3 * time.Second

// changeAsLeader runs a change of the cluster, for a caller of the leader of that term.
func (c *Cluster) changeAsLeader(ctx context.Context, term *raftstore.Term, do func(*leader, []node, records) error) error {
	l := c.leading()
	if l == nil || l.term != term {
		return refusal.New(morrowv1.Reason_REASON_NO_LEADER, "", "this node does not lead now; nothing was changed")
	}
	for slices.ContainsFunc(l.nodes(), node.isPending) && pause(term.Context(), probeInterval/10, ctx.Done()) && ctx.Err() == nil {
		continue
	}
	return l.change(ctx, func() error {
		nodes, r := l.current()
		return do(l, nodes, r)
	})
}

// changeMember runs a change of one member.
func (c *Cluster) changeMember(ctx context.Context, term *raftstore.Term, id string, do func(*leader, []node, records, *node) error) error {
	return c.changeAsLeader(ctx, term, func(l *leader, nodes []node, r records) error {
		i := slices.IndexFunc(nodes, func(n node) bool { return n.ID == id })
		if i < 0 {
			return refusal.New(morrowv1.Reason_REASON_NODE_NOT_FOUND, "node", "%s is not a member", refusal.Quote(id))
		}
		return do(l, nodes, r, &nodes[i])
	})
}

// Drain takes a node's buckets away before it returns, and its leadership soon
// after. It is refused if no other node could host them.
func (c *Cluster) Drain(ctx context.Context, term *raftstore.Term, id string, undo bool) error {
	return c.changeMember(ctx, term, id, func(l *leader, nodes []node, r records, n *node) error {
		if !undo && !slices.ContainsFunc(nodes, func(o node) bool { return o.ID != id && o.caughtUp && o.isWilling() }) {
			return refusal.New(morrowv1.Reason_REASON_QUORUM_AT_RISK, "node",
				"no healthy node that is not draining would be left to take the buckets of %s", refusal.Quote(id))
		}
		n.draining = !undo
		commands := recordChanges(c.clusterID(), nodes, r)
		if n.report == nil {
			record := r.member(id)
			if record == nil {
				record = &logv1.Member{Id: id, DiskId: n.Disk, RaftAddress: n.Address}
			}
			commands = append(commands, putMember(recordOf(record, n.draining)))
		}
		return l.propose(ctx, commands)
	})
}

// Remove ends a node's membership. The node stops once it learns of it.
func (c *Cluster) Remove(ctx context.Context, term *raftstore.Term, id string) error {
	return c.changeMember(ctx, term, id, func(l *leader, nodes []node, r records, n *node) error {
		if healthy, voters := quorumWithout(nodes, id); healthy <= voters/2 {
			return refusal.New(morrowv1.Reason_REASON_QUORUM_AT_RISK, "node",
				"without %s, %d of %d voters would be healthy, which is no majority", refusal.Quote(id), healthy, voters)
		}
		// The records go first, because a leader that removes itself can propose no more.
		rest := slices.DeleteFunc(slices.Clone(nodes), func(o node) bool { return o.ID == id })
		if err := l.propose(ctx, recordChanges(c.clusterID(), rest, r)); err != nil {
			return err
		}
		if err := term.RemoveServer(ctx, n.Server); err != nil {
			return err
		}
		c.log.Info("removed a member", "member", id)
		return nil
	})
}

// HandOver gives this node's buckets and leadership away, ahead of a stop. It
// returns when they are gone, when no one can take them, or after a few seconds.
func (c *Cluster) HandOver(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, handOverTime)
	defer cancel()
	c.leaving.Store(true)
	var led time.Time
	for done := false; !done && ctx.Err() == nil; pause(ctx, 10*time.Millisecond, nil) {
		if l := c.leading(); l != nil {
			led = time.Now()
			l.wake()
			_, found := chooseSuccessor(l.nodes(), c.card.Id, func(n node) bool { return !n.report.Leaving })
			done = !found
		} else if id, _ := c.store.Leader(); id == "" {
			// Its vote may be needed in the election that it has just caused.
			done = time.Since(led) > c.store.ElectionTimeout()
		} else {
			c.store.View(func(st *state.State) { done = !slices.Contains(st.Hosts(), c.card.Id) || len(st.Hosts()) == 1 })
		}
	}
}
