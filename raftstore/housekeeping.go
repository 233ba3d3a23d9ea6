package raftstore

import (
	"errors"
	"io"
	"time"

	"github.com/hashicorp/raft"

	"github.com/morrow/morrow/internal/base/pause"
	"github.com/morrow/morrow/internal/core/names"
)

const (
	housekeepingTick = 50 * time.Millisecond
	// A node is idle after a quietTime with less than quietBytes of new log.
	quietTime  = time.Second
	quietBytes = 64 << 10
	// maxTrailBytes bounds the log that is kept for a follower that is catching up.
	maxTrailBytes = 1 << 30
	// replayTime is what a restart may spend on the log, unless snapshots are too slow for that.
	replayTime = time.Second
)

// pressure is what speaks for a snapshot.
type pressure struct {
	logBytes    int64         // applied since the last snapshot
	replay      time.Duration // what applying them took
	reclaimable int64         // ledgers that only the last snapshot keeps
	idle        bool
	// eager is for a state that must serve after a restart with no leader, and so with no log applied.
	eager bool

	lastBytes int64
	lastTook  time.Duration
	since     time.Duration
}

// callsForSnapshot keeps the cost of snapshots in proportion to the work between them.
func (p pressure) callsForSnapshot(snapshotBytes int64) bool {
	switch {
	case p.logBytes >= max(snapshotBytes, 2*p.lastBytes), p.replay >= max(replayTime, 2*p.lastTook):
		return true
	case p.eager:
		return p.logBytes > 0 && p.since >= max(quietTime, 20*p.lastTook)
	case p.idle:
		return p.since >= max(quietTime, 2*p.lastTook) &&
			(p.reclaimable > 0 || p.logBytes >= max(1<<20, p.lastBytes/2) || p.replay >= replayTime/4)
	default:
		return p.reclaimable > 0 && p.since >= max(3*time.Second, 20*p.lastTook)
	}
}

// keepHouse takes snapshots, and sweeps the ledgers once the log is applied up to replayed.
func (s *Store) keepHouse(replayed uint64) {
	p := pressure{eager: s.cfg.Group == names.Catalogue}
	var last time.Time
	swept, rested := false, false
	quietFrom, quietSince := s.Applied(), time.Now()
	for s.Pause(s.ctx, housekeepingTick, nil) {
		applied, latest := s.Applied(), s.snapshots.Latest()
		if !swept && applied >= replayed && applied > 0 {
			s.ledgers.Sweep()
			swept = true
		}
		s.releaseOvertaken(applied)
		idle := s.isIdle()
		if idle && !rested {
			s.transport.CloseStreams() // each end of a pooled connection has a buffer of 256 KiB
		}
		rested = idle
		if time.Since(quietSince) >= quietTime {
			p.idle = s.log.Bytes(quietFrom, applied) < quietBytes
			quietFrom, quietSince = applied, time.Now()
		}
		p.logBytes, p.reclaimable = s.log.Bytes(latest.Index, applied), s.reclaimable()
		p.lastBytes, p.since, p.replay = latest.Size, time.Since(last), time.Duration(s.applying.Load())
		if !p.callsForSnapshot(s.Share(s.cfg.SnapshotBytes)) && !s.snapshotDamaged.Swap(false) {
			continue
		}
		began := time.Now()
		err := s.takeSnapshot()
		// One stall of the disk must not put off the next snapshot for long.
		last, p.lastTook, p.idle = time.Now(), min(time.Since(began), 2*p.lastTook+quietTime), false
		if err != nil && !errors.Is(err, raft.ErrNothingNewToSnapshot) && s.ctx.Err() == nil {
			// The log still holds everything, and on a full disk acks must go on.
			s.logger.Warn("cannot take a snapshot now", "error", err)
			pause.For(s.ctx, quietTime, nil)
		}
	}
}

// reclaimable leaves out what only a backup or a transfer keeps, which no snapshot would free.
func (s *Store) reclaimable() int64 { return s.ledgers.Reclaimable(s.snapshots.Manifest()) }

func (s *Store) takeSnapshot() error {
	s.snapshotting.Lock()
	defer s.snapshotting.Unlock()
	if err := s.raft.Snapshot().Error(); err != nil {
		return err
	}
	s.taken.Add(1)
	return s.log.Rebase(s.snapshotBase())
}

// trimLog pauses between steps, so that appends get their turn.
func (s *Store) trimLog() {
	for pause := housekeepingTick; s.Pause(s.ctx, pause, nil); {
		keep := s.Share(s.cfg.TrailBytes)
		if index, ok := s.transport.followers.needed(s.patience()); ok {
			// The entry at index is needed too, for its term.
			keep = max(keep, min(s.log.Bytes(max(index, 1)-1, s.log.Base().Index), maxTrailBytes))
		}
		if index := s.shipped.needed.Load(); index > 0 {
			keep = max(keep, min(s.log.Bytes(index-1, s.log.Base().Index), s.Share(maxTrailBytes)))
		}
		pause = housekeepingTick
		if trimmed, _ := s.log.Trim(keep); trimmed { // an error has failed the Store
			pause = 5 * time.Millisecond
			s.Wake()
		}
	}
}

// checkedSnapshots has a snapshot that went bad on disk taken again, from memory.
type checkedSnapshots struct {
	raft.SnapshotStore
	store *Store
}

func (c checkedSnapshots) Open(id string) (*raft.SnapshotMeta, io.ReadCloser, error) {
	meta, body, err := c.SnapshotStore.Open(id)
	if err != nil {
		c.store.logger.Error("cannot read the snapshot, and will take another", "error", err)
		c.store.snapshotDamaged.Store(true)
		// Raft would ask again at once.
		pause.For(c.store.ctx, quietTime, nil)
	}
	return meta, body, err
}
