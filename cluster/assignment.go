package cluster

import (
	"context"
	"slices"

	"github.com/morrow/morrow/internal/core/state"
	logv1 "github.com/morrow/morrow/proto/morrow/log/v1"
	peerv1 "github.com/morrow/morrow/proto/morrow/peer/v1"
	"github.com/morrow/morrow/raftstore"
)

// A data group's leader first copies its assignment from the catalogue into the
// group's own log, and acts on that copy. So no later leader acts on an older one.

// takeAssignment reports whether it changed the copy.
func (l *leader) takeAssignment(ctx context.Context, r records) (bool, error) {
	mirror := &logv1.Mirror{Group: l.Number()}
	l.ViewCatalogue(func(st *state.State) {
		if groups := st.Catalogue().Groups; int(mirror.Group) < len(groups) && st.ClusterID() == l.clusterID() {
			mirror.Assignment, mirror.Revision = groups[mirror.Group], st.Revision()
		}
	})
	have, given := r.share.GetAssignment(), mirror.Assignment
	// The catalogue has yet to learn of a replica that was restored or recovered.
	unknown := len(given.GetReplicas()) == 0 || l.port.Self().Replica > given.LastReplica
	if l.unlisted = unknown; unknown || mirror.Revision < r.share.GetRevision() || have.GetVersion() == given.Version && have.GetLeader() == given.Leader {
		return false, nil
	}
	return true, l.propose(ctx, []*logv1.Command{{Op: &logv1.Command_Mirror{Mirror: mirror}}})
}

// step is one change of Raft's configuration.
type step struct {
	server raftstore.Server
	remove bool
}

// nextStep brings the nodes closer to an assignment. With no step to take, it tells whether they are there.
func nextStep(nodes []node, assignment *logv1.Group, self string) (next *step, settled bool) {
	staying := slices.DeleteFunc(slices.Clone(assignment.Replicas), func(r *logv1.Replica) bool { return r.Leaving })
	var joining, leaving []node
	for _, n := range nodes {
		if r := listed(n.Node, assignment); r == nil || r.Leaving {
			leaving = append(leaving, n)
		} else if !n.Voter {
			joining = append(joining, n)
		}
	}
	absent := slices.DeleteFunc(staying, func(r *logv1.Replica) bool {
		return slices.ContainsFunc(nodes, func(n node) bool { return listed(n.Node, assignment) == r })
	})
	for _, n := range leaving {
		healthy, voters := quorumWithout(nodes, n.ID)
		replaced := len(joining)+len(absent) == 0 || listed(n.Node, assignment).GetLost()
		if !n.Voter || replaced && n.ID != self && healthy > voters/2 {
			return &step{server: n.Server, remove: true}, false
		}
	}
	for _, r := range absent {
		if !slices.ContainsFunc(nodes, func(n node) bool { return n.ID == r.Node }) {
			return &step{server: raftstore.Server{Node: nodeOfReplica(r)}}, false
		}
	}
	if server, ok := nextVoter(joining); ok {
		return &step{server: server}, false
	}
	return nil, len(leaving)+len(joining)+len(absent) == 0
}

func (l *leader) followAssignment(ctx context.Context, nodes []node, r records) error {
	report := &peerv1.GroupReport{Group: l.Number(), Term: l.term.Number(), LedgerBytes: l.store.Ledgers().Bytes()}
	defer l.groupReport.Store(report)
	assignment := r.share.GetAssignment()
	if assignment == nil || l.unlisted {
		for _, n := range nodes {
			replica := replicaOfNode(n.Node)
			replica.Joining = !n.Voter
			report.Servers = append(report.Servers, replica)
		}
		return nil
	}
	next, settled := nextStep(nodes, assignment, l.card.Id)
	if !settled || assignment.Leader != "" && assignment.Leader != l.card.Id {
		l.store.Wake()
	}
	switch {
	case settled && l.settled != assignment.Version:
		// Raft shows a configuration before it is committed.
		if _, err := l.term.Propose(ctx, &logv1.Command{}); err != nil {
			return err
		}
		l.settled = assignment.Version
	case next == nil:
	case next.remove:
		if err := l.term.RemoveServer(ctx, next.server); err != nil {
			return err
		}
		l.log.Info("a replica has left", "member", next.server.ID)
		l.wake()
	default:
		if err := l.term.PutServer(ctx, next.server); err != nil {
			return err
		}
		l.wake()
	}
	report.SettledVersion = l.settled
	return nil
}
