package integration

import (
	"context"
	"fmt"
	"os"
	"slices"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/morrow/morrow/integration/rig/testcluster"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

const leastMemory = "--memory=32MiB" // 16 MiB for mutable buckets, and 8 for loaded segments

func awaitLedgerBytes(q *topic, n *testcluster.Node, what string, ok func(int64) bool) {
	q.Helper()
	q.eventually(func() error {
		var total int64
		for _, file := range ledgerFiles(n) {
			if info, err := os.Stat(file); err == nil { // it may have just been deleted
				total += info.Size()
			}
		}
		if !ok(total) {
			return fmt.Errorf("waiting for %s: the ledgers have %d bytes", what, total)
		}
		return nil
	})
}

func padded(size int, messages ...*morrowv1.NewMessage) []*morrowv1.NewMessage {
	payload := make([]byte, size)
	for _, m := range messages {
		m.Payload = payload
	}
	return messages
}

func TestDiskAndMemoryFollowWhatIsHeld(t *testing.T) {
	t.Parallel()
	node := testcluster.New(t, testcluster.Options{Flags: []string{leastMemory}}).Leader()
	t.Run("one long delay in a thousand pins no disk", func(t *testing.T) {
		q := newTopic(t, node.GRPC()).configure(bucketsOf(1000, 100))
		messages := padded(500, dueNow(numbered("m", 5001)...)...)
		for i := 0; i < len(messages); i += 1000 {
			messages[i].Delay = durationpb.New(365 * 24 * time.Hour)
		}
		q.schedule(messages...)
		awaitLedgerBytes(q, node, "the seals", func(n int64) bool { return n > 2_500_000 })
		q.ack(q.take(4995)...)
		awaitLedgerBytes(q, node, "the rewrites", func(n int64) bool { return n < 100_000 })
		same(q, "held", len(do(q, q.Peek, "").Messages), 6)
		do(q, q.DeleteTopic, "")
	})
	t.Run("tiny messages a year ahead pin no large ones", func(t *testing.T) {
		q := newTopic(t, node.GRPC()).configure(bucketsOf(66, 100))
		for _, key := range numbered("tiny", 33) {
			q.schedule(dueIn(key, 365*24*time.Hour))
		}
		q.schedule(padded(100_000, dueNow(numbered("large", 34)...)...)...)
		awaitLedgerBytes(q, node, "the seal", func(n int64) bool { return n > 3_300_000 })
		q.ack(q.take(34)...)
		awaitLedgerBytes(q, node, "the rewrite", func(n int64) bool { return n < 10_000 })
		same(q, "held", len(do(q, q.Peek, "").Messages), 33)
		do(q, q.DeleteTopic, "")
	})
	t.Run("a key that is replaced again and again leaves nothing", func(t *testing.T) {
		q := newTopic(t, node.GRPC()).configure(bucketsOf(1, 1) + `,"maxNumBuckets":4`)
		q.configure(`"maxEntriesPerLedger":700`)
		batch := slices.Repeat([]*morrowv1.NewMessage{dueIn("debounced", time.Hour)}, 1000)
		for range 30 {
			if _, err := q.Schedule(t.Context(), &morrowv1.ScheduleRequest{Topic: q.name, Messages: batch, OnConflict: morrowv1.OnConflict_ON_CONFLICT_REPLACE}); err != nil {
				t.Fatal(err)
			}
			q.schedule(dueIn("seals it", time.Hour))
			q.cancel("seals it")
		}
		same(q, "held", q.describe().Held, 1)
		same(q, "Cancel", q.cancel("debounced")[0], outcomeCancelled)
		q.awaitDrained()
		awaitLedgerBytes(q, node, "every ledger to go", func(n int64) bool { return n == 0 })
	})
	t.Run("small topics are sealed to fit the node's memory", func(t *testing.T) {
		const size = 100 << 10
		q, topics := newTopic(t, node.GRPC()), numbered("small", 60)
		for _, name := range topics {
			q.sibling(name).schedule(padded(size, dueNow("a", "b", "c", "d")...)...)
		}
		q.eventually(func() error {
			var mutable int64
			for _, name := range topics {
				mutable += q.sibling(name).describe().MutableMessages * size
			}
			if mutable > 16<<20 {
				return fmt.Errorf("mutable buckets hold %d bytes", mutable)
			}
			return nil
		})
		for _, name := range topics {
			q.sibling(name).receive("a", "b", "c", "d")
		}
	})
}

// A coordinator that spins shows as log entries, as loads or as processor time.
func TestPollsThatCanGetNothingCostNothing(t *testing.T) {
	t.Parallel()
	node := testcluster.New(t, testcluster.Options{Flags: []string{leastMemory}}).Leader()
	q := newTopic(t, node.GRPC())

	keyed := q.sibling("keyed").configure(bucketsOf(5, 2)).subscribe(`"type":"SUBSCRIPTION_TYPE_KEY_SHARED","maxLeased":3`)
	keyed.schedule(slices.Concat(inLane("retrying", "r1", "r2"), inLane("leased", numbered("l", 20)...))...)
	keyed.nack(`"delay":"3600s"`, keyed.receive("r1")...)
	keyed.receive("l0")
	full := q.sibling("over-the-memory-budget").configure(bucketsOfOne).subscribe(`"maxLeased":1`)
	for _, name := range numbered("m", 14) {
		full.schedule(padded(1<<20, dueIn(name, 0))...)
	}
	full.receive("m0")
	standby := q.sibling("standby").subscribe(`"type":"SUBSCRIPTION_TYPE_FAILOVER"`)
	standby.schedule(dueNow("a", "b")...)
	do(standby, q.Poll, `"consumer":"first","max":1,"lease":"3600s"`)
	paused := q.sibling("paused").configure(bucketsOfOne).subscribe(`"paused":true`)
	paused.schedule(dueNow("a", "b", "c")...)
	far := q.sibling("far").configure(bucketsOfOne + `,"ttl":"1s"`)
	far.schedule(dueIn("a", time.Hour), dueIn("b", 3653*24*time.Hour))

	ctx, hangUp := context.WithCancel(t.Context())
	for _, each := range []*topic{keyed, full, standby, paused, far, q.sibling("empty")} {
		defer each.meanwhile("poll", func(q *topic) {
			for ctx.Err() == nil {
				got, err := q.Poll(ctx, &morrowv1.PollRequest{Topic: q.name, Consumer: "second", Wait: durationpb.New(time.Minute)})
				if ctx.Err() == nil && (err != nil || len(got.Messages) > 0) {
					q.Fatalf("%s gave %v: %v", q.name, keysOf(got.GetMessages()), err)
				}
			}
		})()
	}
	defer hangUp()

	// Two quiet spells in a row, since the first may come before the polls have arrived.
	const spell = time.Second
	quiet := 0
	q.eventually(func() error {
		before := scrapeOf(q, node)
		time.Sleep(spell)
		after := scrapeOf(q, node)
		grew := func(name string, labels ...string) float64 {
			return after.sum(name, labels...) - before.sum(name, labels...)
		}
		entries, loads, seconds := grew("morrow_raft_applied_index"), grew(pulsarMetric+"bucket_op_count", `type="load"`, `state="all"`), grew("process_cpu_seconds_total")
		if quiet++; entries > 0 || loads > 0 || seconds > spell.Seconds()/5 {
			quiet = 0
		}
		if quiet < 2 {
			return fmt.Errorf("%.0f entries, %.0f loads and %.2f processor seconds in %v", entries, loads, seconds, spell)
		}
		return nil
	})
}
