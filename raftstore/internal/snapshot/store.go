package snapshot

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"sync"

	"github.com/hashicorp/raft"

	"github.com/morrow/morrow/internal/core/format"
	"github.com/morrow/morrow/internal/host/datadir"
	ledgerv1 "github.com/morrow/morrow/proto/morrow/ledger/v1"
)

// id is what Raft calls the snapshot. A new one replaces the old in one rename.
const id = "snapshot"

// The files that become a snapshot, or were to.
const (
	writtenSuffix  = ".tmp"
	receivedSuffix = ".received"
)

// Retain keeps a manifest's ledgers until release is called.
type Retain func(*ledgerv1.Manifest) (release func())

// Store is a raft.SnapshotStore. Its owner writes one snapshot at a time, and
// receives one at a time.
type Store struct {
	path   string
	retain Retain
	format func() format.Version
	disk   disk

	mu       sync.Mutex
	meta     *raft.SnapshotMeta // nil if there is no snapshot
	manifest *ledgerv1.Manifest
	releases []func() // of every snapshot that a crash could bring back
}

// disk is every step that changes a file.
type disk interface {
	Create(path string) (writable, error)
	Rename(from, to string) error
	Remove(path string) error
	SyncFolder(path string) error
}

type writable interface {
	io.WriteCloser
	Sync() error
}

type realDisk struct{}

func (realDisk) Create(path string) (writable, error) {
	return os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
}
func (realDisk) Rename(from, to string) error { return os.Rename(from, to) }
func (realDisk) Remove(path string) error     { return os.RemoveAll(path) }
func (realDisk) SyncFolder(path string) error { return datadir.SyncFolder(path) }

// Open verifies the snapshot at path, if there is one, and retains its ledgers.
// A new snapshot is marked with what inUse gives, which is never less than its body's format.
func Open(path string, retain Retain, inUse func() format.Version) (*Store, error) {
	return open(path, retain, inUse, realDisk{})
}

func open(path string, retain Retain, inUse func() format.Version, d disk) (*Store, error) {
	// What a kill left half written would otherwise stay for ever.
	if err := errors.Join(d.Remove(path+writtenSuffix), d.Remove(path+receivedSuffix)); err != nil {
		return nil, fmt.Errorf("cannot delete an unfinished snapshot: %w", err)
	}
	s := &Store{path: path, retain: retain, format: inUse, disk: d}
	f, err := Read(path)
	if errors.Is(err, fs.ErrNotExist) {
		return s, nil
	}
	if err != nil {
		return nil, err
	}
	defer f.Close()
	s.adopt(f)
	return s, nil
}

func (s *Store) adopt(f *File) {
	s.meta, s.manifest = f.meta(), &f.Manifest
	s.releases = append(s.releases, s.retain(s.manifest))
}

// Latest describes the snapshot. Its index is 0 if there is none.
func (s *Store) Latest() raft.SnapshotMeta {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.meta == nil {
		return raft.SnapshotMeta{}
	}
	return *s.meta
}

// Manifest lists the snapshot's ledgers. It is nil if there is none, and must not be changed.
func (s *Store) Manifest() *ledgerv1.Manifest {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.manifest
}

// List implements raft.SnapshotStore.
func (s *Store) List() ([]*raft.SnapshotMeta, error) {
	if meta := s.Latest(); meta.Index > 0 {
		return []*raft.SnapshotMeta{&meta}, nil
	}
	return nil, nil
}

// Open implements raft.SnapshotStore. The reader is a *File, which keeps its
// ledgers until it is closed, even if a newer snapshot replaces it.
func (s *Store) Open(string) (*raft.SnapshotMeta, io.ReadCloser, error) {
	s.mu.Lock()
	file, err := os.Open(s.path)
	if err != nil {
		s.mu.Unlock()
		return nil, nil, err
	}
	release := s.retain(s.manifest)
	s.mu.Unlock()
	f, err := verify(file)
	if err != nil {
		release()
		return nil, nil, err
	}
	f.release = release
	return f.meta(), f, nil
}

// Receive spools a leader's snapshot file and verifies it. Until the result is
// closed, its ledgers are kept, those that have yet to arrive too.
func (s *Store) Receive(r io.Reader, size int64) (*File, error) {
	path := s.path + receivedSuffix
	spool, err := s.disk.Create(path)
	if err != nil {
		return nil, err
	}
	// The open file outlives its name. If this fails, the next start deletes it.
	defer func() { _ = s.disk.Remove(path) }()
	_, err = io.CopyN(spool, r, size)
	if err := errors.Join(err, spool.Close()); err != nil {
		return nil, err
	}
	f, err := Read(path)
	if err != nil {
		return nil, err
	}
	f.release = s.retain(&f.Manifest)
	return f, nil
}
