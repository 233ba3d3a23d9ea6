package client_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/morrow/morrow/client"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

// work runs a worker. The first result asks it to stop, and the second also waits for that.
func (f *fixture) work(options client.WorkOptions, handler client.Handler) (cancel, stop func()) {
	ctx, cancel := context.WithCancel(f.ctx)
	ended := make(chan error, 1)
	go func() { ended <- f.c.Work(ctx, f.topic, handler, &options) }()
	stop = sync.OnceFunc(func() {
		cancel()
		if err := <-ended; err != nil {
			f.Error("Work:", err)
		}
	})
	f.Cleanup(stop)
	return cancel, stop
}

func (f *fixture) untilEmpty() {
	f.Helper()
	f.until("nothing is held", func() bool { return f.stats().Held == 0 })
}

// untilInterrupted is a handler that reports its start with nil, and then why it was interrupted.
func untilInterrupted(reports chan<- error) client.Handler {
	return func(ctx context.Context, _ *client.Message) error {
		reports <- nil
		<-ctx.Done()
		reports <- context.Cause(ctx)
		return errors.New("interrupted")
	}
}

func TestAWorkerTakesOnlyWhatItCanStartAndAcksInBatches(t *testing.T) {
	f := setUp(t)
	f.proxy.on("Poll", nil, refuse(morrowv1.Reason_REASON_NEEDS_UPGRADE)) // so that acks go apart, and can be held
	f.schedule(make([]client.NewMessage, 60)...)
	started := make(chan struct{}, 60)
	proceed, open := context.WithCancel(f.ctx)
	defer open()
	arrived, resume := f.hold("Ack")
	defer resume()
	f.work(client.WorkOptions{Concurrency: 20}, func(context.Context, *client.Message) error {
		started <- struct{}{}
		<-proceed.Done()
		return nil
	})
	f.until("20 handlers run", func() bool { return len(started) >= 20 })
	if waiting := f.stats().Waiting; waiting != 40 {
		t.Errorf("%d wait while 20 handlers are busy", waiting)
	}
	open()
	receive(f, arrived)
	f.until("40 handlers have run", func() bool { return len(started) >= 40 })
	if waiting := f.stats().Waiting; waiting != 20 {
		t.Errorf("%d wait while 40 are not yet acked", waiting)
	}
	resume()
	f.untilEmpty()
	if acks := f.proxy.count("Ack"); len(started) != 60 || acks > 45 {
		t.Errorf("%d runs, %d acks", len(started), acks)
	}
}

func TestEachWayToFailUsesAnAttemptAndGivesItsReason(t *testing.T) {
	f := setUp(t)
	dead := f.topic + "-dead"
	f.subscribe(&morrowv1.SubscriptionConfig{MaxAttempts: new(int32(2)), RetryDelays: []*durationpb.Duration{durationpb.New(time.Millisecond)}, DeadLetterTopic: &dead})
	want := map[string]string{
		"error":   "2 no luck",
		"panic":   "2 panic: boom",
		"exit":    "2 the handler's goroutine exited",
		"timeout": "2 context deadline exceeded",
		"dead":    "1 wrapped: hopeless",
		"long":    "2 x" + strings.Repeat("é", 511) + "?",
	}
	for key := range want {
		f.schedule(client.NewMessage{Key: key})
	}
	f.schedule(client.NewMessage{Key: "later"})
	f.proxy.on("Nack", loseReply)
	_, stop := f.work(client.WorkOptions{Timeout: 20 * time.Millisecond}, func(ctx context.Context, m *client.Message) error {
		switch m.Key {
		case "panic":
			panic("boom")
		case "exit":
			runtime.Goexit()
		case "timeout":
			<-ctx.Done()
			return ctx.Err()
		case "dead":
			return fmt.Errorf("wrapped: %w", client.DeadLetter(errors.New("hopeless")))
		case "long":
			return errors.New("x" + strings.Repeat("é", 1000))
		case "later":
			return client.RetryAfter(2*time.Hour, nil)
		}
		return errors.New("no luck")
	})
	for left := len(want); left > 0; {
		for _, m := range f.poll(dead) {
			if got := m.Properties["morrow.attempts"] + " " + m.Properties["morrow.reason"]; got != want[m.Key] {
				t.Errorf("%s: %q", m.Key, got)
			}
			left--
		}
	}
	stop()
	for m, err := range f.c.Peek(f.ctx, f.topic, &client.PeekOptions{From: time.Now().Add(time.Hour)}) {
		if must(m, err).Key == "later" {
			return
		}
	}
	t.Error("RetryAfter did not put its message off")
}

func TestTheSubscriptionsLeaseIsExtendedUntilItIsLost(t *testing.T) {
	f := setUp(t)
	const lease = 3 * time.Second
	f.subscribe(&morrowv1.SubscriptionConfig{Lease: durationpb.New(lease)})
	ref := client.ByID(f.schedule(client.NewMessage{})[0].ID)
	reports := make(chan error, 8)
	f.work(client.WorkOptions{Concurrency: 1, Grace: -1}, untilInterrupted(reports))
	_ = receive(f, reports)
	end := func() time.Time { return must(f.c.Get(f.ctx, f.topic, ref)).LeaseExpiresAt }
	first := end()
	f.until("the lease is extended", func() bool { return end().After(first) })
	if left := time.Until(end()); left > lease {
		t.Errorf("the lease has %v left", left)
	}
	must(f.c.Cancel(f.ctx, f.topic, ref, nil))
	if cause := receive(f, reports); !errors.Is(cause, client.ErrLeaseLost) {
		t.Error(cause)
	}
}

func TestAHandlerIsInterruptedWhenItsLeaseCannotBeExtended(t *testing.T) {
	f := setUp(t)
	f.schedule(client.NewMessage{})
	_, resume := f.hold("Extend")
	defer resume()
	reports := make(chan error, 64)
	f.work(client.WorkOptions{Lease: 200 * time.Millisecond, Concurrency: 1, Grace: -1}, untilInterrupted(reports))
	_ = receive(f, reports)
	if cause := receive(f, reports); !errors.Is(cause, client.ErrLeaseLost) {
		t.Error(cause)
	}
}

func TestOneOrderingKeyKeepsItsOrderThroughAFailure(t *testing.T) {
	f := setUp(t)
	f.subscribe(&morrowv1.SubscriptionConfig{Type: morrowv1.SubscriptionType_SUBSCRIPTION_TYPE_KEY_SHARED.Enum()})
	for i := range 10 {
		f.schedule(client.NewMessage{Key: fmt.Sprint(i), OrderingKey: "customer"})
	}
	var runs []string // with no lock, so that the race detector sees two handlers at once
	_, stop := f.work(client.WorkOptions{Concurrency: 10}, func(_ context.Context, m *client.Message) error {
		runs = append(runs, fmt.Sprint(m.Key, "/", m.Attempt))
		if m.Key == "3" && m.Attempt == 1 {
			return client.RetryAfter(20*time.Millisecond, nil)
		}
		return nil
	})
	f.untilEmpty()
	stop()
	if got := strings.Join(runs, " "); got != "0/1 1/1 2/1 3/1 3/2 4/1 5/1 6/1 7/1 8/1 9/1" {
		t.Error(got)
	}
}

func (f *fixture) expectFirstAttempts(keys ...string) {
	f.Helper()
	var got []string
	for _, m := range must(server.Client.Poll(f.ctx, f.topic, nil)) {
		if got = append(got, m.Key); m.Attempt != 1 {
			f.Errorf("%s is at attempt %d", m.Key, m.Attempt)
		}
	}
	if !slices.Equal(got, keys) || f.stats().Held != int64(len(keys)) {
		f.Errorf("%v came back of %d held, want %v", got, f.stats().Held, keys)
	}
}

func TestAStoppingWorkerFinishesWhatItStartedAndReleasesTheRest(t *testing.T) {
	f := setUp(t)
	f.schedule(client.NewMessage{Key: "started", OrderingKey: "o"}, client.NewMessage{Key: "behind", OrderingKey: "o"})
	step := make(chan struct{})
	cancel, stop := f.work(client.WorkOptions{Concurrency: 2, Grace: time.Hour}, func(ctx context.Context, _ *client.Message) error {
		step <- struct{}{}
		<-step
		return ctx.Err()
	})
	receive(f, step)
	cancel()
	close(step)
	stop()
	f.expectFirstAttempts("behind")
}

func TestHandlersThatOutlastTheGraceUseNoAttempt(t *testing.T) {
	f := setUp(t)
	f.schedule(client.NewMessage{Key: "slow"})
	reports := make(chan error, 2)
	_, stop := f.work(client.WorkOptions{Concurrency: 1, Grace: time.Millisecond}, untilInterrupted(reports))
	_ = receive(f, reports)
	stop()
	f.expectFirstAttempts("slow")
}

func TestWhatAPollTakesAsTheWorkerStopsUsesNoAttempt(t *testing.T) {
	f := setUp(t)
	f.schedule(client.NewMessage{Key: "taken"})
	leased := make(chan struct{})
	proceed, open := context.WithCancel(f.ctx)
	f.proxy.on("Poll", func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		reply := httptest.NewRecorder()
		server.ServeHTTP(reply, r)
		close(leased)
		<-proceed.Done()
		w.Header().Set("Content-Type", reply.Header().Get("Content-Type"))
		_, _ = reply.Body.WriteTo(w)
	})
	cancel, stop := f.work(client.WorkOptions{}, func(context.Context, *client.Message) error { return nil })
	receive(f, leased)
	cancel()
	open()
	stop()
	f.expectFirstAttempts("taken")
}

func TestAWorkerOutlastsItsClientsPatience(t *testing.T) {
	f := setUp(t)
	f.c = connect(t, client.Config{Addresses: []string{f.proxy.address}, Patience: time.Nanosecond})
	f.schedule(client.NewMessage{})
	for _, method := range []string{"GetTopic", "Poll", "Ack"} {
		f.proxy.on(method, refuse(morrowv1.Reason_REASON_NO_LEADER))
	}
	f.work(client.WorkOptions{Concurrency: 1}, func(_ context.Context, m *client.Message) error {
		if m.Attempt != 1 {
			t.Error("the ack was dropped")
		}
		return nil
	})
	f.untilEmpty()
}

func TestAWorkerReturnsARefusalThatWaitingCannotCure(t *testing.T) {
	f := setUp(t)
	f.subscribe(nil)
	idle := func(context.Context, *client.Message) error { return nil }
	for want, options := range map[error]*client.WorkOptions{
		client.ErrSubscriptionNotFound: {Subscription: "typo"},
		client.ErrInvalidArgument:      {Lease: -time.Second},
	} {
		if err := f.c.Work(f.ctx, f.topic, idle, options); !errors.Is(err, want) {
			t.Errorf("got %v, want %v", err, want)
		}
	}
}
