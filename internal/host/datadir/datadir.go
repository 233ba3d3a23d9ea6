// Package datadir opens a node's data folder:
//
//	lock                 held while a process uses the folder
//	node.json            the folder's format, and who this node is
//	peers.json           where the members were last recorded to be
//	group-0/raft.db      the log and the votes
//	group-0/snapshot     the latest snapshot
//	group-0/ledgers/     one file for each immutable bucket
//	group-0/replica      the replica's number, unless that is 0
//	group-0/generation   on a standby, which log of its source the replica follows
//	group-7/, group-catalogue/   the same, for each further group that the node has
//	quarantine/          the data of a replica that diverged, until a person deletes it
package datadir

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/gofrs/flock"

	"github.com/morrow/morrow/internal/core/format"
	"github.com/morrow/morrow/internal/core/names"
)

const (
	identityFile = "node.json"
	peersFile    = "peers.json"
)

// Identity says whose folder it is.
type Identity struct {
	// Layout is the newest format of anything in the folder. A release that reads less stops here.
	Layout format.Version `json:"layout"`
	Node   string         `json:"node"`
	// Disk is made with the folder, so a node that lost its folder is told from its former self.
	Disk string `json:"disk"`
	// Cluster is empty until the node founds a cluster or one takes it in.
	Cluster string `json:"cluster"`
	// Admitted is set once the node has seen its own membership committed.
	Admitted bool `json:"admitted"`
	// Tentative marks a cluster that the node founded with no flag that asked for one, and that has had no other member.
	Tentative bool `json:"tentative,omitempty"`
	// ClaimedBy is another cluster whose leader counts this node's id among its members. Only a tentative one is claimed.
	ClaimedBy string `json:"claimedBy,omitempty"`
	// Replicas has, by group, the highest number of a replica that was ever made here.
	// One that has gone since has forgotten its votes, and must not be made again.
	Replicas map[string]uint64 `json:"replicas,omitempty"`
	// Source is the cluster that this one follows, or was made from, through the object store.
	Source string `json:"source,omitempty"`
	// Standby is set until the replicas have left the source's cluster for this one.
	Standby bool `json:"standby,omitempty"`
	// Promoted tells a standby that was promoted from a restore. It has OwesFence while its source has yet to be fenced.
	Promoted  bool `json:"promoted,omitempty"`
	OwesFence bool `json:"owesFence,omitempty"`
	// FencedBy is the cluster that was promoted in this one's place.
	FencedBy string `json:"fencedBy,omitempty"`
	// Diverged is set from when the replica is found to differ until its data is in quarantine.
	Diverged *Divergence `json:"diverged,omitempty"`
	// Discarded is set from when a removed node is to join again until its replicas are gone.
	Discarded bool `json:"discarded,omitempty"`
}

// Folder is an open, locked data folder. It is safe for concurrent use.
type Folder struct {
	path string
	lock *flock.Flock

	saving   sync.Mutex
	mu       sync.Mutex
	identity Identity
}

// NewID makes an id for a disk, a cluster or a run.
func NewID() string { return strings.ToLower(rand.Text()[:16]) }

// Open locks the folder, and sets it up if it is new. An empty node id means the
// stored one, or the host's name for a new folder.
func Open(path, node string) (*Folder, error) {
	return open(path, func(f *Folder) error {
		err := f.load(node)
		if errors.Is(err, fs.ErrNotExist) {
			return f.create(Identity{Layout: format.V1, Node: node}, nil)
		}
		if err == nil && f.identity.Discarded {
			err = f.discard()
		}
		if err == nil && f.identity.Diverged != nil {
			if err = f.quarantine(); err != nil {
				return fmt.Errorf("this node's state has diverged from the majority's, and cannot be replaced: %w", err)
			}
		}
		if err == nil {
			err = f.tidyReplicas()
		}
		return err
	})
}

// OpenExisting locks a folder that a node has used, and changes nothing in it.
func OpenExisting(path string) (*Folder, error) {
	if _, err := os.Stat(filepath.Join(path, identityFile)); err != nil {
		return nil, fmt.Errorf("%s is not a node's data folder: %w", path, err)
	}
	return open(path, func(f *Folder) error { return f.load("") })
}

// Create makes the folder of a new cluster's only node. No node starts on it
// unless fill succeeds, which returns the format of what it wrote.
func Create(path, node string, fill func(*Folder) (format.Version, error)) (*Folder, error) {
	existed := exists(path)
	return open(path, func(f *Folder) error {
		err := f.create(Identity{Node: node, Cluster: NewID()}, fill)
		if err != nil && !existed && os.Remove(f.lock.Path()) == nil {
			_ = os.Remove(path) // it stays if something else has been put there
		}
		return err
	})
}

func open(path string, prepare func(*Folder) error) (*Folder, error) {
	if err := os.MkdirAll(path, 0o700); err != nil {
		return nil, fmt.Errorf("cannot make the data folder: %w", err)
	}
	f := &Folder{path: path, lock: flock.New(filepath.Join(path, "lock"))}
	locked, err := f.lock.TryLock()
	if err != nil {
		return nil, fmt.Errorf("cannot lock the data folder: %w", err)
	}
	if !locked {
		return nil, fmt.Errorf("the data folder %s is in use by another process", path)
	}
	if err := prepare(f); err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return f, nil
}

func (f *Folder) load(node string) error {
	path := filepath.Join(f.path, identityFile)
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	err = json.Unmarshal(text, &f.identity)
	switch id := f.identity; {
	case id.Layout > format.Latest:
		return fmt.Errorf("the data folder %s has layout %d, and this release reads up to %d: run a newer release", f.path, id.Layout, format.Latest)
	case err != nil:
		return fmt.Errorf("%s is damaged: %w", path, err)
	case id.Layout < 1 || id.Node == "" || id.Disk == "" || id.Admitted && id.Cluster == "":
		return fmt.Errorf("%s is damaged: a field is missing", path)
	case node != "" && node != id.Node:
		return fmt.Errorf("the data folder %s belongs to node %q, not %q", f.path, id.Node, node)
	}
	return nil
}

func (f *Folder) create(id Identity, fill func(*Folder) (format.Version, error)) (err error) {
	if id.Node == "" {
		if id.Node, err = os.Hostname(); err != nil {
			return fmt.Errorf("no node id was given, and the host has no name: %w", err)
		}
	}
	if err := names.Part(id.Node); err != nil {
		return fmt.Errorf("node id %q: %w", id.Node, err)
	}
	if exists(filepath.Join(f.path, identityFile)) {
		return fmt.Errorf("the data folder %s already holds a node: give an empty folder", f.path)
	}
	for _, r := range f.Replicas() {
		if exists(r.LogPath()) || exists(r.SnapshotPath()) {
			return fmt.Errorf("the data folder %s holds data but no %s: give an empty folder", f.path, identityFile)
		}
		// Bucket numbers start over in every cluster, so these would pass for the new node's own.
		if ledgers, _ := os.ReadDir(r.LedgerPath()); len(ledgers) > 0 {
			return fmt.Errorf("the data folder %s holds ledgers but no %s, as after a restore that was cut short: empty it and begin again", f.path, identityFile)
		}
	}
	id.Disk = NewID()
	f.identity = id
	if err := os.MkdirAll(f.Replica(0).LedgerPath(), 0o700); err != nil {
		return err
	}
	if fill != nil {
		if f.identity.Layout, err = fill(f); err != nil {
			for _, r := range f.Replicas() {
				err = errors.Join(err, os.RemoveAll(r.path))
			}
			return err
		}
	}
	err = SyncFolder(filepath.Dir(filepath.Clean(f.path)))
	for _, r := range f.Replicas() {
		err = errors.Join(err, SyncFolder(r.path))
	}
	if err != nil {
		return err
	}
	return f.save(identityFile, f.identity)
}

// Close unlocks the folder.
func (f *Folder) Close() error { return f.lock.Close() }

// Path is the folder itself.
func (f *Folder) Path() string { return f.path }

// SyncFolder makes a folder's entries durable.
func SyncFolder(path string) error {
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
