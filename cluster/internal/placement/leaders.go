package placement

import (
	"cmp"
	"slices"

	logv1 "github.com/morrow/morrow/proto/morrow/log/v1"
)

// chooseLeaders evens out who leads, and changes no more than that takes.
func (p *plan) chooseLeaders() {
	led := map[string][]*logv1.Group{}
	for _, g := range p.groups {
		candidates := p.candidates(g)
		switch actual := p.Reports[g.Id].Leader; {
		case len(candidates) == 0 || g.Leaderless:
			g.Leader = ""
			continue
		case slices.Contains(candidates, g.Leader):
		case slices.Contains(candidates, actual):
			g.Leader = actual
		default:
			g.Leader = slices.MinFunc(candidates, func(a, b string) int { return cmp.Compare(len(led[a]), len(led[b])) })
		}
		led[g.Leader] = append(led[g.Leader], g)
	}
	for slices.ContainsFunc(p.Nodes, func(n Node) bool { return p.relieve(n.id(), led) }) {
		continue
	}
}

func (p *plan) candidates(g *logv1.Group) (nodes []string) {
	for _, r := range g.Replicas {
		if n := p.nodes[r.Node]; !r.Leaving && !r.Joining && n.Steady && !n.Draining {
			nodes = append(nodes, r.Node)
		}
	}
	return nodes
}

// relieve passes one of a node's groups on, if that leads to a node with at least two fewer. That
// node may share no group with it, so each on the shortest way takes one and gives one.
func (p *plan) relieve(start string, led map[string][]*logv1.Group) bool {
	reachedBy := map[string]*logv1.Group{start: nil}
	for queue := []string{start}; len(queue) > 0 && len(led[start]) > 1; queue = queue[1:] {
		for _, g := range led[queue[0]] {
			for _, to := range p.candidates(g) {
				if _, seen := reachedBy[to]; seen {
					continue
				}
				if reachedBy[to], queue = g, append(queue, to); len(led[to])+2 > len(led[start]) {
					continue
				}
				for to != start {
					g, from := reachedBy[to], reachedBy[to].Leader
					led[from] = slices.DeleteFunc(led[from], func(other *logv1.Group) bool { return other == g })
					g.Leader, led[to] = to, append(led[to], g)
					to = from
				}
				return true
			}
		}
	}
	return false
}
