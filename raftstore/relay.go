package raftstore

import (
	"context"
	"errors"

	"github.com/hashicorp/raft"

	"github.com/morrow/morrow/internal/base/pause"
	"github.com/morrow/morrow/raftstore/internal/raftlog"
)

// unappliedBytes bounds the committed entries that a follower queues for its state.
const unappliedBytes = 32 << 20

var errBusy = errors.New("the node is still busy with earlier entries")

// Consumer gives Raft the calls that relay has passed, and the snapshots that have fully arrived.
func (t *transport) Consumer() <-chan raft.RPC { return t.rpcs }

// relay stands between the network and Raft's main loop. Heartbeats have a way of their own.
func (t *transport) relay() {
	s := t.store
	for {
		select {
		case rpc := <-t.NetworkTransport.Consumer():
			// Each call waits aside, so that none holds up a vote. A connection carries one at a time.
			s.workers.Go(func() {
				if err := t.deliver(rpc); err != nil {
					rpc.Respond(nil, err)
				}
			})
		case <-s.ctx.Done():
			return
		}
	}
}

// deliver gives up before the caller does, or its retries would pile up here.
func (t *transport) deliver(rpc raft.RPC) error {
	s := t.store
	ctx, cancel := context.WithTimeout(s.ctx, s.patience()/2)
	defer cancel()
	switch req := rpc.Command.(type) {
	case *raft.InstallSnapshotRequest:
		return errors.New("snapshots come on a connection of their own")
	case *raft.TimeoutNowRequest:
		// The call has no term, and Raft obeys it in any role, however late it comes.
		if _, leader := s.raft.LeaderWithID(); leader != raft.ServerID(req.ID) {
			return errors.New("the node does not follow the caller")
		}
	case *raft.AppendEntriesRequest:
		for len(req.Entries) > 0 && s.isBehind() {
			if !pause.For(ctx, backlogPause, nil) {
				return errBusy
			}
		}
		fitToLog(req, s.log.Base())
	}
	select {
	case t.rpcs <- rpc:
		return nil
	case <-ctx.Done():
		return errBusy
	}
}

// isBehind tells that more entries could block Raft's main loop, which queues
// only 128 batches for the state, however small they are.
func (s *Store) isBehind() bool {
	return s.stalled.Load() || s.log.Bytes(s.Applied(), s.raft.CommitIndex()) > unappliedBytes
}

// fitToLog mends two things that Raft gets wrong in a follower.
func fitToLog(req *raft.AppendEntriesRequest, base raftlog.Base) {
	// It would commit up to its own last entry, though only those up to the
	// request's last are known to be the leader's.
	last := req.PrevLogEntry + uint64(len(req.Entries))
	req.LeaderCommitIndex = min(req.LeaderCommitIndex, last)

	// It would reject a request that starts among trimmed entries. Those are
	// committed, so they are the leader's too.
	switch {
	case last < base.Index:
		req.PrevLogEntry, req.PrevLogTerm, req.Entries, req.LeaderCommitIndex = 0, 0, nil, 0
	case req.PrevLogEntry <= base.Index:
		// Nor is the snapshot's last entry checked: if a discarded tail ended just
		// there, Raft still compares with that tail's term.
		req.PrevLogEntry, req.PrevLogTerm, req.Entries = 0, 0, req.Entries[base.Index-req.PrevLogEntry:]
	}
}
