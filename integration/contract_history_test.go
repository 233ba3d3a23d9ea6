package integration

import (
	"fmt"
	"slices"
	"strings"
	"time"

	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

const retainADay = `"retention":"86400s"`

// history lists entries as "key outcome subscription attempt", in pages of two.
func (q *topic) history(members string) (lines []string) {
	q.Helper()
	for token := ""; ; {
		page := do(q.as(""), q.History, "%s", strings.TrimSuffix(fmt.Sprintf(`"pageSize":2,"pageToken":%q,%s`, token, members), ","))
		for _, e := range page.Entries {
			line := e.Message.Key + " " + strings.TrimPrefix(e.Outcome.String(), "OUTCOME_")
			if e.Subscription != "" {
				line += fmt.Sprint(" ", e.Subscription, " ", e.Attempt)
			}
			lines = append(lines, line)
		}
		if token = page.NextPageToken; token == "" {
			return lines
		}
	}
}

func (q *topic) expectHistory(members string, want ...string) {
	q.Helper()
	sameList(q, "history "+members, q.history(members), want)
}

// inOrder schedules messages that were due a minute apart.
func (q *topic) inOrder(start time.Time, names ...string) (ids []string) {
	for i, name := range names {
		m := dueAt(name, start.Add(time.Duration(i)*time.Minute))
		m.Tags = []string{"all", "tag-" + name[:1]}
		ids = append(ids, q.schedule(m)[0].Id)
	}
	return ids
}

func historyTellsEachOutcome(q *topic) {
	q.configure(retainADay + `,"maxPending":20`).subscribe("")
	q.as("other").subscribe("")
	began := time.Now().Truncate(time.Millisecond)
	q.inOrder(hoursAgo(1), "acked", "retried", "dead", "recalled")
	got := do(q, q.Poll, `"consumer":"worker-1","lease":"3600s","max":1,`+longWait).Messages
	same(q, "who holds the lease", do(q, q.Get, `"key":"acked"`).Subscriptions[0].Consumer, "worker-1")
	got = append(got, q.receive("retried", "dead", "recalled")...)
	q.nack(`"delay":"0s"`, got[1])
	q.nack(`"deadLetter":true`, got[2])
	q.nack(`"delay":"3600s"`, got[3])
	q.schedule(dueIn("replaced", time.Hour), dueIn("cancelled", 2*time.Hour), dueIn("moved", 3*time.Hour))
	q.interrupt()
	other := q.as("other")
	q.ack(got[0])
	q.ack(q.receive("retried")...)
	q.cancel("recalled", "cancelled")
	do(q, q.Reschedule, `"key":"moved","delay":"60s"`)
	do(q, q.Schedule, `"onConflict":"ON_CONFLICT_REPLACE","messages":[{"key":"replaced","delay":"60s"}]`)
	other.ack(other.receive("acked", "retried", "dead")...)
	q.configure(`"ttl":"60s"`).schedule(dueAt("expired", hoursAgo(2)))
	q.await("one to expire", func(d *morrowv1.GetTopicResponse) bool { return d.Expired == 1 })

	q.expectHistory("", "expired EXPIRED", "acked ACKED default 1", "acked ACKED other 1", "retried ACKED default 2", "retried ACKED other 1",
		"dead DEAD_LETTERED default 1", "dead ACKED other 1", "recalled CANCELLED", "replaced REPLACED", "cancelled CANCELLED")
	entry := do(q, q.History, `"key":"acked"`).Entries[0]
	same(q, "the consumer and payload", entry.Consumer+" "+string(entry.Message.Payload), "worker-1 acked")
	same(q, "finished in the test", entry.FinishedAt.AsTime().Before(began) || entry.FinishedAt.AsTime().After(time.Now()), false)
	same(q, "held and retained", fmt.Sprint(q.describe().Held, q.describe().Retained), "2 7")
	refused(q, morrowv1.Reason_REASON_MESSAGE_NOT_FOUND, q.Get, `"key":"acked"`)
	sameList(q, "Peek", keysOf(do(q, q.Peek, "").Messages), []string{"moved", "replaced"})
	same(q, "a retained key", q.schedule(dueIn("acked", time.Hour))[0].Outcome, outcomeScheduled)
}

func historyIsPagedAndSearched(q *topic) {
	q.configure(retainADay + `,"maxNumBuckets":2`).subscribe("")
	q.as("idle").subscribe("")
	start := hoursAgo(1)
	ids := q.inOrder(start, "a1", "b1", "a2", "b2", "a3", "b3")
	for _, m := range slices.Backward(q.take(6)) {
		q.ack(m)
	}
	q.interrupt()
	for range 2 { // first while another subscription holds them all
		q.expectHistory(`"tag":"tag-a"`, "a1 ACKED default 1", "a2 ACKED default 1", "a3 ACKED default 1")
		q.expectHistory(`"key":"b2"`, "b2 ACKED default 1")
		q.expectHistory(fmt.Sprintf(`"id":%q`, ids[1]), "b1 ACKED default 1")
		q.expectHistory(fmt.Sprintf(`"from":%s,"to":%s`, jsonTime(start.Add(time.Minute)), jsonTime(start.Add(3*time.Minute))), "b1 ACKED default 1", "a2 ACKED default 1")
		q.expectHistory(`"subscription":"idle"`)
		q.expectHistory(`"tag":"unknown"`)
		_, _ = try(q.as("idle"), q.DeleteSubscription, "")
	}
	q.awaitDrained()
	refused(q, morrowv1.Reason_REASON_CONFLICTING_FIELDS, q.History, `"key":"k","tag":"t"`)
	refused(q, morrowv1.Reason_REASON_INVALID_PAGE_TOKEN, q.History, `"pageToken":"x"`)
}

func historyEnds(q *topic) {
	q.configure(retainADay)
	start := hoursAgo(1)
	finish := func(names ...string) {
		q.inOrder(start, names...)
		q.ack(q.receive(names...)...)
	}
	finish("a", "b", "c")
	q.interrupt()
	do(q, q.PurgeTopic, `"dueBefore":%s`, jsonTime(start.Add(time.Minute)))
	q.expectHistory("", "b ACKED default 1", "c ACKED default 1")
	q.configure(`"retention":"0.001s"`)
	q.await("the retention to end", func(d *morrowv1.GetTopicResponse) bool { return d.Retained == 0 })
	q.configure(retainADay).expectHistory("")

	finish("d")
	do(q, q.PurgeTopic, "")
	q.expectHistory("")
	finish("e")
	do(q, q.PutTopic, `"reset":["retention"]`)
	q.configure(retainADay).expectHistory("")
	same(q, "retained", q.describe().Retained, 0)
}

func replayGivesTheOriginals(q *topic) {
	q.configure(retainADay).subscribe("")
	start := hoursAgo(1)
	ids := q.inOrder(start, "retried", "acked", "dead", "recalled", "owed")
	q.declare("series", start.Add(10*time.Minute), `"every":"86400s"`)
	q.schedule(dueIn("cancelled", time.Hour))
	got := q.take(6)
	q.nack(`"delay":"0s"`, got[0])
	q.nack(`"deadLetter":true`, got[2])
	q.ack(got[1], got[5], q.receive("retried")[0])
	q.cancel("recalled", "cancelled")
	q.interrupt()

	fresh, all := q.as("fresh").subscribe(""), `"from":`+jsonTime(start)
	same(q, "a dry run", do(fresh, q.Replay, all+`,"dryRun":true`).Messages, 4)
	fresh.receiveNothing()
	same(q, "replayed", do(fresh, q.Replay, all+`,"requestId":"r"`).Messages, 4)
	same(q, "while they are owed", do(fresh, q.Replay, all).Messages, 0)
	again := fresh.receive("retried", "acked", "dead", "series")
	same(q, "id, due time and attempt", fmt.Sprint(again[0].Id, again[0].DeliverAt.AsTime().Sub(start), again[0].Attempt), fmt.Sprint(ids[0], time.Duration(0), 1))
	q.receiveNothing()
	same(q, "one series", q.describe().Waiting, 1)
	fresh.ack(again[:3]...)
	same(q, "a repeat", do(fresh, q.Replay, all+`,"requestId":"r"`).Messages, 4)
	fresh.receiveNothing()
	q.expectHistory(`"key":"retried"`, "retried ACKED default 2", "retried ACKED fresh 1")

	do(q, q.Cancel, `"ids":[%q]`, again[3].Id)
	same(q, "by id", do(q, q.Replay, `"ids":%s`, jsonList([]string{ids[2], ids[3], ids[4], again[3].Id})).Messages, 1)
	q.receive("dead")
	refused(q, morrowv1.Reason_REASON_MISSING_FIELD, q.Replay, "")
	refused(q.as("unknown"), morrowv1.Reason_REASON_SUBSCRIPTION_NOT_FOUND, q.Replay, "%s", all)
}
