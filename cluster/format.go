package cluster

import (
	"cmp"
	"context"
	"sync"

	"github.com/morrow/morrow/internal/core/format"
	"github.com/morrow/morrow/internal/core/refusal"
	logv1 "github.com/morrow/morrow/proto/morrow/log/v1"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
	"github.com/morrow/morrow/raftstore"
)

// UpgradeFormat raises the format to the latest, and returns the one in use.
//
// Even a refused upgrade would stop a node that cannot read its entry. So none is proposed until
// every member, voter or not, has just said that it reads it: a record may predate a rollback.
func (g *Group) UpgradeFormat(ctx context.Context, term *raftstore.Term) (format.Version, error) {
	err := g.changeAsLeader(ctx, term, func(l *leader, nodes []node, r records) error {
		if r.format >= format.Latest {
			return nil
		}
		refusals := make([]error, len(nodes))
		var asking sync.WaitGroup
		for i := range nodes {
			asking.Go(func() { refusals[i] = l.confirmFormat(ctx, &nodes[i]) })
		}
		asking.Wait()
		if err := cmp.Or(ctx.Err(), cmp.Or(refusals...)); err != nil {
			return err
		}
		if err := l.propose(ctx, append(recordChanges(g.clusterID(), nodes, r), upgradeFormat(format.Latest))); err != nil {
			return err
		}
		g.log.Info("upgraded the format", "format", format.Latest)
		return nil
	})
	return g.store.Format(), err
}

// confirmFormat renews a member's report, and refuses unless it reads the latest format.
func (l *leader) confirmFormat(ctx context.Context, n *node) (err error) {
	if n.ID == l.card.Id {
		return nil
	}
	if n.report, err = l.ask(ctx, n.Node); err != nil || n.report.Member.GetId() != n.ID {
		return refusal.New(morrowv1.Reason_REASON_NODE_TOO_OLD, "",
			"node %s does not answer, so it may not read format %d: start it on this release, or remove it", refusal.Quote(n.ID), format.Latest)
	}
	return format.Latest.RequireReader(n.ID, format.Version(n.report.Member.Format))
}

func upgradeFormat(to format.Version) *logv1.Command {
	return &logv1.Command{Op: &logv1.Command_UpgradeFormat{UpgradeFormat: &logv1.UpgradeFormat{Format: uint32(to)}}}
}
