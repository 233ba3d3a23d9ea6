package peer

import (
	"context"
	"sync"
	"time"

	"github.com/morrow/morrow/internal/host/datadir"
	peerv1 "github.com/morrow/morrow/proto/morrow/peer/v1"
)

// Group is the port as one Raft group uses it. Its connections reach the same group on other nodes.
type Group struct {
	*Port
	number uint32
}

// routes is what a group serves.
type routes struct {
	handlers map[peerv1.Purpose]func(*Conn)
	serving  sync.WaitGroup
}

// Group returns the port for the group of that number.
func (p *Port) Group(number uint32) Group { return Group{p, number} }

// Dial is that of the first group, which also carries what concerns whole nodes.
func (p *Port) Dial(ctx context.Context, to Node, purpose peerv1.Purpose, patience time.Duration) (*Conn, error) {
	return p.Group(datadir.Group).Dial(ctx, to, purpose, patience)
}

// Handle is that of the first group.
func (p *Port) Handle(purpose peerv1.Purpose, handler func(*Conn)) {
	p.Group(datadir.Group).Handle(purpose, handler)
}

// Handle serves a purpose. The connection is closed when the handler returns.
func (g Group) Handle(purpose peerv1.Purpose, handler func(*Conn)) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.groups[g.number] == nil {
		g.groups[g.number] = &routes{handlers: map[peerv1.Purpose]func(*Conn){}}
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

// route makes an accepted connection its group's. Unless it finds no routes, the caller ends their serving.
func (p *Port) route(c *Conn, hello *peerv1.Hello) (*routes, func(*Conn)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	r := p.groups[hello.Group]
	if r == nil {
		return nil, nil
	}
	c.group = p.Group(hello.Group)
	r.serving.Add(1)
	return r, r.handlers[hello.Purpose]
}
