package raftstore

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/hashicorp/raft"

	"github.com/morrow/morrow/internal/core/format"
	"github.com/morrow/morrow/internal/core/state"
	"github.com/morrow/morrow/internal/storage/ledgerstore"
	"github.com/morrow/morrow/raftstore/internal/snapshot"
)

// errWrongTerm answers an entry that reached the log after its proposer's term had ended.
var errWrongTerm = errors.New("the entry was proposed for an earlier term")

// fsm is the Store as Raft's state machine. It is a raft.BatchingFSM, and so sees
// configuration entries too: otherwise no snapshot could follow a change of members.
type fsm Store

// outcome is what became of one entry.
type outcome struct {
	results []state.Result
	err     error
}

func (f *fsm) Apply(entry *raft.Log) any { return f.ApplyBatch([]*raft.Log{entry})[0] }

func (f *fsm) ApplyBatch(entries []*raft.Log) []any {
	s := (*Store)(f)
	outcomes := make([]any, len(entries))
	var topics []string
	for i, entry := range entries {
		began := time.Now()
		results, effects, err := s.apply(entry)
		s.applying.Add(int64(time.Since(began)))
		outcomes[i] = outcome{results, err}
		topics = append(topics, effects.Topics...)
		if len(effects.Builds) > 0 {
			s.waitForRoom()
		}
	}
	if t := s.Term(); t != nil {
		t.notify(topics)
	}
	s.changed.send()
	s.Wake()
	return outcomes
}

func (s *Store) apply(entry *raft.Log) (results []state.Result, effects state.Effects, err error) {
	if s.broken.Load() {
		return nil, effects, context.Cause(s.ctx)
	}
	if err = s.log.WaitSynced(entry.Index); err == nil && entry.Type == raft.LogCommand {
		var f *frame
		if f, err = decodeFrame(entry.Data); err == nil {
			results, effects, err = s.applyFrame(f, entry)
		}
	}
	if err != nil && !errors.Is(err, errWrongTerm) {
		s.breakDown(fmt.Errorf("cannot apply log entry %d: %w", entry.Index, err))
		return nil, effects, err
	}
	s.applied.Store(entry.Index)
	return results, effects, err
}

// breakDown fails the Store, and keeps any later entry or snapshot from building on the state.
func (s *Store) breakDown(err error) {
	s.fail(err)
	s.broken.Store(true)
}

func (s *Store) applyFrame(f *frame, entry *raft.Log) ([]state.Result, state.Effects, error) {
	if f.term != entry.Term {
		// Raft takes no term with a proposal, so this is where a stale one is stopped.
		return nil, state.Effects{}, errWrongTerm
	}
	if s.cfg.AlterEntry != nil {
		s.cfg.AlterEntry(&f.entry)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if f.kind == kindSecession {
		now := state.Instant(f.entry.UnixNanos)
		if s.state.Secede(now); formatOfFrame(entry.Data) >= format.V2 {
			s.state.SkipBuckets(now)
		}
		s.applied.Store(entry.Index)
		return nil, state.Effects{}, nil
	}
	results, effects, err := s.state.Apply(&f.entry)
	s.cfg.Host.NoteFormat(s.state.Format())
	for _, plan := range effects.Builds {
		s.ledgers.Build(plan)
	}
	for _, bucket := range effects.Drops {
		s.ledgers.Drop(bucket)
	}
	if err == nil {
		s.applied.Store(entry.Index) // under the lock, so that captureState has the state's own index
		s.digests.offer(s.state, entry.Index, f.entry.UnixNanos)
	}
	return results, effects, err
}

// waitForRoom slows a follower to the pace of its disk. A leader holds back
// Schedules instead, so that the commands that free space go on.
func (s *Store) waitForRoom() {
	<-s.started
	defer s.stalled.Store(false)
	for s.ledgers.Backlogged() && s.raft.State() != raft.Leader && s.ctx.Err() == nil {
		s.stalled.Store(true)
		ctx, cancel := context.WithTimeout(s.ctx, 50*time.Millisecond)
		_ = s.ledgers.WaitForRoom(ctx) // the loop looks again
		cancel()
	}
}

func (f *fsm) Snapshot() (raft.FSMSnapshot, error) {
	s := (*Store)(f)
	if s.broken.Load() {
		return nil, context.Cause(s.ctx)
	}
	s.applying.Store(0)
	return s.capture(), nil
}

func (f *fsm) Restore(body io.ReadCloser) error {
	s := (*Store)(f)
	base := s.snapshotBase()
	manifest, restored, err := snapshot.ReadBody(body)
	if err == nil {
		err = s.log.Rebase(base)
	}
	if err == nil {
		s.mu.Lock()
		s.state = restored
		s.cfg.Host.NoteFormat(restored.Format())
		if err = s.ledgers.Restore(manifest); err == nil {
			s.applied.Store(base.Index)
		}
		s.mu.Unlock()
	}
	if err != nil {
		s.breakDown(fmt.Errorf("cannot load the snapshot %s: %w", s.dir.SnapshotPath(), err))
		return err
	}
	s.changed.send()
	return nil
}

// image is the state at one point, with its ledgers pinned.
type image struct {
	ctx   context.Context
	state *state.Snapshot
	pin   *ledgerstore.Pin
}

func (s *Store) capture() *image {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return &image{ctx: s.ctx, state: s.state.Snapshot(), pin: s.ledgers.Pin(s.state.Buckets())}
}

func (m *image) Persist(sink raft.SnapshotSink) error {
	// A build that cannot finish must not keep a leader's snapshot out for ever.
	ctx, cancel := context.WithTimeout(m.ctx, 30*time.Second)
	defer cancel()
	manifest, err := m.pin.Manifest(ctx, m.state.Format())
	if err != nil {
		return fmt.Errorf("waiting for sealed buckets to reach the disk: %w", err)
	}
	return snapshot.WriteBody(sink, manifest, m.state)
}

func (m *image) Release() { m.pin.Release() }
