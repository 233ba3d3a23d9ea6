package actors

import (
	"fmt"
	"math/rand/v2"
	"runtime/debug"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/morrow/morrow/actors/internal/coordinator"
	"github.com/morrow/morrow/internal/core/format"
	"github.com/morrow/morrow/internal/core/state"
	actorv1 "github.com/morrow/morrow/proto/morrow/actor/v1"
)

// topicActor runs one topic's coordinator: for each message it takes a step inside a
// View, carries out the effects, and sets its one timer. Its mailbox is bounded by
// what is admitted: one Wake, the open calls, and one result for each effect.
type topicActor struct {
	*leadership
	mailbox *mailbox
	topic   string
	self    *actor.PID
	timer   *time.Timer

	coordinator *coordinator.Coordinator
	calls       map[*coordinator.Poll]*call // those that it has yet to answer
	urgent      []coordinator.Event         // these come before anything in the mailbox
	leaseQueued chan struct{}               // closed once the latest Lease has joined the log's queue
	bytes       int64                       // its part of loadedBytes
}

func newTopicActor(l *leadership, m *mailbox, topic string) *topicActor {
	return &topicActor{leadership: l, mailbox: m, topic: topic, coordinator: coordinator.New(topic, rand.Uint64())}
}

func (a *topicActor) Receive(ctx actor.Context) {
	a.self = ctx.Self()
	switch m := ctx.Message().(type) {
	case *call:
		if a.calls == nil {
			a.calls = map[*coordinator.Poll]*call{}
		}
		a.calls[&m.poll] = m
		if a.step(coordinator.Polled{Poll: &m.poll}); m.poll.Acking && !m.leasing {
			a.term.Flush() // there is no Lease for its Ack to go with
		}
	case coordinator.Wake:
		a.mailbox.waking.Store(false)
		a.step(m)
	case coordinator.Event:
		a.step(m)
	case *actorv1.Envelope:
		if format.Version(m.Version) <= format.Latest {
			a.step(coordinator.ReadDone{Request: m.Request, Piece: m.GetPiece()})
		}
	case *actor.Stopped:
		a.sleep(coordinator.Never)
		a.reset(deposed())
		a.tasks.Done()
	}
	for len(a.urgent) > 0 {
		event := a.urgent[0]
		a.urgent[0], a.urgent = nil, a.urgent[1:]
		a.step(event)
	}
}

func (a *topicActor) step(event coordinator.Event) {
	defer a.restartAfterPanic()
	var effects []coordinator.Effect
	var sleep time.Duration
	var v coordinator.View
	a.config.Store.View(func(s *state.State) {
		v = coordinator.View{
			Topic: s.Topic(a.topic), Format: s.Format(), Wall: a.config.Now().Round(0), Mono: time.Now(),
			LoadBytes: a.config.Store.Share(a.config.MemoryBytes)/3 - (a.loadedBytes.Load() - a.bytes), Hosts: hosts{a.leadership},
		}
		effects, sleep = a.coordinator.Step(v, event)
	})
	a.publishLoaded()
	for _, effect := range effects {
		a.carryOut(effect)
	}
	if v.Topic == nil {
		a.close(a.topic, a.mailbox)
	}
	if sleep != coordinator.Never {
		sleep -= time.Since(v.Mono)
	}
	a.sleep(sleep)
}

func (a *topicActor) publishLoaded() {
	loaded := a.coordinator.Loaded()
	if loaded.Bytes != a.bytes {
		a.loadedBytes.Add(loaded.Bytes - a.bytes)
		a.bytes = loaded.Bytes
	}
	a.mailbox.loaded.Store(loaded.Records)
}

// restartAfterPanic stands in for protoactor's supervision, which logs no stack
// and gives an actor up after ten failures.
func (a *topicActor) restartAfterPanic() {
	cause := recover()
	if cause == nil {
		return
	}
	a.config.Logger.Error("a coordinator crashed and starts again", "topic", a.topic, "panic", cause, "stack", string(debug.Stack()))
	a.reset(fmt.Errorf("the coordinator of %s crashed", a.topic))
	a.sleep(retryAfter)
}

// reset ends the open polls, and starts a coordinator that knows nothing.
func (a *topicActor) reset(cause error) {
	for _, c := range a.calls {
		c.answer(coordinator.Answer{Err: cause})
	}
	a.calls, a.coordinator = nil, coordinator.New(a.topic, rand.Uint64())
	a.publishLoaded()
}

func (a *topicActor) sleep(d time.Duration) {
	switch {
	case d <= 0:
		a.mailbox.wake()
	case d != coordinator.Never && a.timer == nil:
		a.timer = time.AfterFunc(d, a.mailbox.wake)
	case d != coordinator.Never:
		a.timer.Reset(d)
	case a.timer != nil:
		a.timer.Stop()
	}
}
