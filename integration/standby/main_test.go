// Package standby tests shipping, restoring from the object store, and promotion, on real processes.
package standby

import (
	"context"
	"fmt"
	"io"
	"math"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/morrow/morrow/integration/rig/testcluster"
	"github.com/morrow/morrow/integration/rig/teststore"
	"github.com/morrow/morrow/integration/rig/workload"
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

const orders = "orders"

var up, down = teststore.Fault{}, teststore.Fault{Status: http.StatusForbidden} // the SDK repeats a 5xx, with pauses

// world is one store, for the regions of one test.
type world struct {
	*teststore.Server
	t     *testing.T
	flags []string
}

// newWorld runs the test in parallel.
func newWorld(t *testing.T, flags ...string) *world {
	t.Parallel()
	store := teststore.New(t)
	return &world{store, t, append([]string{"--object-store", store.URL, "--ship-every=100ms"}, flags...)}
}

func (w *world) ctx() context.Context {
	ctx, cancel := context.WithTimeout(w.t.Context(), testcluster.Patience)
	w.t.Cleanup(cancel)
	return ctx
}

func (w *world) must(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

func (w *world) expectRefusal(err error, reason morrowv1.Reason) {
	w.t.Helper()
	if refusal.Reason(err) != reason {
		w.t.Fatalf("want %v, got %v", reason, err)
	}
}

func (w *world) expectError(err error, parts ...string) {
	w.t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			w.t.Fatalf("want an error with %q, got %v", part, err)
		}
	}
}

// keys lists the objects whose keys match a pattern.
func (w *world) keys(pattern string) []string {
	w.t.Helper()
	keys, err := w.Keys(w.ctx())
	w.must(err)
	matches := regexp.MustCompile(pattern).MatchString
	return slices.DeleteFunc(keys, func(key string) bool { return !matches(key) })
}

// region is a cluster, and the node through which it is called.
type region struct {
	*testcluster.Test
	*world
	first *testcluster.Node
}

func (w *world) start(nodes, groups int) region {
	w.t.Helper()
	c := testcluster.New(w.t, testcluster.Options{Nodes: nodes, Groups: groups, Flags: w.flags, Env: w.Env})
	return region{c, w, c.Nodes()[0]}
}

// stopped is one node that has not been started.
func (w *world) stopped(flags ...string) region {
	w.t.Helper()
	c := testcluster.NewStopped(w.t, testcluster.Options{Flags: w.flags, Env: w.Env})
	c.Nodes()[0].SetFlags(flags...)
	return region{c, w, c.Nodes()[0]}
}

func (w *world) standby(flags ...string) region {
	w.t.Helper()
	r := w.stopped(append(flags, "--standby")...)
	r.Start(r.first)
	return r
}

// restore starts a node that does not ship.
func (w *world) restore(args ...string) region {
	w.t.Helper()
	r := w.stopped("--ship-every=0s", "--ship-keep=0s")
	w.must(r.first.Offline(w.ctx(), append([]string{"restore", w.URL}, args...)...))
	w.must(r.first.Offline(w.ctx(), "check"))
	r.Start(r.first)
	return r
}

// failToRestore also requires that the folder can still be used.
func (w *world) failToRestore(args ...string) error {
	w.t.Helper()
	r := w.stopped()
	err := r.first.Offline(w.ctx(), append([]string{"restore", w.URL}, args...)...)
	if left, _ := os.ReadDir(r.first.Dir); len(left) > 1 {
		w.t.Fatalf("a restore that ended with %v has left %v", err, left)
	}
	return err
}

func (r region) api() testcluster.Client { return r.first.GRPC() }

func (r region) describe() (view *morrowv1.GetClusterResponse) {
	r.t.Helper()
	r.Eventually(func(ctx context.Context) (err error) {
		view, err = r.api().GetCluster(ctx, &morrowv1.GetClusterRequest{})
		return err
	})
	return view
}

func (r region) caughtUp() { r.t.Helper(); r.WaitShipped(r.first) }

func (r region) kill() {
	for _, n := range r.Nodes() {
		n.Kill()
	}
}

func (r region) promote(force bool) (*morrowv1.PromoteResponse, error) {
	return r.api().Promote(r.ctx(), &morrowv1.PromoteRequest{Force: force})
}

// stock fills a topic with several buckets of messages that are not due.
func (r region) stock(topic string) workload.Stock {
	r.t.Helper()
	stock := workload.Stock{Topic: topic, Messages: 70, FirstDue: time.Now().AddDate(1, 0, 0)}
	r.must(stock.Put(r.ctx(), r.api()))
	return stock
}

func (r region) has(stocks ...workload.Stock) {
	r.t.Helper()
	for _, stock := range stocks {
		r.must(stock.Verify(r.ctx(), r.api()))
	}
}

func order(keys ...string) *morrowv1.ScheduleRequest {
	request := &morrowv1.ScheduleRequest{Topic: orders, RequestId: strings.Join(keys, " ")}
	for _, key := range keys {
		request.Messages = append(request.Messages, &morrowv1.NewMessage{Key: key, Payload: []byte(key)})
	}
	return request
}

// order schedules messages that are due now.
func (r region) order(keys ...string) {
	r.t.Helper()
	r.Eventually(func(ctx context.Context) error {
		_, err := r.api().Schedule(ctx, order(keys...))
		return err
	})
}

// holds requires exactly these orders, which it takes sorted.
func (r region) holds(want ...string) {
	r.t.Helper()
	var got []string
	r.Eventually(func(ctx context.Context) error {
		page, err := r.api().Peek(ctx, &morrowv1.PeekRequest{Topic: orders, PageSize: 1000})
		for _, m := range page.GetMessages() {
			got = append(got, string(m.Payload))
		}
		return err
	})
	if slices.Sort(got); !slices.Equal(got, want) {
		r.t.Fatalf("the orders are %v, not %v", got, want)
	}
}

// delivers takes and acks exactly these orders, which it takes sorted.
func (r region) delivers(want ...string) {
	r.t.Helper()
	var got []string
	ack := &morrowv1.AckRequest{Topic: orders}
	r.Eventually(func(ctx context.Context) error {
		polled, err := r.api().Poll(ctx, &morrowv1.PollRequest{Topic: orders, Max: 100, Wait: durationpb.New(time.Second), Lease: durationpb.New(time.Hour)})
		for _, m := range polled.GetMessages() {
			got, ack.Receipts = append(got, string(m.Payload)), append(ack.Receipts, m.Receipt)
		}
		if len(got) < len(want) {
			return fmt.Errorf("%v of %v have come (%w)", got, want, err)
		}
		return nil
	})
	if slices.Sort(got); !slices.Equal(got, want) {
		r.t.Fatalf("%v were delivered, not %v", got, want)
	}
	r.Eventually(func(ctx context.Context) error {
		_, err := r.api().Ack(ctx, ack)
		return err
	})
}

// awaitMetric waits for a value from least to most. The name is a pattern, with labels if it has any.
func (r region) awaitMetric(name string, least, most float64) {
	r.t.Helper()
	r.Eventually(func(ctx context.Context) error { return r.checkMetric(ctx, name, least, most) })
}

func (r region) checkMetric(ctx context.Context, name string, least, most float64) error {
	request, _ := http.NewRequestWithContext(ctx, http.MethodGet, r.first.URL()+"/metrics", nil)
	response, err := r.first.HTTP().Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	page, _ := io.ReadAll(response.Body)
	value := math.NaN()
	if sample := regexp.MustCompile(`(?m)^` + name + ` (\S+)$`).FindSubmatch(page); sample != nil {
		value, _ = strconv.ParseFloat(string(sample[1]), 64)
	}
	if value >= least && value <= most {
		return nil
	}
	return fmt.Errorf("%s is %v", name, value)
}

func (r region) awaitLog(text string) {
	r.t.Helper()
	r.Eventually(func(context.Context) error {
		if !strings.Contains(r.first.Log(), text) {
			return fmt.Errorf("the log lacks %q", text)
		}
		return nil
	})
}

// refusesToStart expects the node to end, with a text in its log.
func (r region) refusesToStart(text string) {
	r.t.Helper()
	r.must(r.first.Start())
	r.expectError(r.first.Wait(r.ctx()), "exit status")
	r.awaitLog(text)
}
