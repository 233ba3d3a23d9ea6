package cold

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/morrow/morrow/internal/core/format"
	"github.com/morrow/morrow/internal/core/state"
	"github.com/morrow/morrow/internal/storage/objectstore"
	logv1 "github.com/morrow/morrow/proto/morrow/log/v1"
)

// maxChanged bounds the objects of one command.
const maxChanged = 4096

// Keep spares a ledger in the store from deletion for as long as keep says so, given the time of its tombstone.
func (t *Tier) Keep(keep func(ledger uint64, tombstone time.Time) bool) { t.keep.Store(&keep) }

// UsesObjects reports whether the replica may read objects that no bucket points into. It takes no lock that applying holds.
func (t *Tier) UsesObjects() bool {
	return t.backups.Load() > 0 || t.config.Replica.Ledgers().Recalling()
}

// sweep gives a tombstone to each unused object, whether the state knows it or only the store,
// and deletes those whose grace has passed. Any step can be repeated, by any later leader.
func (l *leader) sweep(ctx context.Context) error {
	var version format.Version
	if l.config.Replica.View(func(s *state.State) { version = s.Format() }); version < format.V2 {
		return nil
	}
	stored, err := l.Stored(ctx)
	if err != nil {
		return err
	}
	var unused, expired []uint64
	l.config.Replica.View(func(s *state.State) {
		for _, o := range s.Objects() {
			if stored[o.Number] = o.Size; o.Tombstone != 0 {
				delete(stored, o.Number)
				expired = append(expired, o.Number)
			}
		}
		unused = s.Unused(slices.Sorted(maps.Keys(stored)))
	})
	if expired = slices.DeleteFunc(expired, l.isSpared); len(unused)+len(expired) > 0 && l.settle(ctx) {
		for some := range slices.Chunk(unused, maxChanged) {
			err = errors.Join(err, l.change(ctx, &logv1.ChangeObjects{Unused: some}))
		}
		err = errors.Join(err, l.delete(ctx, expired))
	}
	return errors.Join(err, l.config.Objects.AbortUploads(ctx, objectstore.Ledgers(l.config.Cluster(), l.config.Group)))
}

func (l *leader) isSpared(number uint64) bool {
	var tombstone time.Time
	l.config.Replica.View(func(s *state.State) { tombstone = time.UnixMilli(s.Object(number).GetTombstone()) })
	keep := l.keep.Load()
	return l.config.Now().Sub(tombstone) < l.config.Grace || keep != nil && (*keep)(number, tombstone)
}

// delete goes by this cluster's id, whatever the object's. So a borrowed one is only forgotten.
func (l *leader) delete(ctx context.Context, numbers []uint64) error {
	for some := range slices.Chunk(numbers, maxChanged) {
		var deleted []uint64
		var err error
		for _, number := range some {
			if err = l.config.Objects.Delete(ctx, l.ownKey(number)); err != nil {
				break
			}
			deleted = append(deleted, number)
		}
		if len(deleted) > 0 {
			err = errors.Join(err, l.change(ctx, &logv1.ChangeObjects{Deleted: deleted}))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// ownBorrowed makes a restored cluster independent of its source, which may delete its objects. It returns the pause before it is called again.
func (l *leader) ownBorrowed(ctx context.Context) time.Duration {
	var objects []*logv1.Object
	l.config.Replica.View(func(s *state.State) { objects = s.Objects() })
	recalling := l.config.Replica.Ledgers().Recalling() // which may read those that have a tombstone
	objects = slices.DeleteFunc(objects, func(o *logv1.Object) bool { return o.Tombstone != 0 && !recalling || o.Cluster == l.config.Cluster() })
	l.note(func(s *Stats) { s.Borrowed = len(objects) })
	if len(objects) == 0 {
		return l.listEvery()
	}
	for _, o := range objects {
		if _, bad := l.damage.all()[o.Number]; bad || o.Tombstone != 0 {
			continue
		}
		err := l.copyBorrowed(ctx, o)
		if err == nil {
			err = l.change(ctx, &logv1.ChangeObjects{Copied: []uint64{o.Number}})
		}
		if l.warn(ctx, "copy an object of the cluster that this one was restored from", err); err == nil {
			l.note(func(s *Stats) { s.Borrowed-- })
		} else if !errors.Is(err, ErrDamaged) {
			break
		}
	}
	return tick
}

func (l *leader) change(ctx context.Context, op *logv1.ChangeObjects) error {
	op.Cluster = l.config.Cluster()
	_, err := l.term.Propose(ctx, &logv1.Command{Op: &logv1.Command_ChangeObjects{ChangeObjects: op}})
	return err
}
