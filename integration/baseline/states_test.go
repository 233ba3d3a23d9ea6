package baseline

import (
	"fmt"
	"time"
)

const year = 365 * 24 * time.Hour

// fill brings a tenant into every kind of state. One tenant ends in the snapshot, and another in the log after it.
func (w *writer) fill(tenant string) {
	w.fillFloor(tenant + "/main/floor")
	w.fillBuckets(tenant + "/main/buckets")
	w.fillDeliveries(tenant + "/main/deliveries")
	w.fillSubscriptionTypes(tenant + "/main/types")
	w.fillTracker(tenant + "/main/tracker")
	w.fillSettings(tenant + "/main/réglages")
	w.fillSeries(tenant + "/main/series")
	w.fillHistory(tenant + "/main/history")
	w.fillLabels(tenant + "/main/labels")
	w.fillPush(tenant + "/main/push")
	w.fillCold(tenant + "/main/cold")
	w.fillQuota(tenant)
	w.fillRemovals(tenant + "/main/deleted")
}

// fillBuckets leaves merged, sealed and mutable buckets, with holes. None is so empty that it would be rewritten.
func (w *writer) fillBuckets(topic string) {
	w.do("PutTopic", in(topic), `"config":{"minIndexCountPerBucket":6,"maxEntriesPerLedger":6,"maxIndexesPerSegment":2,"maxTimeStepPerSegment":"60s","maxNumBuckets":2}`)
	var batch []string
	for i := range 21 {
		due := []time.Duration{-time.Hour, 2 * time.Hour, 30 * year}[i%3] + time.Duration(20-i)*1001*time.Millisecond
		batch = append(batch, message(fmt.Sprint("m", i), due, fmt.Sprintf(`"orderingKey":"lane-%d","properties":{"n":"%d","größe":""}`, i%2, i)))
	}
	w.doOnce("Schedule", in(topic), messages(batch...))
	w.await(topic, 2, 0)
	w.do("MoveBucket", in(topic), fmt.Sprintf(`"bucket":%q,"node":%q`, w.describe(topic).Buckets[0].Id, w.node.ID))
	w.doOnce("Cancel", in(topic), `"keys":["m1","m19","missing"]`)
	w.doOnce("Reschedule", in(topic), `"key":"m2","deliverAt":"2031-02-03T04:05:06.007Z"`)
	w.do("Schedule", in(topic), messages(message("m7", 3*time.Hour)), `"onConflict":"ON_CONFLICT_REPLACE"`)
	got := w.lease(3, in(topic), `"lease":"43200s"`)
	w.answer("Ack", in(topic), got[1])
	w.await(topic, 2, 0)

	w.expectRefusal(reading, "Get", object(in(topic), `"key":"m1"`), "not_found")
	w.expectRefusal(reading, "Get", object(in(topic), fmt.Sprintf(`"id":%q`, got[1].Id)), "not_found")
	w.expect(atOnce, "Schedule", object(in(topic), messages(message("m5", 0))), "DUPLICATE")
	w.expectDue(atOnce, 4, in(topic))
	w.expectDue(dayLater, 7, in(topic))
}

// fillDeliveries leaves a delivery in each state, beside a subscription that has received nothing.
func (w *writer) fillDeliveries(topic string) {
	work, deadLetters := in(topic, "work"), topic+"-dead"
	w.do("PutSubscription", work, fmt.Sprintf(`"config":{"lease":"43200s","maxAttempts":5,"retryDelays":["3600s","7200s"],"deadLetterTopic":%q}`, deadLetters))
	w.do("PutSubscription", in(topic, "audit"))
	var batch []string
	for i, key := range []string{"acked", "leased", "extended", "lapsed", "retrying", "dead", "redriven", "cancelled", "second-attempt", "released"} {
		batch = append(batch, message(key, time.Duration(i-60)*time.Second))
	}
	w.do("Schedule", in(topic), messages(batch...))
	got := w.lease(len(batch), work)
	w.answer("Ack", work, got[0])
	w.answer("Extend", work+`,"lease":"600s"`, got[2])
	w.answer("Nack", work, got[4])
	w.answer("Nack", work+`,"deadLetter":true,"reason":"a passing fault"`, got[6])
	w.answer("Nack", work+`,"deadLetter":true,"reason":"no such order"`, got[5])
	w.do("Cancel", in(topic), fmt.Sprintf(`"ids":[%q]`, got[7].Id))
	w.answer("Nack", work+`,"delay":"0s"`, got[8])
	w.lease(1, work)
	w.doOnce("Redrive", work, `"max":1`)
	w.answer("Nack", work+`,"release":true`, got[9])
	w.answer("Extend", work+`,"lease":"0.100s"`, got[3])

	w.expect(atOnce, "Ack", withReceipts(work, got[0]), "{}")
	w.local(atOnce)
	w.expect(atOnce, "Ack", withReceipts(work, got[4], got[7]), "lost")
	w.expectDue(atOnce, 3, work)
	w.expectDue(atOnce, 9, in(topic, "audit"))
	w.expectDue(dayLater, 4, work)
	w.expect(ageLater, "Redrive", object(work), `"messages":"1"`)
	w.expect(ageLater, "Cancel", object(in(topic), `"keys":["dead"]`), "CANCELLED_AFTER_DELIVERY")
}

// fillSubscriptionTypes leaves consumers that hold a subscription, and ordering keys that a lease and a retry block.
func (w *writer) fillSubscriptionTypes(topic string) {
	for _, kind := range []string{"EXCLUSIVE", "FAILOVER", "KEY_SHARED"} {
		w.do("PutSubscription", in(topic, kind), fmt.Sprintf(`"config":{"type":"SUBSCRIPTION_TYPE_%s","lease":"3600s","retryDelays":["7200s"]}`, kind))
	}
	var batch []string
	for i, lane := range []string{"a", "b", "a", "b", "c"} {
		batch = append(batch, message(fmt.Sprint(lane, i), time.Duration(i-60)*time.Second, fmt.Sprintf(`"orderingKey":%q`, lane)))
	}
	w.do("Schedule", in(topic), messages(batch...))
	const first, second = `"consumer":"first"`, `"consumer":"second"`
	exclusive, failover, keyed := in(topic, "EXCLUSIVE"), in(topic, "FAILOVER"), in(topic, "KEY_SHARED")
	w.lease(1, exclusive, first)
	w.lease(1, failover, first)
	w.answer("Nack", keyed, w.lease(2, keyed)[1])

	w.expectRefusal(atOnce, "Poll", object(exclusive, second), "failed_precondition")
	w.expectDue(atOnce, 4, exclusive, first)
	w.expectDue(atOnce, 0, failover, second)
	w.expectDue(atOnce, 1, keyed)
	w.expectDue(dayLater, 1, exclusive, second)
	w.expectDue(dayLater, 5, failover, second)
	w.expectDue(dayLater, 4, keyed)
}

// fillTracker leaves ids of the caller that wait and that are owed, up to the largest.
func (w *writer) fillTracker(topic string) {
	w.do("PutTopic", in(topic), `"config":{"callerIds":true,"minIndexCountPerBucket":3}`)
	entry := func(id string, due time.Duration) string {
		return fmt.Sprintf(`{"id":%q,"deliverAt":%q}`, id, began.Add(due).Format(time.RFC3339))
	}
	w.do("Schedule", in(topic), messages(entry("7:0", -time.Hour), entry("7:1", -time.Minute), entry("7:5", year), entry("7:2", time.Hour)))
	w.do("Schedule", in(topic), messages(entry("9223372036854775807:4294967295", year), entry("3:9", time.Hour)))
	w.await(topic, 1, 0)
	w.answer("Ack", in(topic), w.lease(2, in(topic), `"lease":"3600s"`)[0])

	w.expect(reading, "Contains", object(in(topic), `"ledger":7,"lastEntry":9`), `[{"first":1,"last":2},{"first":5,"last":5}]`)
	w.expect(reading, "Contains", object(in(topic), `"ledger":"9223372036854775807","lastEntry":4294967295`), "4294967295")
	w.expect(atOnce, "Schedule", object(in(topic), messages(entry("7:1", 0), entry("3:9", 0))), "DUPLICATE")
	w.expectDue(dayLater, 3, in(topic))
	w.expectDue(ageLater, 2, in(topic))
}

// fillSettings changes the settings that no other topic does, and lets the ttl drop a message.
func (w *writer) fillSettings(topic string) {
	paused := in(topic, "paused")
	w.do("PutTopic", in(topic), `"config":{"maxIndexesPerSegment":-1,"maxNumBuckets":-1,"maxDelay":"864000s","ttl":"172800s",`+
		`"delayLevels":["3600s","7200.500s"],"maxPayloadBytes":2048,"maxPending":100}`)
	w.do("PutSubscription", paused, `"config":{"maxAttempts":-1,"maxLeased":50,"maxRate":1000.5,"paused":true}`)
	w.do("Schedule", in(topic), messages(message("expired", -year), `{}`, `{"delay":"3600s"}`, `{"delayLevel":2}`))
	w.await(topic, 0, 1)

	w.expectDue(atOnce, 0, paused)
	w.expect(dayLater, "PutSubscription", object(paused, `"reset":["paused"]`), "")
	w.expectDue(dayLater, 3, paused)
}

// fillLabels also leaves a deduplication id whose message is gone.
func (w *writer) fillLabels(topic string) {
	send := object(in(topic), `"ifLabels":{"team":"shop"}`, messages(message("once", -time.Minute, `"deduplicationId":"d"`)))
	w.do("PutTopic", in(topic), `"config":{"labels":{"team":"shop","vide":"","sqs:DelaySeconds":"5"}}`)
	w.must("Schedule", send)
	w.answer("Ack", in(topic), w.lease(1, in(topic))...)

	w.expect(atOnce, "Schedule", send, "DUPLICATE")
	w.expect(dayLater, "Schedule", send, "SCHEDULED")
	w.local(dayLater)
	w.expectDue(dayLater, 1, in(topic))
	w.local(dayLater)
}

func (w *writer) fillQuota(tenant string) {
	topic := tenant + "/limited/full"
	w.do("PutQuota", fmt.Sprintf(`"scope":%q,"maxPending":1000`, tenant))
	w.do("PutQuota", fmt.Sprintf(`"scope":"%s/limited","maxPending":1`, tenant))
	w.do("Schedule", in(topic), messages(message("only", year)))

	w.expectRefusal(atOnce, "Schedule", object(in(topic), messages(message("over", year))), "resource_exhausted")
	w.expectDue(ageLater, 1, in(topic))
}

// fillRemovals leaves a topic that is deleted, and one that was deleted, made again and purged.
func (w *writer) fillRemovals(deleted string) {
	again := deleted + "-and-made-again"
	for _, topic := range []string{deleted, again} {
		w.do("Schedule", in(topic), messages(message("former", -time.Hour)))
	}
	former := w.lease(1, in(again))
	w.do("DeleteTopic", in(deleted))
	w.do("DeleteTopic", in(again))
	w.do("PutSubscription", in(again, "deleted"))
	w.do("PutSubscription", in(again, "default"))
	w.do("Schedule", in(again), messages(message("purged", year)))
	w.do("PurgeTopic", in(again))
	w.do("Schedule", in(again), messages(message("purged-by-time", time.Hour), message("kept", year)))
	w.do("PurgeTopic", in(again), `"dueBefore":"2030-06-01T00:00:00Z"`)
	w.do("DeleteSubscription", in(again, "deleted"))

	w.expectRefusal(reading, "GetTopic", object(in(deleted)), "not_found")
	w.expect(atOnce, "Ack", withReceipts(in(again), former...), "lost")
	// Its id shows that the counter of ledgers has outlived the topic.
	w.expect(atOnce, "Schedule", object(in(deleted), messages(message("new", year))), "SCHEDULED")
	w.local(atOnce)
	w.expectDue(ageLater, 1, in(deleted))
	w.local(ageLater)
	w.expectDue(ageLater, 1, in(again))
}

// changeSnapshotted puts commands in the log that act on the snapshot's ledgers.
func (w *writer) changeSnapshotted() {
	const topic = "snapshot/main/buckets"
	w.do("Cancel", in(topic), `"keys":["m8"]`)
	w.do("Reschedule", in(topic), `"key":"m14","deliverAt":"2040-01-01T00:00:00Z"`)

	w.expectDue(ageLater, 6, in(topic))
	w.expectDue(ageLater, 7, in("log/main/buckets"))
}
