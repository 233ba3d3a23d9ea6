package integration

import (
	"fmt"
	"strings"

	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

func labelsMergeAndGuardCalls(q *topic) {
	labels := func() string { return fmt.Sprint(q.describe().Config.Labels) }
	q.configure(`"labels":{"team":"shop","tier":"1","note":""}`)
	do(q, q.PutTopic, `"config":{"labels":{"tier":"2"}},"removeLabels":["team","none"]`)
	q.interrupt()
	same(q, "the labels", labels(), "map[note: tier:2]")

	do(q, q.Schedule, `"messages":[{}],"ifLabels":{"tier":"2","team":""}`)
	refused(q, morrowv1.Reason_REASON_LABELS_DIFFER, q.Schedule, `"messages":[{}],"ifLabels":{"tier":"1"}`)
	refused(q, morrowv1.Reason_REASON_LABELS_DIFFER, q.Poll, `"ifLabels":{"tier":""}`)
	same(q, "polled", len(do(q, q.Poll, `"ifLabels":{"tier":"2"},`+longWait).Messages), 1)
	missing := q.sibling("missing")
	refused(missing, morrowv1.Reason_REASON_TOPIC_NOT_FOUND, q.Schedule, `"messages":[{}],"ifLabels":{"tier":""}`)
	refused(missing, morrowv1.Reason_REASON_TOPIC_NOT_FOUND, q.Poll, `"ifLabels":{"tier":""}`)

	for _, bad := range []string{`"":"x"`, `"big":"` + strings.Repeat("x", 32<<10) + `"`, `"` + strings.Join(numbered("l", 99), `":"","`) + `":""`} {
		refused(q, morrowv1.Reason_REASON_OUT_OF_RANGE, q.PutTopic, `"config":{"labels":{%s}}`, bad)
	}
	do(q, q.PutTopic, `"reset":["labels"]`)
	same(q, "after a reset", labels(), "map[]")
}

func deduplicationOutlivesTheMessage(q *topic) {
	const duplicate = morrowv1.ScheduleOutcome_SCHEDULE_OUTCOME_DUPLICATE
	first := do(q, q.Schedule, `"messages":[{"key":"a","deduplicationId":"once"},{"key":"b","deduplicationId":"once"}]`).Results
	sameProto(q, "within a batch", first[1], &morrowv1.ScheduleResult{Id: first[0].Id, DeliverAt: first[0].DeliverAt, Outcome: duplicate})
	q.ack(q.receive("a")...)
	q.interrupt()
	again := do(q, q.Schedule, `"requestId":"once","messages":[{"key":"c","deduplicationId":"once"},{"key":"d","deduplicationId":"other"},{"key":"e"}]`).Results
	sameProto(q, "after the ack", again[0], first[1])
	q.receive("d", "e")
	refused(q, morrowv1.Reason_REASON_OUT_OF_RANGE, q.Schedule, `"messages":[{"deduplicationId":%q}]`, strings.Repeat("x", 1025))
}
