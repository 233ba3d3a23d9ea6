package cluster

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/morrow/morrow/cluster/internal/placement"
	"github.com/morrow/morrow/internal/base/pause"
	"github.com/morrow/morrow/internal/core/format"
	"github.com/morrow/morrow/internal/core/names"
	"github.com/morrow/morrow/internal/core/refusal"
	"github.com/morrow/morrow/internal/core/state"
	logv1 "github.com/morrow/morrow/proto/morrow/log/v1"
	peerv1 "github.com/morrow/morrow/proto/morrow/peer/v1"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
	"github.com/morrow/morrow/raftstore"
)

const (
	defaultReplicas = 3
	// abandonAfter is how long a move waits for a node that is silent. A restart takes less.
	abandonAfter = 10 * time.Second
	adoptAtOnce  = 256
)

// SetGroups takes replicas of 0 for no change. In a cluster without groups it is for the leader
// of group 0, and otherwise for the catalogue's. It returns once each group has had a leader.
func (g *Group) SetGroups(ctx context.Context, term *raftstore.Term, groups, replicas uint32) error {
	err := g.changeAsLeader(ctx, term, func(l *leader, nodes []node, r records) error {
		if err := r.format.Require(format.V2, "groups"); err != nil {
			return err
		}
		if r.catalogue == nil {
			return l.beginGroups(ctx, nodes, &logv1.Grouping{Groups: groups, Replicas: cmp.Or(replicas, defaultReplicas)})
		}
		if groups < r.catalogue.WantedGroups {
			return refusal.New(morrowv1.Reason_REASON_QUORUM_AT_RISK, "groups", "is %d, but the cluster has %d, and their number can only rise", groups, r.catalogue.WantedGroups)
		}
		return l.propose(ctx, []*logv1.Command{putCatalogue(&logv1.Catalogue{WantedGroups: groups, WantedReplicas: replicas})})
	})
	for founded := false; err == nil && !founded; err = ctx.Err() {
		g.ViewCatalogue(func(st *state.State) { founded = placement.Founded(st.Catalogue(), groups) })
		if !founded && !pause.For(g.Cluster.ctx, probeInterval/10, ctx.Done()) {
			return refusal.New(morrowv1.Reason_REASON_LEADERSHIP_LOST, "", "the node is stopping, and the groups are still being made; repeat the call")
		}
	}
	return err
}

func putCatalogue(c *logv1.Catalogue) *logv1.Command {
	return &logv1.Command{Op: &logv1.Command_Catalogue{Catalogue: c}}
}

func (l *leader) beginGroups(ctx context.Context, nodes []node, grouping *logv1.Grouping) error {
	healthy := 0
	for _, n := range nodes {
		if grouping.Founders = append(grouping.Founders, replicaOfNode(n.Node)); n.healthy {
			healthy++
		}
	}
	if healthy <= len(nodes)/2 {
		return refusal.New(morrowv1.Reason_REASON_QUORUM_AT_RISK, "", "%d of %d members are healthy, which is no majority for the catalogue", healthy, len(nodes))
	}
	// No member may join once this is in the log, so the lock is kept even if the caller leaves.
	return l.propose(context.WithoutCancel(ctx), []*logv1.Command{{Op: &logv1.Command_Grouping{Grouping: grouping}}})
}

// fillCatalogue copies what group 0 has stopped changing, from this node's replica of it. The groups come
// last, since they show that the catalogue is filled.
func (l *leader) fillCatalogue(ctx context.Context) error {
	var grouping *logv1.Grouping
	var commands []*logv1.Command
	var topics []*logv1.Definition
	if first := l.Cluster.Group(0); first != nil {
		first.store.View(func(st *state.State) {
			grouping = st.Share().GetGrouping()
			for _, m := range st.Members() {
				commands = append(commands, putMember(m))
			}
			for _, q := range st.Quotas() {
				commands = append(commands, &logv1.Command{Op: &logv1.Command_PutQuota{PutQuota: &logv1.PutQuota{Scope: q.Scope, MaxPending: q.MaxPending}}})
			}
			for t := range st.Topics() {
				topics = append(topics, t.Definition())
			}
		})
	}
	if grouping == nil {
		return errors.New("this node's replica of group 0 has yet to catch up")
	}
	for some := range slices.Chunk(topics, adoptAtOnce) {
		commands = append(commands, &logv1.Command{Op: &logv1.Command_Adopt{Adopt: &logv1.Adopt{Topics: some}}})
	}
	filled := &logv1.Catalogue{WantedGroups: grouping.Groups, WantedReplicas: grouping.Replicas, Groups: []*logv1.Group{{}}}
	return l.propose(ctx, append(commands, putCatalogue(filled)))
}

// situation is what the catalogue's leader knows of nodes and groups.
func situation(nodes []node, r records) placement.Situation {
	s := placement.Situation{Catalogue: r.catalogue, Revision: r.revision, Reports: map[uint32]placement.Report{}}
	for _, n := range nodes {
		s.Nodes = append(s.Nodes, placement.Node{
			Replica: replicaOfNode(n.Node), Healthy: n.healthy, Steady: n.steady && !n.report.GetLeaving(), Gone: !n.healthy && n.silence > abandonAfter,
			Draining: n.draining, Full: n.report.GetDiskFull(), Room: roomOf(n.report), Lost: n.report.GetLost(),
		})
		for _, report := range n.report.GetGroups() {
			if n.healthy && report.Term > s.Reports[report.Group].GetTerm() {
				s.Reports[report.Group] = placement.Report{GroupReport: report, Leader: n.ID}
			}
		}
	}
	return s
}

// roomOf sets no limit for a disk that cannot be read.
func roomOf(report *peerv1.ProbeResponse) int64 {
	if report.GetDiskTotalBytes() == 0 {
		return math.MaxInt64
	}
	return report.DiskFreeBytes - report.DiskReserveBytes
}

// plan moves the groups one step towards where they should be.
func (l *leader) plan(ctx context.Context, nodes []node, r records) error {
	if slices.ContainsFunc(nodes, func(n node) bool { return n.unknown || n.isPending() }) {
		return nil
	}
	changed := placement.Plan(situation(nodes, r))
	if len(changed) == 0 {
		return nil
	}
	return l.propose(ctx, []*logv1.Command{putCatalogue(&logv1.Catalogue{Groups: changed})})
}

// groupReports is for the catalogue's leader.
func (c *Cluster) groupReports() (reports []*peerv1.GroupReport) {
	for number, g := range *c.replicas.open.Load() {
		if l := g.leading(); l != nil && number != names.Catalogue && l.serving.Load() && l.groupReport.Load() != nil {
			reports = append(reports, l.groupReport.Load())
		}
	}
	return reports
}

// AwaitMembers waits until the healthy members have applied what this leader has, or the context ends.
func (g *Group) AwaitMembers(ctx context.Context) {
	applied := g.store.Applied()
	behind := func(n node) bool { return n.caughtUp && n.report.AppliedIndex < applied }
	for l := g.leading(); l != nil && slices.ContainsFunc(l.nodes(), behind) && pause.For(ctx, probeInterval/10, nil); {
		l = g.leading()
	}
}
