package baseline

import (
	"context"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"
	"time"

	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

// phase is when a step is taken on the stored data.
type phase int

const (
	reading phase = iota // nothing has changed yet
	atOnce               // leases, request ids and acks still last
	dayLater
	ageLater
	atLast
	phases
)

// writer brings a node into a state, and plans the steps that will show that state.
type writer struct {
	*caller
	plan    [phases][]step
	draft   string // the folder of its files
	started time.Time
}

// in names a topic, and perhaps a subscription, as the first fields of a request.
func in(topic string, subscription ...string) string {
	fields := fmt.Sprintf(`"topic":%q`, topic)
	for _, name := range subscription {
		fields += fmt.Sprintf(`,"subscription":%q`, name)
	}
	return fields
}

func object(fields ...string) string { return "{" + strings.Join(fields, ",") + "}" }

// message is due so long after the writer began. Its payload is its key, after bytes that are not text.
func message(key string, due time.Duration, more ...string) string {
	payload := base64.StdEncoding.EncodeToString(append([]byte{0, 0xff, 0x80}, key...))
	fields := fmt.Sprintf(`"key":%q,"payload":%q,"deliverAt":%q`, key, payload, began.Add(due).Format(time.RFC3339Nano))
	return object(append([]string{fields}, more...)...)
}

func messages(each ...string) string { return `"messages":[` + strings.Join(each, ",") + "]" }

func (w *writer) do(call string, fields ...string) {
	w.t.Helper()
	w.must(call, object(fields...))
}

// doOnce makes a call with a request id, and plans its repeat, which must get the first answer.
func (w *writer) doOnce(call string, fields ...string) {
	w.t.Helper()
	request := object(append(fields, fmt.Sprintf(`"requestId":"request-%d"`, len(w.plan[atOnce])))...)
	w.expect(atOnce, call, request, string(w.toJSON(w.settle(call, w.must(call, request)))))
}

func (w *writer) lease(count int, fields ...string) []*morrowv1.Message {
	w.t.Helper()
	got := w.poll(object(append(fields, fmt.Sprintf(`"max":%d,"wait":"30s"`, count))...))
	if len(got) != count {
		w.t.Fatalf("Poll %s gave %d of %d messages", fields, len(got), count)
	}
	return got
}

func (w *writer) describe(topic string) *morrowv1.GetTopicResponse {
	described, err := w.node.GRPC().GetTopic(w.t.Context(), &morrowv1.GetTopicRequest{Topic: topic})
	check(w.t, err)
	return described
}

// await waits until a topic has so many buckets, all written, and has dropped so many messages for their age.
func (w *writer) await(topic string, buckets int, expired int64) {
	w.t.Helper()
	w.Eventually(func(context.Context) error {
		d := w.describe(topic)
		if len(d.Buckets) != buckets || d.Expired != expired || slices.ContainsFunc(d.Buckets, func(b *morrowv1.Bucket) bool { return b.SizeBytes == 0 }) {
			return fmt.Errorf("the topic is %v", d)
		}
		return nil
	})
}

// expect plans a call whose response must contain a text. All of that response is stored.
func (w *writer) expect(at phase, call, request, part string) {
	w.plan[at] = append(w.plan[at], step{Call: call, Request: []byte(request), Response: []byte(part)})
}

// local marks the step that was planned last.
func (w *writer) local(at phase) { w.plan[at][len(w.plan[at])-1].Local = true }

func (w *writer) expectRefusal(at phase, call, request, code string) {
	w.plan[at] = append(w.plan[at], step{Call: call, Request: []byte(request), Refusal: code})
}

// expectDue plans to receive and ack exactly so many messages.
func (w *writer) expectDue(at phase, count int, fields ...string) {
	w.plan[at] = append(w.plan[at], step{Call: "Poll", Request: []byte(object(fields...)), Drain: count})
}

// planReads covers every topic and subscription, and finds each message by its id and by its key.
func (w *writer) planReads() {
	for _, at := range []phase{reading, atLast} {
		w.expect(at, "ListTopics", `{}`, "")
		w.expect(at, "ListQuotas", `{}`, "")
	}
	listed, err := w.node.GRPC().ListTopics(w.t.Context(), &morrowv1.ListTopicsRequest{})
	check(w.t, err)
	for _, summary := range listed.Topics {
		topic := summary.Topic
		w.expect(reading, "GetTopic", object(in(topic)), "")
		w.expect(reading, "Peek", object(in(topic)), "")
		if subscriptions := w.describe(topic).Subscriptions; len(subscriptions) > 1 {
			for _, sub := range subscriptions {
				w.expect(reading, "Peek", object(in(topic, sub.Name)), "")
			}
		}
		held, err := w.node.GRPC().Peek(w.t.Context(), &morrowv1.PeekRequest{Topic: topic})
		check(w.t, err)
		for _, m := range held.Messages {
			w.expect(reading, "Get", object(in(topic), fmt.Sprintf(`"id":%q`, m.Id)), "")
			if m.Key != "" {
				w.expect(reading, "Get", object(in(topic), fmt.Sprintf(`"key":%q`, m.Key)), "")
			}
		}
	}
}
