package morrowactor

import (
	"cmp"
	"context"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/morrow/morrow/client"
)

const defaultTimeout = time.Minute

// Props describes the adapter, which makes every call outside its mailbox. It does
// Schedule and Settle one at a time, in the order in which they arrive.
//
// Stopping it ends its polls, and its subscriptions as Client.Work does, and waits for
// nothing. Each request that it has received is still answered, so close the client after
// the last answer, or earlier to fail the rest with [client.ErrClosed].
func Props(c *client.Client) *actor.Props {
	return actor.PropsFromProducer(func() actor.Actor {
		a := &adapter{client: c, subscribers: map[string]*subscriber{}}
		a.alive, a.stop = context.WithCancel(context.Background())
		return a
	})
}

type adapter struct {
	client      *client.Client
	alive       context.Context
	stop        context.CancelFunc
	lastWrite   chan struct{}          // closed once the latest Schedule or Settle is answered
	subscribers map[string]*subscriber // by the id of the PID
}

// subscriber is an actor with one or more subscriptions.
type subscriber struct {
	working context.Context
	stop    context.CancelFunc
	gone    chan struct{}
}

func (a *adapter) Receive(ctx actor.Context) {
	root, sender := ctx.ActorSystem().Root, ctx.Sender()
	switch request := ctx.Message().(type) {
	case *Schedule:
		a.inTurn(func(call context.Context) {
			results, err := a.client.ScheduleMany(call, request.Topic, request.Messages, &request.Options)
			answer(root, sender, &Scheduled{request, results, err}, err)
		})
	case *Settle:
		a.inTurn(func(call context.Context) {
			lost, err := a.settle(call, request)
			answer(root, sender, &Settled{request, lost, err}, err)
		})
	case *Poll:
		if hasSender(ctx) {
			go func() {
				messages, err := a.client.Poll(a.alive, request.Topic, &request.Options)
				root.Send(sender, &Polled{request, messages, err})
			}()
		}
	case *Subscribe:
		if hasSender(ctx) {
			s := a.watch(ctx, sender)
			go func() { root.Send(sender, &Unsubscribed{request, a.work(root, sender, s, request)}) }()
		}
	case *actor.Terminated:
		if s := a.subscribers[request.Who.Id]; s != nil {
			s.stop() // first, so that what it held is released and not nacked
			close(s.gone)
			delete(a.subscribers, request.Who.Id)
		}
	case *actor.Stopping, *actor.Restarting:
		a.stop()
	}
}

// inTurn runs a write after those before it. It outlasts the adapter, or a Poison would
// drop the writes that were ahead of it in the mailbox.
func (a *adapter) inTurn(write func(context.Context)) {
	previous, done := a.lastWrite, make(chan struct{})
	a.lastWrite = done
	go func() {
		defer close(done)
		if previous != nil {
			<-previous
		}
		write(context.WithoutCancel(a.alive))
	}()
}

func (a *adapter) settle(ctx context.Context, request *Settle) (lost []*client.Message, err error) {
	if request.Cause == nil {
		return a.client.Ack(ctx, request.Messages...)
	}
	return a.client.Nack(ctx, request.Cause, request.Messages...)
}

// answer logs an error that has no one to go to. A dead letter would log the payloads too.
func answer[T Scheduled | Settled](root *actor.RootContext, sender *actor.PID, response *T, err error) {
	if sender != nil {
		root.Send(sender, response)
	} else if err != nil {
		root.Logger().Error("a request to Morrow with no sender failed", "error", err)
	}
}

func hasSender(ctx actor.Context) bool {
	if ctx.Sender() == nil {
		ctx.Logger().Error("a Poll or Subscribe has no sender to get the messages: use Request in place of Send")
	}
	return ctx.Sender() != nil
}

func (a *adapter) watch(ctx actor.Context, pid *actor.PID) *subscriber {
	s := a.subscribers[pid.Id]
	if s == nil {
		s = &subscriber{gone: make(chan struct{})}
		s.working, s.stop = context.WithCancel(a.alive)
		a.subscribers[pid.Id] = s
		ctx.Watch(pid)
	}
	return s
}

func (a *adapter) work(root *actor.RootContext, pid *actor.PID, s *subscriber, request *Subscribe) error {
	options := request.Options
	options.Timeout = cmp.Or(options.Timeout, defaultTimeout)
	return a.client.Work(s.working, request.Topic, func(ctx context.Context, m *client.Message) error {
		d := &Delivery{Message: m, Context: ctx, done: make(chan error, 1)}
		root.Send(pid, d)
		select {
		case err := <-d.done:
			return err
		case <-ctx.Done():
		case <-s.gone:
		}
		d.Done(cmp.Or(ctx.Err(), context.Canceled)) // unless the subscriber's own came first
		return <-d.done
	}, &options)
}
