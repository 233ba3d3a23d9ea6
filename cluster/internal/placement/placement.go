// Package placement decides which nodes have each group's replicas, and which leads it.
// It is pure, and keeps no progress of its own, so any leader of the catalogue goes on
// where another stopped.
package placement

import (
	"cmp"
	"slices"

	"google.golang.org/protobuf/proto"

	logv1 "github.com/morrow/morrow/proto/morrow/log/v1"
	peerv1 "github.com/morrow/morrow/proto/morrow/peer/v1"
)

// weightBytes of ledgers weigh as much as one partition when a new topic is placed.
const weightBytes = 256 << 20

// Situation is all that a plan rests on.
type Situation struct {
	Catalogue *logv1.Catalogue
	Revision  uint64
	Nodes     []Node            // the members, by id
	Reports   map[uint32]Report // of the groups that have a leader
}

// Node is a member.
type Node struct {
	// Replica has its id, disk and address.
	Replica *logv1.Replica
	// Steady: it may be given work. Gone: it has been silent for longer than a restart takes.
	Healthy, Steady, Gone bool
	Draining, Full        bool
	// Room is the free bytes of its disk, less its reserve.
	Room int64
	Lost []*peerv1.LostReplica
}

// hasRoom tells whether the node's disk can take a group.
func (n *Node) hasRoom(report Report) bool { return !n.Full && n.Room >= report.GetLedgerBytes() }

func (n *Node) id() string { return n.Replica.Node }

// Report is what a group's leader says.
type Report struct {
	*peerv1.GroupReport
	Leader string
}

// plan is a Situation with the groups as they are to be.
type plan struct {
	Situation
	groups []*logv1.Group
	nodes  map[string]*Node
	load   map[string]int  // replicas that stay
	busy   map[string]bool // a replica is moving to it or from it
}

// Plan returns the groups that are to change, by id.
func Plan(s Situation) (changed []*logv1.Group) {
	p := &plan{Situation: s, nodes: map[string]*Node{}, load: map[string]int{}, busy: map[string]bool{}}
	for i := range s.Nodes {
		p.nodes[s.Nodes[i].id()] = &s.Nodes[i]
	}
	for _, g := range s.Catalogue.Groups {
		g = proto.CloneOf(g)
		p.groups = append(p.groups, g)
		p.observe(g)
		p.count(g)
	}
	p.found()
	for _, rule := range []func(*logv1.Group){p.complete, p.trim, p.drain, p.balance} {
		for _, g := range p.groups {
			if p.isLed(g) {
				rule(g)
			}
		}
	}
	p.chooseLeaders()

	for i, g := range p.groups {
		before := &logv1.Group{}
		if i < len(s.Catalogue.Groups) {
			before = s.Catalogue.Groups[i]
		}
		if !slices.EqualFunc(g.Replicas, before.Replicas, func(a, b *logv1.Replica) bool { return proto.Equal(a, b) }) {
			g.Version = s.Revision + 1
		}
		if g.Version != before.Version || g.Leader != before.Leader || g.Weight != before.Weight || g.Leaderless != before.Leaderless {
			changed = append(changed, g)
		}
	}
	return changed
}

func (p *plan) isLed(g *logv1.Group) bool { return !g.Leaderless && len(g.Replicas) > 0 }

// observe takes in what the group's leader and the nodes say.
func (p *plan) observe(g *logv1.Group) {
	report, led := p.Reports[g.Id]
	if g.Leaderless = !led; led {
		g.Weight = uint32(report.LedgerBytes / weightBytes)
	}
	newest := uint64(0)
	for _, r := range report.GetServers() {
		newest = max(newest, r.Number)
	}
	switch {
	case len(report.GetServers()) > 0 && (len(g.Replicas) == 0 || newest > g.LastReplica):
		g.Replicas, g.LastReplica = nil, max(g.LastReplica, newest)
		for _, r := range report.Servers {
			g.Replicas = append(g.Replicas, proto.CloneOf(r))
		}
	case led && report.SettledVersion == g.Version:
		g.Replicas = staying(g)
		for _, r := range g.Replicas {
			r.Founder, r.Joining = false, false
		}
	}
	abandoned := false
	for _, r := range g.Replicas {
		n := p.nodes[r.Node]
		isLost := func(l *peerv1.LostReplica) bool { return l.Group == g.Id && l.Number == r.Number }
		r.Lost = r.Lost || n == nil || n.Replica.Disk != r.Disk || slices.ContainsFunc(n.Lost, isLost)
		if !r.Leaving && (r.Lost || r.Joining && (n.Gone || n.Draining || n.Full)) {
			r.Leaving, abandoned = true, abandoned || r.Joining
		}
	}
	for _, r := range g.Replicas {
		if abandoned && !r.Joining && !r.Lost {
			r.Leaving = false // what was to replace it will not come
		}
	}
}

func (p *plan) count(g *logv1.Group) {
	for _, r := range g.Replicas {
		if !r.Leaving {
			p.load[r.Node]++
		}
		if (r.Joining || r.Leaving) && !r.Lost && p.isLed(g) {
			p.busy[r.Node] = true
		}
	}
}

func staying(g *logv1.Group) []*logv1.Replica {
	return slices.DeleteFunc(slices.Clone(g.Replicas), func(r *logv1.Replica) bool { return r.Leaving })
}

// AtRest tells that no replica of a group is on the move.
func AtRest(g *logv1.Group) bool {
	return len(g.Replicas) > 0 && !slices.ContainsFunc(g.Replicas, func(r *logv1.Replica) bool { return r.Founder || r.Joining || r.Leaving })
}

// Founded tells that there are so many groups, and that each has had a leader.
func Founded(c *logv1.Catalogue, groups uint32) bool {
	return len(c.Groups) >= int(groups) && !slices.ContainsFunc(c.Groups, func(g *logv1.Group) bool {
		return len(g.Replicas) == 0 || slices.ContainsFunc(g.Replicas, (*logv1.Replica).GetFounder)
	})
}

// Has tells whether a node has data of a group, or is getting it.
func Has(g *logv1.Group, node string) bool {
	return slices.ContainsFunc(g.Replicas, func(r *logv1.Replica) bool { return r.Node == node && !r.Lost })
}

// targets lists the nodes that could take a replica of a group, the least loaded first.
// Ties go by turn, so that groups do not all share the same nodes.
func (p *plan) targets(g *logv1.Group) (nodes []*Node) {
	for i := range p.Nodes {
		if n := &p.Nodes[(i+int(g.Id))%len(p.Nodes)]; n.Steady && !n.Draining && n.hasRoom(p.Reports[g.Id]) && !Has(g, n.id()) {
			nodes = append(nodes, n)
		}
	}
	slices.SortStableFunc(nodes, func(a, b *Node) int { return cmp.Compare(p.load[a.id()], p.load[b.id()]) })
	return nodes
}

// target is nil while the least loaded nodes are busy: any other would soon pass the replica on.
func (p *plan) target(g *logv1.Group) *Node {
	nodes := p.targets(g)
	for _, n := range nodes {
		if !p.busy[n.id()] && p.load[n.id()] == p.load[nodes[0].id()] {
			return n
		}
	}
	return nil
}

func (p *plan) add(g *logv1.Group, n *Node) *logv1.Replica {
	g.LastReplica++
	r := &logv1.Replica{Node: n.id(), Disk: n.Replica.Disk, Address: n.Replica.Address, Number: g.LastReplica}
	g.Replicas = append(g.Replicas, r)
	p.load[r.Node]++
	return r
}

func (p *plan) join(g *logv1.Group, n *Node) { p.add(g, n).Joining, p.busy[n.id()] = true, true }

func (p *plan) leave(r *logv1.Replica) {
	r.Leaving, p.busy[r.Node] = true, true
	p.load[r.Node]--
}
