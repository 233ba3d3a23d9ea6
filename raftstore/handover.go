package raftstore

import (
	"context"
	"errors"
	"time"

	"github.com/hashicorp/raft"

	"github.com/morrow/morrow/internal/base/pause"
)

var errLagging = errors.New("the successor lacks entries")

// Transfer hands leadership to a voter. Entries in flight end first and the
// queue waits, so no caller is left with an unknown outcome.
func (t *Term) Transfer(ctx context.Context, to Server) error {
	return t.await(ctx, func() raft.Future {
		if !t.reserve(maxFlights) {
			return settled{raft.ErrNotLeader}
		}
		err := t.transferOnceLevel(to)
		if err == nil {
			t.end()
		} else {
			t.mu.Lock()
			t.failedAt[to.raftID()] = t.store.raft.LastIndex()
			t.mu.Unlock()
		}
		for range maxFlights {
			<-t.window
		}
		return settled{err}
	})
}

// transferOnceLevel waits for the successor to have the whole log. If Raft did the
// waiting, a second attempt on a node whose replication hangs would block on a
// full channel, and the leader would refuse every entry from then on.
func (t *Term) transferOnceLevel(to Server) error {
	s := t.store
	ctx, cancel := context.WithTimeout(t.ctx, s.cfg.ElectionTimeout)
	defer cancel()
	s.Wake()
	for !s.transport.followers.hasConfirmed(to.raftID(), t.number, s.raft.LastIndex()) {
		if !pause.For(ctx, time.Millisecond, nil) {
			return errLagging
		}
	}
	return s.raft.LeadershipTransferToServer(to.raftID(), to.raftAddress()).Error()
}

// MayTransfer is false after a failed Transfer to that node, until it has the entries that it then lacked.
func (t *Term) MayTransfer(to Server) bool {
	t.mu.Lock()
	index, failed := t.failedAt[to.raftID()]
	t.mu.Unlock()
	return !failed || t.store.transport.followers.hasConfirmed(to.raftID(), t.number, index)
}
