package morrowtest_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/morrow/morrow/client"
	"github.com/morrow/morrow/client/morrowtest"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

const day = 24 * time.Hour

// orders is one topic on a server of its own.
type orders struct {
	*morrowtest.Server
	t *testing.T
}

func newOrders(t *testing.T, topic *morrowv1.TopicConfig, sub *morrowv1.SubscriptionConfig) orders {
	t.Parallel()
	o := orders{morrowtest.New(t), t}
	_, err := o.Client.Admin().PutTopic(t.Context(), &morrowv1.PutTopicRequest{Topic: "orders", Config: topic})
	o.must(err)
	_, err = o.Client.Admin().PutSubscription(t.Context(), &morrowv1.PutSubscriptionRequest{Topic: "orders", Subscription: "default", Config: sub})
	o.must(err)
	return o
}

func (o orders) must(err error) {
	o.t.Helper()
	if err != nil {
		o.t.Fatal(err)
	}
}

func (o orders) schedule(m client.NewMessage) {
	o.t.Helper()
	_, err := o.Client.Schedule(o.t.Context(), "orders", m, nil)
	o.must(err)
}

// expect polls without waiting, and takes each message as key/attempt.
func (o orders) expect(want ...string) []*client.Message {
	o.t.Helper()
	messages, err := o.Client.Poll(o.t.Context(), "orders", &client.PollOptions{Lease: time.Hour})
	o.must(err)
	var got []string
	for _, m := range messages {
		got = append(got, fmt.Sprint(m.Key, "/", m.Attempt))
	}
	if fmt.Sprint(got) != fmt.Sprint(want) {
		o.t.Fatalf("got %v, want %v", got, want)
	}
	return messages
}

func TestMessagesOnDiskComeDueOnTheMovedClockAndNoSooner(t *testing.T) {
	o := newOrders(t, &morrowv1.TopicConfig{MinIndexCountPerBucket: new(int32(1)), MaxEntriesPerLedger: new(int32(1))}, nil)
	o.Advance(1000 * day)
	o.schedule(client.NewMessage{Key: "a", Delay: 30 * day})
	o.schedule(client.NewMessage{Key: "b", DeliverAt: o.Now().Add(60 * day)})
	o.schedule(client.NewMessage{Key: "c", Delay: 90 * day})
	for _, want := range []string{"a/1", "b/1", "c/1"} {
		o.Advance(29 * day)
		o.expect()
		o.Advance(day)
		_, err := o.Client.Ack(t.Context(), o.expect(want)...)
		o.must(err)
	}
}

func TestLeasesRetriesAndDeadLettersFollowTheClock(t *testing.T) {
	o := newOrders(t, nil, &morrowv1.SubscriptionConfig{MaxAttempts: new(int32(3)), DeadLetterTopic: new("dead")})
	o.schedule(client.NewMessage{Key: "a"})
	o.expect("a/1")
	o.expect()
	o.Advance(2 * time.Hour)
	_, err := o.Client.Nack(t.Context(), client.RetryAfter(7*day, errors.New("not yet")), o.expect("a/2")...)
	o.must(err)
	o.Advance(6 * day)
	o.expect()
	o.Advance(2 * day)
	o.expect("a/3")
	o.Advance(2 * time.Hour)
	if dead, err := o.Client.Poll(t.Context(), "dead", &client.PollOptions{Wait: time.Minute}); err != nil || len(dead) != 1 {
		t.Fatal(dead, err)
	}
}

func TestAMessageThatTheClockTakesPastItsTTLIsDropped(t *testing.T) {
	o := newOrders(t, &morrowv1.TopicConfig{Ttl: durationpb.New(day)}, nil)
	o.schedule(client.NewMessage{Key: "old", Delay: day})
	o.schedule(client.NewMessage{Key: "young", Delay: 3 * day})
	o.Advance(3*day + time.Hour)
	o.expect("young/1")
}

func TestAWaitingWorkerFollowsTheClock(t *testing.T) {
	o := newOrders(t, nil, nil)
	ctx, stop := context.WithTimeout(t.Context(), 90*time.Second)
	defer stop()
	handled, ended := make(chan string), make(chan error, 1)
	go func() {
		ended <- o.Client.Work(ctx, "orders", func(_ context.Context, m *client.Message) error {
			handled <- fmt.Sprint(m.Key, "/", m.Attempt)
			if m.Attempt == 1 {
				return client.RetryAfter(day, errors.New("the card was declined"))
			}
			return nil
		}, nil)
	}()
	for month := range 12 {
		o.schedule(client.NewMessage{Key: fmt.Sprint(month), Delay: 30 * day})
		for attempt, later := range []time.Duration{30 * day, day} {
			o.Advance(later)
			select {
			case got := <-handled:
				if want := fmt.Sprint(month, "/", attempt+1); got != want {
					t.Fatalf("got %s, want %s", got, want)
				}
			case err := <-ended:
				t.Fatal("the worker has ended:", err)
			}
			o.must(o.WaitSettled(ctx))
		}
	}
	stop()
	o.must(<-ended)
}

func TestTheClockMovesOnlyForwardAndOnlyOnItsOwnServer(t *testing.T) {
	o, other := newOrders(t, nil, nil), morrowtest.New(t)
	o.Advance(99 * 365 * day)
	if time.Until(other.Now()) > 0 {
		t.Error("another server's clock has moved")
	}
	o.schedule(client.NewMessage{Key: "a"})
	o.expect("a/1")
	for _, d := range []time.Duration{-1, 2 * 365 * day} {
		func() {
			defer func() {
				if recover() == nil {
					t.Error("it was advanced by", d)
				}
			}()
			o.Advance(d)
		}()
	}
}
