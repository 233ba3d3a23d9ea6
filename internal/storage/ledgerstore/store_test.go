package ledgerstore_test

import (
	"context"
	"errors"
	"io"
	"maps"
	"slices"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/morrow/morrow/internal/core/format"
	"github.com/morrow/morrow/internal/core/record"
	"github.com/morrow/morrow/internal/storage/ledger"
	"github.com/morrow/morrow/internal/storage/ledgerstore"
	"github.com/morrow/morrow/internal/storage/ledgerstore/storagetest"
	ledgerv1 "github.com/morrow/morrow/proto/morrow/ledger/v1"
)

func TestInputsStandInThroughAChainOfUnbuiltLedgers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := fresh(t, ledgerstore.Config{})
		a, b, c := small(1), small(2), small(4)
		inner := mergePlan(3, a, b)
		outer := mergePlan(5, inner, c)
		resume := n.stall(2)
		n.apply(a, b)
		n.expectHolds(a, b)
		n.apply(inner, c, outer)
		settle()
		h := n.acquire(5)
		defer h.Release()
		if _, _, built := h.Stat(); built {
			t.Fatal("built before its inputs")
		}
		n.expectHolds(outer)

		resume()
		<-h.Built()
		n.expectFiles(5)
		n.expectHolds(outer)
		if segments, size, built := h.Stat(); !built || segments == 0 || size != int64(len(n.disk.Content("5.ledger"))) {
			t.Errorf("Stat gave %d, %d, %v", segments, size, built)
		}
	})
}

func TestASealDoesNotQueueBehindAMerge(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := fresh(t, ledgerstore.Config{})
		n.stall(2)
		n.apply(small(1), mergePlan(2, small(1)))
		settle()
		n.apply(small(3))
		settle()
		if n.disk.Content("3.ledger") == nil {
			t.Error("the seal is not on disk")
		}
	})
}

func TestADroppedFileStaysForAsLongAsItIsNeeded(t *testing.T) {
	holders := map[string]func(*node) (release func()){
		"handle": func(n *node) func() { return n.acquire(1).Release },
		"pin":    func(n *node) func() { return n.Pin([]uint64{1}).Release },
		"retained snapshot": func(n *node) func() {
			m, pin := n.snapshot(1)
			defer pin.Release()
			return n.Retain(m).Release
		},
		"transfer": func(n *node) func() {
			body, _, err := n.Send(1)
			check(n.t, err)
			return func() { check(n.t, body.Close()) }
		},
		"merge": func(n *node) func() {
			n.disk.Before(failing(storagetest.Create))
			n.apply(mergePlan(2, small(1)))
			return func() { n.Drop(2) }
		},
	}
	for name, hold := range holders {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				n := fresh(t, ledgerstore.Config{})
				n.apply(small(1))
				settle()
				n.expectHolds(small(1))
				another, release := n.acquire(1), hold(n)
				n.Drop(1)
				if _, ok := n.Acquire(1); ok {
					t.Error("acquired a dropped bucket")
				}
				another.Release()
				another.Release()
				n.expectFiles(1)
				if got := n.Reclaimable(&ledgerv1.Manifest{Files: []*ledgerv1.File{{Bucket: 1}}}); (got > 0) != (name == "pin" || name == "retained snapshot") {
					t.Errorf("%d bytes are reclaimable", got)
				}
				release()
				n.expectFiles()
				if n.disk.OpenFiles() != 0 || n.CachedBytes() != 0 {
					t.Errorf("%d files are open and %d bytes cached", n.disk.OpenFiles(), n.CachedBytes())
				}
			})
		})
	}
}

func failing(step storagetest.Step) func(storagetest.Step, string) error {
	return func(s storagetest.Step, _ string) error {
		if s == step {
			return syscall.ENOSPC
		}
		return nil
	}
}

func TestBuildsThatNothingNeedsAreAbandoned(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := fresh(t, ledgerstore.Config{
			Memory:  ledgerstore.NewMemory(0, 1),
			Observe: func(_ string, op ledgerstore.Op, _ time.Duration, _ error) { t.Errorf("observed a %v", op) },
		})
		resume := n.stall(1)
		n.apply(small(1), small(2), mergePlan(3, small(1), small(2)))
		settle()
		n.Drop(3)
		if n.Backlogged() {
			t.Error("abandoned seals still count")
		}
		resume()
		n.expectFiles()
	})
}

func TestStoresShareTheBoundOnUnwrittenBucketsUntilOneCloses(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		config := ledgerstore.Config{Memory: ledgerstore.NewMemory(0, 1)}
		slow, other := fresh(t, config), fresh(t, config)
		resume := slow.stall(1)
		slow.apply(small(1), small(2))
		settle()
		if !other.Backlogged() {
			t.Error("another store's buckets do not count")
		}
		go func() { check(t, slow.Close()) }()
		synctest.Wait()
		resume()
		if settle(); other.Backlogged() {
			t.Error("a closed store's buckets still count")
		}
	})
}

func TestAFullDiskPushesBackAndLosesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var mu sync.Mutex
		seen := map[string]bool{}
		n := fresh(t, ledgerstore.Config{Memory: ledgerstore.NewMemory(0, 1000), Observe: func(_ string, op ledgerstore.Op, _ time.Duration, err error) {
			mu.Lock()
			defer mu.Unlock()
			seen[op.String()+map[bool]string{true: " failed"}[err != nil]] = true
		}})
		n.disk.Before(failing(storagetest.Write))
		merged := mergePlan(2, small(1))
		n.apply(small(1), merged)
		n.expectFiles()
		n.expectHolds(merged)
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		pin := n.Pin([]uint64{2})
		_, listing := pin.Manifest(ctx, format.Latest)
		pin.Release()
		if err := n.WaitForRoom(ctx); !n.Backlogged() || !errors.Is(err, context.DeadlineExceeded) || !errors.Is(listing, context.DeadlineExceeded) {
			t.Fatalf("waiting for room gave %v, and for a manifest %v", err, listing)
		}

		n.disk.Before(nil)
		check(t, n.WaitForRoom(t.Context()))
		n.expectFiles(2)
		n.expectHolds(merged)
		if got := slices.Sorted(maps.Keys(seen)); !slices.Equal(got, []string{"create", "create failed", "delete", "merge"}) {
			t.Errorf("observed %v", got)
		}
	})
}

func TestARestartReadsNothingAndKeepsFilesUntilTheSweep(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		before := fresh(t, ledgerstore.Config{})
		before.apply(small(1), small(2), small(3))
		m, _ := before.snapshot(1)
		settle()

		n := start(t, before.disk.AfterCrash(storagetest.Loss{}), ledgerstore.Config{})
		n.disk.Before(func(step storagetest.Step, name string) error {
			if step != storagetest.Delete {
				t.Errorf("%s %s", step, name)
			}
			return nil
		})
		check(t, n.Restore(m))
		n.expectFiles(1, 2, 3)
		n.apply(small(2))
		n.Sweep()
		n.expectFiles(1, 2)
		n.disk.Before(nil)
		n.expectHolds(small(1), small(2))
	})
}

func TestAFollowerCatchesUpFromASnapshotWithAnUnbuiltMerge(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		leader, follower := fresh(t, ledgerstore.Config{}), fresh(t, ledgerstore.Config{})
		merged := mergePlan(4, small(2), small(3))
		follower.apply(small(1), small(2))
		resume := leader.stall(4)
		leader.apply(small(2), small(3), merged, small(5))
		m, _ := leader.snapshot(4, 5)
		resume()
		leader.expectFiles(2, 3, 4, 5)

		pin := follower.Retain(m)
		missing := follower.Missing(m)
		if !slices.Equal(missing, []uint64{3, 5}) {
			t.Fatalf("missing %v", missing)
		}
		for _, bucket := range missing {
			body, size, err := leader.Send(bucket)
			check(t, err)
			if err := follower.Receive(t.Context(), bucket, io.LimitReader(body, size-1)); !errors.Is(err, ledgerstore.ErrDamaged) {
				t.Fatalf("a cut-off file gave %v", err)
			}
			check(t, body.Close())
			body, _, err = leader.Send(bucket)
			check(t, errors.Join(err, follower.Receive(t.Context(), bucket, body), body.Close()))
		}
		check(t, follower.Restore(m))
		pin.Release()
		follower.expectHolds(merged, small(5))
		follower.expectFiles(4, 5)
		if !slices.Equal(follower.disk.Content("4.ledger"), leader.disk.Content("4.ledger")) {
			t.Error("the replicas built different bytes")
		}
	})
}

func TestABadManifestChangesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := fresh(t, ledgerstore.Config{})
		n.stall(2)
		n.apply(small(1), mergePlan(2, small(1)), small(3))
		m, _ := n.snapshot(2)
		m.Merges[0].Keep[9] ^= 0x40
		if err := n.Restore(m); err == nil {
			t.Error("a damaged recipe was accepted")
		}
		m.Version++
		if err := n.Restore(m); !errors.Is(err, ledger.ErrNewer) {
			t.Errorf("a newer version gave %v", err)
		}
		n.expectHolds(small(3))
	})
}

func TestOpenFilesAndTheCacheStayWithinTheirBounds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := fresh(t, ledgerstore.Config{OpenFiles: 3, Memory: ledgerstore.NewMemory(8000, 0)})
		var plans []record.Plan
		for bucket := range uint64(20) {
			plans = append(plans, small(bucket))
		}
		n.apply(plans...)
		settle()
		n.expectHolds(plans...)
		if n.disk.OpenFiles() > 3 || n.CachedBytes() > 8000 {
			t.Errorf("%d files are open and %d bytes cached", n.disk.OpenFiles(), n.CachedBytes())
		}
		merged := mergePlan(20, plans...)
		n.apply(merged)
		n.expectFiles(20)
		n.expectHolds(merged)
		if check(t, n.Close()); n.disk.OpenFiles() > 0 {
			t.Errorf("%d files are open after Close", n.disk.OpenFiles())
		}
	})
}
