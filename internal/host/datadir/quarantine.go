package datadir

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"
)

// Divergence says how a replica was found to differ from the majority.
type Divergence struct {
	At             time.Time `json:"at"`
	Group          uint32    `json:"group,omitempty"`
	Index          uint64    `json:"index"`
	Digest         string    `json:"digest"`
	MajorityDigest string    `json:"majorityDigest"`
	// SpareBytes is the disk's free space at that time, beyond the reserve.
	SpareBytes int64 `json:"spareBytes"`
}

// MarkDiverged has the next Open move that replica's data into quarantine.
func (f *Folder) MarkDiverged(d Divergence) error {
	return f.change(func(id *Identity) { id.Diverged = &d })
}

// QuarantinePath is where a diverged replica is kept, laid out as a data folder. Only a person deletes it.
func (f *Folder) QuarantinePath() string { return filepath.Join(f.path, "quarantine") }

// HasQuarantine looks on the disk.
func (f *Folder) HasQuarantine() bool { return exists(f.QuarantinePath()) }

// DivergedStatePath is the file for the state that a diverged replica had in memory, after that log entry.
func (r Replica) DivergedStatePath(index uint64) string {
	return filepath.Join(r.path, fmt.Sprintf("state-%d", index))
}

// quarantine takes the replica out of the folder. Without groups that leaves it empty, as another
// disk of the same cluster, so that the node founds no cluster and has no vote. After a crash it goes on where it was.
func (f *Folder) quarantine() error {
	evidence := &Folder{path: f.QuarantinePath()}
	diverged, kept := f.Replica(f.identity.Diverged.Group), evidence.Replica(f.identity.Diverged.Group)
	if exists(diverged.LogPath()) {
		if len(evidence.Replicas()) > 0 {
			return fmt.Errorf("it has diverged before, and %s still holds that data: move or delete it, and start the node again", evidence.path)
		}
		if err := os.MkdirAll(evidence.path, 0o700); err != nil {
			return err
		}
		if err := errors.Join(SyncFolder(f.path), evidence.save(identityFile, f.identity)); err != nil {
			return err
		}
		if err := os.Rename(diverged.path, kept.path); err != nil {
			return err
		}
		if err := SyncFolder(evidence.path); err != nil {
			return err
		}
	}
	// The ledgers will be fetched again, and their merges need as much once more.
	if 2*sizeOfFiles(kept.LedgerPath()) > f.identity.Diverged.SpareBytes {
		if err := os.RemoveAll(kept.LedgerPath()); err != nil {
			return err
		}
	}
	if f.identity.Grouped() {
		return f.change(func(id *Identity) { id.Diverged = nil })
	}
	if err := os.MkdirAll(diverged.LedgerPath(), 0o700); err != nil {
		return err
	}
	if err := SyncFolder(diverged.path); err != nil {
		return err
	}
	return f.change(func(id *Identity) { id.Disk, id.Admitted, id.Diverged = NewID(), false, nil })
}

func sizeOfFiles(folder string) (size int64) {
	files, _ := os.ReadDir(folder) // what cannot be read counts as nothing, and so is kept
	for _, file := range files {
		if info, err := file.Info(); err == nil {
			size += info.Size()
		}
	}
	return size
}
