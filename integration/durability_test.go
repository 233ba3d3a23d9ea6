package integration

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/morrow/morrow/integration/rig/testcluster"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

func ledgerFiles(n *testcluster.Node) []string {
	files, _ := filepath.Glob(filepath.Join(n.Dir, "group-0", "ledgers", "*")) // the pattern is valid
	return files
}

func awaitLedgerFiles(c *testcluster.Test, want int) {
	c.Eventually(func(context.Context) error {
		for _, n := range c.Nodes() {
			if files := ledgerFiles(n); len(files) != want {
				return fmt.Errorf("%s has the ledgers %v, want %d", n.ID, files, want)
			}
		}
		return nil
	})
}

func hostsOf(d *morrowv1.GetTopicResponse) map[string]bool {
	hosts := map[string]bool{}
	for _, b := range d.Buckets {
		hosts[b.Node] = true
	}
	return hosts
}

func TestBucketsAreSealedMergedSpreadMovedAndDeleted(t *testing.T) {
	t.Parallel()
	c := testcluster.New(t, testcluster.Options{Nodes: 3})
	q := newTopic(t, c.Leader().GRPC()).configure(bucketsOf(10, 3) + `,"maxNumBuckets":6`)
	q.schedule(dueIn("ten years", 3653*24*time.Hour))
	names := numbered("m", 300)
	q.schedule(dueNow(names...)...)
	d := q.await("six buckets on several nodes", func(d *morrowv1.GetTopicResponse) bool { return len(d.Buckets) == 6 && len(hostsOf(d)) > 1 })
	awaitLedgerFiles(c, 6)

	q.ack(q.receive(names[:50]...)...)
	followers := c.Others(c.Leader())
	host := followers[slices.IndexFunc(followers, func(n *testcluster.Node) bool { return hostsOf(d)[n.ID] })]
	do(q, q.MoveBucket, `"bucket":%q,"node":%q`, d.Buckets[5].Id, host.ID)
	host.Kill()
	q.schedule(dueIn("one second", time.Second))
	q.ack(q.receive(append(names[50:], "one second")...)...)
	q.await("the dead host to have no bucket", func(d *morrowv1.GetTopicResponse) bool { return !hostsOf(d)[host.ID] })

	c.Start(host)
	same(q, "the message for ten years on", q.cancel("ten years")[0], outcomeCancelled)
	q.awaitDrained()
	awaitLedgerFiles(c, 0)
}

func TestKillingAllNodesLosesAndRepeatsNothing(t *testing.T) {
	t.Parallel()
	c := testcluster.New(t, testcluster.Options{Nodes: 3})
	q := newTopic(t, c.Follower().GRPC()).configure(bucketsOf(20, 4) + `,"maxNumBuckets":-1`)
	// Due times interleave, so that every bucket is half consumed when it is merged.
	var messages []*morrowv1.NewMessage
	names, past := numbered("m", 200), time.Now().Add(-time.Hour)
	for i := range names {
		n := i%20*10 + i/20
		messages = append(messages, dueAt(names[n], past.Add(time.Duration(n)*time.Second)))
	}
	q.schedule(messages...)
	got := q.receive(names[:100]...)
	acked, leased := got[:90], got[90:]
	q.ack(acked...)
	q.configure(`"maxNumBuckets":2`).await("merges", func(d *morrowv1.GetTopicResponse) bool { return len(d.Buckets) == 2 })
	const request = `"requestId":"once","messages":[{"key":"timed","delay":"1s"}]`
	first := do(q, q.Schedule, request)

	for _, n := range c.Nodes() {
		n.Kill()
	}
	time.Sleep(time.Until(first.Results[0].DeliverAt.AsTime()))
	c.Start(c.Nodes()...)
	c.WaitWhole()
	q.Client = c.Follower().GRPC()

	sameProto(q, "the repeat", do(q, q.Schedule, request), first)
	q.ack(q.receive(names[100:]...)...)
	timed := do(q, q.Poll, "").Messages
	sameList(q, "due at once, since the time down counts", keysOf(timed), []string{"timed"})
	q.ack(slices.Concat(timed, leased, acked)...)
	q.awaitDrained()
}

func TestANodeThatMissedSealsAndATruncationCatchesUpAndLeads(t *testing.T) {
	t.Parallel()
	c := testcluster.New(t, testcluster.Options{Nodes: 3, Flags: []string{"--snapshot-after=64KiB", "--log-keep=1KiB"}})
	leader, away := c.Leader(), c.Follower()
	q := newTopic(t, leader.GRPC()).configure(bucketsOf(50, 10) + `,"maxNumBuckets":8`)
	away.Kill()
	names := numbered("m", 2000)
	for batch := range slices.Chunk(dueNow(names...), 50) {
		for _, m := range batch {
			m.Payload = make([]byte, 1000)
		}
		q.schedule(batch...)
	}
	q.ack(q.receive(names[:100]...)...)
	q.eventually(func() error {
		if kept := scrapeOf(q, leader)["morrow_raft_log_bytes"]; kept > 1e6 {
			return fmt.Errorf("the log still has %.0f bytes", kept)
		}
		return nil
	})

	c.Start(away)
	c.WaitWhole()
	same(q, "it needed a snapshot", scrapeOf(q, away)["morrow_snapshots_installed_total"] > 0, true)
	q.Client = away.GRPC()
	for _, n := range c.Others(away) {
		q.eventually(func() error { return errorOf(q, q.DrainNode, `"node":%q`, n.ID) })
	}
	q.eventually(func() error {
		if d, err := try(q, q.GetCluster, ""); d.GetLeader() != away.ID {
			return fmt.Errorf("%s does not lead: %v: %w", away.ID, d, err)
		}
		return nil
	})
	q.await("it to host every bucket", func(d *morrowv1.GetTopicResponse) bool { return len(hostsOf(d)) == 1 && hostsOf(d)[away.ID] })
	q.ack(q.receive(names[100:]...)...)
	q.awaitDrained()
}

func TestAckHolesAndRequestIDsSurviveAFailover(t *testing.T) {
	t.Parallel()
	c := testcluster.New(t, testcluster.Options{Nodes: 3, Flags: []string{patientElections}})
	q := newTopic(t, c.Leader().GRPC()).configure(bucketsOf(5000, 1000))
	names := numbered("m", 20_000)
	q.schedule(dueNow(names...)...)
	var acked, left []*morrowv1.Message
	for pair := range slices.Chunk(q.receive(names...), 2) {
		acked, left = append(acked, pair[0]), append(left, pair[1])
	}
	q.ack(acked...)
	do(q, q.Extend, receiptsOf(left...)+`,"lease":"0.1s"`)
	retried := q.sibling("retried")
	const request = `"requestId":"once","messages":[{}]`
	first := do(retried, q.Schedule, request)

	c.Leader().Kill()
	q.Client = c.Follower().GRPC()
	retried.Client = q.Client
	sameProto(q, "the repeat", do(retried, q.Schedule, request), first)
	same(q, "messages after the repeat", retried.describe().Held, 1)
	q.ack(q.receive(keysOf(left)...)...)
	q.receiveNothing()
	q.awaitDrained()
}
