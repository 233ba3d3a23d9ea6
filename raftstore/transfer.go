package raftstore

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/hashicorp/raft"

	"github.com/morrow/morrow/internal/core/format"
	"github.com/morrow/morrow/internal/host/peer"
	"github.com/morrow/morrow/internal/storage/ledgerstore"
	peerv1 "github.com/morrow/morrow/proto/morrow/peer/v1"
	"github.com/morrow/morrow/raftstore/internal/snapshot"
)

// InstallSnapshot sends the snapshot outside Raft's own transport, where a follower
// would read it in its main loop, and a leader that froze meanwhile would block elections.
func (t *transport) InstallSnapshot(id raft.ServerID, to raft.ServerAddress, req *raft.InstallSnapshotRequest,
	resp *raft.InstallSnapshotResponse, data io.Reader,
) error {
	s, follower, file := t.store, parseServer(to).Node, data.(*snapshot.File)
	t.followers.note(id, progress{index: req.LastLogIndex, transferring: true})
	err := s.sendSnapshot(follower, req.Term, file, resp)
	t.followers.note(id, progress{index: req.LastLogIndex})
	if err == nil {
		return nil
	}
	// As in AppendEntries, wait for the follower, but without keeping the ledgers.
	_ = file.Close()
	for t.waitToRetry(id, req.Term) {
		if c, err := s.port.Dial(s.ctx, follower, peerv1.Purpose_PURPOSE_RAFT, s.patience()); err == nil {
			_ = c.Close()
			break
		}
	}
	return err
}

func (s *Store) sendSnapshot(to peer.Node, term uint64, file *snapshot.File, resp *raft.InstallSnapshotResponse) error {
	c, err := s.port.Dial(s.ctx, to, peerv1.Purpose_PURPOSE_SNAPSHOT, s.patience())
	if err != nil {
		return err
	}
	defer c.Close()
	s.logger.Info("sending a snapshot to a node that is far behind", "to", to.ID, "index", file.Header.Index)
	if err := c.Send(&peerv1.SnapshotOffer{Term: term, Size: file.Size}); err != nil {
		return err
	}
	if _, err := io.Copy(c, file.Whole()); err != nil {
		return err
	}
	for s.leads(Server{Node: to}.raftID(), term) {
		var progress peerv1.SnapshotProgress
		switch err := c.Receive(&progress); {
		case err != nil:
			return err
		case progress.Error != "":
			s.logger.Warn("a node could not take the snapshot", "to", to.ID, "error", progress.Error)
			return errors.New(progress.Error)
		case progress.Done:
			resp.Term, resp.Success = progress.Term, progress.Installed
			return nil
		}
	}
	return raft.ErrLeadershipLost
}

// serveSnapshot keeps the leader waiting, and so its ledgers pinned, until the snapshot is installed.
func (s *Store) serveSnapshot(c *peer.Conn) {
	c.SetPatience(s.patience())
	var offer peerv1.SnapshotOffer
	if c.Receive(&offer) != nil {
		return
	}
	ctx, cancel := context.WithCancel(s.ctx)
	defer cancel()
	done := make(chan *peerv1.SnapshotProgress)
	go func() {
		installed, err := s.takeSnapshotFrom(ctx, c, &offer)
		last := &peerv1.SnapshotProgress{Done: true, Installed: installed, Term: s.raft.CurrentTerm()}
		if err != nil {
			last.Error = err.Error()
		}
		done <- last
	}()
	for {
		select {
		case last := <-done:
			_ = c.Send(last) // if it is lost, the leader sends the snapshot again
			return
		case <-time.After(s.patience() / 8):
			if c.Send(&peerv1.SnapshotProgress{}) != nil {
				cancel()
			}
		}
	}
}

func (s *Store) takeSnapshotFrom(ctx context.Context, c *peer.Conn, offer *peerv1.SnapshotOffer) (installed bool, err error) {
	s.receiving.Lock()
	defer s.receiving.Unlock()
	file, err := s.snapshots.Receive(c, offer.Size)
	if errors.Is(err, format.ErrNewer) {
		s.fail(err)
	}
	if err != nil {
		return false, err
	}
	defer file.Close()
	if offer.Term < s.raft.CurrentTerm() {
		return false, nil
	}
	// The snapshot may stand for an upgrade whose entry this node will never see.
	if err := s.raiseLayout(file.Format); err != nil {
		return false, err
	}
	s.cfg.Host.NoteFormat(file.Format)
	// Ledgers that arrive outlast a failed attempt, so that the next needs only the rest.
	s.keepArrived(&arrival{s.ledgers.Retain(&file.Manifest), file.Header.Index})
	servers := serversOf(raft.DecodeConfiguration(file.Header.Configuration))
	for _, bucket := range s.ledgers.Missing(&file.Manifest) {
		if err := s.fetchMissing(ctx, c.Peer, servers, bucket); err != nil {
			return false, fmt.Errorf("fetching ledger %d: %w", bucket, err)
		}
	}
	defer s.keepArrived(nil)
	return s.install(Server{Node: c.Peer}, offer.Term, file)
}

// arrival keeps the ledgers of the snapshot at index, until it is installed.
type arrival struct {
	pin   *ledgerstore.Pin
	index uint64
}

func (s *Store) keepArrived(a *arrival) {
	if old := s.arrived.Swap(a); old != nil {
		old.pin.Release()
	}
}

// releaseOvertaken lets go of a failed transfer's ledgers once the log has brought the node as far.
func (s *Store) releaseOvertaken(applied uint64) {
	if a := s.arrived.Load(); a != nil && applied >= a.index && s.arrived.CompareAndSwap(a, nil) {
		a.pin.Release()
	}
}

// install hands Raft a snapshot that lies, with its ledgers, on this node's disk.
func (s *Store) install(leader Server, term uint64, file *snapshot.File) (bool, error) {
	s.snapshotting.Lock()
	defer s.snapshotting.Unlock()
	if file.Header.Index <= s.raft.AppliedIndex() {
		// Raft would take the state back in time.
		return term >= s.raft.CurrentTerm(), nil
	}
	answer := make(chan raft.RPCResponse, 1)
	rpc := raft.RPC{
		Command: &raft.InstallSnapshotRequest{
			RPCHeader:          raft.RPCHeader{ProtocolVersion: raft.ProtocolVersionMax, ID: []byte(leader.raftID()), Addr: []byte(leader.raftAddress())},
			SnapshotVersion:    raft.SnapshotVersionMax,
			Term:               term,
			LastLogIndex:       file.Header.Index,
			LastLogTerm:        file.Header.Term,
			Configuration:      file.Header.Configuration,
			ConfigurationIndex: file.Header.ConfigurationIndex,
			Size:               file.BodySize(),
		},
		Reader:   file,
		RespChan: answer,
	}
	select {
	case s.transport.rpcs <- rpc:
	case <-s.ctx.Done():
	}
	select {
	case a := <-answer:
		if a.Error != nil {
			s.fail(fmt.Errorf("cannot install the leader's snapshot: %w", a.Error))
			return false, a.Error
		}
		if !a.Response.(*raft.InstallSnapshotResponse).Success {
			return false, nil
		}
		s.installed.Add(1)
		s.logger.Info("installed the leader's snapshot", "index", file.Header.Index)
		return true, nil
	case <-s.ctx.Done():
		return false, context.Cause(s.ctx)
	}
}
