package cluster

import (
	"testing"

	logv1 "github.com/morrow/morrow/proto/morrow/log/v1"
	peerv1 "github.com/morrow/morrow/proto/morrow/peer/v1"
)

func TestAGroupIsNotSettledWhileItsLeaderMayYetBeChanged(t *testing.T) {
	leading := func(n *node) { n.report.Groups = []*peerv1.GroupReport{{Term: 1}} }
	onProbation := func(n *node) { n.steady = false }
	for name, c := range map[string]struct {
		first   node
		chosen  string
		settled bool
	}{
		"the chosen node leads":              {soundNode("a", leading), "a", true},
		"another is chosen":                  {soundNode("a", leading), "b", false},
		"no leader has reported":             {soundNode("a"), "", false},
		"the chosen node is about to not be": {soundNode("a", leading, onProbation), "a", false},
	} {
		nodes := []node{c.first, soundNode("b"), soundNode("c")}
		group := &logv1.Group{Leader: c.chosen, Leaderless: c.chosen == ""}
		for _, n := range nodes {
			group.Replicas = append(group.Replicas, replicaOfNode(n.Node))
		}
		catalogue := &logv1.Catalogue{WantedGroups: 1, WantedReplicas: 3, Groups: []*logv1.Group{group}}
		if got := describeCatalogue(nodes, records{catalogue: catalogue})[0]; got.Settled != c.settled {
			t.Errorf("%s: got %v", name, got)
		}
	}
}
