package datadir

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
)

func TestADivergedFolderOpensEmptyAsAnotherDiskOfItsCluster(t *testing.T) {
	moved := func(f, kept *Folder) error {
		return errors.Join(os.MkdirAll(kept.path, 0o700), os.Rename(f.Replica(0).Path(), kept.Replica(0).Path()))
	}
	for name, c := range map[string]struct {
		spare int64
		done  func(f, kept *Folder) error // before a crash
	}{
		"with room":              {200, nil},
		"with too little room":   {199, nil},
		"cut short at the start": {200, func(_, kept *Folder) error { return os.MkdirAll(kept.path, 0o700) }},
		"cut short after a move": {200, moved},
		"cut short at the end": {200, func(f, kept *Folder) error {
			return errors.Join(moved(f, kept), os.MkdirAll(f.Replica(0).LedgerPath(), 0o700))
		}},
	} {
		t.Run(name, func(t *testing.T) {
			f, err := Open(t.TempDir(), "a")
			if err != nil {
				t.Fatal(err)
			}
			kept := &Folder{path: f.QuarantinePath()}
			_, err = f.Adopt("cluster")
			err = errors.Join(err, f.MarkAdmitted(), os.WriteFile(f.Replica(0).LogPath(), nil, 0o600),
				os.WriteFile(filepath.Join(f.Replica(0).LedgerPath(), "1"), make([]byte, 100), 0o600), f.MarkDiverged(Divergence{SpareBytes: c.spare}), f.Close())
			if c.done != nil {
				err = errors.Join(err, c.done(f, kept))
			}
			again, failed := Open(f.path, "a")
			if err := errors.Join(err, failed); err != nil {
				t.Fatal(err)
			}
			defer again.Close()
			if id := again.Identity(); id.Disk == f.Identity().Disk || id.Cluster != "cluster" || id.Admitted || id.Diverged != nil {
				t.Errorf("the identity is %+v", id)
			}
			if exists(f.Replica(0).LogPath()) || !exists(f.Replica(0).LedgerPath()) || sizeOfFiles(f.Replica(0).LedgerPath()) > 0 {
				t.Error("the folder is not as a new one")
			}
			if !again.HasQuarantine() || !exists(kept.Replica(0).LogPath()) || exists(kept.Replica(0).LedgerPath()) != (c.spare == 200) {
				t.Error("the quarantine does not hold what there is room for")
			}
		})
	}
}
