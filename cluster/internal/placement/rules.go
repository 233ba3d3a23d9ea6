package placement

import (
	"cmp"
	"slices"

	"google.golang.org/protobuf/proto"

	logv1 "github.com/morrow/morrow/proto/morrow/log/v1"
)

func (p *plan) wanted() int { return int(p.Catalogue.WantedReplicas) }

// found makes the groups that are missing.
func (p *plan) found() {
	for id := len(p.groups); id < int(p.Catalogue.WantedGroups); id++ {
		g := &logv1.Group{Id: uint32(id), Leaderless: true}
		nodes := p.targets(g)
		if len(nodes) == 0 {
			return
		}
		for _, n := range nodes[:min(len(nodes), p.wanted())] {
			p.add(g, n).Founder = true
		}
		p.groups = append(p.groups, g)
	}
}

// complete gives a group a replica that it lacks.
func (p *plan) complete(g *logv1.Group) {
	if len(staying(g)) < p.wanted() {
		if n := p.target(g); n != nil {
			p.join(g, n)
		}
	}
}

// trim takes the replicas that a group has too many. That moves no data.
func (p *plan) trim(g *logv1.Group) {
	if slices.ContainsFunc(g.Replicas, func(r *logv1.Replica) bool { return r.Leaving || r.Founder }) {
		return
	}
	burden := func(r *logv1.Replica) int {
		n := p.nodes[r.Node]
		return firstOf(!n.Healthy, r.Joining, n.Draining)*(len(p.groups)+1) + p.load[r.Node]
	}
	for len(staying(g)) > p.wanted() {
		p.leave(slices.MaxFunc(staying(g), func(a, b *logv1.Replica) int {
			return cmp.Or(cmp.Compare(burden(a), burden(b)), cmp.Compare(firstOf(a.Node != p.Reports[g.Id].Leader), firstOf(b.Node != p.Reports[g.Id].Leader)))
		}))
	}
}

// firstOf is higher the earlier a reason holds, and 0 if none does.
func firstOf(reasons ...bool) int {
	if i := slices.Index(reasons, true); i >= 0 {
		return len(reasons) - i
	}
	return 0
}

// drain moves a replica off a node that is draining.
func (p *plan) drain(g *logv1.Group) {
	p.move(g, func(from, _ *Node) bool { return from.Draining })
}

// balance moves a replica if that makes two nodes more even.
func (p *plan) balance(g *logv1.Group) {
	most := 0
	for _, n := range p.Nodes {
		if n.Healthy && !n.Draining {
			most = max(most, p.load[n.id()])
		}
	}
	p.move(g, func(from, to *Node) bool {
		return from.Healthy && p.load[from.id()] == most && most > p.load[to.id()]+1
	})
}

func (p *plan) move(g *logv1.Group, should func(from, to *Node) bool) {
	if !AtRest(g) {
		return
	}
	to := p.target(g)
	for _, r := range g.Replicas {
		if to != nil && !p.busy[r.Node] && should(p.nodes[r.Node], to) {
			p.leave(r)
			p.join(g, to)
			return
		}
	}
}

// Without counts a group's other voters, and tells whether a node's replica is moving or could move.
func Without(s Situation, g *logv1.Group, node string) (healthy, voters int, movable bool) {
	for _, n := range s.Nodes {
		i := slices.IndexFunc(g.Replicas, func(r *logv1.Replica) bool { return r.Node == n.id() && !r.Lost })
		switch {
		case i < 0:
			movable = movable || n.Healthy && !n.Draining && n.hasRoom(s.Reports[g.Id])
		case n.id() == node:
			movable = movable || g.Replicas[i].Leaving || g.Replicas[i].Joining || len(staying(g)) > int(s.Catalogue.WantedReplicas)
		case g.Replicas[i].Joining || g.Replicas[i].Leaving:
			movable = true
		default:
			if voters++; n.Healthy {
				healthy++
			}
		}
	}
	return healthy, voters, movable
}

// Release returns a group with a node's replica leaving, and none in its place.
func Release(s Situation, g *logv1.Group, node string) *logv1.Group {
	g = proto.CloneOf(g)
	g.Version = s.Revision + 1
	for _, r := range g.Replicas {
		r.Leaving = r.Leaving || r.Node == node
	}
	return g
}
