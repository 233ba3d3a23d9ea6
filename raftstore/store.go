// Package raftstore replicates Morrow's state with hashicorp/raft. It turns
// commands into shared log entries, applies them to the state and the ledgers,
// and takes and transfers snapshots. docs/raft.md lists what it changes in that library.
package raftstore

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"

	"github.com/morrow/morrow/internal/core/state"
	"github.com/morrow/morrow/internal/host/datadir"
	"github.com/morrow/morrow/internal/host/peer"
	"github.com/morrow/morrow/internal/storage/cold"
	"github.com/morrow/morrow/internal/storage/ledgerstore"
	"github.com/morrow/morrow/raftstore/internal/raftlog"
	"github.com/morrow/morrow/raftstore/internal/snapshot"
)

var errClosed = errors.New("the node is stopping")

// Store is one replica of one Raft group, on a host. It is safe for concurrent use.
type Store struct {
	cfg       Config
	logger    *slog.Logger
	folder    *datadir.Folder
	dir       datadir.Replica
	port      peer.Group
	self      Server
	log       *raftlog.Log
	snapshots *snapshot.Store
	ledgers   *ledgerstore.Store
	cold      *cold.Tier
	transport *transport
	raft      *raft.Raft

	ctx     context.Context // ends when the Store closes or fails
	stop    context.CancelCauseFunc
	started chan struct{} // closed once raft is set
	failed  chan error
	workers sync.WaitGroup
	flights sync.WaitGroup
	closing sync.Once
	undo    []func() // what Close does, last first

	mu      sync.RWMutex
	state   *state.State
	applied atomic.Uint64
	broken  atomic.Bool // an entry or a snapshot could not be applied
	stalled atomic.Bool // applying waits for backlogged ledgers
	digests digests
	// applying is the time that entries have taken since the last snapshot began, which a restart would spend again.
	applying atomic.Int64
	changed  broadcast

	activity   activity
	shipped    shipped
	standby    bool
	generation int64 // that a standby follows

	leadership leadership
	clockCheck atomic.Pointer[func(time.Time) bool]
	founding   sync.Mutex // no term begins before the cluster's id is on disk
	nudging    sync.Mutex

	snapshotting    sync.Mutex // held to take a snapshot or to install one
	receiving       sync.Mutex
	arrived         atomic.Pointer[arrival]
	snapshotDamaged atomic.Bool
	taken           atomic.Uint64
	installed       atomic.Uint64
}

// Close stops the replica. It may be repeated.
func (s *Store) Close() {
	s.closing.Do(func() {
		s.stop(errClosed)
		for i := len(s.undo) - 1; i >= 0; i-- {
			s.undo[i]()
		}
	})
}

// fail takes the node out of the cluster at once. Only the first cause is reported.
func (s *Store) fail(err error) {
	if s.ctx.Err() != nil {
		return
	}
	s.stop(err)
	s.report(err)
	go s.port.Close()
}

func (s *Store) report(failure error) {
	select {
	case s.failed <- failure:
	default:
	}
}

// Failed gives the reason when the Store cannot go on. The cluster passes it on.
func (s *Store) Failed() <-chan error { return s.failed }

// View shows the state under the read lock. Within it, every bucket of the
// registry can be acquired from Ledgers.
func (s *Store) View(look func(*state.State)) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	look(s.state)
}

// Ledgers is this node's copy of every ledger.
func (s *Store) Ledgers() *ledgerstore.Store { return s.ledgers }

// Cold is this replica's side of the object store, whether or not the node has one.
func (s *Store) Cold() *cold.Tier { return s.cold }

// Damaged counts the ledgers and objects that are known to be so.
func (s *Store) Damaged() int { return len(s.ledgers.Damaged()) + len(s.cold.Damaged()) }

// Changed is closed once the state has next changed.
func (s *Store) Changed() <-chan struct{} { return s.changed.next() }

// Group is the number of the Raft group.
func (s *Store) Group() uint32 { return s.cfg.Group }

// Share is this replica's part of a budget of the node.
func (s *Store) Share(bytes int64) int64 { return s.cfg.Host.Share(bytes) }

// Port is the Raft port, for other traffic between the group's replicas.
func (s *Store) Port() peer.Group { return s.port }

// Folder is the data folder.
func (s *Store) Folder() *datadir.Folder { return s.folder }

// NodeID is this node's id, as stored in the data folder.
func (s *Store) NodeID() string { return s.cfg.Host.NodeID() }

// Now reads the wall clock that stamps entries.
func (s *Store) Now() time.Time { return s.cfg.Now() }

// ElectionTimeout is the one in force.
func (s *Store) ElectionTimeout() time.Duration { return s.cfg.ElectionTimeout }

// SetClockCheck makes the Store refuse commands about a topic, as NO_LEADER,
// while check does not trust the time that they would be stamped with. Other commands then carry no time.
func (s *Store) SetClockCheck(check func(now time.Time) bool) { s.clockCheck.Store(&check) }
