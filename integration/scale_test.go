package integration

import (
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/morrow/morrow/integration/rig/testcluster"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

// holdFirstLedger puts a pipe where a new node writes its first ledger. Nothing drains it,
// so the build of a ledger larger than a pipe's buffer stops in the middle of a write.
// release fails that write, and the node builds the ledger again under another name.
func holdFirstLedger(q *topic, n *testcluster.Node) (awaitHeld, release func()) {
	q.Helper()
	path := filepath.Join(n.Dir, "group-0", "ledgers", "1.1.tmp") // bucket 1, attempt 1
	if err := syscall.Mkfifo(path, 0o600); err != nil {
		q.Fatal(err)
	}
	pipe, err := syscall.Open(path, syscall.O_RDONLY|syscall.O_NONBLOCK|syscall.O_CLOEXEC, 0)
	if err != nil {
		q.Fatal(err)
	}
	release = sync.OnceFunc(func() { syscall.Close(pipe) })
	q.Cleanup(release)
	return func() {
		q.eventually(func() error {
			if read, _ := syscall.Read(pipe, make([]byte, 1)); read < 1 {
				return fmt.Errorf("nothing has been written to %s", path)
			}
			return nil
		})
	}, release
}

func (q *topic) awaitLedgers(n int) {
	q.Helper()
	q.await(fmt.Sprint(n, " built ledgers"), func(d *morrowv1.GetTopicResponse) bool {
		return len(d.Buckets) == n && !slices.ContainsFunc(d.Buckets, func(b *morrowv1.Bucket) bool { return b.SizeBytes == 0 })
	})
}

func TestASealThatHangsStallsNoScheduleNoDeliveryAndNoScrape(t *testing.T) {
	t.Parallel()
	node := testcluster.New(t, testcluster.Options{}).Leader()
	q := newTopic(t, node.GRPC()).configure(bucketsOf(2000, 100))
	awaitHeld, release := holdFirstLedger(q, node)
	// A call that waits for the build would otherwise hang the test.
	defer time.AfterFunc(testcluster.Patience, func() {
		t.Error("a call waits for the ledger's build")
		release()
	}).Stop()

	names := numbered("m", 2001) // the last one seals the others
	q.schedule(padded(1<<10, dueNow(names...)...)...)
	awaitHeld()

	q.schedule(dueNow("during")...)
	q.ack(q.receive(names[:1000]...)...)
	other := q.sibling("other")
	other.schedule(dueIn("soon", 20*time.Millisecond))
	other.ack(other.receive("soon")...)
	same(q, "held, by a scrape", scrapeOf(q, node).sum("morrow_messages_held"), 1002)
	q.receive(append(names[1000:], "during")...)
	same(q, "ledgers built meanwhile", len(node.Ledgers()), 0)

	release()
	q.awaitLedgers(1)
}

func TestABurstDueAtOneInstantIsLoadedBitByBit(t *testing.T) {
	t.Parallel()
	const (
		buckets, perBucket, size = 8, 3000, 1 << 10
		mostLoaded               = 8 << 20 / size // leastMemory's share, a third of the burst
	)
	c := testcluster.New(t, testcluster.Options{Nodes: 3, Flags: []string{leastMemory, "--election-timeout=3s"}})
	node := c.Leader()
	q := newTopic(t, node.GRPC()).configure(bucketsOf(perBucket, 100))
	other := q.sibling("other")
	term := scrapeOf(q, node).sum("morrow_raft_term")

	// Nothing is loaded for a topic without a subscription, so the first Poll meets all of it at once.
	names, instant := numbered("m", buckets*perBucket+1), time.Now()
	var burst []*morrowv1.NewMessage
	for _, name := range names {
		burst = append(burst, dueAt(name, instant))
	}
	q.schedule(padded(size, burst...)...)
	q.awaitLedgers(buckets)

	for batch := range slices.Chunk(names, 2000) {
		got := q.receive(batch...)
		if d := q.describe(); d.LoadedMessages-d.MutableMessages > mostLoaded {
			t.Fatalf("%d of %d messages are loaded, want at most %d", d.LoadedMessages, d.Held, mostLoaded)
		}
		other.schedule(dueNow("beside")...)
		other.ack(other.receive("beside")...)
		q.ack(got...)
	}
	q.awaitDrained()
	same(q, "the Raft term", scrapeOf(q, c.Leader()).sum("morrow_raft_term"), term)
}

// A scan shows as segments loaded for delivery or, since every read of a ledger allocates, as bytes allocated.
func TestCountingDoesNotScanTheBacklog(t *testing.T) {
	t.Parallel()
	const buckets, perBucket, size = 8, 2000, 1 << 10
	node := testcluster.New(t, testcluster.Options{Flags: []string{leastMemory}}).Leader()
	q := newTopic(t, node.GRPC()).configure(bucketsOf(perBucket, 100)).subscribe("")

	// cost is the least of several rounds, since the node's other work can only add to one.
	cost := func(held int) float64 {
		const allocated = "go_memstats_alloc_bytes_total"
		least, before := math.Inf(1), scrapeOf(q, node)
		for range 10 {
			same(q, "held", q.describe().Held, int64(held))
			do(q, q.ListTopics, "")
			after := scrapeOf(q, node)
			same(q, "held, by a scrape", after.sum("morrow_messages_held"), float64(held))
			same(q, "loaded messages", after.sum(pulsarMetric+"loaded"), 1)
			same(q, "loaded segments", after.sum(pulsarMetric+"bucket_op_count", `type="load"`), 0)
			least, before = min(least, after.sum(allocated)-before.sum(allocated)), after
		}
		same(q, "allocations are reported", least > 0, true)
		return least
	}

	backlog := slices.Repeat(padded(size, dueIn("", time.Hour)), buckets*perBucket)
	q.schedule(backlog[0])
	small := cost(1)
	q.schedule(backlog...)
	q.awaitLedgers(buckets)
	if large := cost(len(backlog) + 1); large-small > perBucket*size {
		t.Errorf("counting allocates %.0f bytes for one message and %.0f for %d, which is over a bucket's payloads more", small, large, len(backlog)+1)
	}
}
