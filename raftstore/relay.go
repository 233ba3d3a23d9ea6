package raftstore

import (
	"errors"
	"time"

	"github.com/hashicorp/raft"

	"github.com/morrow/morrow/internal/raftlog"
)

// unappliedBytes bounds the committed entries that a follower queues for its state.
const unappliedBytes = 32 << 20

// Consumer gives Raft the calls that relay has passed, and the snapshots that have fully arrived.
func (t *transport) Consumer() <-chan raft.RPC { return t.rpcs }

// relay stands between the network and Raft's main loop. Heartbeats bypass both.
func (t *transport) relay() {
	s := t.store
	for {
		select {
		case rpc := <-t.NetworkTransport.Consumer():
			switch req := rpc.Command.(type) {
			case *raft.InstallSnapshotRequest:
				rpc.Respond(nil, errors.New("snapshots come on a connection of their own"))
			case *raft.AppendEntriesRequest:
				fitToLog(req, s.log.Base())
				if len(req.Entries) > 0 && s.isBehind() {
					// It waits aside, so that the main loop stays free to vote.
					s.workers.Go(func() { t.deliverLater(rpc) })
				} else {
					t.deliver(rpc)
				}
			default:
				t.deliver(rpc)
			}
		case <-s.ctx.Done():
			return
		}
	}
}

func (t *transport) deliver(rpc raft.RPC) {
	select {
	case t.rpcs <- rpc:
	case <-t.store.ctx.Done():
	}
}

func (t *transport) deliverLater(rpc raft.RPC) {
	s := t.store
	for end := time.Now().Add(s.patience() / 2); s.isBehind(); {
		if time.Now().After(end) || !sleep(s.ctx, backlogPause) {
			rpc.Respond(&raft.AppendEntriesResponse{}, errors.New("the follower is still applying earlier entries"))
			return
		}
	}
	t.deliver(rpc)
}

func (s *Store) isBehind() bool {
	return s.log.Bytes(s.Applied(), s.raft.CommitIndex()) > unappliedBytes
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
