package datadir

import (
	"errors"
	"os"
)

// MarkDiscarded has the next Open delete every replica.
func (f *Folder) MarkDiscarded() error {
	return f.change(func(id *Identity) { id.Discarded = true })
}

// discard leaves the folder empty, as another disk of the same cluster, so that the
// node founds no cluster and has no vote. After a crash it starts over.
func (f *Folder) discard() error {
	for _, r := range f.Replicas() {
		if err := os.RemoveAll(r.path); err != nil {
			return err
		}
	}
	first := f.Replica(0)
	if err := errors.Join(os.MkdirAll(first.LedgerPath(), 0o700), SyncFolder(first.path), SyncFolder(f.path)); err != nil {
		return err
	}
	return f.change(func(id *Identity) {
		*id = Identity{Layout: id.Layout, Node: id.Node, Disk: NewID(), Cluster: id.Cluster}
	})
}
