package integration

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

const (
	threePartitions = `"partitions":3`
	byOrderingKey   = threePartitions + `,"partitionBy":"PARTITION_BY_ORDERING_KEY"`
)

// partitioned is what a topic with several partitions does differently, or must do alike.
var partitioned = map[string]func(*topic){
	"keys stay together, and counts add up":           keysStayTogether,
	"an invalid batch stores nothing":                 invalidBatchStoresNothing,
	"a repeat gets its first answer":                  repeatOfASpreadBatch,
	"peek and history merge in due order":             listsMergeInDueOrder,
	"polls starve no partition, and wait on all":      pollsStarveNoPartition,
	"what needs one partition is refused":             onePartitionIsNeeded,
	"an ordering key stays in order":                  orderingKeysStayInOrder,
	"dead letters stay in their group, and come back": lettersOfPartitions,
	"a waiting poll gets a new partition's letters":   waitingPollGetsLettersOfANewPartition,
	"a quota spans the groups":                        quotaSpansGroups,
	"series and tags":                                 seriesAndTagsInPartitions,
	"push takes from every partition":                 pushOfPartitions,
	"a topic that is made again is empty":             partitionedTopicIsMadeAgain,
}

func sorted(keys []string) []string { return slices.Sorted(slices.Values(keys)) }

func (q *topic) receiveInAnyOrder(names ...string) []*morrowv1.Message {
	q.Helper()
	got := q.take(len(names))
	sameList(q, "deliveries", sorted(keysOf(got)), sorted(names))
	return got
}

func keysStayTogether(q *topic) {
	names := numbered("k", 30)
	var later []*morrowv1.NewMessage
	for _, name := range names {
		later = append(later, dueIn(name, time.Hour))
	}
	first := q.configure(threePartitions).schedule(later...)
	for i, name := range names {
		again := q.schedule(dueIn(name, 0))[0]
		same(q, "the id that stands for "+name, again.Id, first[i].Id)
		same(q, "the message by its id", do(q, q.Get, `"id":%q`, again.Id).Message.Key, name)
	}
	var groups []int32
	held := int64(0)
	for i, p := range q.describe().Partitions {
		same(q, "a partition in its place, with messages", p.Index == int32(i) && p.Held > 0, true)
		groups, held = append(groups, p.Group), held+p.Held
	}
	slices.Sort(groups)
	same(q, "groups", len(slices.Compact(groups)), 3)
	same(q, "held", [2]int64{held, q.describe().Held}, [2]int64{30, 30})
	same(q, "forecast", slices.Max(do(q, q.GetForecast, `"step":"86400s","steps":1`).Messages), 30)

	cancelled, missing := morrowv1.CancelOutcome_CANCEL_OUTCOME_CANCELLED, morrowv1.CancelOutcome_CANCEL_OUTCOME_NOT_FOUND
	sameList(q, "cancels", q.cancel("k1", "none", "k2", "k3"), []morrowv1.CancelOutcome{cancelled, missing, cancelled, cancelled})
	do(q, q.Reschedule, `"key":"k7"`)
	q.ack(q.receive("k7")...)
	same(q, "purged", do(q, q.PurgeTopic, "").Messages, 26)
}

func invalidBatchStoresNothing(q *topic) {
	q.configure(threePartitions + `,"maxDelay":"60s"`)
	_, err := q.Schedule(q.Context(), &morrowv1.ScheduleRequest{Topic: q.name, Messages: append(dueNow(numbered("k", 20)...), dueIn("late", time.Hour))})
	same(q, fmt.Sprint(err), err != nil && strings.Contains(err.Error(), "invalid_argument: messages[20]"), true)
	same(q, "held", q.describe().Held, 0)
}

func repeatOfASpreadBatch(q *topic) {
	q.configure(threePartitions)
	for i := range 9 {
		messages := []string{`[{},{}]`, `[{"key":"a%[1]d"},{},{"key":"b%[1]d"},{"key":"c%[1]d"}]`}[i%2]
		request := fmt.Sprintf(`"requestId":"r%d","messages":%s`, i, strings.ReplaceAll(messages, "%[1]d", fmt.Sprint(i)))
		first := do(q, q.Schedule, "%s", request)
		sameProto(q, "a repeat", do(q, q.Schedule, "%s", request), first)
		sameProto(q, "a repeat with an age", do(q, q.Schedule, `%s,"firstTryAge":"1s"`, request), first)
	}
	same(q, "held", q.describe().Held, 5*2+4*4)
}

func listsMergeInDueOrder(q *topic) {
	q.configure(threePartitions + "," + retainADay).subscribe("")
	names, start := numbered("k", 20), time.Now().Add(-time.Hour)
	q.inOrder(start, names...)
	ties := numbered("tie", 7)
	for _, name := range ties {
		q.schedule(dueAt(name, start.Add(-time.Minute)))
	}
	var listed []string
	for token := ""; len(listed) == 0 || token != ""; {
		page := do(q, q.Peek, `"pageSize":3,"pageToken":%q`, token)
		listed, token = append(listed, keysOf(page.Messages)...), page.NextPageToken
	}
	sameList(q, "the ties", sorted(listed[:len(ties)]), ties)
	sameList(q, "the rest", listed[len(ties):], names)

	q.ack(q.take(len(listed))...)
	var want []string
	for _, name := range listed {
		want = append(want, name+" ACKED default 1")
	}
	q.expectHistory("", want...)
	q.expectHistory(`"key":"k5"`, "k5 ACKED default 1")
	same(q, "replayed", do(q, q.Replay, `"from":%s,"to":%s`, jsonTime(start), jsonTime(time.Now())).Messages, 20)
	q.receiveInAnyOrder(names...)
}

func pollsStarveNoPartition(q *topic) {
	q.configure(byOrderingKey)
	var backlog []*morrowv1.NewMessage
	for range 100 {
		backlog = append(backlog, &morrowv1.NewMessage{OrderingKey: "busy"})
	}
	q.schedule(backlog...)
	q.schedule(dueNow(numbered("k", 9)...)...)
	var seen []string
	for range 60 {
		seen = append(seen, keysOf(do(q, q.Poll, `"max":1,"lease":"3600s"`).Messages)...)
	}
	behind := slices.MaxFunc(q.describe().Partitions, func(a, b *morrowv1.Partition) int { return int(a.Held - b.Held) }).Held - 100
	same(q, "messages of the other partitions", int64(len(slices.DeleteFunc(seen, func(key string) bool { return key == "" }))), 9-behind)

	do(q, q.PurgeTopic, "")
	for _, name := range numbered("later", 4) {
		q.schedule(dueIn(name, 100*time.Millisecond))
		q.receive(name)
	}
}

func onePartitionIsNeeded(q *topic) {
	const wrongKind = morrowv1.Reason_REASON_WRONG_TOPIC_KIND
	refused(q, wrongKind, q.PutTopic, `"config":{%s,"callerIds":true}`, threePartitions)
	refused(q, morrowv1.Reason_REASON_QUORUM_AT_RISK, q.PutTopic, `"config":{"partitions":9}`)
	q.configure(threePartitions)
	refused(q, wrongKind, q.PutTopic, `"config":{"partitions":2}`)
	refused(q, wrongKind, q.PutTopic, `"config":{%s}`, byOrderingKey)
	for _, kind := range []string{"EXCLUSIVE", "FAILOVER", "KEY_SHARED"} {
		refused(q, wrongKind, q.PutSubscription, `"config":{"type":"SUBSCRIPTION_TYPE_%s"}`, kind)
	}
}

func orderingKeysStayInOrder(q *topic) {
	q.configure(byOrderingKey).subscribe(`"type":"SUBSCRIPTION_TYPE_KEY_SHARED"`)
	schedule := func(round string) {
		messages := dueNow(numbered(round, 6)...)
		for i, m := range messages {
			m.OrderingKey = fmt.Sprint("o", i)
		}
		q.schedule(messages...)
	}
	schedule("first")
	first := q.receiveInAnyOrder(numbered("first", 6)...)
	schedule("second")
	q.receiveNothing()
	same(q, "a call by key asks each partition", q.cancel("second5")[0], morrowv1.CancelOutcome_CANCEL_OUTCOME_CANCELLED)
	q.ack(first...)
	q.receiveInAnyOrder(numbered("second", 5)...)
}

func lettersOfPartitions(q *topic) {
	names := numbered("k", 12)
	q.configure(threePartitions).subscribe("").schedule(dueNow(names...)...)
	q.nack(`"deadLetter":true`, q.receiveInAnyOrder(names...)...)
	same(q, "dead letters", q.describe().Subscriptions[0].DeadLetters, 12)
	dead := q.sibling("orders-default-DLQ")
	sameList(q, "letters", sorted(keysOf(do(dead, dead.Peek, "").Messages)), sorted(names))
	same(q, "a letter by its key", do(dead, dead.Get, `"key":"k3"`).Message.Key, "k3")
	do(q, q.Cancel, `"keys":["k0"],"deadLetters":true`)
	same(q, "redriven", do(q, q.Redrive, `"max":8`).Messages, 8)
	same(q, "the rest", do(q, q.Redrive, "").Messages, 3)
	q.receiveInAnyOrder(names[1:]...)
}

func waitingPollGetsLettersOfANewPartition(q *topic) {
	dead := q.sibling("orders-default-DLQ")
	dead.schedule(dueNow("first")...)
	got := dead.receive("first")
	names := numbered("k", 12)
	q.configure(threePartitions).subscribe("").schedule(dueNow(names...)...)
	for _, m := range q.receiveInAnyOrder(names...) {
		var (
			polled  *morrowv1.PollResponse
			err     error
			polling sync.WaitGroup
		)
		waitEnds := time.Now().Add(time.Minute)
		polling.Go(func() { polled, err = try(dead, dead.Poll, longWait+`,"lease":"3600s","ack":%s`, receiptList(got...)) })
		dead.await("the poll to ack, and so to wait", func(d *morrowv1.GetTopicResponse) bool { return d.Held == 0 })
		q.nack(`"deadLetter":true`, m)
		polling.Wait()
		same(q, "the poll's error", err, nil)
		got = polled.Messages
		sameList(q, "letters", keysOf(got), []string{m.Key})
		sameList(q, "lost receipts", polled.Lost, nil)
		same(q, "the poll sat out its wait", time.Now().After(waitEnds), false)
	}
	same(q, "the topic gained partitions", len(dead.describe().Partitions) >= 3, true)
}

func quotaSpansGroups(q *topic) {
	q.configure(threePartitions + `,"maxPending":10`).schedule(dueNow(numbered("k", 9)...)...)
	refused(q, morrowv1.Reason_REASON_QUOTA_EXCEEDED, q.Schedule, `"messages":[{"key":"a"},{"key":"b"},{"key":"c"}]`)
	q.schedule(dueNow("last")...)
	refused(q, morrowv1.Reason_REASON_QUOTA_EXCEEDED, q.Schedule, `"messages":[{}]`)
	same(q, "held", q.describe().Held, 10)
	q.ack(q.take(1)...)
	q.schedule(dueNow("fits")...)

	full := q.sibling("full").configure(threePartitions + `,"maxPending":9`)
	const batch = `"requestId":"r","messages":[{"key":"k0"},{"key":"k1"},{"key":"k2"},{"key":"k3"},{"key":"k4"},{"key":"k5"},{"key":"k6"},{"key":"k7"},{"key":"k8"}]`
	first := do(full, full.Schedule, batch)
	sameProto(q, "a repeat at the limit", do(full, full.Schedule, batch), first)
	full.schedule(dueNow(numbered("k", 9)...)...)
	for _, how := range []string{"KEEP", "REPLACE"} {
		refused(full, morrowv1.Reason_REASON_QUOTA_EXCEEDED, full.Schedule,
			`"onConflict":"ON_CONFLICT_%s","messages":[{"key":"k0"},{"key":"k1"},{"key":"k2"},{"key":"k3"},{"key":"k4"},{"key":"new"}]`, how)
	}
	same(q, "the id of a key after both", do(full, full.Get, `"key":"k0"`).Message.Id, first.Results[0].Id)
}

func seriesAndTagsInPartitions(q *topic) {
	names := numbered("k", 9)
	messages := dueNow(names...)
	for _, m := range messages {
		m.Tags, m.Repeat = []string{"all"}, &morrowv1.Repeat{Every: durationpb.New(time.Hour)}
	}
	q.configure(threePartitions).schedule(messages...)
	q.ack(q.receiveInAnyOrder(names...)...)
	next := do(q, q.Peek, `"tag":"all"`).Messages
	sameList(q, "the next occurrences", sorted(keysOf(next)), names)
	same(q, "occurrence", next[0].Occurrence, 2)
	same(q, "cancelled", do(q, q.CancelByTag, `"tag":"all"`).Cancelled, 9)
	same(q, "held", q.describe().Held, 0)
}

func pushOfPartitions(q *topic) {
	r := newReceiver(q, nil)
	q.configure(threePartitions).pushTo(r, `,"maxConcurrency":6`, "").schedule(dueNow(numbered("k", 12)...)...)
	r.await(12)
	q.awaitSettled()
	same(q, "requests", len(r.all()), 12)
	same(q, "the whole limit", q.describe().Subscriptions[0].Config.Push.GetMaxConcurrency(), 6)
}

func partitionedTopicIsMadeAgain(q *topic) {
	q.configure(threePartitions).schedule(dueNow(numbered("old", 9)...)...)
	old := q.take(1)
	do(q, q.DeleteTopic, "")
	refused(q, morrowv1.Reason_REASON_TOPIC_NOT_FOUND, q.GetTopic, "")
	q.configure(`"partitions":2`).subscribe("").schedule(dueNow("a", "b", "c")...)
	same(q, "an old receipt", len(do(q, q.Ack, "%s", receiptsOf(old...)).Lost), 1)
	q.receiveInAnyOrder("a", "b", "c")
	q.receiveNothing()
}
