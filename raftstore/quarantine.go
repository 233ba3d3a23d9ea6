package raftstore

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/morrow/morrow/internal/host/datadir"
	peerv1 "github.com/morrow/morrow/proto/morrow/peer/v1"
)

// ErrDiverged is why a Store fails after Quarantine. When it is next opened, it has
// no data and no vote, and catches up as a node that has lost its disk does.
var ErrDiverged = errors.New("this replica's state has diverged from the majority's")

type divergedError struct{ datadir.Divergence }

func (e divergedError) Unwrap() error { return ErrDiverged }

func (e divergedError) Error() string {
	return fmt.Sprintf("%v: at log entry %d its digest is %s, and theirs %s", ErrDiverged, e.Index, e.Digest, e.MajorityDigest)
}

// Quarantine takes the replica out of the cluster at once, if its own digest at that index
// is not the majority's. It gives no successor a turn and answers no more calls, since
// nothing that it would say can be trusted. Spare is the disk space that evidence may take.
func (s *Store) Quarantine(majority *peerv1.Digest, spare int64) {
	recent := s.Digests()
	i := slices.IndexFunc(recent, func(d *peerv1.Digest) bool { return d.Index == majority.Index })
	if i < 0 || recent[i].Sum == majority.Sum || s.ctx.Err() != nil {
		return
	}
	s.stop(divergedError{datadir.Divergence{
		At: s.Now(), Group: s.cfg.Group, Index: majority.Index, SpareBytes: spare,
		Digest: fmt.Sprintf("%016x", recent[i].Sum), MajorityDigest: fmt.Sprintf("%016x", majority.Sum),
	}})
	go s.port.Close()
}

// recordDivergence finishes a Quarantine, as a worker that Close waits for.
func (s *Store) recordDivergence() {
	<-s.ctx.Done()
	var diverged divergedError
	if !errors.As(context.Cause(s.ctx), &diverged) {
		return
	}
	s.logger.Error("the state has diverged from the majority's, so this node stops serving and will replace it",
		"index", diverged.Index, "digest", diverged.Digest, "majority", diverged.MajorityDigest, "evidence", s.folder.QuarantinePath())
	if err := s.folder.MarkDiverged(diverged.Divergence); err != nil {
		s.report(fmt.Errorf("%s, and that cannot be recorded, so empty the data folder before the next start: %w", diverged.Error(), err))
		return
	}
	// The fault may lie in memory alone, where the log and the snapshot would not show it.
	if err := s.saveState(); err != nil {
		s.logger.Warn("cannot save the diverged state", "error", err)
	}
	s.report(diverged)
}

func (s *Store) saveState() error {
	captured := s.captureState()
	file, err := os.OpenFile(s.dir.DivergedStatePath(captured.index), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	return errors.Join(captured.Encode(file), file.Sync(), file.Close())
}
