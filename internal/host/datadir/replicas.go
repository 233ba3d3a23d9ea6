package datadir

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/google/renameio/v2"

	"github.com/morrow/morrow/internal/core/names"
)

const (
	replicaPrefix = "group-"
	numberFile    = "replica"
	// A replica's folder is made and deleted under this suffix, so that it is there whole or not at all.
	unfinishedSuffix = ".tmp"
)

// Replica is the part of a data folder that belongs to one group. It need not exist.
type Replica struct {
	Group uint32
	path  string
}

// Replica returns the part of a group.
func (f *Folder) Replica(group uint32) Replica {
	return Replica{group, filepath.Join(f.path, replicaPrefix+names.GroupLabel(group))}
}

// Replicas lists the parts that exist, by group.
func (f *Folder) Replicas() (replicas []Replica) {
	entries, _ := os.ReadDir(f.path) // it has been locked, and so can be read
	for _, entry := range entries {
		label, isReplica := strings.CutPrefix(entry.Name(), replicaPrefix)
		if group, ok := names.ParseGroup(label); isReplica && ok {
			replicas = append(replicas, f.Replica(group))
		}
	}
	slices.SortFunc(replicas, func(a, b Replica) int { return cmp.Compare(a.Group, b.Group) })
	return replicas
}

// Path is the replica's folder.
func (r Replica) Path() string { return r.path }

// LogPath is the file of the Raft log.
func (r Replica) LogPath() string { return filepath.Join(r.path, "raft.db") }

// SnapshotPath is the file of the latest snapshot.
func (r Replica) SnapshotPath() string { return filepath.Join(r.path, "snapshot") }

// LedgerPath is the folder of the ledgers.
func (r Replica) LedgerPath() string { return filepath.Join(r.path, "ledgers") }

// FetchedPath is the folder of the cold payloads that have been fetched ahead of their time.
func (r Replica) FetchedPath() string { return filepath.Join(r.path, "fetched") }

// Exists looks on the disk.
func (r Replica) Exists() bool { return exists(r.path) }

// Number tells the replica from earlier ones of its group on this node.
func (r Replica) Number() (uint64, error) {
	path := filepath.Join(r.path, numberFile)
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return 0, nil
	}
	if err != nil {
		return 0, err
	}
	number, err := strconv.ParseUint(strings.TrimSpace(string(text)), 10, 64)
	if err != nil {
		return 0, fmt.Errorf("%s is damaged: %w", path, err)
	}
	return number, nil
}

func (r Replica) setNumber(number uint64) error {
	if err := renameio.WriteFile(filepath.Join(r.path, numberFile), fmt.Appendln(nil, number), 0o600, renameio.WithTempDir(r.path)); err != nil {
		return err
	}
	return SyncFolder(r.path)
}

// Grouped tells whether the node has ever had a replica of the catalogue.
func (id Identity) Grouped() bool {
	_, made := id.Made(names.Catalogue)
	return made
}

// Made returns the highest number of a replica of the group that the node has ever had.
func (id Identity) Made(group uint32) (number uint64, made bool) {
	number, made = id.Replicas[names.GroupLabel(group)]
	return number, made
}

// CreateReplica makes a replica in place of any that the group has here. That must be closed.
func (f *Folder) CreateReplica(group uint32, number uint64, fill func(Replica) error) error {
	if err := f.DeleteReplica(group); err != nil {
		return err
	}
	r := f.Replica(group)
	unfinished := Replica{group, r.path + unfinishedSuffix}
	err := os.MkdirAll(unfinished.LedgerPath(), 0o700)
	if err == nil {
		err = fill(unfinished)
	}
	if err == nil {
		err = unfinished.setNumber(number)
	}
	if err == nil {
		err = os.Rename(unfinished.path, r.path)
	}
	if err != nil {
		return errors.Join(fmt.Errorf("cannot make %s: %w", r.path, err), os.RemoveAll(unfinished.path))
	}
	return f.noteReplica(group, number)
}

// Renumber makes a replica a new one, which its former peers cannot reach.
func (f *Folder) Renumber(group uint32, number uint64) error {
	if err := f.Replica(group).setNumber(number); err != nil {
		return err
	}
	return f.noteReplica(group, number)
}

// DeleteReplica takes one that is closed.
func (f *Folder) DeleteReplica(group uint32) error {
	r := f.Replica(group)
	if !r.Exists() {
		return nil
	}
	if err := errors.Join(os.Rename(r.path, r.path+unfinishedSuffix), SyncFolder(f.path)); err != nil {
		return err
	}
	return os.RemoveAll(r.path + unfinishedSuffix)
}

func (f *Folder) noteReplica(group uint32, number uint64) error {
	if known, made := f.Identity().Made(group); made && known >= number || group == 0 && number == 0 {
		return nil
	}
	return f.change(func(id *Identity) {
		made := map[string]uint64{}
		maps.Copy(made, id.Replicas)
		made[names.GroupLabel(group)], id.Replicas = number, made
	})
}

// tidyReplicas finishes what a crash has cut short.
func (f *Folder) tidyReplicas() (err error) {
	entries, _ := os.ReadDir(f.path) // as in Replicas
	for _, entry := range entries {
		if name := entry.Name(); strings.HasPrefix(name, replicaPrefix) && strings.HasSuffix(name, unfinishedSuffix) {
			err = errors.Join(err, os.RemoveAll(filepath.Join(f.path, name)))
		}
	}
	for _, r := range f.Replicas() {
		number, unreadable := r.Number()
		if err = errors.Join(err, unreadable); unreadable == nil {
			err = errors.Join(err, f.noteReplica(r.Group, number))
		}
	}
	return err
}
