package integration

import (
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/morrow/morrow/integration/rig/testcluster"
)

func TestRedriveAndReplayNeitherReviveNorDouble(t *testing.T) {
	t.Parallel()
	together(t, testcluster.New(t, testcluster.Options{}).Leader().GRPC(), map[string]func(*topic){
		"a replay races a cancel of dead letters":        replayRacesCancelOfLetters,
		"dead letters outlive their subscription":        lettersOutliveTheirSubscription,
		"redriven letters are older than the retention":  lettersPredateTheRetention,
		"a tracker's id has named more than one message": trackerIDIsReplayedAgain,
	})
}

func replayRacesCancelOfLetters(q *topic) {
	q.configure(retainADay).subscribe("")
	// So many take the cancel several steps, of which the last has the one that is replayed.
	messages := dueNow(numbered("m", 10_000)...)
	for _, m := range messages {
		m.Tags = []string{"tag-a"}
	}
	last := q.schedule(messages...)[len(messages)-1].Id
	q.nack(`"deadLetter":true`, q.take(len(messages))...)
	q.inOrder(hoursAgo(-1), "a-held")

	var cancel sync.WaitGroup
	defer cancel.Wait()
	cancelled := make(chan error, 1)
	cancel.Go(func() {
		_, err := try(q, q.CancelByTag, `"tag":"tag-a","deadLetters":true`)
		cancelled <- err
	})
	for held := 1; held > 0 && len(cancelled) == 0; {
		held = len(do(q, q.Peek, "").Messages)
	}
	do(q, q.Replay, `"ids":[%q]`, last)
	same(q, "the cancel's error", <-cancelled, nil)
	q.receiveNothing()
}

func lettersOutliveTheirSubscription(q *topic) {
	q.subscribe("").inOrder(hoursAgo(1), "key", "tagged", "stays")
	q.nack(`"deadLetter":true`, q.take(3)...)
	do(q, q.DeleteSubscription, "")
	same(q, "by key", do(q, q.Cancel, `"keys":["key"],"deadLetters":true`).Outcomes[0], outcomeTooLate)
	q.subscribe(fmt.Sprintf(`"deadLetterTopic":%q`, q.sibling("dead").name))
	same(q, "by tag", do(q, q.CancelByTag, `"tag":"tag-t","deadLetters":true`).CancelledAfterDelivery, 1)
	do(q, q.DeleteSubscription, "")
	same(q, "redriven", do(q.subscribe(""), q.Redrive, "").Messages, 1)
	q.receive("stays")
}

func lettersPredateTheRetention(q *topic) {
	both := []*topic{q.as("one").subscribe(""), q.as("other").subscribe("")}
	q.inOrder(hoursAgo(1), "dead")
	for _, sub := range both {
		sub.nack(`"deadLetter":true`, sub.receive("dead")...)
	}
	q.configure(retainADay)
	for _, sub := range both {
		do(sub, q.Redrive, "")
		sub.ack(sub.receive("dead")...)
	}
	all := `"from":` + jsonTime(hoursAgo(2))
	same(q, "a dry run", do(both[0], q.Replay, all+`,"dryRun":true`).Messages, 1)
	same(q, "replayed", do(both[0], q.Replay, all).Messages, 1)
	same(q, "while it is owed", do(both[0], q.Replay, all).Messages, 0)
}

func trackerIDIsReplayedAgain(q *topic) {
	q.configure(retainADay + `,"callerIds":true`).subscribe("")
	start := hoursAgo(1)
	do(q, q.Schedule, `"messages":[{"id":"7:1","key":"first","deliverAt":%s}]`, jsonTime(start))
	q.cancel("first")
	do(q, q.Schedule, `"messages":[{"id":"7:1","key":"second","deliverAt":%s}]`, jsonTime(start.Add(time.Minute)))
	q.ack(q.receive("second")...)
	do(q, q.Replay, `"ids":["7:1"]`)
	q.receive("second")
}
