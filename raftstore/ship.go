package raftstore

import (
	"errors"
	"io"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"

	"github.com/morrow/morrow/internal/storage/shipment"
	ledgerv1 "github.com/morrow/morrow/proto/morrow/ledger/v1"
	"github.com/morrow/morrow/raftstore/internal/snapshot"
)

// ErrLogBroken means that the log does not go on from an entry: it was trimmed, or the group was recovered.
var ErrLogBroken = errors.New("the log does not go on from there")

// shipped is what a replica knows of its group's shipment.
type shipped struct {
	needed atomic.Uint64 // the log is wanted from this index on; 0 for none
	at     atomic.Int64
}

// HoldLog keeps the log from an index on, within the bound that holds for a follower. 0 holds none.
func (s *Store) HoldLog(from uint64) { s.shipped.needed.Store(from) }

// NoteShipped takes a time, in Unix nanoseconds, before which every write of the group is in the object store.
func (s *Store) NoteShipped(at int64) { s.shipped.at.Store(at) }

// ShippedAt is the time last noted, if there is one.
func (s *Store) ShippedAt() (time.Time, bool) {
	at := s.shipped.at.Load()
	return time.Unix(0, at), at != 0
}

// TermAt returns that of an entry that has been applied.
func (s *Store) TermAt(index uint64) (uint64, error) {
	var entry raft.Log
	if index > s.Applied() || s.log.GetLog(index, &entry) != nil {
		return 0, ErrLogBroken
	}
	return entry.Term, nil
}

// Entries returns those that follow one index, up to another that has been applied. It
// stops early once it has so many bytes. Their data must not be changed.
func (s *Store) Entries(after, through uint64, bytes int) (entries []shipment.Entry, err error) {
	for index := after + 1; index <= through && bytes > 0; index++ {
		var entry raft.Log
		// The log has a stand-in for the snapshot's last entry, once that is trimmed.
		if s.log.GetLog(index, &entry) != nil || isSecession(&entry) || entry.Type == raft.LogNoop && !s.stillHas(index) {
			return nil, ErrLogBroken
		}
		entries = append(entries, shipment.Entry{Index: index, Term: entry.Term, Type: byte(entry.Type), Data: entry.Data})
		bytes -= len(entry.Data) + 64
	}
	return entries, nil
}

func (s *Store) stillHas(index uint64) bool {
	first, _ := s.log.FirstIndex()
	return first != 0 && first <= index
}

func isSecession(entry *raft.Log) bool {
	return entry.Type == raft.LogCommand && len(entry.Data) >= frameBytes && entry.Data[kindOffset] == kindSecession
}

// SnapshotFile keeps its ledgers until it is closed. Reading it gives the whole file.
type SnapshotFile struct {
	io.Reader
	io.Closer
	Index   uint64
	Size    int64
	Ledgers []*ledgerv1.File
}

// TakeSnapshot takes one now, and opens it.
func (s *Store) TakeSnapshot() (*SnapshotFile, error) {
	if err := s.takeSnapshot(); err != nil && !errors.Is(err, raft.ErrNothingNewToSnapshot) {
		return nil, err
	}
	_, opened, err := s.snapshots.Open("")
	if err != nil {
		return nil, err
	}
	file := opened.(*snapshot.File)
	return &SnapshotFile{Reader: file.Whole(), Closer: file, Index: file.Header.Index, Size: file.Size, Ledgers: file.Manifest.Files}, nil
}
