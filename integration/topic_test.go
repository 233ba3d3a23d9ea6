package integration

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/morrow/morrow/integration/rig/testcluster"
	"github.com/morrow/morrow/internal/core/refusal"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

const (
	bucketsOfOne = `"minIndexCountPerBucket":1,"maxEntriesPerLedger":1`
	// longWait is for a message that must come. Only a lost wake-up takes that long.
	longWait = `"wait":"60s"`
)

// topic makes calls about one topic, and fails its test if one is refused. Requests are
// written as the members of a JSON object, whichever protocol then carries them.
type topic struct {
	*testing.T
	testcluster.Client
	name string
	sub  string
	// interrupt marks the point at which a scenario's cluster may be restarted.
	interrupt func()
}

var topicsNamed atomic.Int64

func newTopic(t *testing.T, client testcluster.Client) *topic {
	return &topic{T: t, Client: client, name: fmt.Sprintf("tenant%d/tests/%s", topicsNamed.Add(1), "orders")}
}

func bucketsOf(messages, perSegment int) string {
	return fmt.Sprintf(`"minIndexCountPerBucket":%d,"maxEntriesPerLedger":%[1]d,"maxIndexesPerSegment":%d`, messages, perSegment)
}

// sibling is another topic in the same namespace.
func (q *topic) sibling(name string) *topic {
	return &topic{T: q.T, Client: q.Client, name: path.Dir(q.name) + "/" + name}
}

// as is the topic as one of its subscriptions sees it.
func (q *topic) as(subscription string) *topic {
	other := *q
	other.sub = subscription
	return &other
}

type request[R any] interface {
	*R
	proto.Message
}

// try fills in the topic and the subscription where the members leave them out.
func try[R, A any, P request[R]](q *topic, method func(context.Context, P) (A, error), members string, args ...any) (A, error) {
	q.Helper()
	req := P(new(R))
	if err := protojson.Unmarshal(fmt.Appendf(nil, "{"+members+"}", args...), req); err != nil {
		panic(err)
	}
	m := req.ProtoReflect()
	for name, value := range map[protoreflect.Name]string{"topic": q.name, "subscription": q.sub} {
		if field := m.Descriptor().Fields().ByName(name); field != nil && !m.Has(field) {
			m.Set(field, protoreflect.ValueOfString(value))
		}
	}
	ctx, cancel := context.WithTimeout(q.Context(), testcluster.Patience)
	defer cancel()
	return method(ctx, req)
}

func do[R, A any, P request[R]](q *topic, method func(context.Context, P) (A, error), members string, args ...any) A {
	q.Helper()
	answer, err := try(q, method, members, args...)
	if err != nil {
		q.Fatalf("%T: %v", P(nil), err)
	}
	return answer
}

func refused[R, A any, P request[R]](q *topic, reason morrowv1.Reason, method func(context.Context, P) (A, error), members string, args ...any) {
	q.Helper()
	if _, err := try(q, method, members, args...); refusal.Reason(err) != reason {
		q.Fatalf("%T: got %v, want %v", P(nil), err, reason)
	}
}

func (q *topic) configure(members string) *topic {
	q.Helper()
	do(q, q.PutTopic, `"config":{%s}`, members)
	return q
}

func (q *topic) subscribe(members string) *topic {
	q.Helper()
	do(q, q.PutSubscription, `"config":{%s}`, members)
	return q
}

func (q *topic) describe() *morrowv1.GetTopicResponse {
	q.Helper()
	return do(q, q.GetTopic, "")
}

// dueIn is a message whose key and payload are its name.
func dueIn(name string, delay time.Duration) *morrowv1.NewMessage {
	return &morrowv1.NewMessage{Key: name, Payload: []byte(name), Delay: durationpb.New(delay)}
}

func dueAt(name string, at time.Time) *morrowv1.NewMessage {
	return &morrowv1.NewMessage{Key: name, Payload: []byte(name), DeliverAt: timestamppb.New(at)}
}

func dueNow(names ...string) (messages []*morrowv1.NewMessage) {
	for _, name := range names {
		messages = append(messages, dueIn(name, 0))
	}
	return messages
}

func numbered(prefix string, n int) []string {
	names := make([]string, n)
	for i := range names {
		names[i] = fmt.Sprint(prefix, i)
	}
	return names
}

func (q *topic) schedule(messages ...*morrowv1.NewMessage) (results []*morrowv1.ScheduleResult) {
	q.Helper()
	for batch := range slices.Chunk(messages, 1000) {
		response, err := q.Schedule(q.Context(), &morrowv1.ScheduleRequest{Topic: q.name, Messages: batch})
		if err != nil {
			q.Fatal(err)
		}
		results = append(results, response.Results...)
	}
	return results
}

// take polls until it has so many messages, with leases that outlast the test.
func (q *topic) take(n int) (got []*morrowv1.Message) {
	q.Helper()
	for len(got) < n {
		more := do(q, q.Poll, longWait+`,"lease":"3600s","max":%d`, min(n-len(got), 10_000)).Messages
		if len(more) == 0 {
			q.Fatalf("only %d of %d messages arrived", len(got), n)
		}
		got = append(got, more...)
	}
	return got
}

// receive takes exactly these messages, in this order.
func (q *topic) receive(names ...string) []*morrowv1.Message {
	q.Helper()
	got := q.take(len(names))
	sameList(q, "deliveries", keysOf(got), names)
	return got
}

func (q *topic) receiveNothing() {
	q.Helper()
	sameList(q, "deliveries", keysOf(do(q, q.Poll, "").Messages), nil)
}

func (q *topic) ack(messages ...*morrowv1.Message) {
	q.Helper()
	for batch := range slices.Chunk(messages, 10_000) {
		sameList(q, "lost acks", do(q, q.Ack, receiptsOf(batch...)).Lost, nil)
	}
}

func (q *topic) nack(members string, messages ...*morrowv1.Message) {
	q.Helper()
	sameList(q, "lost nacks", do(q, q.Nack, strings.TrimSuffix(receiptsOf(messages...)+","+members, ",")).Lost, nil)
}

func (q *topic) cancel(keys ...string) []morrowv1.CancelOutcome {
	q.Helper()
	return do(q, q.Cancel, `"keys":`+jsonList(keys)).Outcomes
}

// await repeats GetTopic until the answer will do.
func (q *topic) await(what string, ok func(*morrowv1.GetTopicResponse) bool) (last *morrowv1.GetTopicResponse) {
	q.Helper()
	q.eventually(func() error {
		if last = q.describe(); !ok(last) {
			return fmt.Errorf("waiting for %s: %v", what, last)
		}
		return nil
	})
	return last
}

func (q *topic) awaitDrained() {
	q.Helper()
	q.await("nothing to be held or loaded", func(d *morrowv1.GetTopicResponse) bool {
		return d.Held == 0 && d.LoadedMessages == 0 && len(d.Buckets) == 0
	})
}

func (q *topic) eventually(check func() error) {
	q.Helper()
	ctx, cancel := context.WithTimeout(q.Context(), testcluster.Patience)
	defer cancel()
	if err := testcluster.Until(ctx, func(context.Context) error { return check() }); err != nil {
		q.Fatal(err)
	}
}

func keysOf(messages []*morrowv1.Message) (keys []string) {
	for _, m := range messages {
		keys = append(keys, m.Key)
	}
	return keys
}

func receiptsOf(messages ...*morrowv1.Message) string {
	return `"receipts":` + receiptList(messages...)
}

func receiptList(messages ...*morrowv1.Message) string {
	var receipts []string
	for _, m := range messages {
		receipts = append(receipts, m.Receipt)
	}
	return jsonList(receipts)
}

func jsonList(texts []string) string { return `["` + strings.Join(texts, `","`) + `"]` }

func jsonTime(t time.Time) string { return `"` + t.UTC().Format(time.RFC3339Nano) + `"` }

func same[T comparable](q *topic, what string, got, want T) {
	q.Helper()
	if got != want {
		q.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func sameList[T comparable](q *topic, what string, got, want []T) {
	q.Helper()
	i := 0
	for i < len(got) && i < len(want) && got[i] == want[i] {
		i++
	}
	if i < len(got) || i < len(want) {
		q.Fatalf("%s: %d, want %d; from index %d got %v, want %v", what, len(got), len(want), i, got[i:min(i+8, len(got))], want[i:min(i+8, len(want))])
	}
}

func sameProto(q *topic, what string, got, want proto.Message) {
	q.Helper()
	if !proto.Equal(got, want) {
		q.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

// together runs each scenario on a topic of its own, all at once: they mostly wait,
// and t.Parallel would run only as many as there are cores.
func together(t *testing.T, client testcluster.Client, scenarios map[string]func(*topic)) {
	var running sync.WaitGroup
	for name, scenario := range scenarios {
		running.Go(func() { t.Run(name, func(t *testing.T) { scenario(newTopic(t, client)) }) })
	}
	running.Wait()
}
