package cold

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/morrow/morrow/integration/rig/teststore"
	"github.com/morrow/morrow/internal/core/record"
	"github.com/morrow/morrow/internal/storage/ledger"
	"github.com/morrow/morrow/internal/storage/objectstore"
	logv1 "github.com/morrow/morrow/proto/morrow/log/v1"
)

func newStore(t *testing.T) *teststore.Server {
	store := teststore.New(t)
	store.Setenv(t)
	return store
}

func countObjects(t *testing.T, store *teststore.Server, cluster string) int {
	keys, err := store.Keys(t.Context())
	must(t, err)
	return len(slices.DeleteFunc(keys, func(key string) bool { return !strings.HasPrefix(key, objectstore.Cluster(cluster)) }))
}

// crash lets so many requests and proposals take effect, and fails all later ones.
// The last that takes effect loses its answer if it is a proposal. For a request that makes no difference.
type crash struct{ left atomic.Int64 }

var errCrashed = errors.New("the leader has crashed")

func (c *crash) propose(apply func() error) error {
	left := c.left.Add(-1)
	if left < 0 {
		return errCrashed
	}
	if err := apply(); err != nil || left > 0 {
		return err
	}
	return errCrashed
}

func TestALeaderThatCrashesAtAnyStepDeletesNothingLiveAndLeavesNoOrphan(t *testing.T) {
	store := newStore(t)
	for _, deleteAtOnce := range []bool{false, true} {
		steps := int64(0)
		for crashed := true; crashed; steps++ {
			cluster := fmt.Sprint("crash-", steps, deleteAtOnce)
			crashed = liveThrough(t, store, newReplica(t, store.URL, cluster), steps, deleteAtOnce)
			if left := countObjects(t, store, cluster); left > 0 {
				t.Fatalf("a crash after %d steps has left %d objects", steps, left)
			}
		}
		if steps < 12 {
			t.Fatalf("an object's life has only %d steps", steps)
		}
	}
}

// liveThrough offloads a bucket and deletes its topic. After a crash the next leader goes on, unless the topic is deleted at once.
func liveThrough(t *testing.T, store *teststore.Server, r *replica, steps int64, deleteAtOnce bool) (crashed bool) {
	var c crash
	c.left.Store(steps)
	r.around = c.propose
	store.SetFault(teststore.Fault{Status: http.StatusForbidden, Only: func(*http.Request) bool { return c.left.Add(-1) < 0 }})
	hasCrashed := func() bool {
		if c.left.Load() > 0 {
			return false
		}
		c.left.Store(1 << 30)
		crashed = true
		return true
	}
	sweep := func() {
		r.now = r.now.Add(DefaultGrace)
		if err := r.lead().sweep(t.Context()); hasCrashed() {
			must(t, r.lead().sweep(t.Context()))
		} else {
			must(t, err)
		}
	}
	if r.lead().offload(t.Context()); !hasCrashed() || !deleteAtOnce {
		sweep()
		sweep()
		if r.lead().offload(t.Context()); !r.bucket().IsCold() {
			t.Fatalf("the bucket is not cold after %d steps", steps)
		}
		left := c.left.Swap(1 << 30)
		r.requireAll()
		c.left.Store(left)
	}
	r.do(&logv1.Command{Topic: orders, Op: &logv1.Command_DeleteTopic{DeleteTopic: &logv1.DeleteTopic{}}})
	sweep()
	sweep()
	if r.state.HasObjects() {
		t.Fatalf("a crash after %d steps has left %v", steps, r.state.Objects())
	}
	store.SetFault(teststore.Fault{})
	return crashed
}

func TestAnUnusedObjectStaysForItsGraceAndWhileItIsKeptOrHeld(t *testing.T) {
	store := newStore(t)
	r, neighbour := newReplica(t, store.URL, "a"), newReplica(t, store.URL, "ab")
	r.lead().offload(t.Context())
	neighbour.lead().offload(t.Context())
	r.do(&logv1.Command{Topic: orders, Op: &logv1.Command_Purge{Purge: &logv1.Purge{}}})
	expect := func(after time.Duration, objects int, when string) {
		t.Helper()
		r.now = r.now.Add(after)
		if must(t, r.lead().sweep(t.Context())); countObjects(t, store, "a") != objects {
			t.Fatalf("the store should have %d objects %s", objects, when)
		}
	}
	expect(time.Hour, 1, "at the tombstone")
	expect(DefaultGrace-time.Millisecond, 1, "within the grace")
	r.Keep(func(_ uint64, tombstone time.Time) bool { return tombstone.Equal(began.Add(time.Hour)) })
	expect(time.Hour, 1, "while it is kept")
	r.Keep(func(uint64, time.Time) bool { return false })
	release := r.Hold()
	expect(0, 1, "during a backup")
	release()
	expect(0, 0, "at last")
	neighbour.requireAll()
}

func TestABucketIsNotOffloadedWhileTheStoreGivesBackLessThanItGot(t *testing.T) {
	store := newStore(t)
	r := newReplica(t, store.URL, "a")
	store.SetFault(teststore.Fault{Cut: true, Only: func(r *http.Request) bool { return r.Method == http.MethodGet }})
	if r.lead().offload(t.Context()); r.bucket().IsCold() {
		t.Fatal("it was offloaded")
	}
	// What has the right name and size may be of another history.
	key := objectstore.Ledger("a", 0, r.bucket().ID)
	stored, err := store.Bucket.ReadAll(t.Context(), key)
	must(t, err)
	must(t, store.Bucket.WriteAll(t.Context(), key, make([]byte, len(stored)), nil))
	store.SetFault(teststore.Fault{})
	if r.lead().offload(t.Context()); !r.bucket().IsCold() {
		t.Fatal("it was not offloaded")
	}
	r.requireAll()
}

func TestAPieceEndsBeforeTheFirstRecordThatOnlyTheStoreHas(t *testing.T) {
	store := newStore(t)
	r := newReplica(t, store.URL, "a")
	r.lead().offload(t.Context())
	r.lead()
	r.now = time.UnixMilli(dueOf(0))
	(&prefetcher{Tier: r.Tier, node: r}).round(t.Context())
	store.SetFault(teststore.Fault{Status: http.StatusForbidden})

	q := ledger.Query{Until: record.End.Due, MaxBytes: 1 << 20}
	records, next, err := r.read(q)
	if len(records) != 2 || next.Due != dueOf(2) || err != nil || store.Counts().Faulted > 0 {
		t.Fatalf("got %d records up to %v, %v", len(records), next, err)
	}
	q.From = next
	if _, _, err := r.read(q); !errors.Is(err, ErrUnavailable) {
		t.Fatalf("the next piece gave %v", err)
	}
	q.Counts = func(slots []uint64) bool { return slices.Contains(slots, 5) }
	if records, next, err := r.read(q); len(records) > 0 || next.Slot != 5 || err != nil {
		t.Fatalf("past those that do not count, got %d records up to %v, %v", len(records), next, err)
	}
}
