// Package cold tests the cold tier on real processes.
package cold

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"math"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strconv"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/morrow/morrow/integration/rig/testcluster"
	"github.com/morrow/morrow/integration/rig/teststore"
	"github.com/morrow/morrow/internal/core/refusal"
	_ "github.com/morrow/morrow/internal/node" // so that a change to it voids cached results
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

func TestMain(m *testing.M) {
	if _, err := testcluster.Build(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	m.Run()
}

const (
	topic = "reminders"
	day   = 24 * time.Hour
	// Message n is due on day firstDay+n. All but the last lie in three buckets, which each span the whole time.
	messages, firstDay = 31, 10
	// payloadBytes makes an object several chunks long.
	payloadBytes = 60 << 10
)

var down = teststore.Fault{Status: http.StatusForbidden} // the SDK repeats a 5xx, with pauses

// trial is a cluster and its store, for one test.
type trial struct {
	*testcluster.Test
	t     *testing.T
	store *teststore.Server
	began time.Time
}

// newTrial runs the test in parallel.
func newTrial(t *testing.T, nodes int) trial {
	t.Parallel()
	store := teststore.New(t)
	flags := []string{"--object-store", store.URL, "--object-grace=1s"}
	return trial{testcluster.New(t, testcluster.Options{Nodes: nodes, Flags: flags, Env: store.Env}), t, store, time.Now()}
}

func (c trial) ctx() context.Context {
	ctx, cancel := context.WithTimeout(c.t.Context(), testcluster.Patience)
	c.t.Cleanup(cancel)
	return ctx
}

func (c trial) must(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatal(err)
	}
}

func (c trial) api() testcluster.Client { return c.Leader().GRPC() }

func (c trial) expectRefusal(err error, reason morrowv1.Reason) {
	c.t.Helper()
	if refusal.Reason(err) != reason {
		c.t.Fatalf("want %v, got %v", reason, err)
	}
}

func key(n int) string { return fmt.Sprint("reminder-", n) }

func payload(key string) []byte { return bytes.Repeat([]byte(key+" "), payloadBytes/(len(key)+1)) }

func (c trial) configure(config *morrowv1.TopicConfig, reset ...string) {
	c.t.Helper()
	c.Eventually(func(ctx context.Context) error {
		_, err := c.api().PutTopic(ctx, &morrowv1.PutTopicRequest{Topic: topic, Config: config, Reset_: reset})
		return err
	})
}

// schedule stores the messages, and waits for no offload.
func (c trial) schedule() {
	c.t.Helper()
	c.configure(&morrowv1.TopicConfig{OffloadBeyond: durationpb.New(2 * day), MinIndexCountPerBucket: new(int32(10)), MaxEntriesPerLedger: new(int32(1))})
	request := &morrowv1.ScheduleRequest{Topic: topic, RequestId: "all"}
	for i := range messages {
		n := max(i%10*3+i/10, i/30*30)
		request.Messages = append(request.Messages, &morrowv1.NewMessage{
			Key: key(n), Payload: payload(key(n)), Properties: map[string]string{"of": key(n)}, Tags: []string{fmt.Sprint("tag-", n%10)},
			DeliverAt: timestamppb.New(c.began.Add(time.Duration(firstDay+n) * day)),
		})
	}
	c.Eventually(func(ctx context.Context) error {
		_, err := c.api().Schedule(ctx, request)
		return err
	})
}

func (c trial) scheduleCold() *morrowv1.GetTopicResponse {
	c.t.Helper()
	c.schedule()
	return c.waitUntilCold(true)
}

func (c trial) waitForTopic(done func(*morrowv1.GetTopicResponse) bool) (got *morrowv1.GetTopicResponse) {
	c.t.Helper()
	c.Eventually(func(ctx context.Context) (err error) {
		if got, err = c.api().GetTopic(ctx, &morrowv1.GetTopicRequest{Topic: topic}); err == nil && !done(got) {
			err = fmt.Errorf("the topic is still %v", got)
		}
		return err
	})
	return got
}

// waitUntilCold waits until every bucket is built, and is cold or is not.
func (c trial) waitUntilCold(cold bool) *morrowv1.GetTopicResponse {
	c.t.Helper()
	return c.waitForTopic(func(t *morrowv1.GetTopicResponse) bool {
		return len(t.Buckets) > 0 && !slices.ContainsFunc(t.Buckets, func(b *morrowv1.Bucket) bool { return b.Cold != cold || b.SizeBytes == 0 })
	})
}

func (c trial) waitForObjects(count int) (keys []string) {
	c.t.Helper()
	c.Eventually(func(ctx context.Context) (err error) {
		if keys, err = c.store.Keys(ctx); err == nil && len(keys) != count {
			err = fmt.Errorf("the store has %v, not %d objects", keys, count)
		}
		return err
	})
	return keys
}

// moveTo sets every node's clock to an hour past a day.
func (c trial) moveTo(days int) {
	for _, n := range c.Nodes() {
		c.SetFaults(n, testcluster.Faults{ClockOffset: time.Duration(days)*day + time.Hour})
	}
}

func span(first, last int) (numbers []int) {
	for n := first; n <= last; n++ {
		numbers = append(numbers, n)
	}
	return numbers
}

// match requires exactly these messages, whole and in order.
func (c trial) match(got []*morrowv1.Message, want []int) {
	c.t.Helper()
	for i, m := range got {
		if i >= len(want) || m.Key != key(want[i]) || !bytes.Equal(m.Payload, payload(m.Key)) || m.Properties["of"] != m.Key {
			c.t.Fatalf("in place %d of %v is %s, with %d bytes and %v", i, want, m.Key, len(m.Payload), m.Properties)
		}
	}
	if len(got) != len(want) {
		c.t.Fatalf("%d messages have come, not %v", len(got), want)
	}
}

// consume expects these messages next, and acks them.
func (c trial) consume(want []int) {
	c.t.Helper()
	var got []*morrowv1.Message
	ack := &morrowv1.AckRequest{Topic: topic}
	c.Eventually(func(ctx context.Context) error {
		polled, err := c.api().Poll(ctx, &morrowv1.PollRequest{Topic: topic, Max: int32(len(want) - len(got)), Wait: durationpb.New(time.Second), Lease: durationpb.New(time.Hour)})
		for _, m := range polled.GetMessages() {
			got, ack.Receipts = append(got, m), append(ack.Receipts, m.Receipt)
		}
		if len(got) < len(want) {
			return fmt.Errorf("%d of %v have come (%w)", len(got), want, err)
		}
		return nil
	})
	c.match(got, want)
	_, err := c.api().Ack(c.ctx(), ack)
	c.must(err)
}

func (c trial) peek(want []int) {
	c.t.Helper()
	var page *morrowv1.PeekResponse
	c.Eventually(func(ctx context.Context) (err error) {
		page, err = c.api().Peek(ctx, &morrowv1.PeekRequest{Topic: topic})
		return err
	})
	c.match(page.Messages, want)
}

func (c trial) get(n int) (*morrowv1.GetResponse, error) {
	return c.api().Get(c.ctx(), &morrowv1.GetRequest{Topic: topic, Key: key(n)})
}

func is(want float64) func(float64) bool     { return func(got float64) bool { return got == want } }
func above(least float64) func(float64) bool { return func(got float64) bool { return got > least } }

// waitForMetric takes a name, and a pattern for its labels if it has any.
func (c trial) waitForMetric(n *testcluster.Node, name string, test func(float64) bool) (value float64) {
	c.t.Helper()
	c.Eventually(func(ctx context.Context) error {
		request, _ := http.NewRequestWithContext(ctx, http.MethodGet, n.URL()+"/metrics", nil)
		response, err := n.HTTP().Do(request)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		page, _ := io.ReadAll(response.Body)
		value = math.NaN()
		if sample := regexp.MustCompile(`(?m)^` + name + ` (\S+)$`).FindSubmatch(page); sample != nil {
			value, _ = strconv.ParseFloat(string(sample[1]), 64)
		}
		if !test(value) {
			return fmt.Errorf("%s of %s is %v", name, n.ID, value)
		}
		return nil
	})
	return value
}
