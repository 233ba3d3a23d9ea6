package main

import (
	"time"

	"github.com/morrow/morrow/internal/base/human"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

type clusterPromoteCommand struct {
	Force bool `help:"Go on even if the fence cannot be written, or the store is damaged. Make sure first that the old cluster is down."`
}

func (*clusterPromoteCommand) Help() string {
	return "Call the standby itself. The old cluster stops taking and delivering for good, once it sees the fence.\n\n  morrow --server standby:7420 cluster promote"
}

func (c *clusterPromoteCommand) Run(s *session) error {
	response, err := call(s, s.admin.Promote, &morrowv1.PromoteRequest{Force: c.Force})
	if err != nil {
		return err
	}
	return s.show(response, func(p page) {
		p.line("The standby is now cluster %s. Let nodes with empty folders --join it.", response.ClusterId)
		switch lost := response.MayHaveLost.AsDuration(); {
		case response.ShippedAt == nil:
			p.line("It is not known how much was lost: the standby has not read the store since it started.")
		case lost == 0:
			p.line("Nothing was lost: the old cluster has seen the fence, and shipped its last write.")
		default:
			p.line("The writes of up to %s may be lost: those after %s.", lost.Round(time.Millisecond), human.Time(response.ShippedAt.AsTime()))
		}
		if !response.Fenced {
			p.line("The old cluster is NOT fenced yet. Keep it from running, or both will deliver.")
		}
	})
}

func describeShipping(p page, cluster *morrowv1.GetClusterResponse) {
	at := human.Time(cluster.ShippedAt.AsTime().Truncate(time.Millisecond))
	switch {
	case cluster.Standby && cluster.ShippedAt == nil:
		p.line("It is a standby, and has yet to catch up. If that lasts, its log says why.")
	case cluster.Standby:
		p.line("It is a standby of cluster %s, and has all that was written before %s.", cluster.SourceClusterId, at)
	case cluster.ShippedAt != nil:
		p.line("The object store has all that was written before %s.", at)
	}
	if cluster.FencedBy != "" {
		p.line("It is fenced, and only reads: cluster %s was promoted in its place.", cluster.FencedBy)
	}
}
