package ledgerstore_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"iter"
	"log/slog"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/morrow/morrow/internal/core/record"
	"github.com/morrow/morrow/internal/storage/ledger"
	"github.com/morrow/morrow/internal/storage/ledgerstore"
	"github.com/morrow/morrow/internal/storage/ledgerstore/storagetest"
)

// pair gives a node and its peer the same buckets, built.
func pair(t *testing.T, config ledgerstore.Config, plans ...record.Plan) (n, peer *node) {
	peer = fresh(t, ledgerstore.Config{})
	if config.Fetch == nil {
		config.Fetch = fetchFrom(peer)
	}
	n = fresh(t, config)
	peer.apply(plans...)
	n.apply(plans...)
	settle()
	return n, peer
}

func TestAReadWaitsWhileADamagedLedgerIsFetched(t *testing.T) {
	harms := map[string]func(*node){
		"flipped":          func(n *node) { n.flip(1) },
		"emptied":          func(n *node) { n.disk.Overwrite("1.ledger", nil) },
		"deleted":          func(n *node) { check(n.t, n.disk.Delete("1.ledger")) },
		"another bucket's": func(n *node) { n.disk.Overwrite("1.ledger", n.disk.Content("2.ledger")) },
	}
	for name, harm := range harms {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				n, peer := pair(t, ledgerstore.Config{}, small(1), small(2))
				harm(n)
				n.expectHolds(small(1))
				n.expectDamaged()
				n.expectFiles(1, 2)
				if !bytes.Equal(n.disk.Content("1.ledger"), peer.disk.Content("1.ledger")) {
					t.Error("the file is not good again")
				}
			})
		})
	}
}

func TestARepairPassesOverPeersThatStallOrSendDamage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var n, peer *node
		n, peer = pair(t, ledgerstore.Config{Fetch: func(context.Context, uint64) iter.Seq2[io.ReadCloser, error] {
			return func(yield func(io.ReadCloser, error) bool) {
				silent, _ := io.Pipe()
				copyOf := func(n *node) io.ReadCloser { return io.NopCloser(bytes.NewReader(n.disk.Content("1.ledger"))) }
				_ = yield(nil, syscall.ECONNREFUSED) && yield(silent, nil) && yield(copyOf(n), nil) && yield(copyOf(peer), nil)
			}
		}}, small(1))
		n.flip(1)
		n.expectHolds(small(1))
		n.expectFiles(1)
	})
}

func TestAFileThatIsMissingAtRestoreIsFetched(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, peer := pair(t, ledgerstore.Config{}, small(1))
		m, _ := peer.snapshot(1)
		n := fresh(t, ledgerstore.Config{Fetch: fetchFrom(peer)})
		check(t, n.Restore(m))
		n.expectFiles(1)
		n.expectHolds(small(1))
	})
}

func TestAMergesResultIsFetchedWhenPeersHaveDroppedItsDamagedInput(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n, peer := pair(t, ledgerstore.Config{}, small(1), small(2), small(3))
		inner := mergePlan(4, small(1), small(2))
		outer := mergePlan(5, inner, small(3))
		peer.apply(inner, outer)
		peer.expectFiles(5)
		n.flip(1)
		n.disk.Before(failing(storagetest.Create))
		n.apply(inner, outer)
		time.AfterFunc(time.Second, func() { n.disk.Before(nil) })
		n.expectHolds(outer)
		n.expectFiles(5)
		n.expectDamaged()
	})
}

func TestAMergeGoesOnOnceItsInputIsRepaired(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n, _ := pair(t, ledgerstore.Config{}, small(1), small(2))
		n.flip(2)
		merged := mergePlan(3, small(1), small(2))
		n.apply(merged)
		n.expectFiles(3)
		n.expectHolds(merged)
	})
}

func TestTheScrubRepairsWhatNoOneReads(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n, peer := pair(t, ledgerstore.Config{}, small(1))
		n.flip(1)
		time.Sleep(2 * time.Minute)
		if !bytes.Equal(n.disk.Content("1.ledger"), peer.disk.Content("1.ledger")) {
			t.Error("the file is still damaged")
		}
	})
}

func TestWithNoGoodCopyTheStoreKeepsSayingSoAndTrying(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log bytes.Buffer
		n, peer := pair(t, ledgerstore.Config{
			Logger:   slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelError})),
			Describe: func(uint64) string { return "40 messages of orders" },
		}, small(1), small(2))
		good := peer.disk.Content("1.ledger")
		n.flip(1)
		peer.flip(1)
		if err := compare(t.Context(), n.acquire(1), small(1)); !errors.Is(err, ledgerstore.ErrDamaged) {
			t.Fatalf("reading gave %v", err)
		}
		n.expectDamaged(1)
		peer.expectDamaged(1)
		n.expectHolds(small(2))

		peer.disk.Overwrite("1.ledger", good)
		n.expectHolds(small(1))
		n.expectDamaged()
		check(t, n.Close())
		if alarms := strings.Count(log.String(), "40 messages of orders"); alarms < 3 || alarms > 10 {
			t.Errorf("%d alarms in a minute:\n%s", alarms, &log)
		}
	})
}

func TestAPassingReadErrorNeedsNoPeer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := fresh(t, ledgerstore.Config{})
		n.apply(small(1))
		settle()
		var fired atomic.Bool
		n.disk.Before(func(storagetest.Step, string) error {
			if !fired.Swap(true) {
				return syscall.EMFILE
			}
			return nil
		})
		if n.expectHolds(small(1)); !fired.Load() {
			t.Error("the fault did not fire")
		}
	})
}

func TestALedgerOfANewerFormatStopsTheNodeAndIsLeftAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n, _ := pair(t, ledgerstore.Config{}, small(1))
		newer := binary.LittleEndian.AppendUint32([]byte("MORROWLG"), ledger.Version+1)
		newer = binary.LittleEndian.AppendUint32(newer, crc32.Checksum(newer, crc32.MakeTable(crc32.Castagnoli)))
		n.disk.Overwrite("1.ledger", newer)
		for _, err := range []error{compare(t.Context(), n.acquire(1), small(1)), <-n.Failed()} {
			if !errors.Is(err, ledger.ErrNewer) {
				t.Errorf("got %v", err)
			}
		}
		if settle(); !bytes.Equal(n.disk.Content("1.ledger"), newer) {
			t.Error("the file was replaced")
		}
	})
}
