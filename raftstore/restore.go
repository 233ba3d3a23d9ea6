package raftstore

import (
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/hashicorp/raft"

	"github.com/morrow/morrow/internal/core/format"
	"github.com/morrow/morrow/internal/core/state"
	"github.com/morrow/morrow/internal/host/datadir"
	"github.com/morrow/morrow/internal/host/peer"
	"github.com/morrow/morrow/internal/storage/backup"
	"github.com/morrow/morrow/internal/storage/ledger"
	"github.com/morrow/morrow/internal/storage/ledgerstore"
	ledgerv1 "github.com/morrow/morrow/proto/morrow/ledger/v1"
	"github.com/morrow/morrow/raftstore/internal/snapshot"
)

// restoredIndex is past the first, which a joining node must never take for an entry of the log.
const restoredIndex = 2

// Restore makes a backup into the data folder of a new one-node cluster, which
// empty nodes may then join. It reads the backup twice, and writes nothing unless
// all of it is sound. An empty nodeID means the host's name.
func Restore(dataDir, nodeID string, from io.ReadSeeker) error {
	_, verified, err := readBackup(from, ledger.Verify)
	if err != nil {
		return err
	}
	if _, err := from.Seek(0, io.SeekStart); err != nil {
		return fmt.Errorf("the backup must be a file, since it is read twice: %w", err)
	}
	folder, err := datadir.Create(dataDir, nodeID, verified.Format(), func(folder *datadir.Folder) error {
		dir := ledgerstore.Dir(folder.LedgerPath())
		manifest, restored, err := readBackup(from, func(content io.Reader, bucket uint64) error {
			file, err := dir.Create(ledgerstore.FileName(bucket))
			if err != nil {
				return err
			}
			_, err = io.Copy(file, content)
			return errors.Join(err, file.Sync(), file.Close())
		})
		if err != nil {
			return err
		}
		if err := dir.Sync(); err != nil {
			return err
		}
		restored.Secede(state.Instant(time.Now().UnixNano()))
		return writeFirstSnapshot(folder, manifest, restored)
	})
	if err != nil {
		return err
	}
	return folder.Close()
}

func readBackup(from io.Reader, takeLedger func(io.Reader, uint64) error) (manifest *ledgerv1.Manifest, restored *state.State, err error) {
	files := 0
	err = backup.Read(from, func(number uint64, content io.Reader) (err error) {
		if restored == nil && number == stateSection {
			manifest, restored, err = readStateSection(content)
			return err
		}
		if files >= len(manifest.GetFiles()) || manifest.Files[files].Bucket != number {
			return fmt.Errorf("the backup is damaged: bucket %d does not belong in it", number)
		}
		files++
		return takeLedger(content, number)
	})
	if err == nil && (restored == nil || files < len(manifest.Files)) {
		err = errors.New("the backup is damaged: a part is missing")
	}
	return manifest, restored, err
}

func readStateSection(content io.Reader) (*ledgerv1.Manifest, *state.State, error) {
	var version [1]byte
	if _, err := io.ReadFull(content, version[:]); err != nil {
		return nil, nil, fmt.Errorf("the backup is damaged: %w", err)
	}
	if format.Version(version[0]) > format.Latest {
		return nil, nil, fmt.Errorf("the backup holds state of format %d, and this release reads up to %d: %w", version[0], format.Latest, format.ErrNewer)
	}
	return snapshot.ReadBody(content)
}

func writeFirstSnapshot(folder *datadir.Folder, manifest *ledgerv1.Manifest, restored *state.State) error {
	snapshots, err := snapshot.Open(folder.SnapshotPath(), func(*ledgerv1.Manifest) func() { return func() {} }, restored.Format)
	if err != nil {
		return err
	}
	sink, err := snapshots.Create(raft.SnapshotVersionMax, restoredIndex, 1, alone(folder), restoredIndex, nil)
	if err != nil {
		return err
	}
	if err := snapshot.WriteBody(sink, manifest, restored.Snapshot()); err != nil {
		return errors.Join(err, sink.Cancel())
	}
	return sink.Close()
}

// alone is the configuration of a folder's node by itself. Its address is recorded once it leads.
func alone(folder *datadir.Folder) raft.Configuration {
	id := folder.Identity()
	return configurationOf(peer.Node{ID: id.Node, Disk: id.Disk})
}
