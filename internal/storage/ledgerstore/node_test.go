package ledgerstore_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"iter"
	"math"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/morrow/morrow/internal/core/format"
	"github.com/morrow/morrow/internal/core/record"
	"github.com/morrow/morrow/internal/storage/ledger"
	"github.com/morrow/morrow/internal/storage/ledgerstore"
	"github.com/morrow/morrow/internal/storage/ledgerstore/storagetest"
	ledgerv1 "github.com/morrow/morrow/proto/morrow/ledger/v1"
)

// Most tests run in a synctest bubble, where time passes only while all wait.

var cut = record.Cut{TimeStep: 100, MaxRecords: 50}

// sealPlan has slots that no other bucket has, and due times that all share.
func sealPlan(bucket uint64, n, payload int) record.Plan {
	plan := record.Plan{Bucket: bucket, Cut: cut}
	for i := range n {
		slot := bucket*100_000 + uint64(i)
		c := record.Content{Key: fmt.Sprint(slot), Payload: bytes.Repeat([]byte{byte(i)}, payload)}
		plan.Records = append(plan.Records, record.Record{
			Position: record.Position{Due: int64(slot * 7919 % 1000), Slot: slot},
			Origin:   slot, ID: record.ID{Ledger: bucket, Entry: uint32(i)}, Body: c.Append(nil),
		})
	}
	return plan
}

func small(bucket uint64) record.Plan { return sealPlan(bucket, 40, 20) }

// mergePlan keeps three in four. Its Records say what it should hold.
func mergePlan(bucket uint64, inputs ...record.Plan) record.Plan {
	plan := record.Plan{Bucket: bucket, Cut: cut, Keep: roaring64.New()}
	for _, in := range inputs {
		plan.Inputs = append(plan.Inputs, in.Bucket)
		for i, r := range in.Records {
			if i%4 != 0 {
				plan.Keep.Add(r.Slot)
				plan.Records = append(plan.Records, r)
			}
		}
	}
	return plan
}

type node struct {
	*ledgerstore.Store
	t    *testing.T
	disk *storagetest.Memory
}

// start opens a store on disk, unless the config names other storage.
func start(t *testing.T, disk *storagetest.Memory, config ledgerstore.Config) *node {
	t.Helper()
	if config.Storage == nil {
		config.Storage = disk
	}
	s, err := ledgerstore.Open(config)
	check(t, err)
	t.Cleanup(func() { check(t, s.Close()) })
	return &node{s, t, disk}
}

func fresh(t *testing.T, config ledgerstore.Config) *node {
	n := start(t, storagetest.New(), config)
	n.Sweep()
	return n
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// settle lets the background work finish, retries included, but not the scrub begin.
func settle() {
	time.Sleep(6 * time.Second)
	synctest.Wait()
}

// apply does what the log's entries would.
func (n *node) apply(plans ...record.Plan) {
	for _, plan := range plans {
		if plan.Inputs != nil {
			plan.Records = nil
		}
		n.Build(plan)
		for _, in := range plan.Inputs {
			n.Drop(in)
		}
	}
}

func (n *node) acquire(bucket uint64) *ledgerstore.Handle {
	n.t.Helper()
	h, ok := n.Acquire(bucket)
	if !ok {
		n.t.Fatalf("bucket %d is not in the registry", bucket)
	}
	return h
}

func (n *node) snapshot(buckets ...uint64) (*ledgerv1.Manifest, *ledgerstore.Pin) {
	n.t.Helper()
	pin := n.Pin(buckets)
	m, err := pin.Manifest(n.t.Context(), format.Latest)
	check(n.t, err)
	return m, pin
}

func (n *node) expectFiles(buckets ...uint64) {
	n.t.Helper()
	settle()
	var want []string
	for _, bucket := range buckets {
		want = append(want, ledgerstore.FileName(bucket))
	}
	if got := n.disk.Names(); !slices.Equal(got, want) {
		n.t.Fatalf("the files are %v, want %v", got, want)
	}
}

func (n *node) expectDamaged(buckets ...uint64) {
	n.t.Helper()
	if got := n.Damaged(); !slices.Equal(got, buckets) {
		n.t.Fatalf("damaged: %v, want %v", got, buckets)
	}
}

func (n *node) expectHolds(plans ...record.Plan) {
	n.t.Helper()
	for _, plan := range plans {
		h := n.acquire(plan.Bucket)
		err := compare(n.t.Context(), h, plan)
		h.Release()
		check(n.t, err)
	}
}

// compare asks h about the plan's records in every way.
func compare(ctx context.Context, h *ledgerstore.Handle, plan record.Plan) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	var got, want []byte
	for q := (ledger.Query{Until: math.MaxInt64, MaxBytes: 64 << 10}); q.From != record.End; {
		piece, next, err := h.Read(ctx, q)
		if err != nil {
			return err
		}
		got, q.From = append(got, piece...), next
	}
	records := slices.SortedFunc(slices.Values(plan.Records), func(a, b record.Record) int { return a.Compare(b.Position) })
	for _, r := range records {
		want = r.Append(want)
	}
	last := records[len(records)-1]
	var found []record.Position
	note := func(_ int, at record.Position) { found = append(found, at) }
	if err := h.FindKeys(ctx, []uint64{1, record.HashKey(last.Body.Key())}, note); err != nil {
		return err
	}
	if err := h.FindIDs(ctx, []record.ID{last.ID, {Ledger: last.ID.Ledger, Entry: 1 << 30}}, note); err != nil {
		return err
	}
	spanned := 0
	if err := h.Use(ctx, func(v ledger.View) error {
		return v.Walk(record.Position{}, record.End, func(s *ledger.Segment) error {
			spanned += s.Records
			return nil
		})
	}); err != nil {
		return err
	}
	r, _, err := h.Get(ctx, last.Position)
	if err == nil && (!bytes.Equal(got, want) || !bytes.Equal(r.Body, last.Body) || spanned < len(records) ||
		!slices.Equal(found, []record.Position{last.Position, last.Position})) {
		err = fmt.Errorf("bucket %d does not hold what was planned", plan.Bucket)
	}
	return err
}

// stall holds up the writing of some buckets until resume is called.
func (n *node) stall(buckets ...uint64) (resume func()) {
	resumed := make(chan struct{})
	n.disk.Before(func(step storagetest.Step, name string) error {
		if step == storagetest.Write && slices.ContainsFunc(buckets, func(b uint64) bool { return strings.HasPrefix(name, fmt.Sprint(b, ".")) }) {
			<-resumed
		}
		return nil
	})
	resume = sync.OnceFunc(func() { close(resumed) })
	n.t.Cleanup(resume)
	return resume
}

// flip damages the bucket's first segment.
func (n *node) flip(bucket uint64) {
	b := n.disk.Content(ledgerstore.FileName(bucket))
	b[260] ^= 1
	n.disk.Overwrite(ledgerstore.FileName(bucket), b)
}

func fetchFrom(peers ...*node) func(context.Context, uint64) iter.Seq2[io.ReadCloser, error] {
	return func(_ context.Context, bucket uint64) iter.Seq2[io.ReadCloser, error] {
		return func(yield func(io.ReadCloser, error) bool) {
			for _, peer := range peers {
				if body, _, err := peer.Send(bucket); !yield(body, err) {
					return
				}
			}
		}
	}
}
