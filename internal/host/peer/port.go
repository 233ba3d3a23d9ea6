// Package peer is the port on which nodes reach each other. A connection is
// addressed to a node id on a certain disk in a certain cluster, and no other
// node takes it, whoever has the address by now.
package peer

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/morrow/morrow/internal/base/certs"
	"github.com/morrow/morrow/internal/core/format"
	"github.com/morrow/morrow/internal/host/datadir"
	peerv1 "github.com/morrow/morrow/proto/morrow/peer/v1"
)

const (
	handshakeTime = 5 * time.Second
	idleTime      = 30 * time.Second
	maxHandshakes = 128
	// A replica takes a few to each of its peers.
	maxConns = 16_384
)

// Node names a node and where it is thought to listen.
type Node struct {
	ID      string
	Disk    string
	Address string
	// Replica is the number of its replica of the group in question.
	Replica uint64
}

// Is tells whether both are the same node on the same disk, at whatever address and with whatever replica.
func (n Node) Is(other Node) bool { return n.ID == other.ID && n.Disk == other.Disk }

// Key is equal for nodes of which Is holds.
func (n Node) Key() string { return n.ID + "/" + n.Disk }

// DialFunc opens a TCP connection, as net.Dialer.DialContext does.
type DialFunc func(ctx context.Context, network, address string) (net.Conn, error)

// Config sets up a Port.
type Config struct {
	Folder *datadir.Folder
	// Format gives the format in use.
	Format func() format.Version
	Listen string
	// Advertise defaults to the address that is listened on.
	Advertise string
	// TLS is nil for none.
	TLS    *certs.Source
	Dial   DialFunc
	Logger *slog.Logger
}

// Port accepts and makes connections between nodes.
type Port struct {
	cfg      Config
	self     Node
	listener net.Listener
	serving  sync.WaitGroup
	refusals rate.Sometimes
	book     book

	mu         sync.Mutex
	closed     bool
	groups     map[uint32]*routes
	own        routes // what concerns the node as a whole
	summon     func(replica uint64)
	conns      map[*Conn]struct{}
	handshakes []*Conn // oldest first
	claimant   string
	claimedBy  string
}

// Listen opens the port. A purpose is refused until it has a handler.
func Listen(cfg Config) (*Port, error) {
	listener, err := net.Listen("tcp", cfg.Listen)
	if err != nil {
		return nil, fmt.Errorf("cannot open the Raft port: %w", err)
	}
	if cfg.Advertise == "" {
		cfg.Advertise = listener.Addr().String()
	}
	if cfg.Dial == nil {
		cfg.Dial = new(net.Dialer).DialContext
	}
	id := cfg.Folder.Identity()
	p := &Port{
		cfg:      cfg,
		self:     Node{ID: id.Node, Disk: id.Disk, Address: cfg.Advertise},
		listener: listener,
		refusals: rate.Sometimes{First: 3, Interval: 10 * time.Second},
		book:     book{recorded: cfg.Folder.Peers()},
		groups:   map[uint32]*routes{},
		own:      routes{handlers: map[peerv1.Purpose]func(*Conn){}},
		conns:    map[*Conn]struct{}{},
	}
	p.serving.Go(p.accept)
	return p, nil
}

// Self is this node, at its advertised address.
func (p *Port) Self() Node { return p.self }

// Addr is the address that is listened on.
func (p *Port) Addr() string { return p.listener.Addr().String() }

// TLS is the source of this node's certificates, or nil.
func (p *Port) TLS() *certs.Source { return p.cfg.TLS }

// Dialer opens every connection that this node makes to another.
func (p *Port) Dialer() DialFunc { return p.cfg.Dial }

// Claimant is the address of a node that asked for this node's id on another
// disk: a sign that this node had a cluster before it lost its folder.
func (p *Port) Claimant() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.claimant
}

// ClaimedBy is the cluster of a claimant that was a leader, and so had a majority behind it.
func (p *Port) ClaimedBy() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.claimedBy
}

// Close ends every connection and waits for the handlers. It may be repeated.
func (p *Port) Close() {
	p.mu.Lock()
	p.closed = true
	conns := p.conns
	p.conns = nil
	p.mu.Unlock()
	_ = p.listener.Close()
	for c := range conns {
		_ = c.Close()
	}
	p.serving.Wait()
}

func (p *Port) accept() {
	for {
		raw, err := p.listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			// Most likely the process is out of file descriptors, for now.
			time.Sleep(50 * time.Millisecond)
			continue
		}
		c, err := p.track(raw, Group{})
		if err != nil {
			continue
		}
		if config := p.cfg.TLS.PeerServer(); config != nil {
			c.Conn = tls.Server(raw, config)
		}
		p.beginHandshake(c)
		p.serving.Go(func() { p.serve(c) })
	}
}

func (p *Port) track(raw net.Conn, group Group) (*Conn, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed || len(p.conns) >= maxConns {
		_ = raw.Close()
		return nil, errors.New("the Raft port is closed or has too many connections")
	}
	c := &Conn{Conn: raw, raw: raw, patience: idleTime, port: p, group: group, closed: make(chan struct{})}
	p.conns[c] = struct{}{}
	return c, nil
}

func (p *Port) forget(c *Conn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.conns, c)
}

// beginHandshake makes room by dropping the oldest, so that silent connections cannot keep peers out.
func (p *Port) beginHandshake(c *Conn) {
	p.mu.Lock()
	var oldest *Conn
	if p.handshakes = append(p.handshakes, c); len(p.handshakes) > maxHandshakes {
		oldest, p.handshakes = p.handshakes[0], p.handshakes[1:]
	}
	p.mu.Unlock()
	if oldest != nil {
		_ = oldest.Close()
	}
}

func (p *Port) endHandshake(c *Conn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.handshakes = slices.DeleteFunc(p.handshakes, func(other *Conn) bool { return other == c })
}
