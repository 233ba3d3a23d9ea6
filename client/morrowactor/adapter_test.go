package morrowactor_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"net"
	"testing"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"go.uber.org/goleak"

	"github.com/morrow/morrow/client"
	"github.com/morrow/morrow/client/morrowactor"
	"github.com/morrow/morrow/client/morrowtest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func quietSystem() *actor.ActorSystem {
	return actor.NewActorSystem(
		actor.WithLoggerFactory(func(*actor.ActorSystem) *slog.Logger { return slog.New(slog.DiscardHandler) }),
		actor.WithDeadLetterThrottleInterval(time.Millisecond), // its goroutine outlasts Shutdown by this much
	)
}

func Example() {
	server, err := morrowtest.Start()
	if err != nil {
		log.Fatal(err)
	}
	defer server.Close()
	system := quietSystem()
	defer system.Shutdown()

	morrow := system.Root.Spawn(morrowactor.Props(server.Client))
	finished := make(chan struct{})
	system.Root.Spawn(actor.PropsFromFunc(func(ctx actor.Context) {
		switch m := ctx.Message().(type) {
		case *actor.Started:
			ctx.Request(morrow, &morrowactor.Schedule{
				Topic:    "orders",
				Messages: []client.NewMessage{{Key: "order-17", Delay: 50 * time.Millisecond}},
			})
		case *morrowactor.Scheduled:
			fmt.Println(m.Results[0].Outcome)
			ctx.Request(morrow, &morrowactor.Subscribe{Topic: "orders"})
		case *morrowactor.Delivery:
			fmt.Println(m.Message.Key, "is due")
			m.Done(nil)
			ctx.Stop(morrow)
		case *morrowactor.Unsubscribed:
			close(finished)
		}
	}))
	<-finished
	// Output:
	// scheduled
	// order-17 is due
}

// service is an actor whose mailbox a test reads.
type service struct {
	*testing.T
	client       *client.Client
	root         *actor.RootContext
	self, morrow *actor.PID
	mailbox      chan any
}

func newService(t *testing.T) *service { return serviceOf(t, morrowtest.New(t).Client) }

func serviceOf(t *testing.T, c *client.Client) *service {
	system := quietSystem()
	s := &service{T: t, client: c, root: system.Root, mailbox: make(chan any, 16)}
	s.morrow = s.root.Spawn(morrowactor.Props(s.client))
	s.self = s.root.Spawn(actor.PropsFromFunc(func(ctx actor.Context) {
		switch ctx.Message().(type) {
		case actor.SystemMessage, actor.AutoReceiveMessage:
		default:
			s.mailbox <- ctx.Message()
		}
	}))
	t.Cleanup(func() {
		if err := s.root.StopFuture(s.morrow).Wait(); err != nil {
			t.Error(err)
		}
		system.Shutdown()
	})
	return s
}

func (s *service) request(message any) { s.root.RequestWithCustomSender(s.morrow, message, s.self) }

// order has no sender, so it gets no answer.
func (s *service) order() {
	s.root.Send(s.morrow, &morrowactor.Schedule{Topic: "orders", Messages: []client.NewMessage{{Key: "order-17"}}})
}

func expect[T any](s *service) *T {
	s.Helper()
	select {
	case message := <-s.mailbox:
		typed, ok := message.(*T)
		if !ok {
			s.Fatalf("got %#v, want a %T", message, typed)
		}
		return typed
	case <-time.After(time.Minute):
		s.Fatal("the mailbox stays empty")
		return nil
	}
}

func TestAWaitingPollHoldsUpNoScheduleAndItsMessagesCanBeSettled(t *testing.T) {
	t.Parallel()
	s := newService(t)
	poll := &morrowactor.Poll{Topic: "orders", Options: client.PollOptions{Wait: time.Minute}}
	s.order()
	for attempt, cause := range []error{client.RetryAfter(0, nil), nil} {
		s.request(poll)
		polled := expect[morrowactor.Polled](s)
		if polled.Request != poll || len(polled.Messages) != 1 || polled.Messages[0].Attempt != attempt+1 {
			t.Fatalf("%+v", polled)
		}
		s.request(&morrowactor.Settle{Messages: polled.Messages, Cause: cause})
		if settled := expect[morrowactor.Settled](s); settled.Err != nil || len(settled.Lost) > 0 {
			t.Fatalf("%+v", settled)
		}
	}
	s.request(poll)
	s.order()
	if polled := expect[morrowactor.Polled](s); len(polled.Messages) != 1 || polled.Messages[0].Attempt != 1 {
		t.Fatalf("%+v", polled)
	}
}

func TestASubscriberThatStopsUsesUpNoAttempt(t *testing.T) {
	t.Parallel()
	s := newService(t)
	s.order()
	s.request(&morrowactor.Subscribe{Topic: "orders", Options: client.WorkOptions{Lease: time.Hour}})
	expect[morrowactor.Delivery](s)
	s.root.Stop(s.self)
	got, err := s.client.Poll(t.Context(), "orders", &client.PollOptions{Wait: time.Minute})
	if err != nil || len(got) != 1 || got[0].Attempt != 1 {
		t.Fatal(got, err)
	}
}

func TestAStuckScheduleHoldsUpNeitherTheMailboxNorAStop(t *testing.T) {
	t.Parallel()
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer silent.Close()
	c, err := client.New(client.Config{Addresses: []string{silent.Addr().String()}, Patience: -1})
	if err != nil {
		t.Fatal(err)
	}
	defer c.Close()
	s := serviceOf(t, c)
	s.request(&morrowactor.Schedule{Topic: "orders", Messages: []client.NewMessage{{}}})
	s.request(&morrowactor.Poll{Topic: "orders"})
	if err := s.root.PoisonFuture(s.morrow).Wait(); err != nil {
		t.Fatal(err)
	}
	if err := expect[morrowactor.Polled](s).Err; !errors.Is(err, context.Canceled) {
		t.Error(err)
	}
	c.Close()
	if err := expect[morrowactor.Scheduled](s).Err; !errors.Is(err, client.ErrClosed) {
		t.Error(err)
	}
}

func TestSchedulesAheadOfAPoisonAreStoredInOrder(t *testing.T) {
	t.Parallel()
	s := newService(t)
	const count = 10
	for i := range count {
		message := client.NewMessage{Key: "order-17", Payload: []byte{byte(i)}}
		s.request(&morrowactor.Schedule{Topic: "orders", Messages: []client.NewMessage{message}, Options: client.ScheduleOptions{Replace: true}})
	}
	s.root.Poison(s.morrow)
	for i := range count {
		if scheduled := expect[morrowactor.Scheduled](s); scheduled.Err != nil || scheduled.Request.Messages[0].Payload[0] != byte(i) {
			t.Fatalf("answer %d is %+v", i, scheduled)
		}
	}
	if held, err := s.client.Get(t.Context(), "orders", client.ByKey("order-17")); err != nil || held.Payload[0] != count-1 {
		t.Fatal(held, err)
	}
}

func TestRefusalsReachTheSender(t *testing.T) {
	t.Parallel()
	s := newService(t)
	s.request(&morrowactor.Schedule{Topic: "orders"})
	if err := expect[morrowactor.Scheduled](s).Err; !errors.Is(err, client.ErrInvalidArgument) {
		t.Error(err)
	}
	s.request(&morrowactor.Subscribe{Topic: "no such name"})
	if err := expect[morrowactor.Unsubscribed](s).Err; !errors.Is(err, client.ErrInvalidArgument) {
		t.Error(err)
	}
}
