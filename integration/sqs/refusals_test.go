package sqs

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/sqs/schemas"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"
	"github.com/aws/smithy-go"
	"github.com/aws/smithy-go/traits"
)

const missingQueue = "AWS.SimpleQueueService.NonExistentQueue"

// post makes a request that no SDK would. Further headers are given as names and values in turn.
func (q *queue) post(action, body string, headers ...string) (status int, answer string) {
	q.Helper()
	r, err := http.NewRequestWithContext(q.Context(), http.MethodPost, *q.Options().BaseEndpoint, strings.NewReader(body))
	q.check(err)
	r.Header.Set("Content-Type", "application/x-amz-json-1.0")
	if action != "" {
		r.Header.Set("X-Amz-Target", "AmazonSQS."+action)
	}
	for i := 0; i < len(headers); i += 2 {
		r.Header.Set(headers[i], headers[i+1])
	}
	return q.exchange(r)
}

// exchange returns the error's header, if there is one, before the body.
func (q *queue) exchange(r *http.Request) (status int, answer string) {
	q.Helper()
	response, err := q.Options().HTTPClient.Do(r)
	q.check(err)
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	q.check(err)
	return response.StatusCode, strings.TrimSpace(response.Header.Get("X-Amzn-Query-Error") + " " + string(content))
}

func errorOf[In, Out any](q *queue, call action[In, Out], members string) error {
	_, err := try(q, call, "%s", members)
	return err
}

func TestAMissingQueueIsTheSDKsTypedErrorAndIsNotCreated(t *testing.T) {
	existing := newQueue(t, "orders", "")
	existing.send("x", "")
	handle := fmt.Sprintf(`"ReceiptHandle":%q`, *existing.receive("x")[0].ReceiptHandle)
	q := existing.at(existing.url + "-missing")
	for i, err := range []error{
		errorOf(q, q.SendMessage, `"MessageBody":"x"`), errorOf(q, q.SendMessageBatch, `"Entries":[{"Id":"a","MessageBody":""}]`),
		errorOf(q, q.ReceiveMessage, ""), errorOf(q, q.DeleteMessage, handle), errorOf(q, q.ChangeMessageVisibility, handle+`,"VisibilityTimeout":1`),
		errorOf(q, q.SetQueueAttributes, `"Attributes":{"DelaySeconds":"1"}`), errorOf(q, q.TagQueue, `"Tags":{"a":"b"}`), errorOf(q, q.UntagQueue, `"TagKeys":["a"]`),
		errorOf(q, q.GetQueueAttributes, ""), errorOf(q, q.ListQueueTags, ""), errorOf(q, q.ListDeadLetterSourceQueues, ""),
		errorOf(q, q.PurgeQueue, ""), errorOf(q, q.DeleteQueue, ""), errorOf(q, q.GetQueueUrl, `"QueueName":"orders-missing"`),
	} {
		if typed, ok := errors.AsType[*types.QueueDoesNotExist](err); !ok || typed.ErrorCode() != missingQueue {
			t.Errorf("call %d: %v", i, err)
		}
	}
}

func TestEmptyResultsHaveTheShapesOfTheModel(t *testing.T) {
	q := newQueue(t, "orders", "")
	for action, want := range map[string]string{"ReceiveMessage": `{}`, "ListQueueTags": `{}`, "GetQueueAttributes": `{}`, "ListDeadLetterSourceQueues": `{"queueUrls":[]}`} {
		_, got := q.post(action, `{"QueueUrl":"orders","AttributeName.1":"an unknown member"}`)
		same(q, action, got, want)
	}
	if _, got := q.post("SendMessageBatch", `{"QueueUrl":"orders","Entries":[{"Id":"a","MessageBody":"x"}]}`); !strings.HasSuffix(got, `}],"Failed":[]}`) {
		t.Error(got)
	}
}

func TestErrorsHaveTheCodesAndStatusesOfTheModel(t *testing.T) {
	q := newQueue(t, "orders", "")
	entries := func(n int, entry string) string { return `"Entries":[` + strings.Repeat(entry+",", n-1) + entry + "]" }
	half := strings.Repeat("x", 1<<19)
	for _, c := range []struct {
		model           *smithy.Schema
		action, members string
	}{
		{schemas.EmptyBatchRequest, "DeleteMessageBatch", `"Entries":[]`},
		{schemas.TooManyEntriesInBatchRequest, "SendMessageBatch", entries(11, `{}`)},
		{schemas.TooManyEntriesInBatchRequest, "SendMessageBatch", entries(5_000_000, `{}`)},
		{schemas.BatchEntryIdsNotDistinct, "ChangeMessageVisibilityBatch", entries(2, `{"Id":"a"}`)},
		{schemas.InvalidBatchEntryId, "SendMessageBatch", entries(1, `{"Id":"a b"}`)},
		{schemas.BatchRequestTooLong, "SendMessageBatch", `"Entries":[{"Id":"a","MessageBody":"` + half + `"},{"Id":"b","MessageBody":"x` + half + `"}]`},
		{schemas.InvalidAddress, "PurgeQueue", `"QueueUrl":"http://localhost/a/b/c/d"`},
		{schemas.InvalidAttributeName, "SetQueueAttributes", `"Attributes":{"QueueArn":"x"}`},
		{schemas.InvalidAttributeValue, "SetQueueAttributes", `"Attributes":{"VisibilityTimeout":"43201"}`},
		{schemas.InvalidMessageContents, "SendMessage", `"MessageBody":"half a pair: \ud83d"`},
		{schemas.InvalidMessageContents, "SendMessage", `"MessageBody":"\uffff"`},
		{schemas.QueueDoesNotExist, "GetQueueUrl", `"QueueName":"no such"`},
		{schemas.QueueNameExists, "CreateQueue", `"QueueName":"orders","Attributes":{"DelaySeconds":"1"}`},
		{schemas.ReceiptHandleIsInvalid, "DeleteMessage", `"ReceiptHandle":"junk"`},
		{schemas.UnsupportedOperation, "AddPermission", `"Label":"x"`},
	} {
		code, wantStatus := c.model.ID().Name, http.StatusBadRequest
		if query, ok := smithy.SchemaTrait[*traits.AWSQueryError](c.model); ok {
			code, wantStatus = query.ErrorCode, query.StatusCode
		}
		status, got := q.post(c.action, `{"QueueUrl":"orders",`+c.members+"}")
		if status != wantStatus || !strings.HasPrefix(got, fmt.Sprintf(`%s;Sender {"__type":"com.amazonaws.sqs#%s"`, code, c.model.ID().Name)) {
			t.Errorf("%s %.80s: %d %s", c.action, c.members, status, got)
		}
	}
}

func TestABadRequestIsToldItsCauseAndStoresNothing(t *testing.T) {
	q := newQueue(t, "orders", "")
	on := func(members string) string { return `{"QueueUrl":"orders",` + members + "}" }
	attribute := func(name, value string) string {
		return on(fmt.Sprintf(`"MessageBody":"x","MessageAttributes":{%q:{%s}}`, name, value))
	}
	const invalid, unreadable, text = "InvalidParameterValue", "SerializationException", `"DataType":"String","StringValue":"x"`
	for _, c := range [][4]string{
		{"SendMessage", `{"QueueUrl":`, unreadable, "cannot read the JSON"},
		{"SendMessage", `[]`, unreadable, "the request cannot be"},
		{"SendMessage", strings.Repeat("[", 1<<20), unreadable, "depth"},
		{"SendMessage", on("\"MessageBody\":\"\xff\""), unreadable, "UTF-8"},
		{"SendMessage", on(`"MessageBody":"x","DelaySeconds":"5"`), unreadable, "DelaySeconds cannot be"},
		{"SendMessage", on(`"MessageBody":7`), unreadable, "MessageBody cannot be"},
		{"SendMessage", "", "MissingParameter", "QueueUrl"},
		{"SendMessage", on(`"MessageBody":null`), "MissingParameter", "MessageBody"},
		{"SendMessage", on(`"MessageBody":"` + strings.Repeat(",", 1<<20+1) + `"`), invalid, "MaximumMessageSize is 1048576"},
		{"SendMessage", strings.Repeat(" ", 16<<20+1), invalid, "16 MiB"},
		{"SendMessage", on(`"MessageBody":"x","DelaySeconds":9223372036854775807`), invalid, "DelaySeconds"},
		{"SendMessage", on(`"MessageBody":"x","MessageDeduplicationId":"d"`), invalid, "only for FIFO"},
		{"SendMessage", on(`"MessageBody":"x","MessageGroupId":"a b"`), invalid, "MessageGroupId"},
		{"SendMessage", attribute("sqs:SentTimestamp", text), invalid, "needs a name"},
		{"SendMessage", attribute("a..b", text), invalid, "needs a name"},
		{"SendMessage", attribute("AWS.x", text), invalid, "reserves"},
		{"SendMessage", attribute("a", `"DataType":"Text","StringValue":"x"`), invalid, "DataType"},
		{"SendMessage", attribute("a", `"DataType":"Number","StringValue":"x"`), invalid, "not a number"},
		{"SendMessage", attribute("a", `"DataType":"Binary","StringValue":"x"`), invalid, "BinaryValue"},
		{"ReceiveMessage", on(`"MaxNumberOfMessages":11`), invalid, "from 1 to 10"},
		{"ReceiveMessage", on(`"WaitTimeSeconds":21`), invalid, "from 0 to 20"},
		{"ReceiveMessage", on(`"AttributeNames":[` + strings.Repeat(`"",`, 5000) + `""]`), invalid, "4096 values"},
		{"ChangeMessageVisibility", on(`"ReceiptHandle":"x"`), "MissingParameter", "VisibilityTimeout"},
		{"CreateQueue", `{"QueueName":"a.b"}`, invalid, "QueueName"},
		{"CreateQueue", `{"QueueName":"a.fifo"}`, invalid, "FifoQueue"},
		{"CreateQueue", `{"QueueName":"a","Attributes":{"KmsMasterKeyId":"k"}}`, "InvalidAttributeName", "not served"},
		{"CreateQueue", `{"QueueName":"a","Attributes":{"DeduplicationScope":"queue"}}`, "InvalidAttributeName", "only for FIFO"},
		{"GetQueueAttributes", on(`"AttributeNames":["Policy"]`), "InvalidAttributeName", "not served"},
		{"ListQueues", `{"NextToken":"junk"}`, invalid, "junk"},
		{"StartMessageMoveTask", "{}", "AWS.SimpleQueueService.UnsupportedOperation", "morrow redrive"},
		{"Publish", "{}", "InvalidAction", "not served"},
	} {
		if status, got := q.post(c[0], c[1]); status != http.StatusBadRequest || !strings.HasPrefix(got, c[2]+";") || !strings.Contains(got, c[3]) || len(got) > 500 {
			t.Errorf("%s %.80s: %d %.600s", c[0], c[1], status, got)
		}
	}
	for want, header := range map[string][]string{
		"content type": {"Content-Type", "application/cbor"}, "compression": {"Content-Encoding", "gzip"}, "AccessDenied;": {"Origin", "http://other.example"},
	} {
		if _, got := q.post("SendMessage", on(`"MessageBody":"x"`), header...); !strings.Contains(got, want) {
			t.Errorf("%v: %s", header, got)
		}
	}
	same(q, "the counts", q.counts(), "0 0 0")
	same(q, "the queues", do(q, q.ListQueues, "").QueueUrls, []string{q.url})
}

func TestAnswersAreCountedByTheirErrors(t *testing.T) {
	q := newQueue(t, "orders", "")
	q.send("x", "")
	q.post("PurgeQueue", `{"QueueUrl":"missing"}`)
	q.post("ListQueues", "{}", "Origin", "http://other.example")
	scrape, err := http.NewRequestWithContext(t.Context(), http.MethodGet, *q.Options().BaseEndpoint+"/metrics", nil)
	q.check(err)
	_, page := q.exchange(scrape)
	counts := map[string]string{}
	for _, series := range regexp.MustCompile(`morrow_calls_total{call="(\w+)",code="(\w+)",door="sqs"} (\d+)`).FindAllStringSubmatch(page, -1) {
		counts[series[1]+" "+series[2]] = series[3]
	}
	same(q, "the counts", counts, map[string]string{"CreateQueue ok": "1", "SendMessage ok": "1", "PurgeQueue QueueDoesNotExist": "1", "ListQueues AccessDeniedException": "1"})
}

func TestTheQueryProtocolIsToldInXMLThatItIsNotServed(t *testing.T) {
	q := newQueue(t, "orders", "")
	status, got := q.post("", "Action=ListQueues&Version=2012-11-05", "Content-Type", "application/x-www-form-urlencoded; charset=utf-8")
	if status != http.StatusBadRequest || !strings.Contains(got, "<Message>The query protocol") {
		t.Error(status, got)
	}
	status, _ = q.post("", `{"topic":"orders"}`, "Content-Type", "application/x-www-form-urlencoded")
	same(q, "any other form", status, http.StatusNotFound)
}
