package morrowactor

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/morrow/morrow/client"
)

const defaultTimeout = time.Minute

// Props describes the adapter. It does Schedule and Settle one at a time, in the order
// of its mailbox. Stopping it stops its subscriptions as Client.Work does, and waits for them.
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
	background  sync.WaitGroup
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
		results, err := a.client.ScheduleMany(a.alive, request.Topic, request.Messages, &request.Options)
		answer(ctx, &Scheduled{request, results, err}, err)
	case *Settle:
		settled := &Settled{Request: request}
		if request.Cause == nil {
			settled.Lost, settled.Err = a.client.Ack(a.alive, request.Messages...)
		} else {
			settled.Lost, settled.Err = a.client.Nack(a.alive, request.Cause, request.Messages...)
		}
		answer(ctx, settled, settled.Err)
	case *Poll:
		if hasSender(ctx) {
			a.background.Go(func() {
				messages, err := a.client.Poll(a.alive, request.Topic, &request.Options)
				root.Send(sender, &Polled{request, messages, err})
			})
		}
	case *Subscribe:
		if hasSender(ctx) {
			s := a.watch(ctx, sender)
			a.background.Go(func() { root.Send(sender, &Unsubscribed{request, a.work(root, sender, s, request)}) })
		}
	case *actor.Terminated:
		if s := a.subscribers[request.Who.Id]; s != nil {
			s.stop() // first, so that what it held is released and not nacked
			close(s.gone)
			delete(a.subscribers, request.Who.Id)
		}
	case *actor.Stopping, *actor.Restarting:
		a.stop()
		a.background.Wait()
	}
}

// answer logs an error that has no one to go to. A dead letter would log the payloads too.
func answer[T Scheduled | Settled](ctx actor.Context, response *T, err error) {
	if ctx.Sender() != nil {
		ctx.Respond(response)
	} else if err != nil {
		ctx.Logger().Error("a request to Morrow with no sender failed", "error", err)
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
