package raftstore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/morrow/morrow/internal/base/pause"
	"github.com/morrow/morrow/internal/core/format"
	"github.com/morrow/morrow/internal/core/names"
	"github.com/morrow/morrow/internal/core/refusal"
	"github.com/morrow/morrow/internal/storage/backup"
	"github.com/morrow/morrow/internal/storage/cold"
	"github.com/morrow/morrow/internal/storage/ledgerstore"
	ledgerv1 "github.com/morrow/morrow/proto/morrow/ledger/v1"
	logv1 "github.com/morrow/morrow/proto/morrow/log/v1"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
	"github.com/morrow/morrow/raftstore/internal/snapshot"
)

// stateSection opens a backup, with the state's format and the body of a
// snapshot. A section follows for each file of its manifest, in order, numbered by bucket.
const stateSection = 0

// After those comes each object that has no tombstone, numbered from objectSections.
const objectSections = 1 << 61

// In a backup of groups, the stateSection has the format alone. Each further section
// is a whole backup of one group, numbered from groupSections, and the catalogue's is last.
const groupSections = 1 << 62

// BackUpGroups joins the backups of a cluster's groups. The catalogue's must be the last, so
// that it knows all that any group has been told.
func BackUpGroups(to io.Writer, version format.Version, groups []uint32, backUp func(group uint32, to io.Writer) error) error {
	w := backup.NewWriter(to)
	if err := openBackup(w, version); err != nil {
		return err
	}
	for _, group := range append(slices.Clip(groups), names.Catalogue) {
		if err := w.Section(groupSections + uint64(group)); err != nil {
			return err
		}
		if err := backUp(group, w); err != nil {
			return err
		}
	}
	return w.Close()
}

func openBackup(w *backup.Writer, version format.Version) error {
	if err := w.Section(stateSection); err != nil {
		return err
	}
	_, err := w.Write([]byte{byte(version)})
	return err
}

// Backup streams the state as this node has applied it, with its ledgers and objects, while
// the node goes on working. After an error, what was written is refused by Restore.
func (s *Store) Backup(ctx context.Context, to io.Writer) error {
	defer s.cold.Hold()()
	for {
		if err := s.backUp(ctx, to); !errors.Is(err, errRecalling) {
			return err
		}
		if !pause.For(ctx, recallPause, nil) {
			return ctx.Err()
		}
	}
}

// errRecalling comes before anything is written. A recall that is not built may need objects that a backup leaves out.
var errRecalling = errors.New("a recall is under way")

const recallPause = 200 * time.Millisecond

func (s *Store) backUp(ctx context.Context, to io.Writer) error {
	image := s.capture()
	defer image.Release()
	manifest, err := image.pin.Manifest(ctx, image.state.Format())
	if err != nil {
		return err
	}
	hasTombstone := func(o *logv1.Object) bool { return o.Tombstone != 0 }
	if slices.ContainsFunc(manifest.Merges, (*ledgerv1.Merge).GetRecall) && slices.ContainsFunc(image.state.Objects(), hasTombstone) {
		return errRecalling
	}
	w := backup.NewWriter(to)
	if err := openBackup(w, image.state.Format()); err != nil {
		return err
	}
	if err := snapshot.WriteBody(w, manifest, image.state); err != nil {
		return err
	}
	for _, file := range manifest.Files {
		err := s.backUpLedger(ctx, w, file.Bucket)
		if errors.Is(err, ledgerstore.ErrDamaged) {
			return refusal.New(morrowv1.Reason_REASON_LEDGER_DAMAGED, "",
				"the ledger of bucket %d is damaged; take the backup again once it has been repaired", file.Bucket)
		}
		if err != nil {
			return fmt.Errorf("backing up bucket %d: %w", file.Bucket, err)
		}
	}
	for _, o := range image.state.Objects() {
		if o.Tombstone != 0 {
			continue
		}
		switch err := s.backUpObject(ctx, w, o); {
		case errors.Is(err, cold.ErrDamaged):
			return refusal.New(morrowv1.Reason_REASON_LEDGER_DAMAGED, "", "%v", err)
		case errors.Is(err, cold.ErrUnavailable):
			return refusal.New(morrowv1.Reason_REASON_STORE_UNAVAILABLE, "", "%v", err)
		case err != nil:
			return fmt.Errorf("backing up object %d: %w", o.Number, err)
		}
	}
	return w.Close()
}

func (s *Store) backUpObject(ctx context.Context, w *backup.Writer, o *logv1.Object) error {
	content, err := s.cold.Stream(ctx, o)
	if err != nil {
		return err
	}
	defer content.Close()
	if err = w.Section(objectSections + o.Number); err == nil {
		_, err = io.Copy(w, content)
	}
	return err
}

func (s *Store) backUpLedger(ctx context.Context, w *backup.Writer, bucket uint64) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	file, _, err := s.ledgers.Send(bucket)
	if err != nil {
		return err
	}
	defer file.Close()
	defer context.AfterFunc(ctx, func() { _ = file.Close() })()
	if err := w.Section(bucket); err != nil {
		return err
	}
	if _, err := io.Copy(w, file); err != nil {
		return cmp.Or(ctx.Err(), err)
	}
	return nil
}
