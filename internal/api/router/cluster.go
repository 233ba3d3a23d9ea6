package router

import (
	"cmp"
	"context"
	"io"
	"slices"

	"connectrpc.com/connect"

	"github.com/morrow/morrow/internal/api"
	"github.com/morrow/morrow/internal/api/relay"
	"github.com/morrow/morrow/internal/core/names"
	"github.com/morrow/morrow/internal/core/refusal"
	"github.com/morrow/morrow/internal/core/state"
	logv1 "github.com/morrow/morrow/proto/morrow/log/v1"
	peerv1 "github.com/morrow/morrow/proto/morrow/peer/v1"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
	"github.com/morrow/morrow/raftstore"
)

// groups lists the data groups, and the catalogue's revision.
func (r *Router) groups() (parts []part, revision uint64) {
	r.config.Cluster.ViewCatalogue(func(st *state.State) {
		revision = st.Revision()
		for _, g := range st.Catalogue().Groups {
			parts = append(parts, r.group(g.Id))
		}
	})
	return parts, revision
}

// Adopt is for the mirror of a group that this node leads.
func (r *Router) Adopt(ctx context.Context, adopt *logv1.Adopt) (revision uint64, err error) {
	response, err := call(ctx, r.catalogue(), relay.Group.Adopt, &peerv1.AdoptRequest{Adopt: adopt})
	return response.GetRevision(), err
}

// DrainNode implements AdminService.
func (r *Router) DrainNode(ctx context.Context, req *morrowv1.DrainNodeRequest) (*morrowv1.DrainNodeResponse, error) {
	return routeRoot(ctx, r, req, relay.Group.DrainNode)
}

// RemoveNode implements AdminService.
func (r *Router) RemoveNode(ctx context.Context, req *morrowv1.RemoveNodeRequest) (*morrowv1.RemoveNodeResponse, error) {
	return routeRoot(ctx, r, req, relay.Group.RemoveNode)
}

// SetGroups implements AdminService.
func (r *Router) SetGroups(ctx context.Context, req *morrowv1.SetGroupsRequest) (*morrowv1.SetGroupsResponse, error) {
	return routeRoot(ctx, r, req, relay.Group.SetGroups)
}

// UpgradeFormat implements AdminService.
func (r *Router) UpgradeFormat(ctx context.Context, req *morrowv1.UpgradeFormatRequest) (*morrowv1.UpgradeFormatResponse, error) {
	return routeRoot(ctx, r, req, relay.Group.UpgradeFormat)
}

// Promote implements AdminService.
func (r *Router) Promote(ctx context.Context, req *morrowv1.PromoteRequest) (*morrowv1.PromoteResponse, error) {
	return r.config.Promote(ctx, req)
}

// GetCluster implements AdminService.
func (r *Router) GetCluster(ctx context.Context, req *morrowv1.GetClusterRequest) (*morrowv1.GetClusterResponse, error) {
	if r.config.Cluster.Standby() {
		return r.config.Cluster.DescribeStandby(), nil
	}
	return route(ctx, r, req, relay.Group.GetCluster, r.getCluster)
}

func (r *Router) getCluster(ctx context.Context, req *morrowv1.GetClusterRequest) (*morrowv1.GetClusterResponse, error) {
	merged, err := call(ctx, r.catalogue(), relay.Group.GetCluster, req)
	if err != nil {
		return nil, readFailed(err)
	}
	merged.CatalogueLeader, merged.Leader, merged.Term, merged.AppliedIndex = merged.Leader, "", 0, 0
	nodes := map[string]*morrowv1.Node{}
	for _, n := range merged.Nodes {
		nodes[n.Id], n.AgreedIndex = n, 0
	}
	parts := make([]part, len(merged.Groups))
	for i := range parts {
		parts[i] = r.group(uint32(i))
		parts[i].patience = skipAfter
	}
	responses, errs := each(parts, func(p part) (*morrowv1.GetClusterResponse, error) { return call(ctx, p, relay.Group.GetCluster, req) })
	for i, response := range responses {
		if at := response.GetShippedAt(); at == nil || merged.ShippedAt != nil && at.AsTime().Before(merged.ShippedAt.AsTime()) {
			merged.ShippedAt = at
		}
		if errs[i] != nil || len(response.Groups) == 0 {
			merged.Groups[i].Leader, merged.Groups[i].Settled = "", false
			continue
		}
		seen, planned := response.Groups[0], merged.Groups[i]
		seen.Settled = seen.Settled && planned.Settled && seen.Leader == planned.Leader && slices.Equal(seen.Nodes, planned.Nodes)
		if merged.Groups[i] = seen; i == 0 {
			merged.Leader, merged.Term, merged.AppliedIndex = response.Leader, response.Term, response.AppliedIndex
		}
		for _, replica := range response.Nodes {
			if n := nodes[replica.Id]; n != nil {
				addReplica(n, replica, i == 0)
			}
		}
	}
	return merged, ctx.Err()
}

func addReplica(to, replica *morrowv1.Node, first bool) {
	to.Buckets, to.DamagedLedgers, to.Diverged = to.Buckets+replica.Buckets, to.DamagedLedgers+replica.DamagedLedgers, to.Diverged || replica.Diverged
	if replica.Voter {
		to.Lag, to.CaughtUp = to.Lag+replica.Lag, to.CaughtUp && replica.CaughtUp
	}
	if first {
		to.AgreedIndex = replica.AgreedIndex
	}
}

// Backup implements AdminService.
func (r *Router) Backup(ctx context.Context, req *morrowv1.BackupRequest, stream *connect.ServerStream[morrowv1.BackupResponse]) error {
	first, err := r.ungrouped()
	if first != nil {
		return first.Backup(ctx, req, stream)
	}
	if err = cmp.Or(err, r.refresh(ctx)); err != nil {
		return err
	}
	parts, _ := r.groups()
	var groups []uint32
	for _, p := range parts {
		if _, _, err := p.leader(ctx); err != nil {
			return err
		}
		groups = append(groups, p.group)
	}
	version := r.config.Cluster.Root().Store().Format()
	return api.StreamBackup(stream, func(to io.Writer) error {
		return raftstore.BackUpGroups(to, version, groups, func(group uint32, to io.Writer) error {
			// A leader declines before it writes anything, so that can be repeated.
			_, err := call(ctx, r.group(group), func(g relay.Group, ctx context.Context, to io.Writer) (*struct{}, error) {
				return nil, g.WriteBackup(ctx, to)
			}, to)
			if err != nil || group != names.Catalogue {
				return err
			}
			if err := r.refresh(ctx); err != nil {
				return err
			}
			if now, _ := r.groups(); len(now) > len(groups) {
				return refusal.New(morrowv1.Reason_REASON_LEADERSHIP_LOST, "", "the cluster has gained groups during the backup; take it again")
			}
			return nil
		})
	})
}
