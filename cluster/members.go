package cluster

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/morrow/morrow/cluster/internal/placement"
	"github.com/morrow/morrow/internal/base/pause"
	"github.com/morrow/morrow/internal/core/refusal"
	"github.com/morrow/morrow/internal/core/state"
	logv1 "github.com/morrow/morrow/proto/morrow/log/v1"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
	"github.com/morrow/morrow/raftstore"
)

const handOverTime = 3 * time.Second

// changeAsLeader runs a change of the cluster, for a caller of the leader of that term.
func (g *Group) changeAsLeader(ctx context.Context, term *raftstore.Term, do func(*leader, []node, records) error) error {
	l := g.leading()
	if l == nil || l.term != term {
		return notLeading()
	}
	for slices.ContainsFunc(l.nodes(), node.isPending) && pause.For(term.Context(), probeInterval/10, ctx.Done()) && ctx.Err() == nil {
		continue
	}
	return l.change(ctx, func() error {
		nodes, r := l.current()
		if !l.holdsMembers(r) {
			return notLeading()
		}
		return do(l, nodes, r)
	})
}

func notLeading() error {
	return refusal.New(morrowv1.Reason_REASON_NO_LEADER, "", "this node does not lead now; nothing was changed")
}

// changeMember runs a change of one member.
func (g *Group) changeMember(ctx context.Context, term *raftstore.Term, id string, do func(*leader, []node, records, *node) error) error {
	return g.changeAsLeader(ctx, term, func(l *leader, nodes []node, r records) error {
		i := slices.IndexFunc(nodes, func(n node) bool { return n.ID == id })
		if i < 0 {
			return refusal.New(morrowv1.Reason_REASON_NODE_NOT_FOUND, "node", "%s is not a member", refusal.Quote(id))
		}
		return do(l, nodes, r, &nodes[i])
	})
}

// Drain takes a node's buckets away before it returns, and its leadership soon
// after. It is refused if no other node could host them.
func (g *Group) Drain(ctx context.Context, term *raftstore.Term, id string, undo bool) error {
	return g.changeMember(ctx, term, id, func(l *leader, nodes []node, r records, n *node) error {
		if !undo && !slices.ContainsFunc(nodes, func(o node) bool { return o.ID != id && o.caughtUp && o.isWilling() }) {
			return refusal.New(morrowv1.Reason_REASON_QUORUM_AT_RISK, "node",
				"no healthy node that is not draining would be left to take the buckets of %s", refusal.Quote(id))
		}
		n.draining = !undo
		commands := recordChanges(g.clusterID(), nodes, r)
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

// Remove ends a node's membership, once its replicas have moved. The node stops when it learns of it.
func (g *Group) Remove(ctx context.Context, term *raftstore.Term, id string) error {
	for began, drained := time.Now(), false; ; pause.For(term.Context(), probeInterval, ctx.Done()) {
		err := g.removeNow(ctx, term, id)
		switch {
		case err != nil && ctx.Err() != nil:
			return ctx.Err()
		case errors.Is(err, errMoving) && !drained:
			if err := g.Drain(ctx, term, id, false); err != nil {
				return err
			}
			drained = true
		case errors.Is(err, errMoving):
			began = time.Now()
		case !errors.Is(err, errLeaderless) || time.Since(began) > 10*g.store.ElectionTimeout():
			return err
		}
	}
}

func (g *Group) removeNow(ctx context.Context, term *raftstore.Term, id string) error {
	return g.changeMember(ctx, term, id, func(l *leader, nodes []node, r records, n *node) error {
		if healthy, voters := quorumWithout(nodes, id); healthy <= voters/2 {
			return refusal.New(morrowv1.Reason_REASON_QUORUM_AT_RISK, "node",
				"without %s, %d of %d voters would be healthy, which is no majority", refusal.Quote(id), healthy, voters)
		}
		released, err := canSpare(*n, situation(nodes, r))
		if len(released) > 0 {
			err = cmp.Or(l.propose(ctx, []*logv1.Command{putCatalogue(&logv1.Catalogue{Groups: released})}), err)
		}
		if err != nil {
			return err
		}
		// The records go first, because a leader that removes itself can propose no more.
		rest := slices.DeleteFunc(slices.Clone(nodes), func(o node) bool { return o.ID == id })
		if err := l.propose(ctx, recordChanges(g.clusterID(), rest, r)); err != nil {
			return err
		}
		if err := term.RemoveServer(ctx, n.Server); err != nil {
			return err
		}
		g.log.Info("removed a member", "member", id)
		return nil
	})
}

var (
	errMoving     = errors.New("the node's replicas can still move")
	errLeaderless = errors.New("a group of the node has no leader")
)

// canSpare refuses while a group needs the node, or could be given another in its place first. A group
// that needs the node's vote to drop it must do so while the node is there, and is returned as it is to be.
func canSpare(n node, s placement.Situation) (released []*logv1.Group, err error) {
	for _, group := range s.Catalogue.GetGroups() {
		if !placement.Has(group, n.ID) {
			continue
		}
		switch healthy, voters, movable := placement.Without(s, group, n.ID); {
		case s.Reports[group.Id].Leader == "":
			return nil, errors.Join(refusal.New(morrowv1.Reason_REASON_QUORUM_AT_RISK, "node",
				"%s has a replica of group %d, which has no leader; bring its nodes back, or recover it", refusal.Quote(n.ID), group.Id), errLeaderless)
		case movable && n.healthy:
			err = errMoving
		case healthy <= voters/2:
			return nil, refusal.New(morrowv1.Reason_REASON_QUORUM_AT_RISK, "node",
				"without %s, %d of the %d voters of group %d would be healthy, which is no majority", refusal.Quote(n.ID), healthy, voters, group.Id)
		case n.healthy && healthy <= (voters+1)/2:
			if err = errMoving; n.draining { // or it would be given the replica again
				released = append(released, placement.Release(s, group, n.ID))
			}
		}
	}
	return released, err
}

// HandOver gives this node's buckets and leadership away, ahead of a stop. It
// returns when they are gone, when no one can take them, or after a few seconds.
func (c *Cluster) HandOver(ctx context.Context) {
	if c.Standby() {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, handOverTime)
	defer cancel()
	c.leaving.Store(true)
	var handing sync.WaitGroup
	for _, g := range c.Groups() {
		handing.Go(func() { g.handOver(ctx) })
	}
	handing.Wait()
}

func (g *Group) handOver(ctx context.Context) {
	var led time.Time
	for done := false; !done && ctx.Err() == nil; pause.For(ctx, 10*time.Millisecond, nil) {
		if l := g.leading(); l != nil {
			led = time.Now()
			l.wake()
			_, found := chooseSuccessor(l.nodes(), g.card.Id, func(n node) bool { return !n.report.Leaving })
			done = !found
		} else if id, _ := g.store.Leader(); id == "" {
			// Its vote may be needed in the election that it has just caused.
			done = time.Since(led) > g.store.ElectionTimeout()
		} else {
			g.store.View(func(st *state.State) { done = !slices.Contains(st.Hosts(), g.card.Id) || len(st.Hosts()) == 1 })
		}
	}
}
