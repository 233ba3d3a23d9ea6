package integration

import (
	"cmp"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/morrow/morrow/integration/rig/testcluster"
)

func TestPushLosesNothingWhenItsLeaderDiesOrStops(t *testing.T) {
	t.Parallel()
	const count, concurrency, answered = 1500, 16, 400
	c := testcluster.New(t, testcluster.Options{Nodes: 3, Flags: []string{allowLoopback}})
	q := newTopic(t, c.Follower().GRPC())
	// The receiver takes so many requests, and leaves the others open. So each leader goes in the middle of its work.
	var left atomic.Int64
	var taken sync.Map
	r := newReceiver(q, func(p pushed, _ http.Header) int {
		if left.Add(-1) < 0 {
			<-p.gone
		} else {
			taken.Store(p.body, true)
		}
		return http.StatusOK
	})
	awaitStall := func() {
		q.eventually(func() error { return waitingFor(left.Load() <= -concurrency, "every request to be left open") })
	}
	left.Store(answered)
	q.configure(bucketsOf(200, 50)).pushTo(r, `,"maxConcurrency":16,"timeout":"600s","secrets":["`+oldSecret+`"]`, `,"lease":"1s"`)
	names := numbered("m", count)
	q.schedule(dueNow(names...)...)

	awaitStall()
	killed := c.Leader()
	killed.Kill()
	left.Store(answered)
	c.Start(killed)
	awaitStall()

	stopped := c.Leader()
	left.Store(1 << 30)
	c.Stop(stopped)
	q.Client = c.Leader().GRPC()
	q.awaitSettled()

	ids := map[string]string{}
	for _, p := range r.all() {
		if id, seen := ids[p.body]; seen {
			same(q, "the id of a repeat", p.Get("webhook-id"), id)
		}
		ids[p.body] = p.Get("webhook-id")
		sameList(q, "signers", signers(q, p), []string{oldSecret})
	}
	sameList(q, "lost messages", slices.DeleteFunc(names, func(name string) bool {
		_, ok := taken.Load(name)
		return ok
	}), nil)
	same(q, "dead letters", q.describe().Subscriptions[0].DeadLetters, 0)
}

func TestPushUsesNoAttemptAtAStopAndGoesOnFromABackup(t *testing.T) {
	t.Parallel()
	c := testcluster.New(t, testcluster.Options{Flags: []string{allowLoopback}})
	n := c.Leader()
	q, open := newTopic(t, n.GRPC()), make(chan struct{})
	r := newReceiver(q, heldUntil(open))
	q.pushTo(r, `,"timeout":"600s","secrets":["`+oldSecret+`"]`, `,"maxAttempts":1`).schedule(dueNow("a")...)
	r.await(1)
	c.Stop(n)
	c.Start(n)
	r.await(2)
	close(open)
	q.eventually(func() error { // GetTopic is refused while a partition has no leader
		described, err := try(q, q.GetTopic, "")
		return cmp.Or(err, waitingFor(described.GetHeld() == 0, "nothing to be held"))
	})

	q.subscribe(`"paused":true`).schedule(dueNow("b")...)
	backup, err := n.Backup(t.Context())
	file := filepath.Join(t.TempDir(), "backup")
	same(q, "the backup's error", err, nil)
	same(q, "the file's error", os.WriteFile(file, backup, 0o600), nil)
	c.Wipe(n)
	same(q, "the restore's error", n.Offline(t.Context(), "restore", file), nil)
	c.Start(n)
	q.subscribe(`"paused":false`).awaitSettled()
	sameList(q, "attempts", r.attempts(), []string{"a#1", "a#1", "b#1"})
	sameList(q, "signers", signers(q, r.all()[2]), []string{oldSecret})
}

func TestEachPartitionIsPushedByItsLeaderAndThenByTheNext(t *testing.T) {
	t.Parallel()
	const count, concurrency = 300, 6
	c := testcluster.New(t, testcluster.Options{Nodes: 3, Groups: 3, Flags: []string{allowLoopback}})
	survivor := c.Follower()
	q, open := newTopic(t, survivor.GRPC()), make(chan struct{})
	r := newReceiver(q, heldUntil(open))
	q.configure(`"partitions":3`).pushTo(r, `,"maxConcurrency":6,"timeout":"600s"`, `,"lease":"1s"`)
	names := numbered("m", count)
	q.schedule(dueNow(names...)...)
	r.await(concurrency)
	same(q, "open requests", q.describe().Subscriptions[0].PushStatus.OpenRequests, concurrency)

	c.Others(survivor)[0].Kill()
	close(open)
	q.eventually(func() error { // GetTopic is refused while a partition has no leader
		described, err := try(q, q.GetTopic, "")
		return cmp.Or(err, waitingFor(described.GetHeld() == 0, "nothing to be held"))
	})
	bodies := map[string]string{} // by webhook-id
	for _, p := range r.all() {
		bodies[p.Get("webhook-id")] = p.body
	}
	sameList(q, "messages", slices.Sorted(maps.Values(bodies)), slices.Sorted(slices.Values(names)))
}
