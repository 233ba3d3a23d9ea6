package cluster

import (
	"slices"
	"testing"
	"time"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/proto"

	logv1 "github.com/morrow/morrow/proto/morrow/log/v1"
	"github.com/morrow/morrow/raftstore"
)

func (s *site) expectLeaderOtherThan(n *testNode) {
	s.t.Helper()
	eventually(s.t, "another leader than "+n.card.Id, func() bool {
		leader, _ := s.leader()
		return leader != n
	})
}

func others(n *testNode) []string {
	return slices.DeleteFunc([]string{"a", "b", "c"}, func(id string) bool { return id == n.card.Id })
}

// touchTopic is refused as unavailable while the leader's clock is in doubt, and otherwise as not found.
func touchTopic(n *testNode, term *raftstore.Term) error {
	_, err := term.Propose(n.ctx, &logv1.Command{Topic: "a/b/c", Op: &logv1.Command_Seal{Seal: &logv1.Seal{}}})
	return err
}

func TestDrainingMovesBucketsAndLeadershipUntilItIsUndone(t *testing.T) {
	s := newSite(t)
	s.startThree()
	drain := func(id string, undo bool) error {
		return s.call(func(n *testNode, term *raftstore.Term) error { return n.Drain(t.Context(), term, id, undo) })
	}
	leader, _ := s.leader()
	rest := others(leader)
	must(t, drain(leader.card.Id, false))
	s.expectLeaderOtherThan(leader)
	s.expectHosts(rest...)
	must(t, drain(rest[0], false))
	if err := drain(rest[1], false); connect.CodeOf(err) != connect.CodeFailedPrecondition {
		t.Errorf("draining the last host gave %v", err)
	}
	must(t, drain(rest[0], true))
	must(t, drain(leader.card.Id, true))
	s.settle("a", "b", "c")
}

func TestAStoppingLeaderHandsOverAndHostsAgainWhenItReturns(t *testing.T) {
	s := newSite(t)
	s.startThree()
	leader, _ := s.leader()
	leader.HandOver(t.Context())
	s.expectLeaderOtherThan(leader)
	s.expectHosts(others(leader)...)
	leader.stop()
	eventually(t, "its actors to count as down", func() bool {
		successor, _ := s.leader()
		_, up := successor.ActorAddress(leader.card.Id)
		return !up
	})
	s.start(leader.card.Id, leader.place, 0)
	s.settle("a", "b", "c")
}

func TestALeaderWhoseClockStepsHandsOverAndClocksThatStepTogetherGoOn(t *testing.T) {
	s := newSite(t)
	s.startThree()
	leader, term := s.leader()
	leader.skew.Store(int64(time.Hour))
	if err := touchTopic(leader, term); connect.CodeOf(err) != connect.CodeUnavailable {
		t.Errorf("right after the step, a command gave %v", err)
	}
	s.expectLeaderOtherThan(leader)

	for _, n := range s.nodes {
		n.skew.Store(int64(-time.Hour))
	}
	if err := s.call(touchTopic); connect.CodeOf(err) != connect.CodeNotFound {
		t.Errorf("got %v", err)
	}
}

func TestTheLeaderKnowsOfAFollowersFullDisk(t *testing.T) {
	s := newSite(t)
	s.startThree()
	id := s.follower()
	for _, step := range []struct {
		free int64
		want string
	}{{defaultMinFreeBytes - 1, id}, {defaultMinFreeBytes, ""}} {
		s.nodes[id].free.Store(step.free)
		eventually(t, "the full disk to be "+step.want, func() bool {
			leader, _ := s.leader()
			node, full := leader.FullDisk()
			return node == step.want && full == (step.want != "") && leader.LeastFree() == step.free
		})
	}
}

// A node's last probe may be from before the leader lost its disk, if the node itself has led since.
func TestARouteFollowsALeaderToItsNewDisk(t *testing.T) {
	s := newSite(t)
	s.startThree()
	leader, _ := s.leader()
	follower, old := s.nodes[s.follower()], proto.CloneOf(leader.card)
	old.DiskId = "lost"
	follower.contact.Store(&contact{leader: old})
	follower.announce()
	eventually(t, "the route to name the new disk", func() bool {
		known, _ := follower.route.Current()
		return known.Disk == leader.card.DiskId
	})
}
