package integration

import (
	"slices"
	"testing"
	"time"

	"github.com/morrow/morrow/integration/rig/testcluster"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

// The other key's lease ends in the same instant, so that the lanes are reviewed
// while the last attempt has run out and is not yet dead-lettered.
func TestAKeyFlowsOnAfterItsLastRetryRunsOut(t *testing.T) {
	t.Parallel()
	q := newTopic(t, testcluster.New(t, testcluster.Options{}).Leader().GRPC())
	q.subscribe(`"type":"SUBSCRIPTION_TYPE_KEY_SHARED","maxAttempts":2`)
	ordered := func(name string) *morrowv1.NewMessage { return &morrowv1.NewMessage{Key: name, OrderingKey: name[:1]} }

	q.schedule(ordered("a1"))
	first := q.receive("a1")
	q.schedule(ordered("a2"))
	q.receiveNothing()
	q.nack(`"delay":"0s"`, first...)
	q.schedule(ordered("b1"))
	sameList(q, "deliveries", keysOf(do(q, q.Poll, `"max":2,"lease":"1s"`).Messages), []string{"a1", "b1"})
	q.schedule(ordered("b2"))

	rest := keysOf(q.take(3))
	slices.Sort(rest)
	sameList(q, "deliveries", rest, []string{"a2", "b1", "b2"})
	q.sibling("orders-default-DLQ").receive("a1")
}

func TestARetryThatComesDueBeforeThoseAheadOfItStillGoesOut(t *testing.T) {
	t.Parallel()
	node := testcluster.New(t, testcluster.Options{}).Leader()
	q := newTopic(t, node.GRPC()).subscribe(`"type":"SUBSCRIPTION_TYPE_KEY_SHARED"`)
	after := func(ahead time.Duration) {
		if err := node.SetFaults(t.Context(), testcluster.Faults{ClockOffset: ahead}); err != nil {
			t.Fatal(err)
		}
	}
	q.schedule(inLane("k", "m1", "m2", "m3")...)
	out := q.receive("m1", "m2", "m3")
	for i, delay := range []string{"7000s", "14000s", "3000s"} {
		q.nack(`"delay":"`+delay+`"`, out[i])
	}
	after(time.Hour)
	q.receiveNothing()
	after(2 * time.Hour)
	q.ack(q.receive("m1")...)
	after(4 * time.Hour)
	q.ack(do(q, q.Poll, `"max":1`).Messages...)
	sameList(q, "deliveries", keysOf(do(q, q.Poll, "").Messages), []string{"m3"})
}

func TestAKeyKeepsItsOrderWhenTheLookAheadIsUsedUp(t *testing.T) {
	t.Parallel()
	q := newTopic(t, testcluster.New(t, testcluster.Options{}).Leader().GRPC())
	q.subscribe(`"type":"SUBSCRIPTION_TYPE_KEY_SHARED","maxLeased":3`)
	backdated := func(name string, by time.Duration) *morrowv1.NewMessage {
		m := dueAt(name, time.Now().Add(-by))
		m.OrderingKey = name[:1]
		return m
	}
	q.schedule(slices.Concat(inLane("k", "k1"), inLane("j", "j1"))...)
	out := q.receive("k1", "j1")
	q.schedule(slices.Concat(inLane("k", "k2"), inLane("j", "j2", "j3", "j4"))...)
	q.receiveNothing()
	q.schedule(backdated("j-2", 3*time.Hour), backdated("j-1", 2*time.Hour), backdated("k0", time.Hour))

	q.ack(out[0])
	got := do(q, q.Poll, `"max":1`).Messages
	q.ack(append(got, out[1])...)
	for len(got) < 7 {
		got = append(got, q.take(1)...)
		q.ack(got[len(got)-1])
	}
	ofKey := func(key byte) []string {
		return slices.DeleteFunc(keysOf(got), func(name string) bool { return name[0] != key })
	}
	sameList(q, "the messages of k", ofKey('k'), []string{"k0", "k2"})
	sameList(q, "the messages of j", ofKey('j'), []string{"j-2", "j-1", "j2", "j3", "j4"})
}
