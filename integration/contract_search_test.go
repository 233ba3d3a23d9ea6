package integration

import (
	"fmt"
	"testing"
	"time"

	"github.com/morrow/morrow/integration/rig/testcluster"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

// peekKeys goes through pages of one.
func (q *topic) peekKeys(members string, args ...any) (keys []string) {
	q.Helper()
	for token := ""; ; {
		page := do(q, q.Peek, `"pageSize":1,"pageToken":%q,%s`, token, fmt.Sprintf(members, args...))
		if keys, token = append(keys, keysOf(page.Messages)...), page.NextPageToken; token == "" {
			return keys
		}
	}
}

func peekFindsAndListsOnce(q *topic) {
	other := q.subscribe("").as("other").subscribe("")
	retried := q.schedule(dueAt("twice", hoursAgo(1)))[0].Id
	q.nack(`"delay":"3600s"`, q.receive("twice")...)
	other.nack(`"delay":"10800s"`, other.receive("twice")...)
	between := q.schedule(dueIn("between", 2*time.Hour), dueIn("twice", 4*time.Hour))[0].Id
	q.interrupt()
	sameList(q, "by key", q.peekKeys(`"key":"twice"`), []string{"twice", "twice", "twice"})
	sameList(q, "by id", q.peekKeys(`"ids":[%q,%q]`, retried, between), []string{"twice", "between", "twice"})
	sameList(q, "distinct", q.peekKeys(`"distinct":true`), []string{"twice", "between", "twice"})
	sameList(q, "distinct in one page", keysOf(do(q, q.Peek, `"distinct":true,"key":"twice"`).Messages), []string{"twice", "twice"})
	sameList(q, "distinct after the first retry", q.peekKeys(`"distinct":true,"from":%s`, jsonTime(time.Now().Add(70*time.Minute))), []string{"between", "twice", "twice"})
	sameList(q, "waiting", q.peekKeys(`"onlyWaiting":true,"subscription":"other"`), []string{"between", "twice"})
	refused(q, morrowv1.Reason_REASON_CONFLICTING_FIELDS, q.Peek, `"key":"k","ids":["1:1"]`)
	refused(q, morrowv1.Reason_REASON_INVALID_ID, q.Peek, `"ids":["k"]`)
}

func peekFindsSeries(q *topic) {
	q.schedule(dueIn("plain", time.Hour))
	q.declare("rent", time.Date(2060, 1, 31, 8, 0, 0, 0, time.UTC), `"months":1,"count":3`)
	do(q, q.Reschedule, `"key":"rent","deliverAt":"2060-03-05T00:00:00Z"`)
	q.interrupt()
	found := do(q, q.Peek, `"onlySeries":true`).Messages
	sameList(q, "series", keysOf(found), []string{"rent"})
	preview, err := q.PreviewRepeat(q.Context(), &morrowv1.PreviewRepeatRequest{Repeat: found[0].Repeat, Resume: found[0].Resume, From: found[0].DeliverAt})
	same(q, "the error", err, nil)
	var dates []string
	for _, at := range preview.Times {
		dates = append(dates, at.AsTime().Format(time.DateOnly))
	}
	sameList(q, "next times", dates, []string{"2060-03-05", "2060-03-31", "2060-04-30"})
}

func TestPeekSearchesPartitions(t *testing.T) {
	t.Parallel()
	client := testcluster.New(t, testcluster.Options{}).Leader().GRPC()
	q := newTopic(t, client)
	do(q, q.SetGroups, `"groups":2`)
	together(t, client, map[string]func(*topic){
		"a search ends its page at its budget":    aSearchEndsItsPageAtItsBudget,
		"distinct holds from one page to another": distinctHoldsAcrossPartitions,
	})
}

func distinctHoldsAcrossPartitions(q *topic) {
	other := q.configure(`"partitions":2`).subscribe("").as("other").subscribe("")
	keys := numbered("k", 8)
	q.schedule(dueNow(keys...)...)
	for i, m := range append(q.take(len(keys)), other.take(len(keys))...) {
		[]*topic{q, other}[i/len(keys)].nack(fmt.Sprintf(`"delay":"%ds"`, 3600+60*i), m)
	}
	same(q, "retries", len(q.peekKeys(`"distinct":false`)), 2*len(keys))
	same(q, "messages", len(q.peekKeys(`"distinct":true`)), len(keys))
}

func aSearchEndsItsPageAtItsBudget(q *topic) {
	for range 4 {
		large := &morrowv1.NewMessage{Payload: make([]byte, 1<<20)}
		q.schedule(large, large)
	}
	q.declare("rent", hoursAgo(-1), `"months":1`)
	first := do(q, q.Peek, `"onlySeries":true`)
	same(q, "the first page", len(first.Messages), 0)
	sameList(q, "the next", keysOf(do(q, q.Peek, `"onlySeries":true,"pageToken":%q`, first.NextPageToken).Messages), []string{"rent"})
}

func lettersAreToldByOrigin(q *topic) {
	shared := fmt.Sprintf(`"deadLetterTopic":%q`, q.sibling("dead").name)
	neighbour := q.sibling("neighbour").subscribe(shared)
	other := q.subscribe(shared).as("other").subscribe(shared)
	neighbour.inOrder(hoursAgo(1), "theirs")
	neighbour.nack(`"deadLetter":true`, neighbour.take(1)...)
	ids := q.inOrder(hoursAgo(1), "first", "second")
	q.nack(`"deadLetter":true`, q.receive("first", "second")...)
	other.nack(`"deadLetter":true`, other.receive("first", "second")[0])
	q.interrupt()
	own := func(byDefault, byOther int64) {
		q.Helper()
		subscriptions := q.describe().Subscriptions
		sameList(q, "own dead letters", []int64{subscriptions[0].GetOwnDeadLetters(), subscriptions[1].GetOwnDeadLetters()}, []int64{byDefault, byOther})
		same(q, "their sum", do(q, q.ListTopics, `"prefix":%q`, q.name).Topics[0].GetOwnDeadLetters(), byDefault+byOther)
	}
	own(2, 1)
	dead := q.sibling("dead")
	same(q, "the topic's letters", len(dead.peekKeys(`"origin":{"topic":%q}`, q.name)), 3)
	sameList(q, "a subscription's", dead.peekKeys(`"origin":{"topic":%q,"subscription":"other"}`, q.name), []string{"first"})
	sameList(q, "by the first id", dead.peekKeys(`"origin":{"topic":%q,"id":%q}`, q.name, ids[1]), []string{"second"})
	refused(q, morrowv1.Reason_REASON_INVALID_NAME, q.Peek, `"origin":{"topic":"a/b"}`)
	do(q, q.Redrive, `"max":1`)
	own(1, 1)
}

func putMustExist(q *topic) {
	const pause = `"mustExist":true,"config":{"paused":true}`
	refused(q, morrowv1.Reason_REASON_TOPIC_NOT_FOUND, q.PutSubscription, `"topic":%q,`+pause, q.sibling("missing").name)
	q.subscribe("").interrupt()
	same(q, "paused", do(q, q.PutSubscription, pause).Config.GetPaused(), true)
	do(q, q.DeleteSubscription, "")
	refused(q, morrowv1.Reason_REASON_SUBSCRIPTION_NOT_FOUND, q.PutSubscription, pause)
	same(q, "subscriptions", len(q.describe().Subscriptions), 0)
}
