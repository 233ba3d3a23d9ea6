package actors

import (
	"context"
	"fmt"
	"math"
	"runtime/debug"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/morrow/morrow/internal/core/format"
	"github.com/morrow/morrow/internal/core/state"
	actorv1 "github.com/morrow/morrow/proto/morrow/actor/v1"
	logv1 "github.com/morrow/morrow/proto/morrow/log/v1"
)

const (
	// retryAfter spaces out background work that has failed.
	retryAfter = 100 * time.Millisecond
	never      = time.Duration(math.MaxInt64)
)

// message is what a coordinator gets from its own node. Its mailbox is bounded by
// what is admitted: one poke, the open calls, and one result for each task.
type message interface {
	// deliver runs inside a View, and is followed by a step.
	deliver(c *coordinator, v *view)
}

type poke struct{}

type recheck struct {
	subscription uint64
	slots        []uint64
}

// continuation finishes a task inside the actor.
type continuation func(v *view)

// view is the state and the clocks for the length of one message.
type view struct {
	topic *state.Topic // nil if it is gone
	wall  time.Time
	now   int64     // wall, in Unix milliseconds
	mono  time.Time // for timeouts, which a step of the wall clock must not touch
	sleep time.Duration
}

// wakeAt asks for a step at a time on the wall clock.
func (v *view) wakeAt(millis int64) {
	const farthest = int64(24 * time.Hour / time.Millisecond)
	v.sleep = min(v.sleep, time.UnixMilli(min(millis, v.now+farthest)).Sub(v.wall))
}

// wakeBy asks for a step at a time on the monotonic clock.
func (v *view) wakeBy(t time.Time) { v.sleep = min(v.sleep, t.Sub(v.mono)) }

// coordinator is the actor of one topic. After every message it takes a step: it
// catches up with the state, does what is due, and sets its one timer.
type coordinator struct {
	reign  *reign
	office *office
	topic  string
	self   *actor.PID
	timer  *time.Timer

	incarnation uint64
	dispatchers map[string]*dispatcher // by subscription name
	expiry      expiry
	upkeep      upkeep
	asked       map[uint64]*cursor // by request
}

func newCoordinator(r *reign, o *office, topic string) *coordinator {
	return &coordinator{reign: r, office: o, topic: topic}
}

func (c *coordinator) Receive(ctx actor.Context) {
	c.self = ctx.Self()
	switch m := ctx.Message().(type) {
	case message:
		c.handle(m)
	case *actorv1.Envelope:
		if format.Version(m.Version) <= format.Latest {
			c.handle(continuation(func(v *view) { c.receivePiece(v, m) }))
		}
	case *actor.Stopped:
		c.sleep(never)
		c.reset(deposed())
		c.reign.tasks.Done()
	}
}

func (c *coordinator) handle(m message) {
	defer c.restartAfterPanic(m)
	v := &view{sleep: never}
	c.reign.config.Store.View(func(s *state.State) {
		v.topic, v.wall, v.mono = s.Topic(c.topic), c.reign.config.Now().Round(0), time.Now()
		v.now = v.wall.UnixMilli()
		if v.topic == nil || v.topic.Incarnation != c.incarnation {
			c.reset(state.NoTopic(c.topic))
		}
		if v.topic != nil {
			c.incarnation = v.topic.Incarnation
		}
		if m.deliver(c, v); v.topic != nil {
			c.step(v)
		}
	})
	if v.topic == nil {
		c.reign.close(c.topic, c.office)
	}
	c.sleep(v.sleep)
}

// restartAfterPanic stands in for protoactor's supervision, which logs no stack
// and gives an actor up after ten failures.
func (c *coordinator) restartAfterPanic(m message) {
	cause := recover()
	if cause == nil {
		return
	}
	c.reign.config.Logger.Error("a coordinator crashed and starts again", "topic", c.topic, "panic", cause, "stack", string(debug.Stack()))
	err := fmt.Errorf("the coordinator of %s crashed", c.topic)
	if p, ok := m.(*poll); ok {
		p.answer(Leased{}, err)
	}
	c.reset(err)
	c.office.poked.Store(false)
	c.sleep(retryAfter)
}

// reset forgets everything, and ends waiting polls. Tasks that are under way
// finish into the parts that they were started from, which are now let go.
func (c *coordinator) reset(cause error) {
	for _, d := range c.dispatchers {
		d.close(cause)
	}
	c.expiry.close()
	c.dispatchers, c.asked, c.expiry, c.upkeep = nil, nil, expiry{}, upkeep{}
}

func (c *coordinator) step(v *view) {
	for name, d := range c.dispatchers {
		if sub := v.topic.Subscription(name); sub == nil || sub.Incarnation != d.incarnation {
			d.close(state.NoSubscription(c.topic, name))
			delete(c.dispatchers, name)
		}
	}
	for _, sub := range v.topic.Subscriptions {
		if d := c.dispatchers[sub.Name]; d != nil || sub.Owed() > 0 {
			c.dispatcher(sub).step(v, sub)
		}
	}
	c.expiry.step(c, v)
	c.upkeep.step(c, v)
}

func (c *coordinator) dispatcher(sub *state.Subscription) *dispatcher {
	d := c.dispatchers[sub.Name]
	if d != nil && d.incarnation == sub.Incarnation {
		return d
	}
	if d != nil {
		d.close(state.NoSubscription(c.topic, sub.Name))
	} else if c.dispatchers == nil {
		c.dispatchers = map[string]*dispatcher{}
	}
	d = &dispatcher{c: c, incarnation: sub.Incarnation}
	c.dispatchers[sub.Name] = d
	return d
}

func (c *coordinator) sleep(d time.Duration) {
	switch {
	case d != never && c.timer == nil:
		c.timer = time.AfterFunc(d, c.office.poke)
	case d != never:
		c.timer.Reset(d)
	case c.timer != nil:
		c.timer.Stop()
	}
}

// start runs work that blocks outside the actor, and what that returns inside it.
func (c *coordinator) start(work func(ctx context.Context) continuation) {
	c.reign.tasks.Go(func() { c.office.send(work(c.reign.ctx)) })
}

// propose is for tasks. It pauses after a failure, so that a task that is started again cannot spin.
func (c *coordinator) propose(ctx context.Context, command *logv1.Command) (state.Result, error) {
	command.Topic = c.topic
	result, err := c.reign.term.Propose(ctx, command)
	pauseAfter(ctx, err)
	return result, err
}

func pauseAfter(ctx context.Context, err error) {
	if err != nil {
		select {
		case <-time.After(retryAfter):
		case <-ctx.Done():
		}
	}
}

func (f continuation) deliver(_ *coordinator, v *view) { f(v) }

func (poke) deliver(c *coordinator, _ *view) { c.office.poked.Store(false) }

func (p *poll) deliver(c *coordinator, v *view) {
	if v.topic == nil {
		p.answer(Leased{}, state.NoTopic(c.topic))
	} else if sub := v.topic.Subscription(p.Subscription); sub == nil {
		p.answer(Leased{}, state.NoSubscription(c.topic, p.Subscription))
	} else {
		d := c.dispatcher(sub)
		d.polls = append(d.polls, p)
	}
}

func (m recheck) deliver(c *coordinator, v *view) {
	if v.topic == nil {
		return
	}
	if sub := v.topic.Incarnate(m.subscription); sub != nil {
		d := c.dispatcher(sub)
		d.sync(v, sub)
		for _, slot := range m.slots {
			d.examine(v, sub, slot)
		}
	}
}
