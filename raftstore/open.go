package raftstore

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/hashicorp/raft"

	"github.com/morrow/morrow/internal/core/names"
	"github.com/morrow/morrow/internal/core/state"
	"github.com/morrow/morrow/internal/host/datadir"
	"github.com/morrow/morrow/internal/storage/cold"
	"github.com/morrow/morrow/internal/storage/ledgerstore"
	ledgerv1 "github.com/morrow/morrow/proto/morrow/ledger/v1"
	peerv1 "github.com/morrow/morrow/proto/morrow/peer/v1"
	"github.com/morrow/morrow/raftstore/internal/raftlog"
	"github.com/morrow/morrow/raftstore/internal/snapshot"
)

// Open starts a replica on a host. In a new folder it waits
// for a cluster to take it in, or for Found. Errors are fit to show as one line.
func Open(cfg Config) (*Store, error) {
	cfg, err := cfg.withDefaults()
	if err != nil {
		return nil, err
	}
	s := &Store{cfg: cfg, logger: cfg.Logger, state: state.New(), started: make(chan struct{}), failed: make(chan error, 1)}
	s.folder, s.dir = cfg.Host.Folder(), cfg.Host.Folder().Replica(cfg.Group)
	s.standby = s.folder.Identity().Standby
	number, err := s.dir.Number()
	if err != nil {
		return nil, err
	}
	s.port = cfg.Host.Port().Group(cfg.Group, number)
	s.self = Server{Node: s.port.Self()}
	if cfg.Group != names.Catalogue {
		cfg.Host.CountReplica(1)
		s.undo = append(s.undo, func() { cfg.Host.CountReplica(-1) })
	}
	s.ctx, s.stop = context.WithCancelCause(context.Background())
	s.leadership.changed = make(chan struct{})
	s.digests.captured = make(chan capturedState, 1)
	for _, step := range []func() error{s.openLedgers, s.openLog, s.startRaft} {
		if err := step(); err != nil {
			s.Close()
			return nil, err
		}
	}
	return s, nil
}

func (s *Store) openLedgers() (err error) {
	s.cold, err = cold.New(cold.Config{
		Replica: s, Objects: s.cfg.Host.Objects(), Cluster: func() string { return s.folder.Identity().Cluster }, Group: s.cfg.Group,
		Dir: s.dir.FetchedPath(), Grace: s.cfg.ObjectGrace, Now: s.cfg.Now, Logger: s.logger,
	})
	if err != nil {
		return err
	}
	var storage ledgerstore.Storage = ledgerstore.Dir(s.dir.LedgerPath())
	if s.cfg.LedgerStorage != nil {
		storage = s.cfg.LedgerStorage(storage)
	}
	s.ledgers, err = ledgerstore.Open(ledgerstore.Config{
		Storage: storage, Memory: s.cfg.Host.LedgerMemory(), ScrubPause: s.cfg.ScrubPause,
		Logger: s.logger, Observe: s.cfg.ObserveLedger, Fetch: s.fetch, Resolve: s.cold.Resolve,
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
	s.snapshots, err = snapshot.Open(s.dir.SnapshotPath(), func(m *ledgerv1.Manifest) func() { return s.ledgers.Retain(m).Release }, s.Format)
	if err != nil {
		return err
	}
	id := s.folder.Identity()
	if err := requireLog(s.folder, s.dir); err != nil {
		return err
	}
	if s.log, err = raftlog.Open(s.dir.LogPath(), s.snapshotBase()); err != nil {
		return err
	}
	s.log.ShareCache(s.Share)
	s.undo = append(s.undo, func() { _ = s.log.Close() })
	if last, _ := s.log.LastIndex(); id.Cluster == "" && last <= 1 {
		// Found may have been cut short. Without a cluster id it has reached no other node.
		return errors.Join(s.log.DeleteRange(0, last), s.log.SetUint64(currentTermKey, 0))
	}
	if id.Cluster == "" || id.Admitted && !id.Grouped() && s.lastIndex() == 0 {
		return fmt.Errorf("the data folder %s is damaged: its log and its node.json do not belong together", s.folder.Path())
	}
	return nil
}

// requireLog stops a member that would start a new log, and vote as if it had never voted.
func requireLog(folder *datadir.Folder, dir datadir.Replica) error {
	id := folder.Identity()
	switch _, err := os.Stat(dir.LogPath()); {
	case err == nil || !id.Admitted:
		return nil
	case id.Grouped():
		return fmt.Errorf("the log %s is missing: delete the folder %s, and the cluster replaces that replica", dir.LogPath(), dir.Path())
	}
	return fmt.Errorf("the log %s is missing: with an empty data folder, the node can join its cluster again", dir.LogPath())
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
	s.raft, err = raft.NewRaft(s.cfg.raft(s.self, logger), (*fsm)(s), markingLog{s.log, s}, s.log, checkedSnapshots{s.snapshots, s}, s.transport)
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
	s.workers.Go(s.transport.relayHeartbeats)
	s.workers.Go(s.watchLeader)
	s.workers.Go(s.trimLog)
	s.workers.Go(s.keepDigests)
	s.workers.Go(s.recordDivergence)
	s.workers.Go(func() {
		select {
		case err := <-s.ledgers.Failed():
			s.fail(err)
		case <-s.ctx.Done():
		}
	})
	s.workers.Go(func() { s.keepHouse(replayed) })
	if s.standby {
		return s.standBy()
	}
	s.leadership.running.Go(s.followLeadership)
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
	case <-time.After(min(2*s.cfg.ElectionTimeout, 5*time.Second)):
	}
	done := s.raft.Shutdown()
	s.port.Leave()
	_ = done.Error() // always nil
	s.workers.Wait()
}
