package integration

import (
	"fmt"
	"time"

	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

func tagsFindAndCancel(q *topic) {
	q.subscribe("").as("other").subscribe("")
	q.inOrder(hoursAgo(1), "a-retried", "b-out")
	q.inOrder(hoursAgo(-1), "a1", "b1", "a2", "a3")
	do(q, q.Schedule, `"messages":[{"key":"a-series","tags":["tag-a","tag-a"],"deliverAt":%s,"repeat":{"every":"86400s"}}]`, jsonTime(hoursAgo(0)))
	got := q.receive("a-retried", "b-out", "a-series")
	sameList(q, "tags", got[0].Tags, []string{"all", "tag-a"})
	q.nack(`"delay":"60s"`, got[0])
	q.interrupt()
	var found []string
	for page := (&morrowv1.PeekResponse{}); len(found) == 0 || page.NextPageToken != ""; {
		page = do(q, q.Peek, `"subscription":"default","tag":"tag-a","pageSize":2,"pageToken":%q`, page.NextPageToken)
		found = append(found, keysOf(page.Messages)...)
	}
	sameList(q, "Peek by tag", found, []string{"a-series", "a-retried", "a1", "a2", "a3", "a-series"})
	for range 2 {
		sameProto(q, "CancelByTag", do(q, q.CancelByTag, `"tag":"tag-a","requestId":"r"`), &morrowv1.CancelByTagResponse{Cancelled: 4, CancelledAfterDelivery: 2})
	}
	sameList(q, "what is left", keysOf(do(q, q.Peek, "").Messages), []string{"b-out", "b1"})
	refused(q, morrowv1.Reason_REASON_MISSING_FIELD, q.CancelByTag, "")
	refused(q, morrowv1.Reason_REASON_OUT_OF_RANGE, q.Schedule, `"messages":[{"tags":%s}]`, jsonList(numbered("t", 9)))
	refused(q, morrowv1.Reason_REASON_OUT_OF_RANGE, q.Schedule, `"messages":[{"tags":[""]}]`)
}

func cancelReachesDeadLetters(q *topic) {
	shared := fmt.Sprintf(`"deadLetterTopic":%q`, q.sibling("dead").name)
	q.configure(retainADay).subscribe(shared)
	neighbour := q.sibling("neighbour").subscribe(shared)
	start := hoursAgo(1)
	ids := q.inOrder(start, "key", "id", "tagged", "stays")
	neighbour.inOrder(start, "key", "tagged")
	q.nack(`"deadLetter":true`, q.take(4)...)
	neighbour.nack(`"deadLetter":true`, neighbour.take(2)...)
	q.interrupt()
	for range 2 {
		sameList(q, "by key", do(q, q.Cancel, `"keys":["none","key"],"deadLetters":true,"requestId":"r"`).Outcomes, []morrowv1.CancelOutcome{outcomeNotFound, outcomeTooLate})
	}
	same(q, "by id", do(q, q.Cancel, `"ids":[%q],"deadLetters":true`, ids[1]).Outcomes[0], outcomeTooLate)
	same(q, "by tag", do(q, q.CancelByTag, `"tag":"tag-t","deadLetters":true`).CancelledAfterDelivery, 1)
	same(q, "Replay would revive", do(q, q.Replay, `"from":%s,"dryRun":true`, jsonTime(start)).Messages, 1)
	same(q, "redriven", do(q, q.Redrive, "").Messages, 1)
	q.ack(q.receive("stays")...)
	q.expectHistory(`"key":"stays"`, "stays DEAD_LETTERED default 1", "stays ACKED default 1")
	same(q, "another topic's letters", do(q.sibling("neighbour"), q.Redrive, "").Messages, 2)
}

func supersedeLeavesNoOldRetry(q *topic) {
	q.configure(retainADay).schedule(dueAt("price", hoursAgo(1)))
	q.nack(`"delay":"0s"`, q.receive("price")...)
	q.schedule(dueIn("price", time.Hour))
	q.interrupt()
	result := do(q, q.Schedule, `"onConflict":"ON_CONFLICT_SUPERSEDE","messages":[{"key":"price"}]`).Results[0]
	same(q, "the outcome", result.Outcome, morrowv1.ScheduleOutcome_SCHEDULE_OUTCOME_REPLACED)
	same(q, "held", q.describe().Held, 1)
	same(q, "the id", q.receive("price")[0].Id, result.Id)
	q.expectHistory("", "price CANCELLED", "price REPLACED")
}

func snoozeUsesNoAttempt(q *topic) {
	q.subscribe(`"maxAttempts":1`)
	due := q.schedule(dueAt("hook", hoursAgo(1)))[0].DeliverAt
	got := q.receive("hook")[0]
	for range 2 {
		earliest := time.Now().Add(100 * time.Millisecond)
		q.nack(`"release":true,"delay":"0.1s"`, got)
		got = q.receive("hook")[0]
		same(q, "early", time.Now().Before(earliest), false)
		same(q, "the attempt", got.Attempt, 1)
		sameProto(q, "scheduledFor", got.ScheduledFor, due)
	}
	q.nack(`"release":true,"delay":"3600s"`, got)
	q.interrupt()
	same(q, "the state", do(q, q.Get, `"key":"hook"`).Subscriptions[0].State, morrowv1.MessageState_MESSAGE_STATE_RETRYING)
	q.receiveNothing()
}
