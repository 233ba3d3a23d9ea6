package integration

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"net/http"
	"strings"
	"testing"
	"time"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/proto"

	"github.com/morrow/morrow/integration/rig/testcluster"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

// expectRefusal takes the code, the reason without its prefix and the field, as one line.
func expectRefusal(q *topic, err error, want string, mentions ...string) {
	q.Helper()
	failure, ok := errors.AsType[*connect.Error](err)
	if !ok || len(failure.Details()) != 1 {
		q.Errorf("got %v, want %s", err, want)
		return
	}
	value, _ := failure.Details()[0].Value()
	detail := value.(*morrowv1.Refusal)
	got := failure.Code().String() + " " + strings.TrimPrefix(detail.Reason.String(), "REASON_") + " " + detail.Field
	if strings.TrimSpace(got) != want {
		q.Errorf("got %s (%v), want %s", got, err, want)
	}
	for _, text := range append(mentions, detail.Field) {
		if !strings.Contains(failure.Message(), text) {
			q.Errorf("%q does not mention %q", failure.Message(), text)
		}
	}
}

func errorOf[R, A any, P request[R]](q *topic, method func(context.Context, P) (A, error), members string, args ...any) error {
	_, err := try(q, method, members, args...)
	return err
}

func TestRefusalsNameTheCauseAndChangeNothing(t *testing.T) {
	t.Parallel()
	c := testcluster.New(t, testcluster.Options{})
	node := c.Leader()
	together(t, node.GRPC(), map[string]func(*topic){"gRPC": badCallsAreRefused})
	together(t, node.JSON(), map[string]func(*topic){"JSON": badCallsAreRefused})

	q := newTopic(t, node.GRPC())
	misspelt := &morrowv1.NewMessage{}
	misspelt.ProtoReflect().SetUnknown([]byte{15 << 3, 1})
	_, err := q.Schedule(t.Context(), &morrowv1.ScheduleRequest{Topic: q.name, Messages: []*morrowv1.NewMessage{misspelt}})
	expectRefusal(q, err, "invalid_argument UNKNOWN_FIELD messages[0].15")
	_, err = q.Schedule(t.Context(), &morrowv1.ScheduleRequest{Topic: q.name, Messages: []*morrowv1.NewMessage{{Payload: make([]byte, 16<<20)}}})
	expectRefusal(q, err, "resource_exhausted REQUEST_TOO_LARGE", "16 MiB")
	status, body := postJSON(q, node, "Schedule", `{"topic":"`+q.name+`","messages":[{"dealy":"5s"}]}`)
	same(q, "the refusal of "+body, status == http.StatusBadRequest && strings.Contains(body, "dealy") && json.Valid([]byte(body)), true)
	refused(q, morrowv1.Reason_REASON_TOPIC_NOT_FOUND, q.GetTopic, "")
}

func postJSON(q *topic, n *testcluster.Node, method, body string) (status int, answer string) {
	response, err := n.HTTP().Post(n.URL()+"/morrow.v1.QueueService/"+method, "application/json", strings.NewReader(body))
	if err != nil {
		q.Fatal(err)
	}
	defer response.Body.Close()
	var read bytes.Buffer
	if _, err := read.ReadFrom(response.Body); err != nil {
		q.Fatal(err)
	}
	return response.StatusCode, read.String()
}

func badCallsAreRefused(q *topic) {
	q.configure(`"maxDelay":"7200s","maxPayloadBytes":10,"maxPending":4`)
	q.schedule(dueIn("leased", 0), dueIn("waiting", time.Hour))
	receipt := q.receive("leased")[0].Receipt
	before := q.describe()

	const invalid = "invalid_argument "
	second := func(message string) error { return errorOf(q, q.Schedule, `"messages":[{},{%s}]`, message) }
	long := strings.Repeat("k", 1025)
	expect := func(err error, want string, mentions ...string) { q.Helper(); expectRefusal(q, err, want, mentions...) }
	expect(errorOf(q, q.Schedule, `"topic":"a b","messages":[{}]`), invalid+"INVALID_NAME topic", "a b")
	expect(errorOf(q, q.Schedule, `"topic":"a/../b","messages":[{}]`), invalid+"INVALID_NAME topic", "..")
	expect(errorOf(q, q.PutTopic, `"topic":%q`, long[:201]), invalid+"INVALID_NAME topic", "201", "200")
	expect(errorOf(q, q.Poll, `"subscription":"a/b"`), invalid+"INVALID_NAME subscription", "a/b")
	expect(errorOf(q, q.Schedule, ""), invalid+"MISSING_FIELD messages")
	expect(second(`"id":"1:2"`), invalid+"INVALID_ID messages[1].id", "1:2")
	expect(second(`"delay":"1s","delayLevel":0`), invalid+"CONFLICTING_FIELDS messages[1].delayLevel", "delay")
	expect(second(`"delay":"-1s"`), invalid+"OUT_OF_RANGE messages[1].delay", "-1s", "negative")
	expect(second(`"delayLevel":-1`), invalid+"OUT_OF_RANGE messages[1].delayLevel", "-1", "0")
	expect(second(`"deliverAt":`+jsonTime(time.UnixMilli(time.Now().Unix()))), invalid+"IMPLAUSIBLE_TIME messages[1].deliverAt", "1970", "2000", "unit")
	expect(second(`"deliverAt":"2300-01-01T00:00:00Z"`), invalid+"IMPLAUSIBLE_TIME messages[1].deliverAt", "2300", "100 years", "unit")
	expect(second(`"delay":"4000000000s"`), invalid+"IMPLAUSIBLE_TIME messages[1].delay", "4000000000", "100 years", "unit")
	expect(second(`"delay":"10800s"`), invalid+"DELAY_TOO_LONG messages[1].delay", "3h", "2h")
	expect(second(`"payload":"`+base64.StdEncoding.EncodeToString(make([]byte, 11))+`"`), invalid+"PAYLOAD_TOO_LARGE messages[1].payload", "11", "10")
	expect(second(`"key":"`+long+`"`), invalid+"OUT_OF_RANGE messages[1].key", "1025", "1024")
	expect(second(`"orderingKey":"`+long+`"`), invalid+"OUT_OF_RANGE messages[1].orderingKey", "1025", "1024")
	expect(second(`"properties":{"p":"`+strings.Repeat("v", 32<<10)+`"}`), invalid+"OUT_OF_RANGE messages[1].properties", "32769", "32768")
	expect(errorOf(q, q.Schedule, `"messages":[%s{}]`, strings.Repeat("{},", 10_000)), invalid+"OUT_OF_RANGE messages", "10001", "10000")
	expect(errorOf(q, q.Schedule, `"messages":[{},{},{}]`), "resource_exhausted QUOTA_EXCEEDED messages", "3 more", "is 4")
	expect(errorOf(q, q.Poll, `"wait":"61s"`), invalid+"OUT_OF_RANGE wait", "1m1s", "1m0s")
	expect(errorOf(q, q.Poll, `"max":10001`), invalid+"OUT_OF_RANGE max", "10001", "10000")
	expect(errorOf(q, q.Poll, `"lease":"0.099s"`), invalid+"OUT_OF_RANGE lease", "99ms", "100ms")
	expect(errorOf(q, q.Poll, `"subscription":"typo"`), "not_found SUBSCRIPTION_NOT_FOUND subscription", "typo")
	expect(errorOf(q, q.Ack, `"receipts":[%q,"junk"]`, receipt), invalid+"INVALID_RECEIPT receipts[1]", "junk")
	expect(errorOf(q, q.Nack, `"receipts":[%q],"release":true,"deadLetter":true`, receipt), invalid+"CONFLICTING_FIELDS deadLetter", "release")
	expect(errorOf(q, q.Extend, `"receipts":[%q],"lease":"43201s"`, receipt), invalid+"OUT_OF_RANGE lease", "12h0m1s", "12h0m0s")
	expect(errorOf(q, q.Cancel, `"ids":["1:2","1:x"]`), invalid+"INVALID_ID ids[1]", "1:x")
	expect(errorOf(q, q.Cancel, `"ids":["1:2"],"keys":["waiting"]`), invalid+"CONFLICTING_FIELDS keys", "ids")
	expect(errorOf(q, q.Cancel, `"keys":["waiting",%q]`, long), invalid+"OUT_OF_RANGE keys[1]", "1025", "1024")
	expect(errorOf(q, q.Reschedule, `"key":"waiting","delay":"10800s"`), invalid+"DELAY_TOO_LONG delay", "3h", "2h")
	expect(errorOf(q, q.Get, `"key":"unknown"`), "not_found MESSAGE_NOT_FOUND key", "unknown")
	expect(errorOf(q, q.Peek, `"pageToken":"junk"`), invalid+"INVALID_PAGE_TOKEN pageToken", "junk")
	expect(errorOf(q, q.ListTopics, `"pageToken":%q`, receipt), invalid+"INVALID_PAGE_TOKEN pageToken", receipt)
	expect(errorOf(q, q.Contains, ""), "failed_precondition WRONG_TOPIC_KIND topic", "callerIds")
	expect(errorOf(q, q.PutTopic, `"config":{"ttl":"1s","callerIds":true}`), "failed_precondition WRONG_TOPIC_KIND config.callerIds")
	expect(errorOf(q, q.PutTopic, `"config":{"ttl":"1s","maxNumBuckets":1}`), invalid+"OUT_OF_RANGE config.maxNumBuckets", "is 1", "least 2")
	expect(errorOf(q, q.PutTopic, `"config":{"maxPayloadBytes":5242881}`), invalid+"OUT_OF_RANGE config.maxPayloadBytes", "5242881", "5242880")
	expect(errorOf(q, q.PutTopic, `"reset":["ttl","dealy"]`), invalid+"UNKNOWN_FIELD reset[1]", "dealy")
	expect(errorOf(q, q.PutSubscription, `"config":{"deadLetterTopic":%q}`, q.name), invalid+"INVALID_NAME config.deadLetterTopic", q.name)
	expect(errorOf(q, q.GetForecast, `"step":"1s","steps":1001`), invalid+"OUT_OF_RANGE steps", "1001", "1000")

	missing := q.sibling("missing")
	for _, err := range []error{
		errorOf(missing, q.Ack, `"receipts":[%q]`, receipt), errorOf(missing, q.Nack, `"receipts":[%q]`, receipt),
		errorOf(missing, q.Extend, `"receipts":[%q]`, receipt), errorOf(missing, q.Cancel, `"keys":["k"]`),
		errorOf(missing, q.Reschedule, `"key":"k"`), errorOf(missing, q.Get, `"key":"k"`), errorOf(missing, q.Peek, ""),
		errorOf(missing, q.Contains, ""), errorOf(missing, q.PurgeTopic, ""), errorOf(missing, q.DeleteTopic, ""),
		errorOf(missing, q.DeleteSubscription, ""), errorOf(missing, q.Redrive, ""),
		errorOf(missing, q.GetForecast, `"step":"1s","steps":1`), errorOf(missing, q.GetTopic, ""),
	} {
		expect(err, "not_found TOPIC_NOT_FOUND topic", missing.name)
	}
	sameProto(q, "the topic after all refusals", q.describe(), before)
}

func TestANodeWithNoAutoCreateOrNoDiskRefusesOnlyWhatItMust(t *testing.T) {
	t.Parallel()
	c := testcluster.New(t, testcluster.Options{Flags: []string{"--no-auto-create"}})
	q := newTopic(t, c.Leader().JSON())
	refused(q, morrowv1.Reason_REASON_TOPIC_NOT_FOUND, q.Schedule, `"messages":[{}]`)
	refused(q, morrowv1.Reason_REASON_TOPIC_NOT_FOUND, q.Poll, "")
	q.configure("").schedule(dueNow("a", "b", "c")...)
	refused(q, morrowv1.Reason_REASON_SUBSCRIPTION_NOT_FOUND, q.Poll, "")
	q.subscribe("")

	c.SetFaults(c.Leader(), testcluster.Faults{FreeDiskBytes: 1 << 20})
	var err error
	c.Eventually(func(context.Context) error {
		if err = errorOf(q, q.Schedule, `"messages":[{"key":"a"}]`); err == nil {
			return errors.New("the full disk has not been noticed")
		}
		return nil
	})
	expectRefusal(q, err, "resource_exhausted DISK_FULL", "n1")
	q.ack(q.receive("a")...)
	q.nack(`"deadLetter":true`, q.receive("b")...)
	same(q, "Cancel", q.cancel("c")[0], outcomeCancelled)
}

// responsesStayUnder4MiB uses text that JSON must escape, which is its worst case.
func responsesStayUnder4MiB(q *topic, n *testcluster.Node) {
	q.configure(bucketsOf(16, 4))
	messages := dueNow(numbered("m", 48)...)
	for _, m := range messages {
		m.Payload, m.Properties = make([]byte, 100<<10), map[string]string{"p": strings.Repeat("\x01", 8<<10)}
	}
	q.schedule(messages...)
	peeked, polled := do(q, q.Peek, ""), do(q, q.Poll, longWait)
	same(q, "a short page has a token", peeked.NextPageToken != "", true)
	q.nack(`"release":true`, polled.Messages...)
	_, peekedJSON := postJSON(q, n, "Peek", `{"topic":"`+q.name+`"}`)
	_, polledJSON := postJSON(q, n, "Poll", `{"topic":"`+q.name+`",`+longWait+`}`)
	for _, size := range []int{proto.Size(peeked), proto.Size(polled), len(peekedJSON), len(polledJSON)} {
		if size < 100<<10 || size >= 4<<20 {
			q.Errorf("a response has %d bytes", size)
		}
	}
}
