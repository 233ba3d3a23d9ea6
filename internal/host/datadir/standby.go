package datadir

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
)

// GenerationPath is the file that says which generation of its source's log a standby's replica follows.
func (r Replica) GenerationPath() string { return filepath.Join(r.path, "generation") }

// StandBy makes a folder that has no cluster a standby's, with the id that its cluster will have.
func (f *Folder) StandBy() error {
	if cluster := f.Identity().Cluster; cluster != "" {
		return fmt.Errorf("the data folder %s already holds a node of cluster %s: give an empty folder", f.path, cluster)
	}
	// A founding that was cut short may have left a log.
	if err := f.DeleteReplica(0); err != nil {
		return err
	}
	return f.change(func(id *Identity) { id.Cluster, id.Standby, id.Tentative = NewID(), true, false })
}

// EnsureReplica makes an empty one, unless the group has one here.
func (f *Folder) EnsureReplica(group uint32) error {
	return os.MkdirAll(f.Replica(group).LedgerPath(), 0o700)
}

// Follow binds a standby to its source.
func (f *Folder) Follow(source string) error {
	return f.change(func(id *Identity) { id.Source = source })
}

// EndStandby must follow the secession of every replica.
func (f *Folder) EndStandby() error { return f.change(func(id *Identity) { id.Standby = false }) }

// NotePromotion also records whether the source has been fenced.
func (f *Folder) NotePromotion(fenced bool) error {
	return f.change(func(id *Identity) { id.Promoted, id.OwesFence = true, !fenced })
}

// Fence records the cluster that has taken the place of this node's.
func (f *Folder) Fence(successor string) error {
	return f.change(func(id *Identity) { id.FencedBy = successor })
}

// Discard empties the folder of a restore that has failed. Its replicas must be closed.
func (f *Folder) Discard() (err error) {
	for _, r := range f.Replicas() {
		err = errors.Join(err, f.DeleteReplica(r.Group))
	}
	if err != nil {
		return err
	}
	return os.Remove(filepath.Join(f.path, identityFile))
}
