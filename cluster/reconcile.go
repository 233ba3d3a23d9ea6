package cluster

import (
	"cmp"
	"context"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/morrow/morrow/internal/core/format"
	"github.com/morrow/morrow/internal/core/names"
	logv1 "github.com/morrow/morrow/proto/morrow/log/v1"
	"github.com/morrow/morrow/raftstore"
)

// reconcile brings the records, the hosts, the voters and the leadership in line
// with the last survey. It keeps no progress of its own, so the next leader
// finishes what this one could not.
func (l *leader) reconcile(ctx context.Context) error {
	nodes, r := l.current()
	if err := l.propose(ctx, recordChanges(l.clusterID(), nodes, r)); err != nil {
		return err
	}
	var err error
	switch {
	case l.Number() == names.Catalogue && r.catalogue == nil:
		return l.fillCatalogue(ctx)
	case l.Number() == names.Catalogue:
		err = cmp.Or(l.promote(ctx, nodes), l.plan(ctx, nodes, r))
	case l.Number() == 0 && r.share == nil && l.catalogue() == nil:
		err = l.promote(ctx, nodes)
	default:
		var taken bool
		if taken, err = l.takeAssignment(ctx, r); taken {
			nodes, r = l.current()
		}
		err = cmp.Or(err, l.followAssignment(ctx, nodes, r))
	}
	if err == nil {
		l.handOverIfDue(ctx, nodes, r.share.GetAssignment().GetLeader())
	}
	return err
}

func (l *leader) promote(ctx context.Context, nodes []node) error {
	if server, ok := nextVoter(nodes); ok {
		if err := l.term.PutServer(ctx, server); err != nil {
			return err
		}
		l.log.Info("a member has caught up, and now votes", "member", server.ID)
		l.wake()
	}
	return nil
}

func (l *leader) propose(ctx context.Context, commands []*logv1.Command) error {
	for _, command := range commands {
		if _, err := l.term.Propose(ctx, command); err != nil {
			return err
		}
		if place := command.GetPlace(); place != nil {
			l.log.Info("placed the buckets", "hosts", place.Hosts)
		}
	}
	return nil
}

func recordChanges(cluster string, nodes []node, r records) (commands []*logv1.Command) {
	// A restored or recovered cluster has no name yet either, but no pledge led to it.
	if (r.cluster == "" || r.share != nil) && r.pledged > max(r.format, format.V1) {
		commands = append(commands, upgradeFormat(r.pledged))
	}
	if r.cluster == "" {
		commands = append(commands, &logv1.Command{Op: &logv1.Command_NameCluster{NameCluster: &logv1.NameCluster{Id: cluster}}})
	}
	for _, n := range nodes {
		if n.report == nil {
			continue
		}
		if record := recordOf(n.report.Member, n.draining); !proto.Equal(record, r.member(n.ID)) {
			commands = append(commands, putMember(record))
		}
	}
	if hosts := chooseHosts(nodes, r.hosts); len(hosts) > 0 && !slices.Equal(hosts, r.hosts) {
		commands = append(commands, &logv1.Command{Op: &logv1.Command_Place{Place: &logv1.Place{Hosts: hosts}}})
	}
	for _, m := range r.members {
		if !slices.ContainsFunc(nodes, func(n node) bool { return n.ID == m.Id }) {
			commands = append(commands, &logv1.Command{Op: &logv1.Command_RemoveMember{RemoveMember: &logv1.RemoveMember{Id: m.Id}}})
		}
	}
	return commands
}

func recordOf(m *logv1.Member, draining bool) *logv1.Member {
	record := proto.CloneOf(m)
	record.Draining = draining
	// A newer member may report more than the others can read, and they would stop at it.
	record.ProtoReflect().SetUnknown(nil)
	return record
}

func putMember(m *logv1.Member) *logv1.Command {
	return &logv1.Command{Op: &logv1.Command_PutMember{PutMember: m}}
}

// nextVoter returns a node to promote. A vote counts from the moment that it is
// given, so only a node that has caught up gets one.
func nextVoter(nodes []node) (raftstore.Server, bool) {
	for _, n := range nodes {
		if !n.Voter && n.steady && n.outvotedBy == nil {
			return raftstore.Server{Node: n.Node, Voter: true}, true
		}
	}
	return raftstore.Server{}, false
}

// handOverIfDue gives up the leadership of a node that drains, stops, or has the wrong time,
// and of one that the catalogue has not chosen, if it has.
func (l *leader) handOverIfDue(ctx context.Context, nodes []node, chosen string) {
	wall, now := l.store.Now(), time.Now()
	if l.judgeClock(wall) != clockOutvoted {
		l.outvotedSince = time.Time{}
	} else if l.outvotedSince.IsZero() {
		l.outvotedSince = now
		l.log.Error("this node's clock is over two seconds off the majority's, so it delivers nothing and will hand over")
	}
	hasMyTime := func(n node) bool { return l.clocks.offset(n.ID, wall, now).Abs() <= maxClockOffset }
	isChosen := func(n node) bool { return n.ID == chosen && n.steady && hasMyTime(n) && n.isWilling() }
	fits := []func(node) bool{isChosen}
	switch self := slices.IndexFunc(nodes, func(n node) bool { return n.ID == l.card.Id }); {
	case !l.outvotedSince.IsZero():
		if now.Sub(l.outvotedSince) >= handOverDelay {
			fits = append(fits, func(n node) bool { return !hasMyTime(n) && n.isWilling() }, func(n node) bool { return !hasMyTime(n) })
		}
	case self >= 0 && !nodes[self].isWilling():
		// A successor with another time, or one that drains too, would only hand it back.
		fits = append(fits, func(n node) bool { return hasMyTime(n) && n.isWilling() })
		if l.leaving.Load() {
			fits = append(fits, func(n node) bool { return !n.report.Leaving })
		}
	}
	nodes = slices.DeleteFunc(slices.Clone(nodes), func(n node) bool { return !l.term.MayTransfer(n.Server) })
	for _, fit := range fits {
		if successor, ok := chooseSuccessor(nodes, l.card.Id, fit); ok && !now.Before(l.nextHandOver) {
			l.log.Info("handing leadership over", "to", successor.ID)
			if err := l.term.Transfer(ctx, successor.Server); err != nil && ctx.Err() == nil {
				l.log.Warn("could not hand leadership over", "to", successor.ID, "error", err)
				// Calls wait during an attempt, so they get their turn before the next.
				l.nextHandOver = time.Now().Add(l.store.ElectionTimeout())
			}
			return
		}
	}
}
