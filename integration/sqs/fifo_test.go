package sqs

import (
	"fmt"
	"testing"
	"time"
)

const byContent = `"FifoQueue":"true","ContentBasedDeduplication":"true"`

func in(group string) string { return fmt.Sprintf(`"MessageGroupId":%q`, group) }

func TestAGroupWaitsWhileItsHeadIsHeldAndExtended(t *testing.T) {
	q := newQueue(t, "orders.fifo", byContent)
	q.send("a1", in("a"))
	head := q.receive("a1")[0]
	do(q, q.ChangeMessageVisibility, `"ReceiptHandle":%q,"VisibilityTimeout":3600`, *head.ReceiptHandle)
	q.send("a2", in("a"))
	q.send("b1", in("b"))
	q.send("a3", in("a"))
	q.node.Advance(10 * time.Minute)
	q.delete(q.receive("b1")...)
	q.receive()

	q.node.Advance(time.Hour)
	got := q.receive("a1", "a2", "a3")
	if first, last := got[0].Attributes["SequenceNumber"], got[2].Attributes["SequenceNumber"]; first == "" || first >= last {
		t.Errorf("the sequence numbers go from %q to %q", first, last)
	}
}

func TestADeduplicationIDHoldsForFiveMinutesEvenAfterADelete(t *testing.T) {
	q := newQueue(t, "orders.fifo", `"FifoQueue":"true"`)
	once := in("a") + `,"MessageDeduplicationId":"once"`
	first := q.send("first", once)
	m := q.receive("first")[0]
	same(q, "its attributes", m.Attributes["MessageDeduplicationId"]+" "+m.Attributes["SequenceNumber"], "once "+*first.SequenceNumber)
	q.delete(m)

	q.node.Advance(4 * time.Minute)
	same(q, "the duplicate's id", *q.send("other content", once).MessageId, *first.MessageId)
	batch := do(q, q.SendMessageBatch, `"Entries":[{"Id":"0","MessageBody":"again",%s},{"Id":"1","MessageBody":"new",%s},{"Id":"2","MessageBody":"twin",%[2]s}]`,
		once, in("b")+`,"MessageDeduplicationId":"new"`)
	same(q, "successful", len(batch.Successful), 3)
	q.delete(q.receive("new")...)

	q.node.Advance(time.Minute)
	q.send("later", once)
	q.receive("later")
}

func TestDeduplicationGoesByContentAndScopeAsTheQueueSays(t *testing.T) {
	q := newQueue(t, "orders.fifo", `"FifoQueue":"true"`)
	refused(q, "InvalidParameterValue", q.SendMessage, `"MessageBody":"x",%s`, in("a"))
	refused(q, "MissingParameter", q.SendMessage, `"MessageBody":"x","MessageDeduplicationId":"d"`)
	do(q, q.SetQueueAttributes, `"Attributes":{"ContentBasedDeduplication":"true"}`)
	q.send("x", in("a"))
	q.send("x", in("b"))
	m := q.receive("x")[0]
	same(q, "the id", m.Attributes["MessageDeduplicationId"], "2d711642b726b04401627ca9fbac32f5c8530fb1903cc4db02258717921a4881")
	q.delete(m)

	do(q, q.SetQueueAttributes, `"Attributes":{"DeduplicationScope":"messageGroup","FifoThroughputLimit":"perMessageGroupId"}`)
	for _, group := range []string{"a", "b", "a"} {
		q.send("y", in(group))
	}
	q.receive("y", "y")
}

func TestADelayedMessageHoldsUpNoneOfItsGroup(t *testing.T) {
	q := newQueue(t, "orders.fifo", byContent)
	q.send("tomorrow", in("a")+`,"DelaySeconds":86400`)
	q.send("now", in("a"))
	q.delete(q.receive("now")...)
	q.node.Advance(day)
	q.receive("tomorrow")
}
