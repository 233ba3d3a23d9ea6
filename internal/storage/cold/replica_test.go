package cold

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"math"
	"sync"
	"testing"
	"time"

	"github.com/morrow/morrow/internal/core/format"
	"github.com/morrow/morrow/internal/core/record"
	"github.com/morrow/morrow/internal/core/settings"
	"github.com/morrow/morrow/internal/core/state"
	"github.com/morrow/morrow/internal/storage/ledger"
	"github.com/morrow/morrow/internal/storage/ledgerstore"
	"github.com/morrow/morrow/internal/storage/ledgerstore/storagetest"
	"github.com/morrow/morrow/internal/storage/objectstore"
	logv1 "github.com/morrow/morrow/proto/morrow/log/v1"
)

const (
	orders   = "shop/eu/orders"
	day      = 24 * time.Hour
	messages = 6
)

var began = time.UnixMilli(1_800_000_000_000)

// replica is a state and its ledgers in memory, and the only member of its group.
type replica struct {
	*Tier
	t       *testing.T
	ledgers *ledgerstore.Store
	now     time.Time
	// around, if set, carries out each proposal.
	around func(apply func() error) error

	mu    sync.RWMutex
	state *state.State
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// newReplica has one bucket, whose message n is due on day 10+n.
func newReplica(t *testing.T, url, cluster string) *replica {
	objects, err := objectstore.Open(t.Context(), url)
	must(t, err)
	t.Cleanup(objects.Close)
	r := &replica{t: t, state: state.New(), now: began}
	r.Tier, err = New(Config{
		Replica: r, Objects: objects, Cluster: func() string { return cluster }, Dir: t.TempDir(),
		Now: func() time.Time { return r.now }, Logger: slog.New(slog.DiscardHandler),
	})
	must(t, err)
	r.ledgers, err = ledgerstore.Open(ledgerstore.Config{Storage: storagetest.New(), Resolve: r.Resolve})
	must(t, err)
	t.Cleanup(func() { must(t, r.ledgers.Close()) })

	r.do(&logv1.Command{Op: &logv1.Command_UpgradeFormat{UpgradeFormat: &logv1.UpgradeFormat{Format: uint32(format.V2)}}})
	c := &logv1.Schedule{Create: settings.DefaultTopic()}
	c.Create.OffloadBeyond = day.Milliseconds()
	for n := range messages {
		before := len(c.Bodies)
		c.Bodies = (&record.Content{Payload: payload(dueOf(n))}).Append(c.Bodies)
		c.BodySizes = append(c.BodySizes, uint32(len(c.Bodies)-before))
		c.WhenKinds, c.Whens = append(c.WhenKinds, logv1.WhenKind_WHEN_KIND_AT), append(c.Whens, dueOf(n))
	}
	r.do(&logv1.Command{Topic: orders, Op: &logv1.Command_Schedule{Schedule: c}})
	r.do(&logv1.Command{Topic: orders, Op: &logv1.Command_Seal{Seal: &logv1.Seal{}}})
	return r
}

func dueOf(n int) int64 { return began.Add(time.Duration(10+n) * day).UnixMilli() }

// payload is so long that two fit in a chunk, and a third does not.
func payload(due int64) []byte { return bytes.Repeat(fmt.Append(nil, due), 100<<10/13) }

func (r *replica) View(look func(*state.State)) {
	r.mu.RLock()
	defer r.mu.RUnlock()
	look(r.state)
}

func (r *replica) Ledgers() *ledgerstore.Store { return r.ledgers }
func (r *replica) Applied() uint64             { return 0 }
func (r *replica) FullDisk() (string, bool)    { return "", false }
func (r *replica) Passive() error              { return nil }
func (r *replica) LeastFree() int64            { return math.MaxInt64 }
func (r *replica) Settled(uint64) bool         { return true }
func (r *replica) CaughtUp() bool              { return true }
func (r *replica) DiskIsFull() bool            { return false }

func (r *replica) Propose(_ context.Context, command *logv1.Command) (state.Result, error) {
	if r.around != nil {
		return state.Result{}, r.around(func() error { return r.apply(command) })
	}
	return state.Result{}, r.apply(command)
}

func (r *replica) apply(command *logv1.Command) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	results, effects, err := r.state.Apply(&logv1.Entry{UnixNanos: r.now.UnixNano(), Limits: &logv1.Limits{SealBytes: 1 << 30}, Commands: []*logv1.Command{command}})
	must(r.t, err)
	for _, plan := range effects.Builds {
		r.ledgers.Build(plan)
	}
	for _, bucket := range effects.Drops {
		r.ledgers.Drop(bucket)
	}
	return results[0].Err
}

func (r *replica) do(command *logv1.Command) {
	r.t.Helper()
	must(r.t, r.apply(command))
}

func (r *replica) bucket() *state.Bucket { return r.state.Topic(orders).Buckets[0] }

// lead returns a new leader, which knows only the state, once the bucket is built.
func (r *replica) lead() *leader {
	for _, id := range r.state.Buckets() {
		must(r.t, r.use(id, func(h *ledgerstore.Handle) error { <-h.Built(); return nil }))
	}
	return &leader{Tier: r.Tier, term: r, members: r}
}

// read is a bucket actor's. It requires each record to be whole.
func (r *replica) read(q ledger.Query) (records []record.Record, next record.Position, err error) {
	err = r.use(r.bucket().ID, func(h *ledgerstore.Handle) error {
		piece, end, err := h.Read(r.t.Context(), q)
		must(r.t, err)
		piece, next, err = r.Complete(r.t.Context(), q, piece, end)
		records, _ = record.DecodeAll(piece)
		return err
	})
	for _, each := range records {
		if !bytes.Equal(each.Body.Payload(), payload(each.Due)) {
			r.t.Fatalf("slot %d is not whole", each.Slot)
		}
	}
	return records, next, err
}

func (r *replica) requireAll() {
	r.t.Helper()
	count := 0
	for q := (ledger.Query{Until: record.End.Due, MaxBytes: 1 << 20}); q.From != record.End; {
		records, next, err := r.read(q)
		must(r.t, err)
		count, q.From = count+len(records), next
	}
	if count != messages {
		r.t.Fatalf("%d messages can be read", count)
	}
}
