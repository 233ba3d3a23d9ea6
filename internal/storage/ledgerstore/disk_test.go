package ledgerstore_test

import (
	"context"
	"os"
	"path/filepath"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/morrow/morrow/internal/core/record"
	"github.com/morrow/morrow/internal/storage/ledgerstore"
)

func TestAFileCutOffUnderItsMappingIsRepaired(t *testing.T) {
	plan, dir := sealPlan(1, 3000, 10), filepath.Join(t.TempDir(), "ledgers")
	peer := fresh(t, ledgerstore.Config{})
	n := start(t, nil, ledgerstore.Config{Storage: ledgerstore.Dir(dir), Fetch: fetchFrom(peer)})
	for _, n := range []*node{peer, n} {
		n.apply(plan)
		<-n.acquire(1).Built()
		n.expectHolds(plan)
	}
	check(t, os.Truncate(filepath.Join(dir, "1.ledger"), 100))

	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	var got record.Position
	want := plan.Records[5]
	check(t, n.acquire(1).FindKeys(ctx, []uint64{record.HashKey(want.Body.Key())}, func(_ int, at record.Position) { got = at }))
	if got != want.Position {
		t.Errorf("found %v, want %v", got, want.Position)
	}
}

func TestReadersSeeTheSameWhileLedgersAreBuiltMergedAndDeleted(t *testing.T) {
	n := start(t, nil, ledgerstore.Config{Storage: ledgerstore.Dir(t.TempDir()), OpenFiles: 2, Memory: ledgerstore.NewMemory(64<<10, 0)})
	var readers errgroup.Group
	read := func(plan record.Plan) {
		h := n.acquire(plan.Bucket)
		readers.Go(func() error {
			defer h.Release()
			if err := compare(t.Context(), h, plan); err != nil {
				return err
			}
			<-h.Built()
			return compare(t.Context(), h, plan)
		})
	}
	last := small(1)
	n.apply(last)
	for bucket := uint64(2); bucket < 14; bucket += 2 {
		sealed := sealPlan(bucket, 1700, 10)
		n.apply(sealed)
		read(sealed)
		last = mergePlan(bucket+1, last, sealed)
		n.apply(last)
		read(last)
	}
	check(t, readers.Wait())
	n.expectDamaged()
}
