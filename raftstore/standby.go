package raftstore

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strconv"

	"github.com/hashicorp/raft"

	"github.com/morrow/morrow/internal/core/state"
	"github.com/morrow/morrow/internal/storage/shipment"
)

// A standby's replica is a Raft follower whose leader is the object store. It has its source's indexes, terms
// and members, is not one of those, and so never calls an election. Its Term only reads, and Lead waits for ever.

// standBy takes the place of followLeadership.
func (s *Store) standBy() error {
	if s.Applied() == 0 {
		return nil // it waits to be replaced by Seed
	}
	s.leadership.term.Store(newTerm(s, 0))
	text, err := os.ReadFile(s.dir.GenerationPath())
	if errors.Is(err, fs.ErrNotExist) || s.hasSeceded() {
		return nil // a promotion was cut short
	}
	if err == nil {
		s.generation, err = strconv.ParseInt(string(text), 10, 64)
	}
	if err != nil {
		return fmt.Errorf("cannot read %s: %w", s.dir.GenerationPath(), err)
	}
	return s.Follow(s.ctx, nil) // all of its log is committed
}

func (s *Store) hasSeceded() (seceded bool) {
	s.View(func(st *state.State) { seceded = st.ClusterID() == "" })
	return seceded
}

// Followed returns the generation that a standby's replica follows, and its last entry. They are 0 if it can follow none.
func (s *Store) Followed() (generation int64, index uint64) {
	if s.generation == 0 || s.ctx.Err() != nil {
		return 0, 0
	}
	return s.generation, s.lastIndex()
}

// Follow gives a standby's replica entries that go on from its last, and returns once it has applied
// all that it has. It passes over those that it has already. Calls must not overlap.
func (s *Store) Follow(ctx context.Context, entries []shipment.Entry) error {
	var last raft.Log
	if err := s.log.GetLog(s.lastIndex(), &last); err != nil {
		return err
	}
	request := &raft.AppendEntriesRequest{
		RPCHeader: raft.RPCHeader{ProtocolVersion: raft.ProtocolVersionMax}, Term: s.raft.CurrentTerm(),
		PrevLogEntry: last.Index, PrevLogTerm: last.Term, LeaderCommitIndex: last.Index,
	}
	for _, e := range entries {
		if e.Index <= last.Index {
			continue
		}
		if e.Index != request.LeaderCommitIndex+1 {
			return fmt.Errorf("entry %d does not follow entry %d", e.Index, request.LeaderCommitIndex)
		}
		request.Entries = append(request.Entries, &raft.Log{Index: e.Index, Term: e.Term, Type: raft.LogType(e.Type), Data: e.Data})
		request.Term, request.LeaderCommitIndex = max(request.Term, e.Term), e.Index
	}
	answer := make(chan raft.RPCResponse, 1)
	for s.transport.deliver(raft.RPC{Command: request, RespChan: answer}) != nil {
		if err := errors.Join(context.Cause(s.ctx), ctx.Err()); err != nil {
			return err
		}
	}
	select {
	case a := <-answer:
		if a.Error != nil || !a.Response.(*raft.AppendEntriesResponse).Success {
			return errors.Join(fmt.Errorf("the log does not take the entries after %d", last.Index), a.Error)
		}
	case <-s.ctx.Done():
		return context.Cause(s.ctx)
	}
	return s.AwaitApplied(ctx)
}

// AwaitApplied returns once a standby's replica has applied all that it has.
func (s *Store) AwaitApplied(ctx context.Context) error {
	index := s.lastIndex()
	// Raft shows the state no entry of this type.
	for entry := new(raft.Log); index > s.Applied() && s.log.GetLog(index, entry) == nil && entry.Type == raft.LogNoop; {
		index--
	}
	for changed := s.Changed(); s.Applied() < index; changed = s.Changed() {
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		case <-s.ctx.Done():
			return context.Cause(s.ctx)
		}
	}
	return nil
}

// Through returns the entries before the first that was stamped after a time, in Unix nanoseconds.
func Through(entries []shipment.Entry, at int64) []shipment.Entry {
	later := slices.IndexFunc(entries, func(e shipment.Entry) bool {
		f, err := decodeFrame(e.Data) // Follow says what is wrong with one that cannot be read
		return raft.LogType(e.Type) == raft.LogCommand && err == nil && f.entry.UnixNanos > at
	})
	if later < 0 {
		return entries
	}
	return entries[:later]
}

// fetchShipped is where a standby gets a ledger to repair its own. It calls no node of its source.
func (s *Store) fetchShipped(ctx context.Context, bucket uint64) (io.ReadCloser, error) {
	return shipment.Group{Objects: s.cfg.Host.Objects(), Cluster: s.folder.Identity().Source, Number: s.cfg.Group}.Ledger(ctx, bucket)
}
