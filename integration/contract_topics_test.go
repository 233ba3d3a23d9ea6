package integration

import (
	"fmt"
	"path"
	"slices"
	"time"

	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

func topicLimitsChangeLive(q *topic) {
	defaults := q.describe().Config
	q.schedule(dueIn("before the limits", time.Hour))
	q.configure(`"maxDelay":"60s"`).configure(`"maxPayloadBytes":4,"maxPending":2`)
	q.interrupt()
	refused(q, morrowv1.Reason_REASON_DELAY_TOO_LONG, q.Schedule, `"messages":[{"delay":"61s"}]`)
	refused(q, morrowv1.Reason_REASON_PAYLOAD_TOO_LARGE, q.Schedule, `"messages":[{"payload":"MTIzNDU="}]`)
	refused(q, morrowv1.Reason_REASON_QUOTA_EXCEEDED, q.Schedule, `"messages":[{},{}]`)
	q.schedule(dueIn("1234", time.Minute))
	sameProto(q, "the config", do(q, q.PutTopic, `"reset":["maxDelay","maxPayloadBytes","maxPending"]`).Config, defaults)
	q.schedule(dueIn("after the limits", time.Hour))
}

func bucketSettingsChangeLive(q *topic) {
	q.configure(bucketsOf(6, 2) + `,"maxNumBuckets":-1,"maxTimeStepPerSegment":"60s"`)
	start := time.Now().Add(time.Hour)
	for i := range 25 {
		// Each bucket has three messages at one time and three at later minutes: five segments.
		q.schedule(dueAt(fmt.Sprint(i), start.Add(time.Duration(max(0, i%6-2))*time.Minute)))
	}
	q.interrupt()
	before := q.await("four ledgers", func(d *morrowv1.GetTopicResponse) bool {
		return len(d.Buckets) == 4 && !slices.ContainsFunc(d.Buckets, func(b *morrowv1.Bucket) bool { return b.SizeBytes == 0 })
	})
	same(q, "messages and segments", fmt.Sprint(before.MutableMessages, before.Buckets[0].Messages, before.Buckets[0].Segments), "1 6 5")
	q.configure(`"maxNumBuckets":2`)
	merged := q.await("merges", func(d *morrowv1.GetTopicResponse) bool { return len(d.Buckets) == 2 }).Buckets[0]
	same(q, "the merged bucket", fmt.Sprint(merged.Messages, merged.StartLedger, merged.EndLedger),
		fmt.Sprint(18, before.Buckets[0].StartLedger, before.Buckets[2].EndLedger))
}

func ttlDropsWithNoPoll(q *topic) {
	q.schedule(dueNow("out", "a", "b")...)
	q.schedule(dueIn("far", time.Hour))
	out := q.receive("out")
	q.configure(`"ttl":"0.2s"`)
	q.interrupt()
	q.schedule(dueIn("c", 100*time.Millisecond))
	q.await("three to expire", func(d *morrowv1.GetTopicResponse) bool { return d.Expired == 3 && d.Held == 2 })
	q.nack(`"release":true`, out...)
	q.receive("out")
}

func purgeAndDeleteDropMessages(q *topic) {
	q.schedule(dueIn("leased", 0), dueIn("soon", time.Hour), dueIn("late", 3*time.Hour), dueIn("last", 4*time.Hour))
	leased := q.receive("leased")
	same(q, "purged", do(q, q.PurgeTopic, `"dueBefore":`+jsonTime(time.Now().Add(2*time.Hour))).Messages, 2)
	q.interrupt()
	same(q, "lost", len(do(q, q.Ack, receiptsOf(leased...)).Lost), 1)
	sameList(q, "left", keysOf(do(q, q.Peek, "").Messages), []string{"late", "last"})
	same(q, "purged", do(q, q.PurgeTopic, "").Messages, 2)
	q.awaitDrained()
	same(q, "subscriptions", len(q.describe().Subscriptions), 1)
	do(q, q.DeleteTopic, "")
	refused(q, morrowv1.Reason_REASON_TOPIC_NOT_FOUND, q.GetTopic, "")
}

func topicsAreListedAndForecast(q *topic) {
	start := time.Now().Truncate(time.Second)
	for i, minutes := range []int{-5, 10, 70, 80, 500} {
		q.schedule(dueAt(fmt.Sprint(i), start.Add(time.Duration(minutes)*time.Minute)))
	}
	for _, name := range []string{"zählen", "B", "a"} {
		q.sibling(name).configure("")
	}
	q.interrupt()
	forecast := do(q, q.GetForecast, `"step":"3600s","steps":3,"from":`+jsonTime(start))
	same(q, "the forecast", fmt.Sprint(forecast.Earlier, forecast.Messages, forecast.Later), "1 [1 2 0] 1")
	var listed []string
	for token, more := "", true; more; more = token != "" {
		page := do(q, q.ListTopics, `"prefix":"persistent://%s/","pageSize":2,"pageToken":%q`, path.Dir(q.name), token)
		same(q, "the page's size", len(page.Topics), 2)
		for _, each := range page.Topics {
			listed = append(listed, fmt.Sprint(path.Base(each.Topic), " ", each.Held, each.Overdue))
		}
		token = page.NextPageToken
	}
	sameList(q, "topics", listed, []string{"B 0 0", "a 0 0", "orders 5 1", "zählen 0 0"})
}

func quotasBindScopes(q *topic) {
	namespace := path.Dir(q.name)
	tenant := path.Dir(namespace)
	q.schedule(dueNow("a", "b")...)
	same(q, "held", do(q, q.PutQuota, `"scope":%q,"maxPending":3`, namespace).Held, 2)
	do(q, q.PutQuota, `"scope":%q,"maxPending":4`, tenant)
	q.interrupt()
	refused(q.sibling("next-door"), morrowv1.Reason_REASON_QUOTA_EXCEEDED, q.Schedule, `"messages":[{},{}]`)
	refused(q.sibling("next-door"), morrowv1.Reason_REASON_TOPIC_NOT_FOUND, q.GetTopic, "")
	do(q, q.Schedule, `"topic":"%s/other/t","messages":[{},{}]`, tenant)
	refused(q, morrowv1.Reason_REASON_QUOTA_EXCEEDED, q.Schedule, `"messages":[{}]`)
	q.nack(`"deadLetter":true`, q.receive("a")...)
	do(q, q.PutQuota, `"scope":%q`, tenant)
	q.schedule(dueNow("c")...)
	quotas := slices.DeleteFunc(do(q, q.ListQuotas, "").Quotas, func(each *morrowv1.Quota) bool { return each.Scope != tenant && each.Scope != namespace })
	same(q, "quotas", len(quotas), 1)
	sameProto(q, "the quota", quotas[0], &morrowv1.Quota{Scope: namespace, MaxPending: 3, Held: 3})
}
