package cluster

import (
	"testing"

	peerv1 "github.com/morrow/morrow/proto/morrow/peer/v1"
	"github.com/morrow/morrow/raftstore"
)

func TestObjectsGoOnlyOnceAMajorityHasCaughtUpAndNoMemberUsesThem(t *testing.T) {
	member := func(voter bool, applied uint64, uses bool) node {
		return node{Server: raftstore.Server{Voter: voter}, healthy: true, report: &peerv1.ProbeResponse{AppliedIndex: applied, UsesObjects: uses}}
	}
	done, behind, down := member(true, 9, false), member(true, 8, false), member(true, 9, true)
	down.healthy = false
	for name, c := range map[string]struct {
		nodes []node
		want  bool
	}{
		"one is behind":         {[]node{done, done, behind}, true},
		"one is down":           {[]node{done, done, down}, true},
		"two are not there":     {[]node{done, behind, down, member(false, 9, false)}, false},
		"a newcomer recalls":    {[]node{done, done, done, member(false, 9, true)}, false},
		"one has yet to answer": {[]node{done, done, {unknown: true}}, false},
	} {
		if got := doneWithObjects(c.nodes, 9); got != c.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}
