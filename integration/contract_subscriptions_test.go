package integration

import (
	"fmt"
	"time"

	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

func inLane(lane string, names ...string) []*morrowv1.NewMessage {
	messages := dueNow(names...)
	for _, m := range messages {
		m.OrderingKey = lane
	}
	return messages
}

func retriesDieAndComeBack(q *topic) {
	deadLetters := q.sibling("dead")
	q.subscribe(fmt.Sprintf(`"maxAttempts":3,"retryDelays":["0.1s","0.3s"],"deadLetterTopic":%q`, deadLetters.name))
	id := q.schedule(dueIn("m", 0))[0].Id
	got := q.receive("m")[0]
	for i, delay := range []time.Duration{100 * time.Millisecond, 300 * time.Millisecond} {
		earliest := time.Now().Add(delay)
		q.nack("", got)
		got = q.receive("m")[0]
		same(q, "the attempt", got.Attempt, int32(i+2))
		same(q, "retried early", got.DeliverAt.AsTime().Before(earliest) || time.Now().Before(earliest), false)
	}
	q.nack(`"reason":"out of stock"`, got)
	q.schedule(dueNow("n", "o")...)
	q.nack(`"deadLetter":true`, q.receive("n", "o")...)
	q.interrupt()
	deadLetters.Client = q.Client
	same(q, "Cancel on the origin", q.cancel("m")[0], outcomeNotFound)
	same(q, "dead letters", q.describe().Subscriptions[0].DeadLetters, 3)
	letters := do(deadLetters, q.Peek, "").Messages
	same(q, "properties", fmt.Sprint(letters[0].Properties), fmt.Sprint(map[string]string{
		"morrow.origin.topic": q.name, "morrow.origin.subscription": "default", "morrow.origin.id": id,
		"morrow.attempts": "3", "morrow.reason": "out of stock",
	}))
	q.as("other").subscribe("")
	same(q, "redriven by id", do(q, q.Redrive, `"ids":[%q]`, letters[2].Id).Messages, 1)
	for range 2 {
		same(q, "redriven up to max", do(q, q.Redrive, `"max":1,"requestId":"once"`).Messages, 1)
	}
	same(q, "the rest", do(q, q.Redrive, "").Messages, 1)
	got = q.receive("o", "m", "n")[1]
	same(q, "id, attempt and properties", fmt.Sprint(got.Id, got.Attempt, len(got.Properties)), fmt.Sprint(id, 1, 0))
	q.as("other").receiveNothing()
}

func leasesRunOutExtendAndRelease(q *topic) {
	q.subscribe(`"lease":"0.1s","maxAttempts":2`)
	q.schedule(dueNow("extended", "expires", "behind")...)
	brief := do(q, q.Poll, longWait+`,"max":1`).Messages
	sameList(q, "lost", do(q, q.Extend, receiptsOf(brief...)+`,"lease":"3600s"`).Lost, nil)
	ends := do(q, q.Poll, longWait+`,"max":1`).Messages[0].LeaseExpiresAt.AsTime()
	q.interrupt()
	time.Sleep(time.Until(ends))
	got := q.receive("expires", "behind")
	same(q, "the attempt after running out", got[0].Attempt, 2)
	q.nack(`"release":true`, got[0])
	got[0] = q.receive("expires")[0]
	same(q, "the attempt after a release", got[0].Attempt, 2)
	do(q, q.Extend, receiptsOf(got[0]))
	q.await("a last lease to be dead-lettered with no poll", func(d *morrowv1.GetTopicResponse) bool { return d.Subscriptions[0].DeadLetters == 1 })
	q.sibling("orders-default-DLQ").receive("expires")
	q.ack(brief[0], got[1])
}

func subscriptionsGetACopyEach(q *topic) {
	q.schedule(dueNow("out", "waiting")...)
	out := q.receive("out")
	refused(q.as("typo"), morrowv1.Reason_REASON_SUBSCRIPTION_NOT_FOUND, q.Poll, "")
	same(q, "a new backlog", do(q.as("late"), q.PutSubscription, "").Backlog, 1)
	q.as("idle").subscribe("")
	q.interrupt()
	late := q.as("late")
	same(q, "lost receipts of another subscription", len(do(late, q.Ack, receiptsOf(out...)).Lost), 1)
	late.ack(late.receive("waiting")...)
	q.ack(append(out, q.receive("waiting")...)...)
	same(q, "held for the idle one", q.describe().Held, 1)
	do(q.as("idle"), q.DeleteSubscription, "")
	refused(q.as("idle"), morrowv1.Reason_REASON_SUBSCRIPTION_NOT_FOUND, q.DeleteSubscription, "")
	q.awaitDrained()
}

func exclusiveRefusesASecondConsumer(q *topic) {
	q.subscribe(`"type":"SUBSCRIPTION_TYPE_EXCLUSIVE","lease":"0.1s"`)
	q.schedule(dueIn("a", 50*time.Millisecond), dueIn("b", 50*time.Millisecond))
	held := do(q, q.Poll, longWait+`,"consumer":"one","max":1,"lease":"3600s"`).Messages
	q.interrupt()
	refused(q, morrowv1.Reason_REASON_CONSUMER_BUSY, q.Poll, `"consumer":"two"`)
	refused(q, morrowv1.Reason_REASON_MISSING_FIELD, q.Poll, "")
	q.ack(held...)
	q.eventually(func() error {
		got, err := try(q, q.Poll, longWait+`,"consumer":"two"`)
		if err == nil {
			sameList(q, "the next consumer's", keysOf(got.Messages), []string{"b"})
		}
		return err
	})
}

func failoverMakesASecondConsumerWait(q *topic) {
	q.subscribe(`"type":"SUBSCRIPTION_TYPE_FAILOVER","lease":"0.1s"`)
	q.schedule(dueIn("a", 50*time.Millisecond), dueIn("b", 50*time.Millisecond))
	held := do(q, q.Poll, longWait+`,"consumer":"one","max":1,"lease":"3600s"`).Messages
	q.interrupt()
	sameList(q, "the standby's", keysOf(do(q, q.Poll, `"consumer":"two","wait":"0.3s"`).Messages), nil)
	q.ack(held...)
	sameList(q, "after taking over", keysOf(do(q, q.Poll, longWait+`,"consumer":"two"`).Messages), []string{"b"})
}

func keySharedKeepsOrder(q *topic) {
	q.subscribe(`"type":"SUBSCRIPTION_TYPE_KEY_SHARED"`)
	q.schedule(inLane("a", "a1", "a2")...)
	q.schedule(inLane("b", "b1", "b2")...)
	q.schedule(dueNow("free1", "free2")...)
	a1, b1 := q.receive("a1"), q.receive("b1")
	q.nack(`"delay":"3600s"`, b1...)
	q.interrupt()
	q.receive("free1")
	q.receive("free2")
	q.receiveNothing()
	q.nack(`"delay":"0.1s"`, a1...)
	q.ack(q.receive("a1")...)
	q.receive("a2")
	q.cancel("b1")
	q.receive("b2")
}

func limitsHoldPollsBack(q *topic) {
	q.subscribe(`"paused":true,"maxLeased":2`)
	q.schedule(dueNow(numbered("m", 8)...)...)
	q.interrupt()
	q.receiveNothing()
	q.subscribe(`"paused":false`)
	got := q.receive("m0", "m1")
	q.receiveNothing()
	q.ack(got[1])
	q.receive("m2")
	start := time.Now()
	do(q, q.PutSubscription, `"config":{"maxRate":2},"reset":["maxLeased"]`)
	q.receive("m3", "m4", "m5", "m6")
	same(q, "four came within a second, at two a second", time.Since(start) < time.Second, false)
}
