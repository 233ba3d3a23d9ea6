package datadir

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/morrow/morrow/internal/core/format"
)

func refused(t *testing.T, want string) func(*Folder, error) {
	return func(_ *Folder, err error) {
		t.Helper()
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "\n") {
			t.Errorf("got %v, want one line with %q", err, want)
		}
	}
}

func TestAFolderKeepsItsIdentityAndHasOneUser(t *testing.T) {
	path := t.TempDir()
	f, err := Open(path, "a")
	if err != nil {
		t.Fatal(err)
	}
	_, _ = f.Adopt("first")
	if cluster, err := f.Adopt("second"); cluster != "first" || err != nil {
		t.Errorf("a second cluster got %q, %v", cluster, err)
	}
	refused(t, "in use")(Open(path, "a"))
	_ = f.Close()

	refused(t, `belongs to node "a", not "b"`)(Open(path, "b"))
	again, err := Open(path, "")
	if err != nil || !reflect.DeepEqual(again.Identity(), f.Identity()) {
		t.Fatalf("got %v, or another identity than %+v", err, f.Identity())
	}
	_ = again.Close()
}

func TestAFolderThatCannotBeTrustedIsRefused(t *testing.T) {
	for want, file := range map[string][2]string{
		"run a newer release":         {identityFile, fmt.Sprintf(`{"layout": %d, "node": 7}`, format.Latest+1)},
		"is damaged":                  {identityFile, `{"layout": 1, "no`},
		"a field is missing":          {identityFile, `{"layout": 1, "node": "a"}`},
		"holds data but no node.json": {"group-0/raft.db", ""},
	} {
		path := t.TempDir()
		if err := errors.Join(os.Mkdir(filepath.Join(path, "group-0"), 0o700), os.WriteFile(filepath.Join(path, file[0]), []byte(file[1]), 0o600)); err != nil {
			t.Fatal(err)
		}
		refused(t, want)(Open(path, "a"))
	}
	refused(t, `node id "a/b"`)(Open(t.TempDir(), "a/b"))
	refused(t, "not a node's data folder")(OpenExisting(t.TempDir()))
}

func TestAFolderThatCouldNotBeFilledCanBeMadeAgain(t *testing.T) {
	path := t.TempDir()
	refused(t, "no room")(Create(path, "a", func(f *Folder) (format.Version, error) {
		return format.V1, errors.Join(os.WriteFile(f.Replica(0).SnapshotPath(), nil, 0o600), errors.New("no room"))
	}))
	f, err := Create(path, "a", func(*Folder) (format.Version, error) { return format.V1, nil })
	if err != nil || f.Identity().Cluster == "" {
		t.Fatalf("got %v, or no cluster", err)
	}
	_ = f.Close()
}

func TestTheLedgersOfAnInterruptedRestoreAreNotAdopted(t *testing.T) {
	path := t.TempDir()
	ledgers := (&Folder{path: path}).Replica(0).LedgerPath()
	if err := errors.Join(os.MkdirAll(ledgers, 0o700), os.WriteFile(filepath.Join(ledgers, "1.ledger"), nil, 0o600)); err != nil {
		t.Fatal(err)
	}
	refused(t, "restore that was cut short")(Open(path, "a"))
	refused(t, "restore that was cut short")(Create(path, "a", func(*Folder) (format.Version, error) { return format.V1, nil }))
}
