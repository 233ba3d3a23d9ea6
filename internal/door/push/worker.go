package push

import (
	"context"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/morrow/morrow/internal/base/budget"
	"github.com/morrow/morrow/internal/base/pause"
	"github.com/morrow/morrow/internal/door/push/allow"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

const (
	// tick is how often a worker that holds anything looks at its queues and leases.
	tick = 50 * time.Millisecond
	// retryPause spaces out calls that fail.
	retryPause = 250 * time.Millisecond
	// stopGrace is how long a worker that is stopped lets its requests run, and then tries to settle them.
	stopGrace = 2 * time.Second
)

// worker serves one subscription. One goroutine polls, one settles, one keeps time, and one runs each request.
type worker struct {
	*common
	topic, escapedTopic, name, incarnation string

	// Each context also ends with the one before it: all calls, then requests, then polls.
	ctx, posting, polling       context.Context
	end, endPosting, endPolling context.CancelFunc
	// posts counts the goroutines of requests, and chores all others.
	posts, chores               sync.WaitGroup
	mayPoll, maySettle, mayTick signal

	mu       sync.Mutex
	settings *settings
	held     map[string]*delivery // by id
	hosts    map[string]*host
	queued   int                 // deliveries in the hosts' queues
	open     int                 // requests
	unsent   int                 // bytes of the deliveries that have no request yet
	room     *budget.Reservation // for those
	mix      mix
	verdicts map[verdict][]string // receipts
	// unsettled counts the receipts in verdicts, and in the calls that are under way.
	unsettled int
	releasing int // those of them that are releases
	extending bool
	history   history
}

// signal wakes a goroutine, now or when it next waits.
type signal chan struct{}

func (s signal) send() {
	select {
	case s <- struct{}{}:
	default:
	}
}

func (s signal) wait(ctx context.Context) bool {
	select {
	case <-s:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

func newWorker(ctx context.Context, p *Pusher, topic, incarnation string, sub *morrowv1.Subscription) *worker {
	w := &worker{
		common: &p.common, topic: topic, escapedTopic: escape(topic), name: sub.Name, incarnation: incarnation,
		mayPoll: make(signal, 1), maySettle: make(signal, 1), mayTick: make(signal, 1),
		settings: newSettings(sub.Config), held: map[string]*delivery{}, hosts: map[string]*host{},
		room: p.leased.Reserve(incarnation), verdicts: map[verdict][]string{},
	}
	w.ctx, w.end = context.WithCancel(ctx)
	w.posting, w.endPosting = context.WithCancel(w.ctx)
	w.polling, w.endPolling = context.WithCancel(w.posting)
	return w
}

func (w *worker) run() {
	defer w.end()
	defer w.room.Close()
	if w.config.Allow.Empty() {
		// A node that was started without the flag must not use up the attempts of a whole backlog.
		w.report(allow.ErrEmpty)
		<-w.polling.Done()
		return
	}
	working, done := context.WithCancel(w.ctx)
	w.chores.Go(func() { w.keepSettling(working) })
	w.chores.Go(func() { w.keepTime(working) })
	w.keepPolling()

	w.mu.Lock()
	w.releaseUnsent()
	w.unlock()
	defer time.AfterFunc(stopGrace, w.endPosting).Stop()
	w.posts.Wait()
	defer time.AfterFunc(stopGrace, w.end).Stop()
	done()
	w.chores.Wait()
}

// stop starts no further request once it has returned.
func (w *worker) stop() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.endPolling()
}

// configure lets open requests end under the old settings. The other messages are polled anew.
func (w *worker) configure(config *morrowv1.SubscriptionConfig) {
	w.mu.Lock()
	defer w.unlock()
	if !proto.Equal(config, w.settings.config) {
		w.settings, w.mix = newSettings(config), mix{}
		w.releaseUnsent()
	}
}

// unlock follows any change, and wakes the poller if that has made room.
func (w *worker) unlock() {
	w.room.Force(w.unsent)
	if w.wanted(time.Now()) > 0 {
		w.mayPoll.send()
	}
	w.mu.Unlock()
}

func (w *worker) keepTime(ctx context.Context) {
	for w.mayTick.wait(ctx) {
		pause.For(ctx, tick, nil)
		w.mu.Lock()
		now := time.Now()
		w.reviewHosts(now)
		w.releaseFollowers(now)
		w.renewLeases(now)
		w.considerScouting(now)
		if len(w.held) > 0 || len(w.hosts) > 1 {
			w.mayTick.send()
		}
		w.unlock()
	}
}
