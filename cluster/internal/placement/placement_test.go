package placement

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	logv1 "github.com/morrow/morrow/proto/morrow/log/v1"
	peerv1 "github.com/morrow/morrow/proto/morrow/peer/v1"
)

// world carries plans out: each group's leader reaches its assignment some rounds after it is made.
type world struct {
	*testing.T
	Situation
	random *rand.Rand
	made   int
	moves  int
}

func (w *world) addNode() {
	w.made++
	id := fmt.Sprintf("n%02d", w.made)
	w.Nodes = append(w.Nodes, Node{Replica: &logv1.Replica{Node: id, Disk: id}, Healthy: true, Steady: true})
}

func (w *world) round() (changed bool) {
	for _, g := range w.Catalogue.Groups {
		report := Report{GroupReport: &peerv1.GroupReport{Group: g.Id, SettledVersion: w.Reports[g.Id].GetSettledVersion()}, Leader: g.Leader}
		if w.random.IntN(3) == 0 {
			report.SettledVersion = g.Version
		}
		w.Reports[g.Id], changed = report, changed || !AtRest(g)
	}
	for _, g := range Plan(w.Situation) {
		if changed = true; int(g.Id) == len(w.Catalogue.Groups) {
			w.Catalogue.Groups = append(w.Catalogue.Groups, &logv1.Group{})
		}
		if before := w.Catalogue.Groups[g.Id]; before.LastReplica > 0 {
			w.moves += int(g.LastReplica - before.LastReplica)
		}
		w.Catalogue.Groups[g.Id] = g
	}
	w.Revision++
	arriving := map[string]bool{}
	for _, g := range w.Catalogue.Groups {
		for _, r := range g.Replicas {
			if r.Joining && !r.Leaving {
				if arriving[r.Node] {
					w.Fatalf("%s gets two replicas at once", r.Node)
				}
				arriving[r.Node] = true
			}
		}
	}
	return changed
}

func (w *world) settle() {
	for rounds := 0; w.round(); rounds++ {
		if rounds > 2000 {
			w.Fatalf("no end of plans: %v", w.Catalogue)
		}
	}
	replicas, led := map[string]int{}, map[string]int{}
	for _, n := range w.Nodes {
		if !n.Draining {
			replicas[n.id()], led[n.id()] = 0, 0
		}
	}
	willing := len(replicas)
	for _, g := range w.Catalogue.Groups {
		nodes := map[string]bool{}
		for _, r := range g.Replicas {
			nodes[r.Node], replicas[r.Node] = true, replicas[r.Node]+1
		}
		if led[g.Leader]++; len(nodes) != int(w.Catalogue.WantedReplicas) || len(nodes) != len(g.Replicas) || !nodes[g.Leader] {
			w.Fatalf("a group has settled as %v", g)
		}
	}
	for _, counts := range []map[string]int{replicas, led} {
		if sorted := slices.Sorted(maps.Values(counts)); len(counts) != willing || sorted[willing-1] > sorted[0]+1 {
			w.Fatalf("replicas %v and leaders %v are not even over %d nodes: %v", replicas, led, willing, w.Catalogue)
		}
	}
}

func newWorld(t *testing.T, seed uint64, nodes int, groups uint32) *world {
	w := &world{T: t, random: rand.New(rand.NewPCG(seed, 0))}
	w.Catalogue, w.Reports = &logv1.Catalogue{WantedGroups: groups, WantedReplicas: 3}, map[uint32]Report{}
	for range nodes {
		w.addNode()
	}
	w.settle()
	return w
}

func TestReplicasAndLeadersEvenOutAfterAnyChanges(t *testing.T) {
	for seed := range uint64(150) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			w := newWorld(t, seed, 6, 1+uint32(seed%9))
			for range 10 {
				n := w.random.IntN(len(w.Nodes))
				spare := len(slices.DeleteFunc(slices.Clone(w.Nodes), func(n Node) bool { return n.Draining })) > 5
				switch choice := w.random.IntN(7); {
				case choice == 0:
					w.Catalogue.WantedGroups += w.random.Uint32N(4)
				case choice == 1:
					w.Catalogue.WantedReplicas = 8 - w.Catalogue.WantedReplicas
				case choice == 2 && spare:
					w.Nodes = slices.Delete(w.Nodes, n, n+1)
					w.settle() // a group outlives only one loss at a time
				case choice == 3 && spare:
					w.Nodes[n].Draining = !w.Nodes[n].Draining
				case choice == 4:
					w.Nodes[n].Replica.Disk += "+"
					w.settle()
				default:
					w.addNode()
				}
				// The next change often comes while this one is under way.
				if w.round(); w.random.IntN(2) == 0 {
					w.settle()
				}
			}
			w.settle()
		})
	}
}

func TestANewNodeGetsItsShareAndNothingElseMoves(t *testing.T) {
	w := newWorld(t, 1, 5, 20)
	w.addNode()
	if w.settle(); w.moves != 20*3/6 {
		t.Errorf("%d replicas moved", w.moves)
	}
}

func TestAMoveToANodeThatHasGoneIsGivenUp(t *testing.T) {
	w := newWorld(t, 1, 3, 2)
	w.addNode()
	moving := Plan(w.Situation)[0]
	w.Catalogue.Groups[moving.Id] = moving
	w.Nodes[3] = Node{Replica: w.Nodes[3].Replica, Gone: true}
	w.Revision++
	for _, r := range Plan(w.Situation)[0].Replicas {
		if r.Leaving != (r.Node == "n04") {
			t.Errorf("the plan has %v", r)
		}
	}
}

func TestNoReplicaGoesWhereItsLedgersDoNotFit(t *testing.T) {
	w := newWorld(t, 1, 3, 2)
	for _, report := range w.Reports {
		report.LedgerBytes = 1000
	}
	w.addNode()
	w.Nodes[3].Room = 999
	if changed := Plan(w.Situation); len(changed) > 0 {
		t.Fatalf("the plan has %v", changed)
	}
	w.Nodes[3].Room = 1000
	moving := Plan(w.Situation)[0]
	w.Catalogue.Groups[moving.Id], w.Nodes[3].Full = moving, true
	w.Revision++
	for _, r := range Plan(w.Situation)[0].Replicas {
		if r.Leaving != (r.Node == "n04") {
			t.Errorf("once the disk is full, the plan has %v", r)
		}
	}
}
