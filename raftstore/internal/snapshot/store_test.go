package snapshot

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/hashicorp/raft"
	"github.com/zeebo/xxh3"

	"github.com/morrow/morrow/internal/core/format"
	"github.com/morrow/morrow/internal/core/state"
	ledgerv1 "github.com/morrow/morrow/proto/morrow/ledger/v1"
)

var errInjected = errors.New("injected fault")

// faultyDisk fails one step, or with crash that step and all after it. It
// remembers what a loss of power would undo.
type faultyDisk struct {
	realDisk
	failAt int
	crash  bool

	steps []string
	fired string
	// durable is the content of the snapshot's name after a loss of power, if the last rename is lost.
	durable []byte
	// synced is how much of the file last created has been synced.
	synced, written int64
}

func (d *faultyDisk) step(name string) error {
	d.steps = append(d.steps, name)
	if len(d.steps) == d.failAt {
		d.fired = name
	} else if d.fired == "" || !d.crash {
		return nil
	}
	return errInjected
}

func (d *faultyDisk) Create(path string) (writable, error) {
	if err := d.step("create"); err != nil {
		return nil, err
	}
	file, err := d.realDisk.Create(path)
	d.synced, d.written = 0, 0
	return &faultyFile{file, d}, err
}

func (d *faultyDisk) Rename(from, to string) error {
	if err := d.step("rename"); err != nil {
		return err
	}
	// Whatever was not synced before the rename may be lost under the new name.
	return errors.Join(os.Truncate(from, d.synced), d.realDisk.Rename(from, to))
}

func (d *faultyDisk) Remove(path string) error {
	if err := d.step("delete"); err != nil {
		return err
	}
	return d.realDisk.Remove(path)
}

func (d *faultyDisk) SyncFolder(path string) (err error) {
	if err = d.step("sync folder"); err == nil {
		d.durable, err = os.ReadFile(filepath.Join(path, "snapshot"))
	}
	return err
}

type faultyFile struct {
	writable
	disk *faultyDisk
}

func (f *faultyFile) Write(p []byte) (int, error) {
	if err := f.disk.step("write"); err != nil {
		n, _ := f.writable.Write(p[:len(p)/2])
		return n, err
	}
	f.disk.written += int64(len(p))
	return f.writable.Write(p)
}

func (f *faultyFile) Sync() (err error) {
	if err = f.disk.step("sync"); err == nil {
		f.disk.synced = f.disk.written
	}
	return err
}

// pins counts the holds on each snapshot's one ledger, which has the snapshot's index as its number.
type pins map[uint64]int

func (p pins) retain(m *ledgerv1.Manifest) func() {
	p[m.Buckets[0]]++
	return func() { p[m.Buckets[0]]-- }
}

func take(s *Store, index uint64) error {
	sink, err := s.Create(raft.SnapshotVersionMax, index, 1, raft.Configuration{}, 1, nil)
	if err != nil {
		return err
	}
	// The manifest is large enough for several writes.
	manifest := &ledgerv1.Manifest{Buckets: []uint64{index}, Merges: []*ledgerv1.Merge{{Keep: make([]byte, 600<<10)}}}
	if err := WriteBody(sink, manifest, state.New().Snapshot()); err != nil {
		return errors.Join(err, sink.Cancel())
	}
	return sink.Close()
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func latest() format.Version { return format.Latest }

func storeWithOne(t *testing.T) (s *Store, held pins, content []byte) {
	held = pins{}
	s, err := Open(filepath.Join(t.TempDir(), "snapshot"), held.retain, latest)
	must(t, err)
	must(t, take(s, 1))
	content, err = os.ReadFile(s.path)
	must(t, err)
	return s, held, content
}

func TestAFailureOrACrashAtAnyStepLeavesAWholeSnapshotWithItsLedgers(t *testing.T) {
	for _, crash := range []bool{false, true} {
		var fired []string
		for failAt := 1; ; failAt++ {
			first, _, content := storeWithOne(t)
			path, held := first.path, pins{}
			must(t, os.WriteFile(path+writtenSuffix, []byte("left by a kill"), 0o600))
			disk := &faultyDisk{failAt: failAt, crash: crash, durable: content}
			s, err := open(path, held.retain, latest, disk)
			if err == nil {
				err = take(s, 2)
			}
			if disk.fired == "" {
				must(t, err)
				break
			}
			fired = append(fired, disk.fired)
			name := fmt.Sprintf("step %d (%s), crash %v", failAt, disk.fired, crash)
			if !errors.Is(err, errInjected) {
				t.Fatalf("%s: got %v", name, err)
			}

			// The rename may or may not outlive a loss of power.
			visible, err := os.ReadFile(path)
			must(t, err)
			for _, outcome := range [][]byte{disk.durable, visible} {
				must(t, os.WriteFile(path, outcome, 0o600))
				after, err := Open(path, pins{}.retain, latest)
				if err != nil {
					t.Fatalf("%s: %v", name, err)
				}
				if index := after.Latest().Index; index == 0 || s != nil && held[index] == 0 {
					t.Errorf("%s: a restart finds snapshot %d, whose ledgers were let go", name, index)
				}
				if entries, _ := os.ReadDir(filepath.Dir(path)); len(entries) != 1 {
					t.Errorf("%s: a restart leaves %v", name, entries)
				}
			}
			if s != nil && !crash {
				must(t, take(s, 3))
				if held[1] != 0 || held[2] != 0 || held[3] != 1 {
					t.Errorf("%s: after the next snapshot the holds are %v", name, held)
				}
			}
		}
		if want := []string{"delete", "create", "write", "sync", "rename", "sync folder"}; !slices.Equal(slices.Compact(fired), want) {
			t.Errorf("the faults that fired are %q, want %q", fired, want)
		}
	}
}

func TestAFailureWhileReceivingChangesNothing(t *testing.T) {
	_, _, sent := storeWithOne(t)
	fired := map[string]bool{}
	for failAt := 1; ; failAt++ {
		held, disk := pins{}, &faultyDisk{failAt: failAt}
		s := &Store{path: filepath.Join(t.TempDir(), "snapshot"), retain: held.retain, disk: disk}
		file, err := s.Receive(bytes.NewReader(sent), int64(len(sent)))
		if err == nil {
			must(t, file.Close())
		}
		if s.Latest().Index != 0 || held[1] != 0 || (err == nil) != (disk.fired == "" || disk.fired == "delete") {
			t.Errorf("step %d (%s): got %v, and holds %v", failAt, disk.fired, err, held)
		}
		if disk.fired == "" {
			break
		}
		fired[disk.fired] = true
	}
	if len(fired) != 3 {
		t.Errorf("the faults that fired are %v, want create, write and delete", fired)
	}
}

func TestAnOpenSnapshotKeepsItsLedgersWhenItIsReplaced(t *testing.T) {
	s, held, _ := storeWithOne(t)
	_, body, err := s.Open(id)
	must(t, err)
	must(t, take(s, 2))
	manifest, _, err := ReadBody(body)
	must(t, err)
	if manifest.Buckets[0] != 1 || held[1] != 1 {
		t.Errorf("read the manifest of %d, with holds %v", manifest.Buckets, held)
	}
	must(t, errors.Join(body.Close(), body.Close()))
	if held[1] != 0 {
		t.Errorf("the holds are %v", held)
	}
}

func TestADamagedOrNewerSnapshotIsNotParsed(t *testing.T) {
	s, _, sound := storeWithOne(t)
	receive := func(content []byte) error {
		_, err := s.Receive(bytes.NewReader(content), int64(len(content)))
		return err
	}
	for _, at := range []int{0, 11, 15, 18, 40, len(sound) / 2, len(sound) - 9, len(sound) - 1} {
		flipped := slices.Clone(sound)
		flipped[at] ^= 2
		for _, err := range []error{receive(flipped), receive(sound[:at])} {
			if err == nil || errors.Is(err, format.ErrNewer) {
				t.Errorf("damage at byte %d gave %v", at, err)
			}
		}
	}
	newer := slices.Clone(sound[:len(sound)-sumBytes])
	newer[prefixBytes-1]++
	if err := receive(binary.BigEndian.AppendUint64(newer, xxh3.Hash(newer))); !errors.Is(err, format.ErrNewer) {
		t.Errorf("a newer format gave %v", err)
	}
	if _, err := s.Receive(bytes.NewReader(sound[:100]), int64(len(sound))); !errors.Is(err, io.EOF) {
		t.Errorf("a transfer that was cut off gave %v", err)
	}
}
