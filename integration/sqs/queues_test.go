package sqs

import (
	"fmt"
	"maps"
	"path"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/sqs"

	"github.com/morrow/morrow/client"
)

const arn = "arn:aws:sqs:eu-west-1:000000000000:"

func redriveTo(name string, count int) string {
	return fmt.Sprintf(`"RedrivePolicy":%q`, fmt.Sprintf(`{"deadLetterTargetArn":"arn:aws:sqs:us-west-2:123456789012:%s","maxReceiveCount":"%d"}`, name, count))
}

func TestAttributesComeBackAndDecideWhetherAQueueCanBeCreatedAgain(t *testing.T) {
	dead := newQueue(t, "dead", "")
	given := `"DelaySeconds":"901","MaximumMessageSize":"2048","MessageRetentionPeriod":"60","ReceiveMessageWaitTimeSeconds":"3","VisibilityTimeout":"0",` + redriveTo("dead", 4)
	q := dead.create("orders", given)
	got := q.attributes()
	if got["CreatedTimestamp"] == "" || got["LastModifiedTimestamp"] < got["CreatedTimestamp"] {
		t.Errorf("its times are wrong: %v", got)
	}
	maps.DeleteFunc(got, func(name, _ string) bool {
		return strings.HasSuffix(name, "Timestamp") || strings.HasPrefix(name, "Approximate")
	})
	same(q, "the attributes", got, map[string]string{
		"DelaySeconds": "901", "MaximumMessageSize": "2048", "MessageRetentionPeriod": "60", "ReceiveMessageWaitTimeSeconds": "3", "VisibilityTimeout": "0",
		"RedrivePolicy": `{"deadLetterTargetArn":"` + arn + `dead","maxReceiveCount":4}`, "QueueArn": arn + "orders", "SqsManagedSseEnabled": "false",
	})
	same(q, "created again", []string{q.create("orders", given).url, q.create("orders", "").url}, []string{q.url, q.url})
	refused(q, "QueueAlreadyExists", q.CreateQueue, `"QueueName":"orders","Attributes":{"VisibilityTimeout":"30"}`)

	do(q, q.SetQueueAttributes, `"Attributes":{"RedrivePolicy":"","MessageRetentionPeriod":"","VisibilityTimeout":"45"}`)
	same(q, "after a change", do(q, q.GetQueueAttributes, `"AttributeNames":["RedrivePolicy","MessageRetentionPeriod","VisibilityTimeout","DelaySeconds"]`).Attributes,
		map[string]string{"VisibilityTimeout": "45", "DelaySeconds": "901"})
}

func TestATopicThatHasNoSubscriptionGetsOneWithNoLimitOnReceives(t *testing.T) {
	q := newQueue(t, "other", "")
	for _, topic := range []string{"created", "changed"} {
		_, err := q.node.Client.Schedule(t.Context(), topic, client.NewMessage{Payload: []byte("native")}, nil)
		q.check(err)
	}
	created, changed := q.create("created", `"VisibilityTimeout":"7"`), q.at("changed")
	do(changed, q.SetQueueAttributes, `"Attributes":{"VisibilityTimeout":"7"}`)
	for _, q := range []*queue{created, changed} {
		a := q.attributes()
		same(q, "its attributes", []string{a["VisibilityTimeout"], a["RedrivePolicy"]}, []string{"7", ""})
		q.receive("native")
	}
}

func TestTagsAreAddedAndRemoved(t *testing.T) {
	q := newQueue(t, "other", "")
	q = q.at(*do(q, q.CreateQueue, `"QueueName":"orders","Tags":{"team":"shop","old":"x"},"Attributes":{"DelaySeconds":"5"}`).QueueUrl)
	do(q, q.TagQueue, `"Tags":{"team":"mail","empty":""}`)
	do(q, q.UntagQueue, `"TagKeys":["old","none"]`)
	same(q, "the tags", do(q, q.ListQueueTags, "").Tags, map[string]string{"team": "mail", "empty": ""})
	refused(q, "InvalidParameterValue", q.UntagQueue, `"TagKeys":["sqs:DelaySeconds"]`)
}

func TestQueuesAreListedPurgedAndDeleted(t *testing.T) {
	q := newQueue(t, "orders", "")
	q.create("orders-2", "")
	q.create("public", "")
	tenants := q.create("shop/eu/orders", "")
	same(q, "another tenant's", do(q, q.ListQueues, `"QueueNamePrefix":"shop/"`).QueueUrls, []string{tenants.url})
	same(q, "by prefix", len(do(q, q.ListQueues, `"QueueNamePrefix":"p"`).QueueUrls), 1)
	var listed []string
	for pages := sqs.NewListQueuesPaginator(q, &sqs.ListQueuesInput{MaxResults: new(int32(2))}); pages.HasMorePages(); {
		page, err := pages.NextPage(t.Context())
		q.check(err)
		for _, url := range page.QueueUrls {
			listed = append(listed, path.Base(url))
		}
	}
	same(q, "listed", listed, []string{"orders", "orders-2", "public"})

	tenants.send("theirs", "")
	q.send("out", "")
	q.receive("out")
	q.send("late", `"DelaySeconds":60`)
	do(q, q.PurgeQueue, "")
	same(q, "the counts", q.counts(), "0 0 0")
	do(q, q.DeleteQueue, "")
	refused(q, missingQueue, q.SendMessage, `"MessageBody":"x"`)
	tenants.receive("theirs")
}

func TestARedrivePolicyMovesAMessageAfterItsLastReceive(t *testing.T) {
	dead := newQueue(t, "dead", "")
	q := dead.create("orders", redriveTo("dead", 2))
	same(q, "the sources", do(dead, q.ListDeadLetterSourceQueues, "").QueueUrls, []string{q.url})
	same(q, "those of another queue", len(do(q, q.ListDeadLetterSourceQueues, "").QueueUrls), 0)
	sent := q.send("poison", `"MessageAttributes":{"n":{"DataType":"Number","StringValue":"1"}}`)
	for range 2 {
		q.receive("poison")
		q.node.Advance(time.Minute)
	}
	q.receive()
	dead.eventuallyCounts("1 0 0")
	m := dead.receive("poison")[0]
	same(q, "the dead letter", []string{*m.MessageId, *m.MD5OfMessageAttributes, m.Attributes["DeadLetterQueueSourceArn"], m.Attributes["ApproximateReceiveCount"]},
		[]string{*sent.MessageId, *sent.MD5OfMessageAttributes, arn + "orders", "3"})
}

func TestARedrivePolicyNeedsAQueueThatAllowsIt(t *testing.T) {
	q := newQueue(t, "dead", fmt.Sprintf(`"RedriveAllowPolicy":%q`, `{"redrivePermission":"byQueue","sourceQueueArns":["`+arn+`friend"]}`))
	q.create("friend", redriveTo("dead", 1))
	q.create("dead.fifo", byContent)
	for _, target := range []string{"dead", "missing", "orders", "dead.fifo"} {
		refused(q, "InvalidAttributeValue", q.CreateQueue, `"QueueName":"orders","Attributes":{%s}`, redriveTo(target, 1))
	}
	refused(q, missingQueue, q.GetQueueUrl, `"QueueName":"orders"`)
}
