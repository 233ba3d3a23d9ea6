package baseline

import (
	"fmt"
	"time"
)

// fillSeries leaves each kind of rule in a ledger or in memory: one under way, and one whose occurrence was moved.
func (w *writer) fillSeries(topic string) {
	w.do("PutTopic", in(topic), `"config":{"minIndexCountPerBucket":3,"maxEntriesPerLedger":3}`)
	w.doOnce("Schedule", in(topic), messages(
		message("cron", time.Hour, `"tags":["a","b"],"repeat":{"cron":"0 9 L * *","timeZone":"Asia/Tokyo","count":2,"missed":"MISSED_ALL"}`),
		message("months", year, `"tags":["b"],"repeat":{"months":6,"until":"2031-07-01T00:00:00Z","missed":"MISSED_ALL"}`),
		message("moved", 2*time.Hour, `"repeat":{"every":"7200s","count":2,"missed":"MISSED_ALL"}`),
		message("every", -time.Minute, `"tags":["a"],"repeat":{"every":"3600s","count":3,"missed":"MISSED_ALL"}`),
	))
	w.await(topic, 1, 0)
	w.answer("Ack", in(topic), w.lease(1, in(topic))...)
	w.do("Reschedule", in(topic), `"key":"moved","deliverAt":"2030-01-01T03:00:00Z"`)

	w.expect(reading, "Peek", object(in(topic), `"tag":"a"`), `"occurrence":2`)
	w.expect(atOnce, "Schedule", object(in(topic), messages(message("cron", 0))), "DUPLICATE")
	w.expect(dayLater, "CancelByTag", object(in(topic), `"tag":"a"`), `"cancelled":"2"`)
	// Occurrences that are made from here on get new ids.
	for _, at := range []phase{dayLater, ageLater} {
		w.expectDue(at, 2, in(topic))
		w.local(at)
	}
}

// fillHistory leaves each outcome, homes in each place, and a copy of each kind.
func (w *writer) fillHistory(topic string) {
	work, late := in(topic, "work"), in(topic, "late")
	w.do("PutTopic", in(topic), `"config":{"retention":"172800s","ttl":"31536000s","minIndexCountPerBucket":3,"maxEntriesPerLedger":3}`)
	w.do("PutSubscription", work, `"config":{"lease":"43200s"}`)
	w.do("Schedule", in(topic), messages(message("expired", -2*year)))
	w.await(topic, 0, 1)
	var batch []string
	for i, key := range []string{"acked", "replayed", "dead", "snoozed", "leased", "superseded"} {
		batch = append(batch, message(key, time.Duration(i-60)*time.Second, `"tags":["first"]`))
	}
	w.do("Schedule", in(topic), messages(append(batch, message("superseded-too", time.Hour))...))
	got := w.lease(len(batch), work, `"consumer":"worker-1"`)
	w.answer("Ack", work, got[0], got[1])
	w.answer("Nack", work+`,"deadLetter":true`, got[2])
	w.answer("Nack", work+`,"release":true,"delay":"3600s"`, got[3])
	w.do("Schedule", in(topic), messages(message("superseded", time.Hour), message("superseded-too", time.Hour)), `"onConflict":"ON_CONFLICT_SUPERSEDE"`)
	w.do("PutSubscription", late)
	w.doOnce("Replay", late, fmt.Sprintf(`"ids":[%q]`, got[1].Id))

	w.expect(reading, "History", object(in(topic)), "OUTCOME_EXPIRED")
	w.expect(reading, "History", object(in(topic), `"tag":"first"`), "OUTCOME_CANCELLED")
	w.expect(reading, "History", object(in(topic), `"key":"acked"`), "worker-1")
	w.expect(atOnce, "Replay", object(late, `"from":"2000-01-01T00:00:00Z"`), `"messages":"2"`)
	w.expect(atOnce, "Cancel", object(in(topic), `"keys":["dead"],"deadLetters":true`), "CANCELLED_AFTER_DELIVERY")
	w.expectDue(atOnce, 2, late)
	w.expectDue(dayLater, 4, work)
	w.expect(ageLater, "History", object(in(topic)), "{}")
}
