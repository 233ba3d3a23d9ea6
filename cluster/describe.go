package cluster

import (
	"cmp"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/morrow/morrow/cluster/internal/placement"
	"github.com/morrow/morrow/internal/core/state"
	logv1 "github.com/morrow/morrow/proto/morrow/log/v1"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
	"github.com/morrow/morrow/raftstore"
)

// Describe lists the group's nodes as the leader of that term sees them, and the groups that it knows.
func (g *Group) Describe(term *raftstore.Term) *morrowv1.GetClusterResponse {
	id := g.folder.Identity()
	if id.Standby {
		return g.DescribeStandby()
	}
	response := &morrowv1.GetClusterResponse{
		Leader: g.card.Id, ClusterId: id.Cluster, Term: int64(term.Number()), SourceClusterId: id.Source, FencedBy: id.FencedBy,
	}
	if at, known := g.store.ShippedAt(); known {
		response.ShippedAt = timestamppb.New(at)
	}
	var seen []node
	applied, now := g.store.Applied(), g.store.Now()
	if l := g.leading(); l != nil {
		seen = l.nodes()
		if nodes, r := l.current(); r.catalogue != nil {
			response.Groups, response.Replicas = describeCatalogue(nodes, r), int32(r.catalogue.WantedReplicas)
		} else {
			response.Groups = []*morrowv1.Group{l.describeGroup(nodes, r, applied)}
		}
	}
	g.store.View(func(st *state.State) {
		response.AppliedIndex = int64(applied)
		response.Format = int32(st.Format())
		for _, server := range g.store.Servers() {
			var n node
			if i := slices.IndexFunc(seen, func(n node) bool { return n.isReplica(server.Node) }); i >= 0 {
				n = seen[i]
			}
			record := st.Member(server.ID)
			response.Nodes = append(response.Nodes, &morrowv1.Node{
				Id: server.ID, Address: record.GetApiAddress(), Version: record.GetVersion(), Draining: record.GetDraining(),
				Voter: server.Voter, Healthy: n.healthy, CaughtUp: n.caughtUp,
				Buckets:        int32(st.BucketsOn(server.ID)),
				Lag:            g.lag(n, applied),
				DiskFreeBytes:  n.report.GetDiskFreeBytes(),
				DiskTotalBytes: n.report.GetDiskTotalBytes(),
				ClockOffset:    durationpb.New(g.clocks.offset(server.ID, now, time.Now())),
				DamagedLedgers: n.report.GetDamagedLedgers(),
				AgreedIndex:    int64(n.agreedIndex),
				Diverged:       n.diverged,
				HasQuarantine:  n.report.GetHasQuarantine(),
				MaxFormat:      int32(cmp.Or(n.report.GetMember(), record).GetFormat()),
			})
		}
	})
	return response
}

func (g *Group) lag(n node, applied uint64) int64 {
	if n.ID == g.card.Id {
		return 0
	}
	return int64(applied - min(applied, n.report.GetAppliedIndex()))
}

// describeGroup gives a data group as its leader sees it.
func (l *leader) describeGroup(nodes []node, r records, applied uint64) *morrowv1.Group {
	group := &morrowv1.Group{
		Id: int32(l.Number()), Leader: l.card.Id, Settled: true, LedgerBytes: l.store.Ledgers().Bytes(),
		AppliedIndex: int64(applied), AgreedIndex: int64(applied),
	}
	for _, n := range nodes {
		if !n.Voter {
			group.Settled = false
			group.Moves = append(group.Moves, &morrowv1.Move{To: n.ID, From: leavingNode(r.share.GetAssignment()), CopiedBytes: min(n.report.GetLedgerBytes(), group.LedgerBytes)})
			continue
		}
		if group.Nodes = append(group.Nodes, n.ID); n.healthy {
			group.AgreedIndex = min(group.AgreedIndex, int64(n.agreedIndex))
		}
	}
	return group
}

func leavingNode(assignment *logv1.Group) string {
	if i := slices.IndexFunc(assignment.GetReplicas(), (*logv1.Replica).GetLeaving); i >= 0 {
		return assignment.Replicas[i].Node
	}
	return ""
}

// describeCatalogue gives the data groups as the catalogue has them. It plans twice: for the nodes
// as they are, and for the moves that a node which has just come will cause once it is steady.
func describeCatalogue(nodes []node, r records) (groups []*morrowv1.Group) {
	s := situation(nodes, r)
	changing := placement.Plan(s)
	for i, n := range nodes {
		s.Nodes[i].Steady = n.healthy || n.unknown
	}
	changing = append(changing, placement.Plan(s)...)
	for _, g := range r.catalogue.Groups {
		// Until a group's leader has reported, the plan does not know whether that one may stay.
		group := &morrowv1.Group{Id: int32(g.Id), Leader: s.Reports[g.Id].Leader}
		group.Settled = placement.AtRest(g) && group.Leader != "" && (g.Leader == "" || g.Leader == group.Leader) &&
			!slices.ContainsFunc(changing, func(next *logv1.Group) bool { return next.Id == g.Id })
		for _, replica := range g.Replicas {
			if !replica.Joining {
				group.Nodes = append(group.Nodes, replica.Node)
			}
		}
		slices.Sort(group.Nodes)
		groups = append(groups, group)
	}
	return groups
}
