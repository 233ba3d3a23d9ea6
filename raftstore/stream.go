package raftstore

import (
	"net"
	"sync"
	"time"

	"github.com/hashicorp/raft"

	"github.com/morrow/morrow/internal/host/peer"
	peerv1 "github.com/morrow/morrow/proto/morrow/peer/v1"
)

// stream is Raft's share of the peer port, as a raft.StreamLayer.
type stream struct {
	store    *Store
	accepted chan net.Conn
	closed   chan struct{}
	once     sync.Once
}

func (l *stream) serve(c *peer.Conn) {
	select {
	case l.accepted <- c:
		<-c.Closed()
	case <-l.closed:
	}
}

func (l *stream) Accept() (net.Conn, error) {
	select {
	case c := <-l.accepted:
		return c, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *stream) Close() error {
	l.once.Do(func() { close(l.closed) })
	return nil
}

func (l *stream) Addr() net.Addr { return raftAddr(Server{Node: l.store.port.Self()}.raftAddress()) }

func (l *stream) Dial(address raft.ServerAddress, _ time.Duration) (net.Conn, error) {
	c, err := l.store.port.Dial(l.store.ctx, parseServer(address).Node, peerv1.Purpose_PURPOSE_RAFT, l.store.patience())
	if err != nil {
		return nil, dialError{err}
	}
	return c, nil
}

type dialError struct{ error }

type raftAddr string

func (raftAddr) Network() string  { return "tcp" }
func (a raftAddr) String() string { return string(a) }

// patience is how long a call to a peer may make no progress.
func (s *Store) patience() time.Duration { return max(2*time.Second, 4*s.cfg.ElectionTimeout) }
