package router

import (
	"context"
	"hash/maphash"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/morrow/morrow/internal/api/relay"
	"github.com/morrow/morrow/internal/base/pause"
	peerv1 "github.com/morrow/morrow/proto/morrow/peer/v1"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

// watchFor is the longest wait that a poll may ask for.
const watchFor = time.Minute

// watches has one for each subscription that has polls on this node.
type watches struct {
	mu   sync.Mutex
	open map[watchKey]*watch
	// turns outlast the watches.
	turns [1024]atomic.Uint32
}

var turnSeed = maphash.MakeSeed()

// nextTurn counts a subscription's sweeps.
func (all *watches) nextTurn(key watchKey) uint32 {
	turn := &all.turns[maphash.Comparable(turnSeed, key)%uint64(len(all.turns))]
	// Two that share a counter and poll in step must not always get the same partitions.
	if rand.IntN(32) == 0 {
		turn.Add(1)
	}
	return turn.Add(1)
}

type watchKey struct {
	source       uint64
	subscription string
}

// watch waits on a subscription's partitions for all its polls, and wakes one when something comes
// due. So a message costs the same however many polls wait.
type watch struct {
	key    watchKey
	polls  int // under the lock of watches
	due    chan struct{}
	ctx    context.Context
	cancel context.CancelFunc
	spread context.Context // ends once the topic has several partitions

	mu       sync.Mutex
	watching map[int]bool // by partition
}

func (all *watches) enter(t *topic, subscription string) *watch {
	all.mu.Lock()
	defer all.mu.Unlock()
	key := watchKey{t.source, subscription}
	w := all.open[key]
	if w == nil {
		w = &watch{key: key, due: make(chan struct{}, 1), watching: map[int]bool{}}
		w.ctx, w.cancel = context.WithCancel(context.Background())
		if all.open == nil {
			all.open = map[watchKey]*watch{}
		}
		all.open[key] = w
		var isSpread context.CancelFunc
		if w.spread, isSpread = context.WithCancel(w.ctx); len(t.Groups) > 1 {
			isSpread()
		}
		go t.onGrowth(w.ctx, func() {
			isSpread()
			w.signal()
		})
	}
	w.polls++
	return w
}

func (all *watches) leave(w *watch) {
	all.mu.Lock()
	defer all.mu.Unlock()
	if w.polls--; w.polls == 0 {
		w.cancel()
		delete(all.open, w.key)
	} else {
		w.signal() // what ended this poll may concern the next
	}
}

func (w *watch) signal() {
	select {
	case w.due <- struct{}{}:
	default:
	}
}

func (w *watch) isWatching(p part) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.watching[p.index]
}

// start watches a partition until it has something due, or something to refuse.
func (w *watch) start(p part, poll *morrowv1.PollRequest) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.watching[p.index] {
		return
	}
	w.watching[p.index] = true
	req := &peerv1.AwaitRequest{Poll: &morrowv1.PollRequest{Topic: p.topic.name, Subscription: w.key.subscription, Consumer: poll.Consumer, Wait: durationpb.New(watchFor)}}
	go func() {
		if _, changed, err := p.leader(w.ctx); err != nil {
			pause.For(w.ctx, watchFor, changed)
		} else if _, err := callLeader(w.ctx, p, relay.Group.Await, req); err != nil {
			pause.For(w.ctx, retryPause, nil)
		}
		w.mu.Lock()
		defer w.mu.Unlock()
		delete(w.watching, p.index)
		w.signal()
	}()
}
