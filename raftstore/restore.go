package raftstore

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"github.com/hashicorp/raft"

	"github.com/morrow/morrow/internal/core/format"
	"github.com/morrow/morrow/internal/core/names"
	"github.com/morrow/morrow/internal/core/state"
	"github.com/morrow/morrow/internal/host/datadir"
	"github.com/morrow/morrow/internal/host/peer"
	"github.com/morrow/morrow/internal/storage/backup"
	"github.com/morrow/morrow/internal/storage/cold"
	"github.com/morrow/morrow/internal/storage/ledger"
	"github.com/morrow/morrow/internal/storage/ledgerstore"
	ledgerv1 "github.com/morrow/morrow/proto/morrow/ledger/v1"
	logv1 "github.com/morrow/morrow/proto/morrow/log/v1"
	"github.com/morrow/morrow/raftstore/internal/raftlog"
	"github.com/morrow/morrow/raftstore/internal/snapshot"
)

// restoredIndex is past the first, which a joining node must never take for an entry of the log.
const restoredIndex = 2

// Restore makes a backup into the data folder of a new one-node cluster, which
// empty nodes may then join. It leaves no data unless all of the backup is sound.
// An empty nodeID means the host's name.
func Restore(dataDir, nodeID string, from io.Reader) error {
	return restore(dataDir, nodeID, from, false)
}

// RestorePaused is Restore with every subscription paused.
func RestorePaused(dataDir, nodeID string, from io.Reader) error {
	return restore(dataDir, nodeID, from, true)
}

func restore(dataDir, nodeID string, from io.Reader, paused bool) error {
	folder, err := datadir.Create(dataDir, nodeID, func(folder *datadir.Folder) (format.Version, error) {
		r := restorer{folder: folder, paused: paused, now: state.Instant(time.Now().UnixNano())}
		err := r.restoreGroup(0, from, true)
		return r.format, err
	})
	if err != nil {
		return err
	}
	return folder.Close()
}

type restorer struct {
	folder *datadir.Folder
	now    state.Instant
	paused bool
	format format.Version // the newest so far
}

var errPartMissing = errors.New("the backup is damaged: a part is missing")

// restoreGroup reads one group's backup or, if it is the outermost, perhaps that of several.
func (r *restorer) restoreGroup(group uint32, from io.Reader, outermost bool) error {
	dir := r.folder.Replica(group)
	if err := os.MkdirAll(dir.LedgerPath(), 0o700); err != nil {
		return err
	}
	var manifest *ledgerv1.Manifest
	var restored *state.State
	var opened, hasCatalogue bool
	files, objects := 0, cold.NewRestorer(ledgerstore.Dir(dir.LedgerPath()))
	err := backup.Read(from, func(number uint64, content io.Reader) (err error) {
		switch inner := number - groupSections; {
		case !opened && number == stateSection:
			opened = true
			manifest, restored, err = r.readStateSection(content)
			return err
		case opened && outermost && restored == nil && (inner < names.MaxGroups || inner == names.Catalogue):
			hasCatalogue = inner == names.Catalogue
			return r.restoreGroup(uint32(inner), content, false)
		case restored != nil && number >= objectSections && restored.Object(number-objectSections) != nil:
			return objects.Add(number-objectSections, content)
		case files >= len(manifest.GetFiles()) || manifest.Files[files].Bucket != number:
			return fmt.Errorf("the backup is damaged: bucket %d does not belong in it", number)
		}
		files++
		return restoreLedger(ledgerstore.Dir(dir.LedgerPath()), number, content)
	})
	switch {
	case err != nil || hasCatalogue:
		return err
	case restored == nil || files < len(manifest.Files):
		return errPartMissing
	case slices.ContainsFunc(restored.Objects(), func(o *logv1.Object) bool { return o.Tombstone == 0 && !objects.Has(o.Number) }):
		return errPartMissing
	}
	if err := objects.Finish(manifest); err != nil {
		return err
	}
	restored.ForgetObjects()
	if err := ledgerstore.Dir(dir.LedgerPath()).Sync(); err != nil {
		return err
	}
	if restored.Secede(r.now); r.paused {
		restored.PauseAll()
	}
	return writeFirstSnapshot(r.folder, dir, raftlog.Base{Index: restoredIndex, Term: 1}, manifest, restored)
}

// readStateSection returns no state for the section that opens a backup of groups.
func (r *restorer) readStateSection(content io.Reader) (*ledgerv1.Manifest, *state.State, error) {
	in := bufio.NewReader(content)
	version, err := in.ReadByte()
	if err != nil {
		return nil, nil, fmt.Errorf("the backup is damaged: %w", err)
	}
	if r.format = max(r.format, format.Version(version)); r.format > format.Latest {
		return nil, nil, fmt.Errorf("the backup holds state of format %d, and this release reads up to %d: %w", version, format.Latest, format.ErrNewer)
	}
	if _, err := in.Peek(1); errors.Is(err, io.EOF) {
		return nil, nil, nil
	}
	return snapshot.ReadBody(in)
}

func restoreLedger(dir ledgerstore.Dir, bucket uint64, content io.Reader) error {
	file, err := dir.Create(ledgerstore.FileName(bucket))
	if err != nil {
		return err
	}
	_, err = ledger.Copy(file, content, bucket)
	return errors.Join(err, file.Sync(), file.Close())
}

func writeFirstSnapshot(folder *datadir.Folder, dir datadir.Replica, base raftlog.Base, manifest *ledgerv1.Manifest, restored *state.State) error {
	snapshots, err := snapshot.Open(dir.SnapshotPath(), func(*ledgerv1.Manifest) func() { return func() {} }, restored.Format)
	if err != nil {
		return err
	}
	sink, err := snapshots.Create(raft.SnapshotVersionMax, base.Index, base.Term, alone(folder, 0), base.Index, nil)
	if err != nil {
		return err
	}
	if err := snapshot.WriteBody(sink, manifest, restored.Snapshot()); err != nil {
		return errors.Join(err, sink.Cancel())
	}
	return sink.Close()
}

// alone is the configuration of a folder's node by itself. Its address is recorded once it leads.
func alone(folder *datadir.Folder, replica uint64) raft.Configuration {
	id := folder.Identity()
	return configurationOf(peer.Node{ID: id.Node, Disk: id.Disk, Replica: replica})
}
