package integration

import (
	"fmt"
	"time"

	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

const (
	outcomeScheduled = morrowv1.ScheduleOutcome_SCHEDULE_OUTCOME_SCHEDULED
	outcomeDuplicate = morrowv1.ScheduleOutcome_SCHEDULE_OUTCOME_DUPLICATE
	outcomeCancelled = morrowv1.CancelOutcome_CANCEL_OUTCOME_CANCELLED
	outcomeTooLate   = morrowv1.CancelOutcome_CANCEL_OUTCOME_CANCELLED_AFTER_DELIVERY
	outcomeNotFound  = morrowv1.CancelOutcome_CANCEL_OUTCOME_NOT_FOUND
)

func messagesArriveWholeAndInOrder(q *topic) {
	past := time.Now().Add(-time.Hour).Truncate(time.Second)
	full := dueAt("first", past.Add(time.Microsecond))
	full.Payload, full.OrderingKey, full.Properties = []byte{0, 0xff, '"'}, "lane", map[string]string{"größe": "<\n>", "": ""}
	results := q.schedule(dueIn("later", time.Hour), dueAt("second", past.Add(time.Minute)), full, dueAt("tie", past.Add(time.Minute)), dueIn("now", 0))
	same(q, "a finer time rounds up", results[2].DeliverAt.AsTime().Sub(past), time.Millisecond)
	q.interrupt()
	got := q.receive("first", "second", "tie", "now")
	sameProto(q, "the message", got[0], &morrowv1.Message{
		Id: results[2].Id, Payload: full.Payload, Properties: full.Properties, Key: "first", OrderingKey: "lane",
		DeliverAt: results[2].DeliverAt, ScheduledFor: results[2].DeliverAt, Attempt: 1, Receipt: got[0].Receipt, LeaseExpiresAt: got[0].LeaseExpiresAt,
	})
	q.ack(got...)
	q.ack(got...)
	q.receiveNothing()
	same(q, "held", q.describe().Held, 1)
}

func delayLevelsAreTheTopics(q *topic) {
	expect := func(want map[int]time.Duration) {
		for level, delay := range want {
			results := do(q, q.Schedule, `"messages":[{"delay":"%.0fs"},{"delayLevel":%d}]`, delay.Seconds(), level).Results
			sameProto(q, fmt.Sprint("level ", level), results[1].DeliverAt, results[0].DeliverAt)
		}
	}
	q.configure(`"delayLevels":["7s","70s"]`)
	q.interrupt()
	expect(map[int]time.Duration{0: 0, 1: 7 * time.Second, 3: 70 * time.Second})
	do(q, q.PutTopic, `"reset":["delayLevels"]`)
	expect(map[int]time.Duration{1: time.Second, 16: 30 * time.Minute, 99: 2 * time.Hour})
}

func keysKeepOrReplace(q *topic) {
	first := q.schedule(dueIn("order", time.Hour), dueIn("other", time.Hour), dueIn("other", 0))
	same(q, "a key twice in a batch", first[2].Outcome, outcomeDuplicate)
	q.interrupt()
	first[0].Outcome = outcomeDuplicate
	sameProto(q, "KEEP", q.schedule(dueIn("order", 0))[0], first[0])
	q.receiveNothing()
	replaced := do(q, q.Schedule, `"onConflict":"ON_CONFLICT_REPLACE","messages":[{"key":"order"}]`).Results[0]
	same(q, "REPLACE", replaced.Outcome, morrowv1.ScheduleOutcome_SCHEDULE_OUTCOME_REPLACED)
	refused(q, morrowv1.Reason_REASON_MESSAGE_NOT_FOUND, q.Get, `"id":%q`, first[0].Id)
	same(q, "the id", q.receive("order")[0].Id, replaced.Id)
}

func requestIDGetsItsFirstAnswer(q *topic) {
	const (
		schedule   = `"requestId":"s","messages":[{"key":"a","delay":"3600s"},{"key":"b","delayLevel":17},{"key":"a"},{}]`
		cancel     = `"requestId":"c","keys":["b"]`
		reschedule = `"requestId":"r","key":"a","delay":"7200s"`
	)
	scheduled, cancelled, moved := do(q, q.Schedule, schedule), do(q, q.Cancel, cancel), do(q, q.Reschedule, reschedule)
	q.interrupt()
	sameProto(q, "Schedule", do(q, q.Schedule, schedule), scheduled)
	sameProto(q, "Cancel", do(q, q.Cancel, cancel), cancelled)
	sameProto(q, "Reschedule", do(q, q.Reschedule, reschedule), moved)
	refused(q, morrowv1.Reason_REASON_REQUEST_ID_REUSED, q.Schedule, `"requestId":"s","messages":[{}]`)
	same(q, "held", q.describe().Held, 2)
}

func cancelSaysWhetherItWasInTime(q *topic) {
	results := q.schedule(append(dueNow("acked", "leased", "twice"), dueIn("by-key", time.Hour), dueIn("by-id", time.Hour))...)
	got := q.receive("acked", "leased", "twice")
	q.ack(got[0])
	q.schedule(dueIn("twice", time.Hour))
	q.interrupt()
	sameList(q, "by key", q.cancel("by-key", "acked", "twice", "unknown", "by-key"),
		[]morrowv1.CancelOutcome{outcomeCancelled, outcomeNotFound, outcomeTooLate, outcomeNotFound, outcomeNotFound})
	sameList(q, "by id", do(q, q.Cancel, `"ids":[%q,%q,"987654321:0"]`, results[4].Id, results[1].Id).Outcomes,
		[]morrowv1.CancelOutcome{outcomeCancelled, outcomeTooLate, outcomeNotFound})
	sameList(q, "lost", do(q, q.Ack, receiptsOf(got[1])).Lost, []string{got[1].Receipt})
	q.awaitDrained()
}

func rescheduleMovesOnlyWhatWaits(q *topic) {
	past := time.Now().Add(-time.Hour)
	results := q.schedule(dueIn("sooner", time.Hour), dueAt("out", past), dueAt("later", past), dueAt("stays", past))
	q.receive("out")
	do(q, q.Reschedule, `"id":%q,"delayLevel":18`, results[2].Id)
	q.interrupt()
	sameProto(q, "by key", do(q, q.Reschedule, `"key":"sooner","deliverAt":`+jsonTime(past)), &morrowv1.RescheduleResponse{
		Id: results[0].Id, DeliverAt: results[3].DeliverAt, Outcome: morrowv1.RescheduleOutcome_RESCHEDULE_OUTCOME_RESCHEDULED,
	})
	sameProto(q, "too late", do(q, q.Reschedule, `"key":"out"`), &morrowv1.RescheduleResponse{
		Id: results[1].Id, DeliverAt: results[1].DeliverAt, Outcome: morrowv1.RescheduleOutcome_RESCHEDULE_OUTCOME_ALREADY_DELIVERED,
	})
	same(q, "unknown", do(q, q.Reschedule, `"key":"unknown"`).Outcome, morrowv1.RescheduleOutcome_RESCHEDULE_OUTCOME_NOT_FOUND)
	moved := q.receive("stays", "sooner")[1]
	same(q, "id and payload", moved.Id+string(moved.Payload), results[0].Id+"sooner")
	q.receiveNothing()
}

func getShowsEachState(q *topic) {
	for _, name := range []string{"done", "leased", "ready", "retrying"} {
		q.as(name).subscribe("")
	}
	id := q.schedule(dueIn("m", 0))[0].Id
	q.as("done").ack(q.as("done").receive("m")...)
	q.as("leased").receive("m")
	q.as("retrying").nack(`"delay":"3600s"`, q.as("retrying").receive("m")...)
	again := q.schedule(dueIn("m", time.Hour))[0].Id
	q.interrupt()
	var states []string
	for _, s := range do(q, q.Get, `"id":%q`, id).Subscriptions {
		states = append(states, fmt.Sprint(s.Name, " ", s.State, " ", s.Attempt))
	}
	sameList(q, "states", states, []string{
		"done MESSAGE_STATE_DONE 0", "leased MESSAGE_STATE_LEASED 1", "ready MESSAGE_STATE_READY 1", "retrying MESSAGE_STATE_RETRYING 2",
	})
	last := do(q, q.Get, `"key":"m"`)
	same(q, "by key, the last scheduled", last.Message.Id, again)
	same(q, "its state", last.Subscriptions[0].State, morrowv1.MessageState_MESSAGE_STATE_WAITING)
}

func peekPagesInDueOrder(q *topic) {
	start := time.Now().Truncate(time.Second)
	for _, hour := range []int{3, -1, 4, 1, 2} {
		q.schedule(dueAt(fmt.Sprint(hour), start.Add(time.Duration(hour)*time.Hour)))
	}
	q.as("ahead").subscribe("")
	q.as("behind").subscribe("")
	q.as("ahead").ack(q.as("ahead").receive("-1")...)
	page := do(q, q.Peek, `"pageSize":3`)
	sameList(q, "the first page", keysOf(page.Messages), []string{"-1", "1", "2"})
	q.interrupt()
	page = do(q, q.Peek, `"pageSize":2,"pageToken":%q`, page.NextPageToken)
	sameList(q, "the last page and its token", append(keysOf(page.Messages), page.NextPageToken), []string{"3", "4", ""})
	between := do(q, q.Peek, `"from":%s,"to":%s`, jsonTime(start.Add(time.Hour)), jsonTime(start.Add(3*time.Hour)))
	sameList(q, "between two times", keysOf(between.Messages), []string{"1", "2"})
	sameList(q, "one backlog", keysOf(do(q.as("ahead"), q.Peek, `"pageSize":1`).Messages), []string{"1"})
	same(q, "the attempt after peeks", q.as("behind").receive("-1")[0].Attempt, 1)
}

func trackerTellsWhatToSkip(q *topic) {
	expect := func(want ...string) {
		q.Helper()
		var got []string
		for _, r := range do(q, q.Contains, `"ledger":7,"firstEntry":0,"lastEntry":9`).Ranges {
			got = append(got, fmt.Sprint(r.First, "-", r.Last))
		}
		sameList(q, "ranges", got, want)
	}
	q.configure(`"callerIds":true`)
	for _, entry := range []int{8, 1, 2, 7, 3, 5, 4, 6} {
		do(q, q.Schedule, `"messages":[{"id":"7:%d","delay":"3600s"}]`, entry)
	}
	do(q, q.Schedule, `"messages":[{"id":"9223372036854775807:4294967295","delay":"3600s"}]`)
	q.interrupt()
	expect("1-8")
	d := q.describe()
	same(q, "loaded from segments", d.LoadedMessages-d.MutableMessages, 0)
	same(q, "a held id", do(q, q.Schedule, `"messages":[{"id":"7:4:2"}]`).Results[0].Outcome, outcomeDuplicate)
	do(q, q.Reschedule, `"id":"7:4"`)
	got := q.take(1)
	expect("1-8")
	q.ack(got...)
	expect("1-3", "5-8")
	same(q, "an id that is free again", do(q, q.Schedule, `"messages":[{"id":"7:4"}]`).Results[0].Outcome, outcomeScheduled)
	same(q, "maxAttempts", q.describe().Subscriptions[0].Config.GetMaxAttempts(), -1)
	refused(q, morrowv1.Reason_REASON_INVALID_ID, q.Schedule, `"messages":[{}]`)
}
