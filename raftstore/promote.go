package raftstore

import (
	"context"
	"os"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/morrow/morrow/internal/core/state"
	"github.com/morrow/morrow/internal/host/datadir"
	"github.com/morrow/morrow/raftstore/internal/raftlog"
)

// Secede closes a standby's replicas, and makes its folder that of a new one-node cluster with just those.
// With pause, all subscriptions are paused. If it is cut short, the folder is still a standby's, and it can be repeated.
func Secede(ctx context.Context, folder *datadir.Folder, replicas []*Store, pause bool) error {
	var all errgroup.Group
	all.SetLimit(8)
	for _, s := range replicas {
		all.Go(func() error { return s.secede(ctx, pause) })
	}
	if err := all.Wait(); err != nil {
		return err
	}
	for _, dir := range folder.Replicas() {
		if !slices.ContainsFunc(replicas, func(s *Store) bool { return s.Group() == dir.Group }) {
			if err := folder.DeleteReplica(dir.Group); err != nil {
				return err
			}
		}
	}
	return folder.EndStandby()
}

// secede replaces the snapshot, in one step, with one that is past the log and has this node as the only voter.
func (s *Store) secede(ctx context.Context, pause bool) error {
	if err := s.AwaitApplied(ctx); err != nil {
		return err
	}
	image := s.capture()
	defer image.Release()
	manifest, err := image.pin.Manifest(ctx, image.state.Format())
	if err != nil {
		return err
	}
	seceded := s.hasSeceded()
	s.Close()
	s.mu.Lock()
	defer s.mu.Unlock()
	if !seceded {
		s.state.Secede(state.Instant(s.cfg.Now().UnixNano()))
	}
	if pause {
		s.state.PauseAll()
	}
	base := raftlog.Base{Index: s.lastIndex() + 1, Term: s.raft.CurrentTerm()}
	if err := writeFirstSnapshot(s.folder, s.dir, base, manifest, s.state); err != nil {
		return err
	}
	return os.RemoveAll(s.dir.GenerationPath())
}
