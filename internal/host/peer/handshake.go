package peer

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/morrow/morrow/internal/core/format"
	"github.com/morrow/morrow/internal/core/names"
	peerv1 "github.com/morrow/morrow/proto/morrow/peer/v1"
)

// ErrRefused means that a node answered, and would not take the connection.
var ErrRefused = errors.New("refused")

var (
	errStarting = errors.New("the node is starting")
	// Replicas come and go, so this is nothing to warn of.
	errNoReplica = errors.New("the node has no such replica")
)

// Dial connects to a node, wherever it was last known to be. With no ID it
// connects to whichever node has the address, which only a meeting allows.
// The context bounds the dialling alone. Patience bounds each address that is
// tried, and then each read and write.
func (g Group) Dial(ctx context.Context, to Node, purpose peerv1.Purpose, patience time.Duration) (c *Conn, err error) {
	for _, to.Address = range g.book.addresses(to) {
		if c, err = g.dial(ctx, to, purpose, patience); err == nil {
			g.book.reached(to)
			return c, nil
		}
		g.book.missed(to)
	}
	return nil, err
}

func (g Group) dial(ctx context.Context, to Node, purpose peerv1.Purpose, patience time.Duration) (*Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	host, _, err := net.SplitHostPort(to.Address)
	if err != nil {
		return nil, err
	}
	raw, err := g.cfg.Dial(ctx, "tcp", to.Address)
	if err != nil {
		return nil, err
	}
	c, err := g.track(raw, g)
	if err != nil {
		return nil, err
	}
	c.Peer, c.patience = to, patience
	if config := g.cfg.TLS.Client(); config != nil {
		config = config.Clone()
		config.ServerName = host
		c.Conn = tls.Client(raw, config)
	}
	defer context.AfterFunc(ctx, func() { _ = c.Close() })()
	var welcome peerv1.Welcome
	err = c.Call(&peerv1.Hello{
		Format: uint32(g.cfg.Format()), MaxFormat: format.Latest.Field(),
		Group: g.number, ClusterId: g.cfg.Folder.Identity().Cluster, Purpose: purpose,
		FromId: g.self.ID, FromDisk: g.self.Disk, FromAddress: g.self.Address,
		ToId: to.ID, ToDisk: to.Disk, FromReplica: g.replica, ToReplica: to.Replica,
	}, &welcome)
	if err == nil && welcome.Refusal != "" {
		err = fmt.Errorf("%w by %s: %s", ErrRefused, to.Address, welcome.Refusal)
	}
	if err != nil {
		_ = c.Close()
		return nil, err
	}
	return c, nil
}

func (p *Port) serve(c *Conn) {
	defer c.Close()
	limit := time.AfterFunc(handshakeTime, func() { _ = c.Close() })
	var hello peerv1.Hello
	err := c.Receive(&hello)
	limit.Stop()
	p.endHandshake(c)
	if err != nil {
		p.cfg.Logger.Debug("dropped a connection to the Raft port", "from", c.RemoteAddr().String(), "error", err)
		return
	}
	c.Peer = Node{ID: hello.FromId, Disk: hello.FromDisk, Address: hello.FromAddress, Replica: hello.FromReplica}
	c.Cluster, c.MaxFormat = hello.ClusterId, format.OfField(hello.MaxFormat)
	group, handler := p.route(c, &hello)
	if group != nil {
		defer group.serving.Done()
	}
	if err := p.admit(&hello, group, handler); err != nil {
		if !errors.Is(err, errStarting) && !errors.Is(err, errNoReplica) {
			p.refusals.Do(func() {
				p.cfg.Logger.Warn("refused a connection", "from", c.RemoteAddr().String(), "reason", err)
			})
		}
		_ = c.Send(&peerv1.Welcome{Refusal: err.Error()})
		return
	}
	if c.Cluster != "" && c.Cluster == p.cfg.Folder.Identity().Cluster {
		p.Learn(c.Peer)
	}
	if c.Send(&peerv1.Welcome{}) == nil {
		handler(c)
	}
}

func (p *Port) admit(hello *peerv1.Hello, group *routes, handler func(*Conn)) error {
	_, _, badAddress := net.SplitHostPort(hello.FromAddress)
	switch {
	case format.Version(hello.Format) > format.Latest:
		return fmt.Errorf("the caller speaks peer format %d, and node %q reads up to %d: run a newer release on it", hello.Format, p.self.ID, format.Latest)
	case names.Part(hello.FromId) != nil || names.Part(hello.FromDisk) != nil || badAddress != nil:
		return errors.New("the caller gave no valid id, disk and address")
	}
	// A meeting is where a node that is too old learns why it must stop.
	if hello.Purpose != peerv1.Purpose_PURPOSE_MEET {
		if err := p.cfg.Format().CheckReader(hello.FromId, format.OfField(hello.MaxFormat)); err != nil {
			return err
		}
	}
	p.mu.Lock()
	if hello.ToId == p.self.ID && hello.ToDisk != p.self.Disk && hello.ClusterId != "" {
		p.claimant = hello.FromAddress
		if hello.Purpose == peerv1.Purpose_PURPOSE_PROBE && names.Part(hello.ClusterId) == nil { // only leaders probe
			p.claimedBy = hello.ClusterId
		}
	}
	summon := p.summon
	p.mu.Unlock()
	summoned := group == nil && summon != nil && hello.Group == names.Catalogue && hello.Purpose == peerv1.Purpose_PURPOSE_PROBE
	switch {
	case group == nil && !summoned && (hello.Group != 0 || hello.ToReplica != 0):
		return fmt.Errorf("%w of %s", errNoReplica, names.Group(hello.Group))
	case handler == nil && !summoned:
		return errStarting
	case hello.Purpose == peerv1.Purpose_PURPOSE_MEET && hello.ToId == "":
		return nil
	case hello.ToId != p.self.ID:
		return fmt.Errorf("node %q asked for node %.200q, and this is node %q", hello.FromId, hello.ToId, p.self.ID)
	case hello.ToDisk != p.self.Disk:
		// This node has forgotten the votes and entries of the one that is asked for.
		return fmt.Errorf("node %q asked for node %q with a data folder that it no longer has", hello.FromId, p.self.ID)
	case names.Part(hello.ClusterId) != nil:
		return fmt.Errorf("node %q belongs to no cluster", hello.FromId)
	}
	// Only a cluster that has this very disk in its configuration asks for it.
	own, err := p.cfg.Folder.Adopt(hello.ClusterId)
	if err != nil {
		return err
	}
	if own != hello.ClusterId {
		return fmt.Errorf("node %q belongs to cluster %s, and node %q to cluster %s", hello.FromId, hello.ClusterId, p.self.ID, own)
	}
	if summoned {
		summon(hello.ToReplica)
		return errStarting
	}
	return nil
}
