package integration

import (
	"fmt"
	"sync"
	"time"

	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

func hoursAgo(hours int) time.Time {
	return time.Now().Add(-time.Duration(hours) * time.Hour).Truncate(time.Second)
}

func (q *topic) declare(key string, at time.Time, repeat string) *morrowv1.ScheduleResult {
	q.Helper()
	return do(q, q.Schedule, `"messages":[{"key":%q,"deliverAt":%s,"repeat":{%s}}]`, key, jsonTime(at), repeat).Results[0]
}

func (q *topic) waitingWith(key string) *morrowv1.Message {
	q.Helper()
	got := do(q, q.Get, `"key":%q`, key)
	same(q, "waiting", got.Waiting, true)
	return got.Message
}

func seriesGoesOnAsItIsDelivered(q *topic) {
	start := hoursAgo(10)
	first := q.declare("tick", start, `"every":"3600s","count":3,"missed":"MISSED_ALL"`)
	q.as("other").subscribe("")
	q.subscribe("")
	one := q.receive("tick")[0]
	same(q, "the first id", one.Id, first.Id)
	q.interrupt()
	same(q, "the next, before any ack", q.waitingWith("tick").Occurrence, 2)
	ids := map[string]bool{}
	for i, m := range q.as("other").receive("tick", "tick", "tick") {
		ids[m.Id] = true
		same(q, "the occurrence", m.Occurrence, int32(i+1))
		same(q, "its time", m.DeliverAt.AsTime().Sub(start), time.Duration(i)*time.Hour)
		same(q, "its rule", m.Repeat.Count, 3)
	}
	same(q, "ids", len(ids), 3)
	same(q, "waiting at the end", q.describe().Waiting, 0)
	q.receive("tick", "tick")
	q.receiveNothing()
}

func seriesSkipsWhatItMissed(q *topic) {
	start := hoursAgo(10).Add(-30 * time.Minute)
	q.declare("skips", start, `"every":"3600s"`)
	q.declare("ends", start.Add(time.Second), fmt.Sprintf(`"every":"3600s","missed":"MISSED_ALL","until":%s`, jsonTime(start.Add(time.Hour+time.Second))))
	const cron = `"requestId":"r","messages":[{"delay":"86400s"},{"key":"cron","delay":"86400s","repeat":{"cron":"30 2 * * *","timeZone":"Asia/Kolkata"}}]`
	declared := do(q, q.Schedule, cron)
	q.interrupt()
	sameProto(q, "a repeat", do(q, q.Schedule, cron), declared)
	same(q, "the first match", declared.Results[1].DeliverAt.AsTime().Format(time.TimeOnly), "21:00:00")
	sameProto(q, "its time", q.waitingWith("cron").DeliverAt, declared.Results[1].DeliverAt)
	q.receive("skips", "ends", "ends")
	q.receiveNothing()
	next := q.waitingWith("skips")
	same(q, "the first still ahead", next.DeliverAt.AsTime().Sub(start), 11*time.Hour)
	same(q, "its number", next.Occurrence, 2)
}

func seriesIsNamedByItsKey(q *topic) {
	start := hoursAgo(-5)
	var instances sync.WaitGroup
	for range 10 {
		instances.Go(func() {
			_, _ = try(q, q.Schedule, `"messages":[{"key":"bill","deliverAt":%s,"repeat":{"every":"3600s"}}]`, jsonTime(start))
		})
	}
	instances.Wait()
	same(q, "ten declarations", q.describe().Held, 1)
	q.interrupt()
	do(q, q.Reschedule, `"key":"bill","delay":"0s"`)
	out := q.receive("bill")[0]
	same(q, "after one was moved", q.waitingWith("bill").DeliverAt.AsTime().Sub(start), time.Hour)
	same(q, "declared again", q.declare("bill", start, `"every":"60s"`).Outcome, outcomeDuplicate)
	do(q, q.Schedule, `"onConflict":"ON_CONFLICT_REPLACE","messages":[{"key":"bill","delay":"60s","repeat":{"months":1}}]`)
	same(q, "the new rule", q.waitingWith("bill").Repeat.Months, 1)
	same(q, "Cancel while one is out", q.cancel("bill")[0], outcomeTooLate)
	same(q, "its ack", len(do(q, q.Ack, receiptsOf(out)).Lost), 1)
	q.awaitDrained()
}

func seriesOutlivesDeadLettersAndTTL(q *topic) {
	q.subscribe(fmt.Sprintf(`"deadLetterTopic":%q`, q.sibling("dead").name))
	q.declare("dies", hoursAgo(1), `"every":"86400s"`)
	q.nack(`"deadLetter":true`, q.receive("dies")...)
	q.interrupt()
	same(q, "redriven", do(q, q.Redrive, "").Messages, 1)
	q.nack(`"deadLetter":true`, q.receive("dies")...)
	dead := q.sibling("dead")
	dead.ack(dead.receive("dies")...)
	same(q, "a letter starts no series", dead.describe().Held, 0)
	same(q, "one series", q.describe().Held, 1)

	q.configure(`"ttl":"60s"`)
	q.declare("expires", hoursAgo(3).Add(-30*time.Minute), `"every":"3600s","missed":"MISSED_ALL"`)
	q.await("four to expire", func(d *morrowv1.GetTopicResponse) bool { return d.Expired == 4 })
	same(q, "the next", q.waitingWith("expires").Occurrence, 5)
}

func seriesResumesElsewhere(q *topic) {
	const rule = `"months":1,"timeZone":"Europe/Berlin","count":4,"missed":"MISSED_ALL"`
	start := time.Date(2024, 1, 31, 8, 0, 0, 0, time.UTC)
	q.declare("rent", start, rule)
	q.receive("rent")
	q.interrupt()
	next, elsewhere := q.waitingWith("rent"), q.sibling("elsewhere")
	elsewhere.schedule(&morrowv1.NewMessage{Key: "rent", DeliverAt: next.DeliverAt, Repeat: next.Repeat, Resume: next.Resume})
	want := []string{"2024-02-29T08:00:00Z", "2024-03-31T07:00:00Z", "2024-04-30T07:00:00Z"}
	var got, previewed []string
	for _, m := range elsewhere.receive("rent", "rent", "rent") {
		got = append(got, m.DeliverAt.AsTime().Format(time.RFC3339))
	}
	for _, at := range do(q, q.PreviewRepeat, `"repeat":{%s},"from":%s`, rule, jsonTime(start)).Times[1:] {
		previewed = append(previewed, at.AsTime().Format(time.RFC3339))
	}
	sameList(q, "occurrences", got, want)
	sameList(q, "the preview", previewed, want)
	same(q, "waiting at the end", elsewhere.describe().Waiting, 0)
}

func badRulesAreRefused(q *topic) {
	q.interrupt()
	for rule, reason := range map[string]morrowv1.Reason{
		``:                               morrowv1.Reason_REASON_MISSING_FIELD,
		`"every":"5s","months":1`:        morrowv1.Reason_REASON_CONFLICTING_FIELDS,
		`"cron":"0 0 30 2 *"`:            morrowv1.Reason_REASON_OUT_OF_RANGE,
		`"cron":"@daily","timeZone":"0"`: morrowv1.Reason_REASON_OUT_OF_RANGE,
		`"every":"0.5s"`:                 morrowv1.Reason_REASON_OUT_OF_RANGE,
		`"every":"1.0005s"`:              morrowv1.Reason_REASON_OUT_OF_RANGE,
		`"every":"1s","count":-1`:        morrowv1.Reason_REASON_OUT_OF_RANGE,
	} {
		refused(q, reason, q.Schedule, `"messages":[{},{"key":"k","repeat":{%s}}]`, rule)
		refused(q, reason, q.PreviewRepeat, `"repeat":{%s}`, rule)
	}
	refused(q, morrowv1.Reason_REASON_OUT_OF_RANGE, q.Schedule, `"messages":[{},{"key":"k","repeat":{"every":"1s","until":"2020-01-01T00:00:00Z"}}]`)
	refused(q, morrowv1.Reason_REASON_MISSING_FIELD, q.Schedule, `"messages":[{"repeat":{"every":"1s"}}]`)
	same(q, "held", q.describe().Held, 0)
	q.configure(`"callerIds":true`)
	refused(q, morrowv1.Reason_REASON_WRONG_TOPIC_KIND, q.Schedule, `"messages":[{"id":"1:1","key":"k","repeat":{"every":"1s"}}]`)
}
