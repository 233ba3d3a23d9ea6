package sqs

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/morrow/morrow/client"
)

const day = 24 * time.Hour

func TestAMessageCanBeDelayedForAYear(t *testing.T) {
	q := newQueue(t, "orders", "")
	before := q.node.Now().UnixMilli()
	id := q.send("late", `"DelaySeconds":31536000`).MessageId
	after := q.node.Now().UnixMilli()
	q.node.Advance(365*day - time.Hour)
	q.receive()
	same(q, "the counts", q.counts(), "0 0 1")
	q.node.Advance(time.Hour)
	same(q, "the counts", q.counts(), "1 0 0")

	m := q.receive("late")[0]
	same(q, "the id", *m.MessageId, *id)
	if sent, _ := strconv.ParseInt(m.Attributes["SentTimestamp"], 10, 64); sent < before || sent > after {
		t.Errorf("it was sent from %d to %d, and has %v", before, after, m.Attributes)
	}
	same(q, "the counts", q.counts(), "0 1 0")
	q.delete(m, m)
	same(q, "the counts", q.counts(), "0 0 0")
}

// The SDK checks each body's checksum itself. Those of the attributes are the ones
// that the test suites of other SQS servers give for these values.
func TestChecksumsAreThoseThatTheSDKsExpect(t *testing.T) {
	q := newQueue(t, "orders", "")
	for want, attributes := range map[string]string{
		"":                                 ``,
		"235c5c510d26fb653d073faed50ae77c": `"timestamp":{"DataType":"Number","StringValue":"1493147359900"}`,
		"4c360f3fdafd970e05fae2f149d997f5": `"Hello":{"DataType":"String","StringValue":"There"},"General":{"DataType":"String","StringValue":"Kenobi"},` +
			`"Help.Me":{"DataType":"String","StringValue":"Me"}`,
		"8cbe4db156db8a94db8b801b7addb984": `"attr1":{"DataType":"Binary","BinaryValue":"dHJhY2VwYXJlbnQeMDAtNzc0MDYyZDZjMzcwODFhNWEwYjliNWI4OGUzMDYyN2MtMmQyNDgyMjExZjY0ODlkYS0wMQ=="}`,
	} {
		const body = "Grüße, 世界 😀 <&> \"\\\t\r\n\u2028\ufffd"
		sent := do(q, q.SendMessage, `"MessageBody":%q,"MessageAttributes":{%s}`, body, attributes)
		m := q.receive(body)[0]
		same(q, "checksums", []string{aws.ToString(sent.MD5OfMessageAttributes), aws.ToString(m.MD5OfMessageAttributes)}, []string{want, want})
		same(q, "the body's", *m.MD5OfBody, *sent.MD5OfMessageBody)
		q.delete(m)
	}
}

func TestAReceiveGivesOnlyTheAttributesThatItAsksFor(t *testing.T) {
	q := newQueue(t, "orders", "")
	const trace = "Root=1-5759e988-bd862e3fe1be46a994272793"
	sent := q.send("x", `"MessageGroupId":"tenant","MessageSystemAttributes":{"AWSTraceHeader":{"DataType":"String","StringValue":"`+trace+`"}},
		"MessageAttributes":{"a.png":{"DataType":"Binary.png","BinaryValue":"AP8="},"a.n":{"DataType":"Number.int","StringValue":"-7"},"b":{"DataType":"String","StringValue":"é"}}`)
	same(q, "the checksum of system attributes", len(*sent.MD5OfMessageSystemAttributes), 32)
	for asked, want := range map[string]string{
		`"MessageAttributeNames":[]`:                                                "map[] map[]",
		`"MessageAttributeNames":["a.*"]`:                                           "map[a.n:Number.int -7 [] a.png:Binary.png  [0 255]] map[]",
		`"MessageAttributeNames":["b","c"],"AttributeNames":["AWSTraceHeader"]`:     "map[b:String é []] map[AWSTraceHeader:" + trace + "]",
		`"MessageSystemAttributeNames":["MessageGroupId","MessageDeduplicationId"]`: "map[] map[MessageGroupId:tenant]",
	} {
		m, got := do(q, q.ReceiveMessage, "%s", asked).Messages[0], map[string]string{}
		for name, v := range m.MessageAttributes {
			got[name] = fmt.Sprintf("%s %s %d", *v.DataType, aws.ToString(v.StringValue), v.BinaryValue)
		}
		same(q, asked, fmt.Sprint(got, m.Attributes), want)
		q.node.Advance(time.Minute)
	}
}

func TestOnlyTheBadEntriesOfABatchFail(t *testing.T) {
	q := newQueue(t, "orders", `"MaximumMessageSize":"65536"`)
	sent := do(q, q.SendMessageBatch, `"Entries":[{"Id":"a","MessageBody":"a"},{"Id":"nul","MessageBody":"\u0000"},{"Id":"big","MessageBody":%q},
		{"Id":"native","MessageBody":"x","MessageAttributes":{"over32KiB":{"DataType":"String","StringValue":%q}}},
		{"Id":"early","MessageBody":"x","DelaySeconds":-1},{"Id":"b","MessageBody":"b"}]`, strings.Repeat("x", 65537), strings.Repeat("x", 40_000))
	const invalid = "InvalidParameterValue"
	same(q, "failed", failures(sent.Failed), map[string]string{"nul": "InvalidMessageContents", "big": invalid, "native": invalid, "early": invalid})
	got := q.receive("a", "b")
	same(q, "stored", []string{*sent.Successful[1].Id, *sent.Successful[1].MessageId}, []string{"b", *got[1].MessageId})

	changed := do(q, q.ChangeMessageVisibilityBatch, `"Entries":[{"Id":"junk","ReceiptHandle":"junk","VisibilityTimeout":600},
		{"Id":"a","ReceiptHandle":%q,"VisibilityTimeout":600},{"Id":"long","ReceiptHandle":%[1]q,"VisibilityTimeout":43201},
		{"Id":"b","ReceiptHandle":%q,"VisibilityTimeout":60}]`, *got[0].ReceiptHandle, *got[1].ReceiptHandle)
	same(q, "failed", failures(changed.Failed), map[string]string{"junk": "ReceiptHandleIsInvalid", "long": invalid})
	q.node.Advance(2 * time.Minute)
	again := q.receive("b")[0]

	deleted := do(q, q.DeleteMessageBatch, `"Entries":[{"Id":"a","ReceiptHandle":%q},{"Id":"junk","ReceiptHandle":""},{"Id":"b","ReceiptHandle":%q}]`,
		*got[0].ReceiptHandle, *again.ReceiptHandle)
	same(q, "failed", failures(deleted.Failed), map[string]string{"junk": "ReceiptHandleIsInvalid"})
	same(q, "the counts", q.counts(), "0 0 0")
}

func TestAVisibilityTimeoutOfZeroShowsAMessageAtOnce(t *testing.T) {
	q := newQueue(t, "orders", "")
	q.send("x", "")
	first := q.receive("x")[0]
	do(q, q.ChangeMessageVisibility, `"ReceiptHandle":%q,"VisibilityTimeout":0`, *first.ReceiptHandle)
	same(q, "the count of receives", q.receive("x")[0].Attributes["ApproximateReceiveCount"], "2")
	refused(q, "AWS.SimpleQueueService.MessageNotInflight", q.ChangeMessageVisibility, `"ReceiptHandle":%q,"VisibilityTimeout":5`, *first.ReceiptHandle)
	q.delete(first) // an old handle succeeds, and deletes nothing

	q.node.Advance(time.Minute)
	status, _ := q.post("ReceiveMessage", `{"QueueUrl":"orders","VisibilityTimeout":0}`) // this SDK leaves out a 0
	same(q, "the status", status, 200)
	same(q, "the count of receives", q.receive("x")[0].Attributes["ApproximateReceiveCount"], "4")

	q = q.create("at-once", `"VisibilityTimeout":"0"`)
	q.send("x", "")
	q.receive("x")
	q.receive("x")
}

func TestTheQueuesDelayAndWaitApplyAsSoonAsTheyChange(t *testing.T) {
	q := newQueue(t, "orders", "")
	q.send("now", "")
	q.delete(q.receive("now")...)
	do(q, q.SetQueueAttributes, `"Attributes":{"DelaySeconds":"86400"}`)
	q.send("tomorrow", "")
	q.post("SendMessage", `{"QueueUrl":"orders","MessageBody":"own delay","DelaySeconds":0}`)
	q.delete(q.receive("own delay")...)

	do(q, q.SetQueueAttributes, `"Attributes":{"ReceiveMessageWaitTimeSeconds":"20"}`)
	q.send("awaited", `"DelaySeconds":1`)
	q.receive("awaited")
}

func TestNothingExpiresOrDiesUnlessTheQueueSaysSo(t *testing.T) {
	q := newQueue(t, "orders", "")
	q.send("x", "")
	for i := range 20 {
		q.node.Advance(30 * day)
		same(q, "the count of receives", q.receive("x")[0].Attributes["ApproximateReceiveCount"], strconv.Itoa(i+1))
	}
}

func TestRetentionCountsFromTheDueTimeAlsoOnceAMessageWasReceived(t *testing.T) {
	q := newQueue(t, "orders", `"MessageRetentionPeriod":"3600"`)
	q.send("failing", "")
	q.receive("failing")
	q.node.Advance(time.Minute)
	q.receive("failing")
	q.send("unread", "")
	q.send("late", `"DelaySeconds":86400`)
	q.node.Advance(day + time.Minute)
	m := do(q, q.ReceiveMessage, `"WaitTimeSeconds":20`).Messages[0]
	same(q, "what is left", *m.Body, "late")
	q.delete(m)
	q.eventuallyCounts("0 0 0")
}

func TestMessagesAreSharedWithTheNativeCalls(t *testing.T) {
	q := newQueue(t, "orders", "")
	native, ctx := q.node.Client, t.Context()
	moved := *q.send("moved", `"DelaySeconds":86400,"MessageAttributes":{"colour":{"DataType":"String","StringValue":"red"}}`).MessageId
	cancelled := *q.send("cancelled", "").MessageId

	found, err := native.Get(ctx, "orders", client.ByID(moved))
	q.check(err)
	same(q, "what Get shows", string(found.Payload)+" "+found.Properties["colour"], "moved red")
	_, err = native.Cancel(ctx, "orders", client.ByID(cancelled), nil)
	q.check(err)
	_, err = native.Reschedule(ctx, "orders", client.ByID(moved), q.node.Now().Add(-time.Second), nil)
	q.check(err)
	_, err = native.Schedule(ctx, "orders", client.NewMessage{Payload: []byte{0xff, 0}, Properties: map[string]string{"size": "9"}}, nil)
	q.check(err)

	binary := q.receive("moved", "/wA=")[1].MessageAttributes
	same(q, "a native message's attributes", *binary["size"].StringValue+" "+*binary["morrow.encoding"].StringValue, "9 base64")
}
