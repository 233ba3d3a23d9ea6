package raftstore

import (
	"github.com/hashicorp/raft"

	"github.com/morrow/morrow/internal/core/format"
	"github.com/morrow/morrow/raftstore/internal/raftlog"
)

// Format is the format in use, as far as this node knows. It is never less than the
// state's, and takes no lock that applying holds.
func (s *Store) Format() format.Version { return s.cfg.Host.Format() }

// frameFormat is that of an entry of these proposals. An upgrade is itself of its new format, so that
// no release that cannot follow reads past it.
func (s *Store) frameFormat(proposals []*Proposal) format.Version {
	version := s.Format()
	for _, p := range proposals {
		version = max(version, p.upgrade)
	}
	return version
}

// raiseLayout closes the data folder to releases that do not read a format.
func (s *Store) raiseLayout(version format.Version) error {
	err := s.folder.RaiseLayout(version)
	if err != nil {
		s.fail(err)
	}
	return err
}

// markingLog raises the folder's layout before it stores an entry of a newer format. Doing that
// on apply would let a crash leave a committed upgrade in a folder that an older release opens.
type markingLog struct {
	*raftlog.Log
	store *Store
}

func (l markingLog) StoreLog(entry *raft.Log) error { return l.StoreLogs([]*raft.Log{entry}) }

func (l markingLog) StoreLogs(entries []*raft.Log) error {
	layout := l.store.folder.Identity().Layout
	for _, entry := range entries {
		if entry.Type != raft.LogCommand || formatOfFrame(entry.Data) <= layout {
			continue
		}
		// An entry that cannot be read stops the node when it is applied, and must not close the folder to this release.
		if _, unreadable := decodeFrame(entry.Data); unreadable == nil {
			layout = formatOfFrame(entry.Data)
		}
	}
	if err := l.store.raiseLayout(layout); err != nil {
		return err
	}
	return l.store.storeLogs(entries)
}
