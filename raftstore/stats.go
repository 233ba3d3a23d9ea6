package raftstore

import "math"

// Stats describes a Store at one moment.
type Stats struct {
	Term    uint64
	Leading bool

	// FirstIndex is where the log that is kept begins.
	FirstIndex uint64
	// AppliedIndex is that of the last entry that the state reflects.
	AppliedIndex uint64
	LogBytes     int64
	// QueuedBytes of commands wait for the log.
	QueuedBytes int64

	SnapshotBytes int64
	// Snapshots that this process has taken, and has got from a leader.
	SnapshotsTaken     uint64
	SnapshotsInstalled uint64
}

// Stats is quick, and does not wait for the state's lock.
func (s *Store) Stats() Stats {
	first, _ := s.log.FirstIndex()
	snapshot := s.snapshots.Latest()
	stats := Stats{
		Term:               s.raft.CurrentTerm(),
		FirstIndex:         first,
		AppliedIndex:       s.Applied(),
		LogBytes:           s.log.Bytes(0, math.MaxUint64),
		SnapshotBytes:      snapshot.Size,
		SnapshotsTaken:     s.taken.Load(),
		SnapshotsInstalled: s.installed.Load(),
	}
	if t := s.Term(); t != nil {
		stats.Leading, stats.QueuedBytes = true, t.queue.size()
	}
	return stats
}

// Applied is the index of the last entry that the state reflects. Raft's own
// AppliedIndex only says what has been queued for it.
func (s *Store) Applied() uint64 { return s.applied.Load() }
