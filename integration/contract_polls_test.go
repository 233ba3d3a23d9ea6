package integration

import (
	"context"
	"slices"
	"time"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/types/known/durationpb"

	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

// ackAndTake polls once, and expects no receipt to be lost.
func (q *topic) ackAndTake(members string, done ...*morrowv1.Message) []*morrowv1.Message {
	got := do(q, q.Poll, `"lease":"3600s","ack":%s,`+members, receiptList(done...))
	sameList(q, "lost", got.Lost, nil)
	return got.Messages
}

func pollAcksFirst(q *topic) {
	q.inOrder(hoursAgo(1), "a", "b", "c", "d")
	first := q.take(2)
	q.cancel("b")
	q.interrupt()
	var next []*morrowv1.Message
	for _, want := range []string{"c", "d"} { // the second is a repeat
		got := do(q, q.Poll, `"max":1,"lease":"3600s","ack":%s`, receiptList(first...))
		sameList(q, "lost", got.Lost, []string{first[1].Receipt})
		sameList(q, "messages", keysOf(got.Messages), []string{want})
		next = append(next, got.Messages...)
	}

	ctx, leave := context.WithCancel(context.Background())
	defer leave()
	ended := make(chan error)
	go func() {
		_, err := q.Poll(ctx, &morrowv1.PollRequest{Topic: q.name, Wait: durationpb.New(time.Minute), Ack: []string{next[0].Receipt, next[1].Receipt}})
		ended <- err
	}()
	q.awaitDrained()
	leave()
	same(q, "how the waiting poll ends", connect.CodeOf(<-ended), connect.CodeCanceled)

	elsewhere := q.sibling("new")
	sameList(q, "lost in a topic that the poll creates", do(elsewhere, q.Poll, `"ack":%s`, receiptList(next[0])).Lost, []string{next[0].Receipt})
}

func pollGetsWhatItsAcksFree(q *topic) {
	q.subscribe(`"maxLeased":3`).as("keys").subscribe(`"type":"SUBSCRIPTION_TYPE_KEY_SHARED"`)
	messages := []*morrowv1.NewMessage{dueAt("a", hoursAgo(4)), dueAt("b", hoursAgo(3)), dueAt("c", hoursAgo(2)), dueAt("d", hoursAgo(1))}
	messages[0].OrderingKey, messages[1].OrderingKey = "k", "k"
	q.schedule(messages...)
	held, keyed := q.take(2), q.as("keys").take(1)
	q.interrupt()
	sameList(q, "near maxLeased", keysOf(q.ackAndTake(`"max":2`, held...)), []string{"c", "d"})
	sameList(q, "behind a key", keysOf(q.as("keys").ackAndTake(`"max":1`, keyed...)), []string{"b"})
}

func invalidPollAcksNothing(q *topic) {
	q.subscribe(`"type":"SUBSCRIPTION_TYPE_EXCLUSIVE"`).inOrder(hoursAgo(1), "a")
	held := do(q, q.Poll, `"consumer":"one","lease":"3600s"`).Messages[0].Receipt
	q.interrupt()
	refused(q, morrowv1.Reason_REASON_MISSING_FIELD, q.Poll, `"ack":[%q]`, held)
	refused(q, morrowv1.Reason_REASON_INVALID_RECEIPT, q.Poll, `"consumer":"one","ack":[%q,"x"]`, held)
	refused(q, morrowv1.Reason_REASON_OUT_OF_RANGE, q.Poll, `"consumer":"one","max":10001,"ack":[%q]`, held)
	refused(q, morrowv1.Reason_REASON_OUT_OF_RANGE, q.Poll, `"consumer":"one","ack":%s`, jsonList(slices.Repeat([]string{held}, 10_001)))
	same(q, "held", q.describe().Held, 1)
	sameList(q, "lost of the most that a call takes", do(q, q.Poll, `"consumer":"one","ack":%s`, jsonList(slices.Repeat([]string{held}, 10_000))).Lost, nil)
	same(q, "held", q.describe().Held, 0)
}
