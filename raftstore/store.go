// Package raftstore replicates Morrow's state with hashicorp/raft. It turns
// commands into shared log entries, applies them to the state and the ledgers,
// and takes and transfers snapshots.
package raftstore

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"

	"github.com/morrow/morrow/internal/datadir"
	"github.com/morrow/morrow/internal/ledgerstore"
	"github.com/morrow/morrow/internal/peer"
	"github.com/morrow/morrow/internal/raftlog"
	"github.com/morrow/morrow/internal/snapshot"
	"github.com/morrow/morrow/internal/state"
	ledgerv1 "github.com/morrow/morrow/proto/morrow/ledger/v1"
	peerv1 "github.com/morrow/morrow/proto/morrow/peer/v1"
)

var errClosed = errors.New("the node is stopping")

// Store is one node's replica. It is safe for concurrent use.
type Store struct {
	cfg       Config
	logger    *slog.Logger
	folder    *datadir.Folder
	port      *peer.Port
	log       *raftlog.Log
	snapshots *snapshot.Store
	ledgers   *ledgerstore.Store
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

	leadership leadership
	clockCheck atomic.Pointer[func(time.Time) bool]
	founding   sync.Mutex // no term begins before the cluster's id is on disk
	nudging    sync.Mutex

	snapshotting    sync.Mutex // held to take a snapshot or to install one
	receiving       sync.Mutex
	arrived         atomic.Pointer[ledgerstore.Pin]
	snapshotDamaged atomic.Bool
	taken           atomic.Uint64
	installed       atomic.Uint64
}

// Open opens the data folder and the Raft port. A node with a new folder waits
// for a cluster to take it in, or for Found. Errors are fit to show as one line.
func Open(cfg Config) (*Store, error) {
	cfg, err := cfg.withDefaults()
	if err != nil {
		return nil, err
	}
	s := &Store{cfg: cfg, logger: cfg.Logger, state: state.New(), started: make(chan struct{}), failed: make(chan error, 1)}
	s.ctx, s.stop = context.WithCancelCause(context.Background())
	s.leadership.changed = make(chan struct{})
	for _, step := range []func() error{s.openFolder, s.openLedgers, s.openLog, s.startRaft} {
		if err := step(); err != nil {
			s.Close()
			return nil, err
		}
	}
	return s, nil
}

func (s *Store) openFolder() (err error) {
	if s.folder, err = datadir.Open(s.cfg.DataDir, s.cfg.NodeID); err != nil {
		return err
	}
	s.undo = append(s.undo, func() { _ = s.folder.Close() })
	s.port, err = peer.Listen(peer.Config{
		Folder: s.folder, Listen: s.cfg.Listen, Advertise: s.cfg.Advertise, TLS: s.cfg.TLS, Dial: s.cfg.Dial, Logger: s.logger,
	})
	if err == nil {
		s.undo = append(s.undo, s.port.Close)
	}
	return err
}

func (s *Store) openLedgers() (err error) {
	var storage ledgerstore.Storage = ledgerstore.Dir(s.folder.LedgerPath())
	if s.cfg.LedgerStorage != nil {
		storage = s.cfg.LedgerStorage(storage)
	}
	s.ledgers, err = ledgerstore.Open(ledgerstore.Config{
		Storage: storage, CacheBytes: s.cfg.CacheBytes, Logger: s.logger, Observe: s.cfg.ObserveLedger, Fetch: s.fetch,
		Describe: func(bucket uint64) (text string) {
			s.View(func(st *state.State) { text = st.DescribeBucket(bucket) })
			return text
		},
	})
	if err == nil {
		s.undo = append(s.undo, func() { _ = s.ledgers.Close() })
	}
	return err
}

func (s *Store) openLog() (err error) {
	s.snapshots, err = snapshot.Open(s.folder.SnapshotPath(), func(m *ledgerv1.Manifest) func() { return s.ledgers.Retain(m).Release })
	if err != nil {
		return err
	}
	id := s.folder.Identity()
	if _, err := os.Stat(s.folder.LogPath()); err != nil && id.Admitted {
		// With an empty log it would vote as if it had never voted.
		return fmt.Errorf("the data folder has lost its log: empty %s, and the node will join again: %w", s.folder.Path(), err)
	}
	if s.log, err = raftlog.Open(s.folder.LogPath(), s.snapshotBase()); err != nil {
		return err
	}
	s.undo = append(s.undo, func() { _ = s.log.Close() })
	if last, _ := s.log.LastIndex(); id.Cluster == "" && last <= 1 {
		// Found may have been cut short. Without a cluster id it has reached no other node.
		return errors.Join(s.log.DeleteRange(0, last), s.log.SetUint64(currentTermKey, 0))
	}
	if id.Cluster == "" || id.Admitted && s.lastIndex() == 0 {
		return fmt.Errorf("the data folder %s is damaged: its log and its node.json do not belong together", s.folder.Path())
	}
	return nil
}

func (s *Store) lastIndex() uint64 {
	last, _ := s.log.LastIndex()
	return max(last, s.log.Base().Index)
}

func (s *Store) snapshotBase() raftlog.Base {
	meta := s.snapshots.Latest()
	return raftlog.Base{Index: meta.Index, Term: meta.Term}
}

func (s *Store) startRaft() (err error) {
	defer func() {
		// NewRaft panics when it cannot write the term.
		if cause := recover(); cause != nil {
			err = fmt.Errorf("cannot start Raft: %v", cause)
		}
	}()
	logger := raftLogger(s.logger)
	s.transport = newTransport(s, logger)
	s.undo = append(s.undo, func() { _ = s.transport.Close() })
	replayed := s.lastIndex()
	s.raft, err = raft.NewRaft(s.cfg.raft(Server{Node: s.port.Self()}, logger), (*fsm)(s), s.log, s.log, checkedSnapshots{s.snapshots, s}, s.transport)
	if err != nil {
		if cause := context.Cause(s.ctx); cause != nil {
			return cause
		}
		return fmt.Errorf("cannot start Raft: %w", err)
	}
	s.log.OnFailure(s.fail)
	close(s.started)
	s.undo = append(s.undo, s.stopRaft)

	s.port.Handle(peerv1.Purpose_PURPOSE_RAFT, s.transport.stream.serve)
	s.port.Handle(peerv1.Purpose_PURPOSE_SNAPSHOT, s.serveSnapshot)
	s.port.Handle(peerv1.Purpose_PURPOSE_LEDGER, s.serveLedger)
	s.workers.Go(s.transport.relay)
	s.leadership.running.Go(s.followLeadership)
	s.workers.Go(s.watchLeader)
	s.workers.Go(s.trimLog)
	s.workers.Go(func() {
		select {
		case err := <-s.ledgers.Failed():
			s.fail(err)
		case <-s.ctx.Done():
		}
	})
	s.workers.Go(func() { s.keepHouse(replayed) })
	if Voters(s.Servers()) == 1 {
		s.nudge()
	}
	return nil
}

func (s *Store) stopRaft() {
	// Raft never answers a future that it has not taken up when it shuts down, so
	// entries in flight get a moment to end first.
	s.leadership.running.Wait()
	landed := make(chan struct{})
	go func() {
		s.flights.Wait()
		close(landed)
	}()
	select {
	case <-landed:
	case <-time.After(2 * s.cfg.ElectionTimeout):
	}
	done := s.raft.Shutdown()
	s.port.Close()
	_ = done.Error() // always nil
	s.workers.Wait()
}

// Close stops the node's part in the cluster. It may be repeated.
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
	select {
	case s.failed <- err:
	default:
	}
	go s.port.Close()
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

// Port is the Raft port, for other traffic between nodes.
func (s *Store) Port() *peer.Port { return s.port }

// Folder is the data folder.
func (s *Store) Folder() *datadir.Folder { return s.folder }

// NodeID is this node's id, as stored in the data folder.
func (s *Store) NodeID() string { return s.port.Self().ID }

// Now reads the wall clock that stamps entries.
func (s *Store) Now() time.Time { return s.cfg.Now() }

// ElectionTimeout is the one in force.
func (s *Store) ElectionTimeout() time.Duration { return s.cfg.ElectionTimeout }

// SetClockCheck makes the Store refuse commands about a topic, as NO_LEADER,
// while check does not trust the time that they would be stamped with.
func (s *Store) SetClockCheck(check func(now time.Time) bool) { s.clockCheck.Store(&check) }
