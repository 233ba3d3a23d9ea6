package raftstore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/hashicorp/raft"

	"github.com/morrow/morrow/internal/core/state"
	"github.com/morrow/morrow/internal/host/datadir"
	"github.com/morrow/morrow/internal/storage/ledger"
	"github.com/morrow/morrow/internal/storage/ledgerstore"
	"github.com/morrow/morrow/internal/storage/objectstore"
	ledgerv1 "github.com/morrow/morrow/proto/morrow/ledger/v1"
	"github.com/morrow/morrow/raftstore/internal/raftlog"
	"github.com/morrow/morrow/raftstore/internal/snapshot"
)

// Report is what Check found in one replica of a data folder.
type Report struct {
	Node    string
	Cluster string
	Group   uint32
	// SnapshotIndex is 0 if there is no snapshot.
	SnapshotIndex uint64
	// LastIndex and LastTerm are those of the newest entry. Of several survivors,
	// recover the one with the highest term, and then the highest index.
	LastIndex, LastTerm uint64
	// Entries of the log after the snapshot, and Ledgers, that are sound.
	Entries, Ledgers int
	// Objects is how many the snapshot needs, and SoundObjects how many of them were read.
	Objects, SoundObjects int
	// Damage has one line for each file that is damaged or missing.
	Damage []string
}

// Check verifies every byte that a stopped node would need, and changes nothing.
// An error means that the folder could not be checked; damage is in the report.
func Check(dataDir string) ([]*Report, error) { return CheckWith(context.Background(), dataDir, nil) }

// CheckWith also verifies the objects that the node would need, if it is given their store.
func CheckWith(ctx context.Context, dataDir string, objects *objectstore.Store) (reports []*Report, err error) {
	folder, err := datadir.OpenExisting(dataDir)
	if err != nil {
		return nil, err
	}
	defer folder.Close()
	id := folder.Identity()
	dirs := folder.Replicas()
	if len(dirs) == 0 {
		dirs = []datadir.Replica{folder.Replica(0)}
	}
	for _, dir := range dirs {
		r := &Report{Node: id.Node, Cluster: id.Cluster, Group: dir.Group}
		_, unreadable := dir.Number()
		r.note(unreadable)
		base, manifest, held := r.checkSnapshot(dir.SnapshotPath())
		r.checkLog(folder, dir, base)
		if err := r.checkLedgers(dir.LedgerPath(), manifest, held); err != nil {
			return nil, err
		}
		if err := r.checkObjects(ctx, objects, held); err != nil {
			return nil, err
		}
		reports = append(reports, r)
	}
	return reports, nil
}

func (r *Report) note(err error) {
	if err != nil {
		r.Damage = append(r.Damage, err.Error())
	}
}

// checkSnapshot returns no base if the snapshot is damaged.
func (r *Report) checkSnapshot(path string) (*raftlog.Base, *ledgerv1.Manifest, *state.State) {
	file, err := snapshot.Read(path)
	if errors.Is(err, fs.ErrNotExist) {
		return &raftlog.Base{}, nil, state.New()
	}
	if err != nil {
		r.note(err)
		return nil, nil, state.New()
	}
	defer file.Close()
	r.SnapshotIndex, r.LastIndex, r.LastTerm = file.Header.Index, file.Header.Index, file.Header.Term
	_, held, err := snapshot.ReadBody(file)
	if err != nil {
		r.note(fmt.Errorf("the snapshot %s is damaged: %w", path, err))
		held = state.New()
	}
	return &raftlog.Base{Index: file.Header.Index, Term: file.Header.Term}, &file.Manifest, held
}

func (r *Report) checkLog(folder *datadir.Folder, dir datadir.Replica, base *raftlog.Base) {
	if _, err := os.Stat(dir.LogPath()); err != nil {
		r.note(requireLog(folder, dir))
		return
	}
	err := raftlog.Check(dir.LogPath(), *cmp.Or(base, &raftlog.Base{}), func(entry *raft.Log) error {
		if r.Entries++; entry.Index > r.LastIndex {
			r.LastIndex, r.LastTerm = entry.Index, entry.Term
		}
		if entry.Type != raft.LogCommand {
			return nil
		}
		if _, err := decodeFrame(entry.Data); err != nil {
			return fmt.Errorf("entry %d: %w", entry.Index, err)
		}
		return nil
	})
	// Without the snapshot there is no telling where the log should begin.
	if base != nil || !errors.Is(err, raftlog.ErrGap) {
		r.note(err)
	}
}

// checkLedgers requires those of the snapshot. Others the log can make again, but they too must be sound.
func (r *Report) checkLedgers(dir string, manifest *ledgerv1.Manifest, held *state.State) error {
	names, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	var buckets []uint64
	for _, file := range manifest.GetFiles() {
		buckets = append(buckets, file.Bucket)
	}
	for _, name := range names {
		if bucket, ok := ledgerstore.ParseFileName(name.Name()); ok {
			buckets = append(buckets, bucket)
		}
	}
	slices.Sort(buckets)
	for _, bucket := range slices.Compact(buckets) {
		path := filepath.Join(dir, ledgerstore.FileName(bucket))
		if err := verifyLedger(path, bucket); err == nil {
			r.Ledgers++
		} else if slices.Contains(manifest.GetBuckets(), bucket) {
			r.note(fmt.Errorf("the ledger %s (%s) is damaged: %w", path, held.DescribeBucket(bucket), err))
		} else {
			r.note(fmt.Errorf("the ledger %s is damaged: %w", path, err))
		}
	}
	return nil
}

func verifyLedger(path string, bucket uint64) error {
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return errors.New("it is missing")
	}
	if err != nil {
		return err
	}
	defer file.Close()
	return ledger.Verify(file, bucket)
}

func (r *Report) checkObjects(ctx context.Context, store *objectstore.Store, held *state.State) error {
	var numbers []uint64
	for _, o := range held.Objects() {
		numbers = append(numbers, o.Number)
	}
	unused := held.Unused(numbers)
	for _, o := range held.Objects() {
		if _, found := slices.BinarySearch(unused, o.Number); found {
			continue
		}
		if r.Objects++; store == nil {
			continue
		}
		key := objectstore.Ledger(o.Cluster, r.Group, o.Number)
		content, err := store.Get(ctx, key, 0, -1)
		if err == nil {
			err = errors.Join(ledger.Verify(content, o.Number), content.Close())
		}
		switch {
		case err == nil:
			r.SoundObjects++
		case errors.Is(err, objectstore.ErrUnavailable):
			return err
		default:
			r.note(fmt.Errorf("the object %s (%s) is damaged: %w", key, held.DescribeObject(o.Number), err))
		}
	}
	return nil
}
