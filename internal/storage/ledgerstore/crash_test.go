package ledgerstore_test

import (
	"slices"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"

	"github.com/morrow/morrow/internal/core/record"
	"github.com/morrow/morrow/internal/storage/ledgerstore"
	"github.com/morrow/morrow/internal/storage/ledgerstore/storagetest"
	ledgerv1 "github.com/morrow/morrow/proto/morrow/ledger/v1"
)

// history is two seals and their merge, each of several writes. A snapshot
// follows each, so the log no longer has what an earlier file holds.
type history struct {
	log []record.Plan

	mu       sync.Mutex
	manifest *ledgerv1.Manifest // of the last snapshot
	included int                // how much of the log that has
}

func newHistory() *history {
	a, b := sealPlan(1, 24, 12<<10), sealPlan(2, 24, 12<<10)
	return &history{log: []record.Plan{a, b, mergePlan(3, a, b)}}
}

func (h *history) play(n *node) {
	var retained *ledgerstore.Pin
	for i, registry := range [][]uint64{{1}, {1, 2}, {3}, {3}} {
		if i < len(h.log) {
			n.apply(h.log[i])
		}
		m, pin := n.snapshot(registry...)
		h.mu.Lock()
		h.manifest, h.included = m, min(i+1, len(h.log))
		h.mu.Unlock()
		if retained != nil {
			retained.Release()
		}
		retained = pin
		settle()
	}
}

var changes = []storagetest.Step{
	storagetest.Create, storagetest.Write, storagetest.SyncFile, storagetest.Rename, storagetest.SyncFolder, storagetest.Delete,
}

// expectAllSteps wants, for each of the three ledgers, a create, three writes, a
// sync, a rename and the folder's sync; and the two deletes.
func expectAllSteps(t *testing.T, fired []storagetest.Step) {
	t.Helper()
	got := make([]int, len(changes))
	for _, step := range fired {
		got[slices.Index(changes, step)]++
	}
	if want := []int{3, 9, 3, 3, 3, 2}; !slices.Equal(got, want) {
		t.Errorf("faults fired %v times at %v, want %v", got, changes, want)
	}
}

func TestAFailureAtAnyStepLosesNothingAndLeavesNoStrayFile(t *testing.T) {
	var fired []storagetest.Step
	for at := 0; len(fired) == at; at++ {
		synctest.Test(t, func(t *testing.T) {
			n, h, steps := fresh(t, ledgerstore.Config{}), newHistory(), 0
			n.disk.Before(func(step storagetest.Step, _ string) error {
				h.mu.Lock()
				defer h.mu.Unlock()
				if slices.Contains(changes, step) {
					if steps++; steps == at+1 {
						fired = append(fired, step)
						return syscall.EIO
					}
				}
				return nil
			})
			h.play(n)
			n.expectFiles(3)
			n.expectHolds(h.log[2])
			n.expectDamaged()
		})
	}
	expectAllSteps(t, fired)
}

func TestACrashAtAnyStepLosesNothingAndLeavesNoStrayFile(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		type crash struct {
			disk     *storagetest.Memory
			manifest *ledgerv1.Manifest
			included int
		}
		var (
			crashes []crash
			fired   []storagetest.Step
		)
		first, h := fresh(t, ledgerstore.Config{}), newHistory()
		crashNow := func() {
			for _, loss := range []storagetest.Loss{{}, {Names: true}, {Content: true}, {Names: true, Content: true}} {
				crashes = append(crashes, crash{first.disk.AfterCrash(loss), h.manifest, h.included})
			}
		}
		first.disk.Before(func(step storagetest.Step, _ string) error {
			h.mu.Lock()
			defer h.mu.Unlock()
			if slices.Contains(changes, step) {
				fired = append(fired, step)
				crashNow()
			}
			return nil
		})
		h.play(first)
		crashNow()
		expectAllSteps(t, fired)

		for _, c := range crashes {
			n := start(t, c.disk, ledgerstore.Config{})
			pin := n.Retain(c.manifest)
			check(t, n.Restore(c.manifest))
			n.expectDamaged()
			n.apply(h.log[c.included:]...)
			n.Sweep()
			pin.Release()
			n.expectFiles(3)
			n.expectHolds(h.log[2])
			check(t, n.Close())
		}
	})
}

func TestAnAdoptedFileIsDurableEvenIfItsRenameWasNot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		first := fresh(t, ledgerstore.Config{})
		first.disk.Before(failing(storagetest.SyncFolder))
		first.apply(small(1))
		first.expectFiles(1)
		check(t, first.Close())

		first.disk.Before(nil)
		second := start(t, first.disk, ledgerstore.Config{})
		second.apply(small(1))
		m, _ := second.snapshot(1)

		third := start(t, second.disk.AfterCrash(storagetest.Loss{Names: true, Content: true}), ledgerstore.Config{})
		check(t, third.Restore(m))
		third.expectHolds(small(1))
	})
}
