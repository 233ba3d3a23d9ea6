package datadir

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/morrow/morrow/internal/core/format"
)

// Identity returns what is on disk.
func (f *Folder) Identity() Identity {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.identity
}

// Adopt binds the folder to a cluster, unless it has one. It returns the
// cluster that the folder then belongs to.
func (f *Folder) Adopt(cluster string) (string, error) {
	if own := f.Identity().Cluster; own != "" {
		return own, nil
	}
	err := f.change(func(id *Identity) {
		if id.Cluster == "" {
			id.Cluster = cluster
		}
	})
	return f.Identity().Cluster, err
}

// MarkAdmitted records that the node has been a member.
func (f *Folder) MarkAdmitted() error {
	return f.change(func(id *Identity) { id.Admitted = true })
}

// RaiseLayout must succeed before anything of that format is stored in the folder.
func (f *Folder) RaiseLayout(to format.Version) error {
	if to <= f.Identity().Layout {
		return nil
	}
	return f.change(func(id *Identity) { id.Layout = max(id.Layout, to) })
}

// SetTentative records whether the node's cluster is tentative, and who claims the node.
func (f *Folder) SetTentative(tentative bool, claimedBy string) error {
	return f.change(func(id *Identity) { id.Tentative, id.ClaimedBy = tentative, claimedBy })
}

// Secede gives the folder a new cluster of its own, which its former peers cannot enter.
func (f *Folder) Secede() error {
	return f.change(func(id *Identity) {
		*id = Identity{Layout: id.Layout, Node: id.Node, Disk: id.Disk, Cluster: NewID(), Replicas: id.Replicas}
	})
}

func (f *Folder) change(edit func(*Identity)) error {
	f.saving.Lock()
	defer f.saving.Unlock()
	id := f.Identity()
	edit(&id)
	if err := f.save(identityFile, id); err != nil {
		return err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.identity = id
	return nil
}

// Peers returns what SavePeers was last given. Addresses are only hints, so a file that cannot be read gives none.
func (f *Folder) Peers() (addresses map[string]string) {
	text, err := os.ReadFile(filepath.Join(f.path, peersFile))
	if err != nil || json.Unmarshal(text, &addresses) != nil {
		return nil
	}
	return addresses
}

// SavePeers keeps the members' addresses for the next start, when the log's are not yet applied.
func (f *Folder) SavePeers(addresses map[string]string) error {
	f.saving.Lock()
	defer f.saving.Unlock()
	return f.save(peersFile, addresses)
}

func (f *Folder) save(name string, content any) error {
	path := filepath.Join(f.path, name)
	file, err := os.OpenFile(path+".tmp", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err == nil {
		err = errors.Join(json.NewEncoder(file).Encode(content), file.Sync(), file.Close())
	}
	if err == nil {
		err = os.Rename(file.Name(), path)
	}
	if err == nil {
		err = SyncFolder(f.path)
	}
	if err != nil {
		return fmt.Errorf("cannot write %s: %w", path, err)
	}
	return nil
}
