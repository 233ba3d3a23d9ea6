package backlog

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/morrow/morrow/internal/core/record"
	"github.com/morrow/morrow/internal/core/settings"
	"github.com/morrow/morrow/internal/core/state"
	"github.com/morrow/morrow/internal/storage/cold"
	"github.com/morrow/morrow/internal/storage/ledgerstore"
	"github.com/morrow/morrow/internal/storage/ledgerstore/storagetest"
	logv1 "github.com/morrow/morrow/proto/morrow/log/v1"
)

const (
	orders = "shop/eu/orders"
	// Times are in milliseconds.
	now    = 1_800_000_000_000
	minute = 60_000
	hour   = 60 * minute
	day    = 24 * hour
)

// replica is a state and its ledgers in memory, and the leader of both. Buckets seal when a test says so.
type replica struct {
	*Reader
	t       *testing.T
	folder  *storagetest.Memory
	ledgers *ledgerstore.Store
	reads   atomic.Int64 // of files

	mu    sync.RWMutex
	state *state.State
}

// newReplica has a cache of so many bytes. One byte keeps nothing.
func newReplica(t *testing.T, cacheBytes int64) *replica {
	r := &replica{t: t, folder: storagetest.New(), state: state.New()}
	r.folder.Before(func(step storagetest.Step, _ string) error {
		if step == storagetest.Read {
			r.reads.Add(1)
		}
		return nil
	})
	var err error
	r.ledgers, err = ledgerstore.Open(ledgerstore.Config{Storage: r.folder, Memory: ledgerstore.NewMemory(cacheBytes, 0)})
	must(t, err)
	t.Cleanup(func() { must(t, r.ledgers.Close()) })
	r.Reader = NewReader(r)
	return r
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (r *replica) View(look func(*state.State)) {
	r.mu.RLock()
	defer r.mu.RUnlock()
	look(r.state)
}

func (r *replica) Ledgers() *ledgerstore.Store { return r.ledgers }

// Cold is never asked for, since no record is cold.
func (r *replica) Cold() *cold.Tier { return nil }

func (r *replica) Barrier(context.Context) error { return nil }

func (r *replica) Propose(_ context.Context, command *logv1.Command) (state.Result, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	results, effects, err := r.state.Apply(&logv1.Entry{UnixNanos: now * 1e6, Limits: &logv1.Limits{SealBytes: 1 << 30}, Commands: []*logv1.Command{command}})
	if err != nil {
		return state.Result{}, err
	}
	for _, plan := range effects.Builds {
		r.ledgers.Build(plan)
	}
	for _, bucket := range effects.Drops {
		r.ledgers.Drop(bucket)
	}
	return results[0], results[0].Err
}

func (r *replica) do(command *logv1.Command) {
	r.t.Helper()
	command.Topic = orders
	_, err := r.Propose(r.t.Context(), command)
	must(r.t, err)
}

func (r *replica) topic() *state.Topic { return r.state.Topic(orders) }

// schedule adds n messages, each with the due time and the payload's size that message gives.
func (r *replica) schedule(n int, message func(i int) (due int64, size int)) []record.Record {
	return r.scheduleContent(n, func(i int) (int64, record.Content) {
		due, size := message(i)
		return due, record.Content{Payload: make([]byte, size)}
	})
}

func (r *replica) scheduleContent(n int, message func(i int) (due int64, content record.Content)) (added []record.Record) {
	c := &logv1.Schedule{Create: settings.DefaultTopic()}
	c.Create.MinIndexCountPerBucket = 1 << 30
	for i := range n {
		due, content := message(i)
		before := len(c.Bodies)
		c.Bodies = content.Append(c.Bodies)
		c.BodySizes = append(c.BodySizes, uint32(len(c.Bodies)-before))
		c.WhenKinds, c.Whens = append(c.WhenKinds, logv1.WhenKind_WHEN_KIND_AT), append(c.Whens, due)
	}
	r.do(&logv1.Command{Op: &logv1.Command_Schedule{Schedule: c}})
	for each := range r.topic().Mutable.From(0) {
		added = append(added, *each)
	}
	return added[len(added)-n:]
}

// seal returns once the ledger is built.
func (r *replica) seal() {
	r.do(&logv1.Command{Op: &logv1.Command_Seal{Seal: &logv1.Seal{}}})
	r.awaitLedgers()
}

func (r *replica) awaitLedgers() {
	for _, b := range r.topic().Buckets {
		handle, _ := r.ledgers.Acquire(b.ID)
		<-handle.Built()
		handle.Release()
	}
}

func (r *replica) remove(records ...record.Record) {
	drop := &logv1.Drop{Incarnation: r.topic().Incarnation}
	for i := range records {
		drop.Found = append(drop.Found, state.FoundAt(0, &records[i]))
	}
	r.do(&logv1.Command{Op: &logv1.Command_Drop{Drop: drop}})
}
