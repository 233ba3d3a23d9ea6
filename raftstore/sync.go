package raftstore

import (
	"slices"

	"github.com/hashicorp/raft"
)

// storeLogs has a leader sync its entries while it sends them, and while its main loop passes on
// earlier commits. Raft counts the leader's copy at once, so its commit index may be early. Hence:
//
//  1. An entry is applied, and so answered, only once it is synced here.
//  2. Followers are told of no commit past what is synced here.
//  3. Raft's own entries, by whose commit it changes members, are synced before it sees them.
//  4. The log is synced before the term changes, so before this node votes or follows.
func (s *Store) storeLogs(entries []*raft.Log) error {
	defer s.Wake()
	select {
	case <-s.started:
		if s.raft.State() == raft.Leader && !slices.ContainsFunc(entries, func(e *raft.Log) bool { return e.Type != raft.LogCommand }) {
			return s.log.StoreInBackground(entries)
		}
	default:
	}
	return s.log.StoreLogs(entries)
}
