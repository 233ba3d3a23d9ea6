package cluster

import (
	"io"
	"log/slog"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"connectrpc.com/connect"

	"github.com/morrow/morrow/internal/base/certs"
	"github.com/morrow/morrow/internal/base/certs/certstest"
	"github.com/morrow/morrow/internal/core/format"
	"github.com/morrow/morrow/internal/host"
	"github.com/morrow/morrow/internal/host/peer"
	"github.com/morrow/morrow/raftstore"
)

func TestNodesThatNameOnlyTheFirstFindEachOtherOverMutualTLS(t *testing.T) {
	s := newSite(t)
	files := certstest.NewAuthority(t).Issue(t, t.TempDir(), "127.0.0.1")
	var err error
	s.tls, err = certs.Load(files.Cert, files.Key, files.CA, slog.New(slog.NewTextHandler(io.Discard, nil)))
	must(t, err)
	s.start("c", 1, 3, 1)
	s.start("b", 2, 3, 1)
	s.start("a", 3, 3, 1)
	s.settle("a", "b", "c")
	leader, _ := s.leader()
	address, self, _, err := s.nodes[s.follower()].LeaderAddress(t.Context())
	if err != nil || self || address != apiAt(leader.place) {
		t.Errorf("a follower named %q, %v, %v as the leader", address, self, err)
	}
}

func TestMoreNodesThanExpectedFormOneCluster(t *testing.T) {
	s := newSite(t)
	for i, id := range []string{"e", "d", "c", "b", "a"} {
		s.start(id, i+1, 3, 1, 2, 3, 4, 5)
	}
	s.settle("a", "b", "c", "d", "e")
}

func TestNoClusterIsFoundedWhileANodeThatWouldNotVoteIsPledgedToARival(t *testing.T) {
	s := newSite(t)
	s.start("z", 2, 0, 1).founders.pledge(peer.Node{ID: "rival"}, format.V1, time.Now().Add(time.Hour))
	a := s.start("a", 1, 1, 2)
	eventually(t, "a to decide", func() bool { return a.clusterID() != "" || strings.Contains(a.logs.String(), "is not free") })
	if a.clusterID() != "" {
		t.Error("a founded a cluster beside its rival's")
	}
}

func TestEachNodeInTurnLosesItsDiskAndComesBackWithTheSameFlags(t *testing.T) {
	s := newSite(t)
	s.startThree()
	cluster := s.settle("a", "b", "c")
	for i, id := range []string{"a", "b", "c"} {
		s.wipe(id)
		s.start(id, i+1, 3, 1, 2, 3)
		if got := s.settle("a", "b", "c"); got != cluster {
			t.Fatalf("after %s lost its disk the cluster is %s, not %s", id, got, cluster)
		}
	}
}

func TestAFirstNodeWithNoFlagsGrowsAndFoundsNoSecondClusterAfterLosingItsDisk(t *testing.T) {
	s := newSite(t)
	s.start("a", 1, 0)
	cluster := s.settle("a")
	s.start("b", 2, 0, 1)
	s.start("c", 3, 0, 1)
	s.settle("a", "b", "c")
	s.wipe("a")
	s.opened = func(store *raftstore.Store) {
		eventually(t, "the others to ask for the node", func() bool { return store.Port().Claimant() != "" })
	}
	s.start("a", 1, 0)
	if got := s.settle("a", "b", "c"); got != cluster {
		t.Errorf("the cluster is %s, not %s", got, cluster)
	}
}

func TestASecondClusterFoundedByMistakeStopsUnlessItIsAskedFor(t *testing.T) {
	s := newSite(t)
	s.startThree()
	cluster := s.settle("a", "b", "c")
	s.wipe("a")
	// Where the others cannot reach it, it founds a cluster.
	a := s.start("a", 9, 0)
	eventually(t, "a second cluster", a.Ready)
	a.stop()
	s.start("a", 1, 0).expectFailure(t, cluster, "--join")

	self := openHost(t, host.Config{DataDir: s.dir + "/a", Dial: s.dial})
	c, err := newCluster(Config{Replica: raftstore.Config{Host: self}}, withoutRemote)
	must(t, err)
	err = c.Start(serveNothing)
	c.Stop()
	if self.Close(); err == nil || !strings.Contains(err.Error(), cluster) {
		t.Errorf("a restart gave %v", err)
	}

	a = s.start("a", 1, 1)
	a.expectLog(t, "another cluster counts its id")
	a.stop()
	a = s.start("a", 1, 0)
	eventually(t, "the leader's claim", func() bool { return a.port.ClaimedBy() == cluster })
	must(t, a.checkClaim())
}

func TestNodesComeBackOnOtherAddresses(t *testing.T) {
	s := newSite(t)
	s.startThree()
	s.nodes["b"].stop()
	s.start("b", 4, 0)
	s.settle("a", "b", "c")

	// All move at once, and two of them trade places.
	for _, id := range []string{"a", "b", "c"} {
		s.nodes[id].stop()
	}
	s.start("a", 3, 3, 3, 5, 1)
	s.start("b", 5, 3, 3, 5, 1)
	s.start("c", 1, 3, 3, 5, 1)
	s.settle("a", "b", "c")

	// They remember that, and need no --join.
	for _, id := range []string{"a", "b", "c"} {
		s.nodes[id].stop()
	}
	s.start("a", 3, 0)
	s.start("b", 5, 0)
	s.expectHosts("a", "b")
}

func TestStrangersAndDoublesAreRefusedByName(t *testing.T) {
	s := newSite(t)
	s.start("x", 9, 0)
	foreign := s.settle("x")
	s.nodes["x"].stop()
	s.startThree()

	id := s.follower()
	s.start(id+"-empty", 4, 3, 1, 2, 3).expectFailure(t, `"`+id+`"`, "live member")

	place := s.nodes[id].place
	s.nodes[id].stop()
	must(t, os.CopyFS(s.dir+"/"+id+"-copy", os.DirFS(s.dir+"/"+id)))
	s.start(id, place, 0)
	s.settle("a", "b", "c")
	s.start(id+"-copy", 5, 0).expectFailure(t, `"`+id+`"`, "live member")

	stranger := s.start("x", 9, 0, 1)
	stranger.expectLog(t, `node \"x\" belongs to cluster `+foreign)
	s.nodes["a"].expectLog(t, "stranger=x")
	s.start("y", 6, 0, 1, 9).expectFailure(t, "different clusters", foreign)
	stranger.stop()
	s.settle("a", "b", "c")
}

func TestRemovedNodesStopAndTheQuorumIsKept(t *testing.T) {
	s := newSite(t)
	s.startThree()
	remove := func(id string) error {
		return s.call(func(n *testNode, term *raftstore.Term) error { return n.Remove(t.Context(), term, id) })
	}
	if err := remove("nobody"); connect.CodeOf(err) != connect.CodeNotFound {
		t.Errorf("got %v, want not_found", err)
	}
	down := s.follower()
	place := s.nodes[down].place
	rest := slices.DeleteFunc([]string{"a", "b", "c"}, func(id string) bool { return id == down })
	s.nodes[down].stop()
	s.expectHosts(rest...)
	if err := remove(rest[0]); connect.CodeOf(err) != connect.CodeFailedPrecondition {
		t.Errorf("removing one of the two live nodes gave %v", err)
	}
	must(t, remove(down))
	s.start(down, place, 3, 1, 2, 3).expectFailure(t, "was removed")

	s.settle(rest...)
	leader, _ := s.leader()
	last := s.follower()
	must(t, remove(leader.card.Id))
	leader.expectFailure(t, "was removed")
	s.settle(last)
	if err := remove(last); connect.CodeOf(err) != connect.CodeFailedPrecondition {
		t.Errorf("removing the last node gave %v", err)
	}
}
