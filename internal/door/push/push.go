// Package push makes the cluster a subscription's consumer: it polls, posts each message
// to a URL, and acks or nacks by the reply. All that must last is in the leases, so
// the next leader needs nothing from this one.
package push

import (
	"context"
	"log/slog"
	"net/http"
	"sync"
	"time"

	"github.com/morrow/morrow/internal/base/budget"
	"github.com/morrow/morrow/internal/core/refusal"
	"github.com/morrow/morrow/internal/door/push/allow"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

// Queue is the calls that pushing takes. Poll and Peek wait for the reservation in their context.
type Queue interface {
	Poll(context.Context, *morrowv1.PollRequest) (*morrowv1.PollResponse, error)
	Ack(context.Context, *morrowv1.AckRequest) (*morrowv1.AckResponse, error)
	Nack(context.Context, *morrowv1.NackRequest) (*morrowv1.NackResponse, error)
	Extend(context.Context, *morrowv1.ExtendRequest) (*morrowv1.ExtendResponse, error)
	Peek(context.Context, *morrowv1.PeekRequest) (*morrowv1.PeekResponse, error)
}

// Observer is told what is pushed.
type Observer interface {
	// Pushed is told of each request that has ended, and whether with a 2xx.
	Pushed(topic string, took time.Duration, ok bool)
	// PushDeferred is told of messages that were snoozed so that other hosts' could pass.
	PushDeferred(topic string, messages int)
}

// Config is what a Pusher needs.
type Config struct {
	Queue Queue
	Allow allow.List
	// Now is the clock by which messages come due.
	Now      func() time.Time
	Observer Observer
	Logger   *slog.Logger
}

var (
	// leasedLimits bound the messages that wait for a request. Each subscription is an owner.
	leasedLimits = budget.Limits{LargeBytes: 32 << 20, MaxWait: 10 * time.Second, MaxWaiting: 1}
	// requestLimits bound the open requests. Each host of each subscription is an owner.
	requestLimits = budget.Limits{Small: 2 * requestBytes, SmallBytes: 96 << 20, LargeBytes: 48 << 20}
	// spareLimits give a host one request when hosts that hang have all of that. Each subscription is an owner.
	spareLimits = budget.Limits{Small: 2 * requestBytes, SmallBytes: 32 << 20, LargeBytes: 16 << 20}
)

// requestBytes is about what a connection and its goroutines take.
const requestBytes = 32 << 10

// Pusher serves the push subscriptions that it is assigned. It is safe for concurrent use.
type Pusher struct {
	common
	running sync.WaitGroup

	mu      sync.Mutex
	workers map[string]map[string]*worker // by topic, and then by incarnation
	stopped bool
}

// common is what all workers share.
type common struct {
	config                  Config
	transport               transport
	leased, requests, spare *budget.Budget
}

type transport interface {
	http.RoundTripper
	CloseIdleConnections()
}

// New starts nothing.
func New(config Config) *Pusher {
	return &Pusher{
		common:  common{config, dialer{allow: config.Allow}.transport(), budget.New(leasedLimits), budget.New(requestLimits), budget.New(spareLimits)},
		workers: map[string]map[string]*worker{},
	}
}

// For returns another Pusher, of another queue, that shares this one's bounds and connections.
func (p *Pusher) For(queue Queue) *Pusher {
	other := &Pusher{common: p.common, workers: map[string]map[string]*worker{}}
	other.config.Queue = queue
	return other
}

// Assign names all the subscriptions of a topic that this node is to serve, by their
// incarnations. No request starts under older settings once it has returned. When ctx
// ends, their open requests are cut off at once, since another node is taking over.
func (p *Pusher) Assign(ctx context.Context, topic string, subscriptions map[string]*morrowv1.Subscription) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.stopped || ctx.Err() != nil {
		return
	}
	before, after := p.workers[topic], map[string]*worker{}
	for incarnation, sub := range subscriptions {
		w := before[incarnation]
		if w != nil && w.ctx.Err() == nil {
			w.configure(sub.Config)
			delete(before, incarnation)
		} else {
			w = newWorker(ctx, p, topic, incarnation, sub)
			p.running.Go(func() {
				w.run()
				p.forget(w)
			})
		}
		after[incarnation] = w
	}
	for _, w := range before {
		w.stop()
	}
	if p.workers[topic] = after; len(after) == 0 {
		delete(p.workers, topic)
	}
}

func (p *Pusher) forget(w *worker) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if workers := p.workers[w.topic]; workers[w.incarnation] == w {
		if delete(workers, w.incarnation); len(workers) == 0 {
			delete(p.workers, w.topic)
		}
	}
}

// Check refuses a subscription's URL if it is malformed, or surely not allowed. It resolves no name.
func (p *Pusher) Check(url string) error {
	const field = "config.push.url"
	to, err := parseTarget(url)
	if err != nil {
		return refusal.New(morrowv1.Reason_REASON_OUT_OF_RANGE, field, "%v", err)
	}
	if err := p.config.Allow.CheckHost(to.url.Hostname()); err != nil {
		return refusal.New(morrowv1.Reason_REASON_PUSH_NOT_ALLOWED, field, "%v; start every node with the hosts or ranges that it may call", err)
	}
	return nil
}

// Status is empty for a subscription that this node does not serve.
func (p *Pusher) Status(topic, incarnation string) *morrowv1.PushStatus {
	p.mu.Lock()
	w := p.workers[topic][incarnation]
	p.mu.Unlock()
	if w == nil {
		return &morrowv1.PushStatus{}
	}
	return w.status()
}

// Stop gives open requests a moment to end, and releases the other messages, which so use no attempt.
func (p *Pusher) Stop() {
	p.mu.Lock()
	p.stopped = true
	for _, workers := range p.workers {
		for _, w := range workers {
			w.stop()
		}
	}
	p.mu.Unlock()
	p.running.Wait()
	p.transport.CloseIdleConnections()
}
