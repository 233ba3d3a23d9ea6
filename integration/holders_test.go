package integration

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/morrow/morrow/integration/rig/testcluster"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

func TestEachMessageHasOneFate(t *testing.T) {
	t.Parallel()
	node := testcluster.New(t, testcluster.Options{}).Leader()
	together(t, node.GRPC(), map[string]func(*topic){
		"cancel races delivery":                     cancelRacesDelivery,
		"messages do not outlive their topic":       messagesDieWithTheirTopic,
		"a key is free once its message is out":     keyIsFreeOnceOut,
		"a stale worker changes nothing":            staleWorkerChangesNothing,
		"a stuck key blocks no other":               stuckKeyBlocksNoOther,
		"a stuck key blocks no other after seals":   stuckKeyIsCountedOnce,
		"the largest message blocks nothing":        largestMessageArrivesWhole,
		"responses stay under 4 MiB":                func(q *topic) { responsesStayUnder4MiB(q, node) },
		"waiting polls end with what they wait for": deletionEndsWaitingPolls,
	})
}

func cancelRacesDelivery(q *topic) {
	q.configure(bucketsOf(200, 50) + `,"maxNumBuckets":8`).subscribe("")
	names := numbered("m", 4000)
	q.schedule(dueNow(names...)...)
	delivered, outcomes := map[string]int{}, map[string]morrowv1.CancelOutcome{}
	// In each round a Poll and a Cancel start together, both at the front of the order.
	for round := range slices.Chunk(names, 100) {
		var polled *morrowv1.PollResponse
		var cancelled *morrowv1.CancelResponse
		var pollErr, cancelErr error
		var racing sync.WaitGroup
		racing.Go(func() { polled, pollErr = try(q, q.Poll, longWait+`,"max":50,"lease":"3600s"`) })
		racing.Go(func() {
			time.Sleep(rand.N(2 * time.Millisecond)) // or Cancel, which loads nothing from a bucket actor, would always win
			cancelled, cancelErr = try(q, q.Cancel, `"keys":`+jsonList(round[:50]))
		})
		racing.Wait()
		same(q, "errors", errors.Join(pollErr, cancelErr), nil)
		left := len(round) - len(polled.Messages)
		for i, outcome := range cancelled.Outcomes {
			if outcomes[round[i]] = outcome; outcome == outcomeCancelled {
				left--
			}
		}
		for _, m := range append(polled.Messages, q.take(left)...) {
			delivered[m.Key]++
		}
	}
	q.receiveNothing()
	counts := map[morrowv1.CancelOutcome]int{}
	for _, name := range names {
		outcome, want := outcomes[name], 1
		if counts[outcome]++; outcome == outcomeCancelled {
			want = 0
		}
		if delivered[name] != want || outcome == outcomeNotFound {
			q.Fatalf("%s was delivered %d times, and Cancel said %v", name, delivered[name], outcome)
		}
	}
	q.Log(counts)
}

func messagesDieWithTheirTopic(q *topic) {
	var old []*morrowv1.Message
	for round := range 6 {
		q.configure(bucketsOf(20, 5) + `,"maxNumBuckets":2`)
		names := numbered(fmt.Sprint("round", round, "-"), 300)
		q.schedule(dueNow(names[:10]...)...)
		got := q.receive(names[:10]...)
		if old != nil {
			same(q, "old receipts that are lost", len(do(q, q.Ack, receiptsOf(old...)).Lost), len(old))
		}
		same(q, "held", q.describe().Held, 10)
		old = got
		q.schedule(dueNow(names[10:]...)...) // its seals and merges are under way at the delete
		do(q, q.DeleteTopic, "")
	}
	q.receiveNothing()
	q.awaitDrained()
}

func deletionEndsWaitingPolls(q *topic) {
	for reason, remove := range map[morrowv1.Reason]func(*topic){
		morrowv1.Reason_REASON_TOPIC_NOT_FOUND:        func(q *topic) { do(q, q.DeleteTopic, "") },
		morrowv1.Reason_REASON_SUBSCRIPTION_NOT_FOUND: func(q *topic) { do(q, q.DeleteSubscription, "") },
	} {
		q := q.sibling(reason.String()).configure("")
		wait := q.meanwhile("poll", func(q *topic) { refused(q, reason, q.Poll, longWait) })
		q.awaitPoll()
		remove(q)
		wait()
	}
}

func keyIsFreeOnceOut(q *topic) {
	q.configure(bucketsOfOne)
	for key, settle := range map[string]func(*morrowv1.Message){
		"leased":   func(*morrowv1.Message) {},
		"retrying": func(m *morrowv1.Message) { q.nack(`"delay":"3600s"`, m) },
		"dead":     func(m *morrowv1.Message) { q.nack(`"deadLetter":true`, m) },
		"acked":    func(m *morrowv1.Message) { q.ack(m) },
	} {
		q.schedule(dueIn(key, 0))
		old := q.receive(key)[0]
		settle(old)
		again := q.schedule(dueIn(key, 0))[0]
		same(q, key, again.Outcome, outcomeScheduled)
		do(q, q.Ack, receiptsOf(old))
		same(q, "the id of the new message", q.receive(key)[0].Id, again.Id)
	}
}

func staleWorkerChangesNothing(q *topic) {
	q.schedule(dueIn("m", 0))
	stale := do(q, q.Poll, longWait+`,"lease":"0.1s"`).Messages[0]
	current := q.receive("m")[0]
	for _, lost := range [][]string{
		do(q, q.Ack, receiptsOf(stale)).Lost,
		do(q, q.Nack, receiptsOf(stale)).Lost,
		do(q, q.Nack, receiptsOf(stale)+`,"release":true`).Lost,
		do(q, q.Extend, receiptsOf(stale)+`,"lease":"0.1s"`).Lost,
	} {
		sameList(q, "lost", lost, []string{stale.Receipt})
	}
	sameProto(q, "the new lease's end", do(q, q.Get, `"key":"m"`).Message.LeaseExpiresAt, current.LeaseExpiresAt)
	q.ack(current)
}

func stuckKeyBlocksNoOther(q *topic) {
	q.configure(bucketsOf(50, 10)).subscribe(`"type":"SUBSCRIPTION_TYPE_KEY_SHARED"`)
	stuck, others := numbered("stuck", 300), numbered("other", 300)
	var messages []*morrowv1.NewMessage
	for i := range stuck {
		messages = slices.Concat(messages, inLane("stuck", stuck[i]), inLane(fmt.Sprint(i%7), others[i]))
	}
	q.schedule(messages...)
	first := q.receive(stuck[0])
	for batch := range slices.Chunk(others, 7) {
		q.ack(q.receive(batch...)...)
	}
	q.receiveNothing()
	q.ack(first...)
	for _, name := range stuck[1:20] {
		q.ack(q.receive(name)...)
	}
}

// A seal shows the blocked messages to the coordinator a second time.
func stuckKeyIsCountedOnce(q *topic) {
	q.configure(bucketsOf(9, 9)).subscribe(`"type":"SUBSCRIPTION_TYPE_KEY_SHARED","maxLeased":10`)
	q.schedule(inLane("stuck", numbered("stuck", 9)...)...)
	q.receive("stuck0")
	q.receiveNothing()
	q.schedule(inLane("free", "free")...)
	q.receive("free")
}

func largestMessageArrivesWhole(q *topic) {
	q.configure(bucketsOfOne + `,"maxNumBuckets":2,"maxPayloadBytes":5242880`).subscribe(`"maxAttempts":2,"retryDelays":["0s"]`)
	large := dueIn("large", 0)
	large.Payload = make([]byte, 5<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(large.Payload)
	q.schedule(large, dueIn("a", time.Hour), dueIn("b", time.Hour), dueIn("c", time.Hour))
	q.await("a merge", func(d *morrowv1.GetTopicResponse) bool { return len(d.Buckets) == 2 })
	whole := func(q *topic) *morrowv1.Message {
		got := q.receive("large")[0]
		same(q, "the payload is whole", bytes.Equal(got.Payload, large.Payload), true)
		return got
	}
	q.nack("", whole(q))
	q.nack("", whole(q))
	whole(q.sibling("orders-default-DLQ"))
}
