package peer

import (
	"context"
	"sync"
	"time"

	peerv1 "github.com/morrow/morrow/proto/morrow/peer/v1"
)

// Group is the port as one replica uses it. Its connections reach the same group on other nodes.
type Group struct {
	*Port
	number  uint32
	replica uint64
	ofNode  bool // its connections outlast any replica
}

// routes is what a replica serves.
type routes struct {
	replica  uint64
	handlers map[peerv1.Purpose]func(*Conn)
	serving  sync.WaitGroup
}

// Group returns the port for this node's replica of a group.
func (p *Port) Group(number uint32, replica uint64) Group {
	return Group{Port: p, number: number, replica: replica}
}

// Visit returns the port for reaching a group from outside it.
func (p *Port) Visit(number uint32) Group { return Group{Port: p, number: number, ofNode: true} }

// Self is this node, with its replica.
func (g Group) Self() Node {
	self := g.self
	self.Replica = g.replica
	return self
}

// Dial reaches what a node serves as a whole.
func (p *Port) Dial(ctx context.Context, to Node, purpose peerv1.Purpose, patience time.Duration) (*Conn, error) {
	return p.Visit(0).Dial(ctx, to, purpose, patience)
}

// Handle serves a purpose for the node as a whole.
func (p *Port) Handle(purpose peerv1.Purpose, handler func(*Conn)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.own.handlers[purpose] = handler
}

// OnSummons has summon called when the catalogue's leader probes a replica that this node lacks. It must not block.
func (p *Port) OnSummons(summon func(replica uint64)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.summon = summon
}

// Handle serves a purpose. The connection is closed when the handler returns.
func (g Group) Handle(purpose peerv1.Purpose, handler func(*Conn)) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.groups[g.number] == nil {
		g.groups[g.number] = &routes{replica: g.replica, handlers: map[peerv1.Purpose]func(*Conn){}}
	}
	g.groups[g.number].handlers[purpose] = handler
}

// Leave drops the group's handlers, ends its connections and waits for those handlers that run. Other groups go on.
func (g Group) Leave() {
	g.mu.Lock()
	left := g.groups[g.number]
	delete(g.groups, g.number)
	var conns []*Conn
	for c := range g.conns {
		if c.group == g {
			conns = append(conns, c)
		}
	}
	g.mu.Unlock()
	for _, c := range conns {
		_ = c.Close()
	}
	if left != nil {
		left.serving.Wait()
	}
}

// route makes an accepted connection its replica's. Unless it finds no routes, the caller ends their serving.
func (p *Port) route(c *Conn, hello *peerv1.Hello) (*routes, func(*Conn)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	r := &p.own
	if r.handlers[hello.Purpose] == nil {
		if r = p.groups[hello.Group]; r == nil || r.replica != hello.ToReplica {
			return nil, nil
		}
		c.group = p.Group(hello.Group, r.replica)
	}
	r.serving.Add(1)
	return r, r.handlers[hello.Purpose]
}
