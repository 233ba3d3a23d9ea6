package raftstore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"

	"golang.org/x/time/rate"

	"github.com/morrow/morrow/internal/host"
	"github.com/morrow/morrow/internal/host/peer"
	peerv1 "github.com/morrow/morrow/proto/morrow/peer/v1"
)

var errNoCopy = errors.New("it has no copy")

func (s *Store) serveLedger(c *peer.Conn) {
	var request peerv1.LedgerRequest
	if c.Receive(&request) != nil {
		return
	}
	file, size, err := s.ledgers.Send(request.Bucket)
	if err != nil {
		_ = c.Send(&peerv1.LedgerResponse{})
		return
	}
	defer file.Close()
	if c.Send(&peerv1.LedgerResponse{Found: true, Size: size}) == nil {
		to := countingWriter{c, &s.transport.followers, Server{Node: c.Peer}.raftID()}
		_, _ = io.Copy(to, file) // the other end verifies what it gets
	}
}

// download is a peer's copy of a ledger, as it arrives.
type download struct {
	io.Reader
	conn *peer.Conn
	stop func() bool
}

func (d *download) Close() error {
	d.stop()
	return d.conn.Close()
}

func (s *Store) download(ctx context.Context, from peer.Node, bucket uint64) (*download, error) {
	c, err := s.port.Dial(ctx, from, peerv1.Purpose_PURPOSE_LEDGER, s.patience())
	if err != nil {
		return nil, fmt.Errorf("node %q: %w", from.ID, err)
	}
	d := &download{conn: c, stop: context.AfterFunc(ctx, func() { _ = c.Close() })}
	var response peerv1.LedgerResponse
	if err = c.Call(&peerv1.LedgerRequest{Bucket: bucket}, &response); err == nil && !response.Found {
		err = errNoCopy
	}
	if err != nil {
		_ = d.Close()
		return nil, fmt.Errorf("node %q: %w", from.ID, err)
	}
	d.Reader = io.LimitReader(c, response.Size)
	return d, nil
}

// fetch yields each peer's copy of a ledger in turn.
func (s *Store) fetch(ctx context.Context, bucket uint64) iter.Seq2[io.ReadCloser, error] {
	return func(yield func(io.ReadCloser, error) bool) {
		if s.standby {
			yield(s.fetchShipped(ctx, bucket))
			return
		}
		select {
		case <-s.started:
		case <-ctx.Done():
			return
		}
		for _, server := range s.Servers() {
			if server.Is(s.port.Self()) {
				continue
			}
			var copied io.ReadCloser
			d, err := s.download(ctx, server.Node, bucket)
			if err == nil {
				copied = d
			}
			if !yield(copied, err) {
				return
			}
		}
	}
}

// fetchMissing gets a ledger of the leader's snapshot. If no node has a sound copy,
// this one goes on without, as they do: it counts the ledger as damaged, and says so.
func (s *Store) fetchMissing(ctx context.Context, leader peer.Node, servers []Server, bucket uint64) error {
	receive := func(from peer.Node) error {
		d, err := s.download(ctx, from, bucket)
		if err != nil {
			return err
		}
		defer d.Close()
		if s.isMoving() {
			d.Reader = pacedReader{ctx, d.Reader, s.cfg.Host.Moves()}
		}
		return s.ledgers.Receive(ctx, bucket, d)
	}
	if err := receive(leader); !errors.Is(err, errNoCopy) {
		return err
	}
	for _, server := range servers {
		if !server.Is(leader) && !server.Is(s.port.Self()) && receive(server.Node) == nil {
			return nil
		}
	}
	return ctx.Err()
}

// isMoving tells whether the catalogue has given this replica, and no majority depends on it yet.
func (s *Store) isMoving() bool {
	self := Server{Node: s.port.Self()}
	return self.Replica != 0 && !slices.ContainsFunc(s.Servers(), func(o Server) bool { return o.Voter && o.raftID() == self.raftID() })
}

type pacedReader struct {
	ctx  context.Context
	from io.Reader
	pace *rate.Limiter
}

func (r pacedReader) Read(into []byte) (int, error) {
	n, err := r.from.Read(into[:min(len(into), host.MoveStepBytes)])
	return n, cmp.Or(r.pace.WaitN(r.ctx, n), err)
}
