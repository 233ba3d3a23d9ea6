package actors

import (
	"cmp"
	"context"
	"crypto/rand"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/morrow/morrow/internal/core/refusal"
	"github.com/morrow/morrow/internal/core/state"
	logv1 "github.com/morrow/morrow/proto/morrow/log/v1"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
	"github.com/morrow/morrow/raftstore"
)

const (
	// watchEvery is how soon a step of the wall clock, or a shortage of memory, is noticed.
	watchEvery = 100 * time.Millisecond
	// clockStep is a gap between the wall clock and the timers that is worth setting them again for.
	clockStep = 5 * time.Millisecond
)

// reign is the coordinators of one term of leadership.
type reign struct {
	*Supervisor
	term   *raftstore.Term
	ctx    context.Context
	cancel context.CancelFunc
	tasks  sync.WaitGroup // coordinators, and the goroutines that they start

	loadedBytes atomic.Int64 // pieces in memory or on their way, over all topics
	grown       atomic.Bool  // entries were applied since memory was last checked
	detours     detours

	mu      sync.RWMutex // taken before the store's lock, never after
	offices map[string]*office
}

// office is how the outside reaches one coordinator.
type office struct {
	root   *actor.RootContext
	pid    *actor.PID
	poked  atomic.Bool
	polls  atomic.Int32
	loaded atomic.Int64
}

func deposed() error {
	return refusal.New(morrowv1.Reason_REASON_LEADERSHIP_LOST, "", "leadership changed under the call; repeat it")
}

func newReign(ctx context.Context, s *Supervisor, term *raftstore.Term) *reign {
	r := &reign{Supervisor: s, term: term, offices: map[string]*office{}}
	r.ctx, r.cancel = context.WithCancel(ctx)
	return r
}

func (r *reign) run() {
	defer context.AfterFunc(r.term.Context(), r.cancel)()
	r.term.Watch(r.changed)
	var topics []string
	r.config.Store.View(func(s *state.State) {
		for t := range s.Topics() {
			topics = append(topics, t.Name)
		}
	})
	r.changed(topics)
	r.tasks.Go(func() { r.every(watchEvery, r.relieveMemory) })
	r.watchClock()

	r.mu.Lock()
	for _, o := range r.offices {
		o.root.Stop(o.pid)
	}
	r.offices = nil
	r.mu.Unlock()
	r.tasks.Wait()
}

func (r *reign) every(period time.Duration, f func()) {
	ticker := time.NewTicker(period)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			f()
		case <-r.ctx.Done():
			return
		}
	}
}

// watchClock spares every coordinator from waking often: their timers run on the
// monotonic clock, and need setting again only when the wall clock has left it.
func (r *reign) watchClock() {
	start, wall := time.Now(), r.config.Now().Round(0)
	r.every(watchEvery, func() {
		if (r.config.Now().Round(0).Sub(wall) - time.Since(start)).Abs() < clockStep {
			return
		}
		start, wall = time.Now(), r.config.Now().Round(0)
		r.mu.RLock()
		defer r.mu.RUnlock()
		for _, o := range r.offices {
			o.poke()
		}
	})
}

// relieveMemory seals the largest mutable buckets once all together pass their budget.
func (r *reign) relieveMemory() {
	if !r.grown.Swap(false) {
		return
	}
	type use struct {
		topic string
		bytes int64
	}
	var uses []use
	budget, total := r.config.MemoryBytes*2/3, int64(0)
	r.config.Store.View(func(s *state.State) {
		for t := range s.Topics() {
			total += t.Mutable.Bytes()
		}
		if total > budget {
			for t := range s.Topics() {
				uses = append(uses, use{t.Name, t.Mutable.Bytes()})
			}
		}
	})
	slices.SortFunc(uses, func(a, b use) int { return cmp.Compare(b.bytes, a.bytes) })
	var seals sync.WaitGroup
	for _, u := range uses {
		if total <= budget*3/4 {
			break
		}
		total -= u.bytes
		seals.Go(func() {
			if _, err := r.term.Propose(r.ctx, &logv1.Command{Topic: u.topic, Op: &logv1.Command_Seal{Seal: &logv1.Seal{}}}); err != nil {
				r.grown.Store(true)
			}
		})
	}
	seals.Wait()
}

func (r *reign) changed(topics []string) {
	r.grown.Store(true)
	for _, topic := range topics {
		o := r.find(topic)
		if o == nil {
			o = r.open(topic, 0)
		}
		if o != nil {
			o.poke()
		}
	}
}

func (r *reign) find(topic string) *office {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return r.offices[topic]
}

// open returns a topic's office, with so many more polls counted in it, or nil once the reign is over.
func (r *reign) open(topic string, polls int32) *office {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.offices == nil {
		return nil
	}
	o := r.offices[topic]
	if o == nil {
		o = &office{root: r.config.Cluster.System().Root}
		c := newCoordinator(r, o, topic)
		r.tasks.Add(1)
		// A random name, so that a late answer cannot reach an actor of a later term or process.
		o.pid = o.root.SpawnPrefix(actor.PropsFromProducer(func() actor.Actor { return c }), "coordinator-"+rand.Text())
		r.offices[topic] = o
	}
	o.polls.Add(polls)
	return o
}

// close stops the coordinator of a topic that is gone, unless it has come back or a poll is on its way.
func (r *reign) close(topic string, o *office) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.config.Store.View(func(s *state.State) {
		if s.Topic(topic) == nil && o.polls.Load() == 0 && r.offices[topic] == o {
			delete(r.offices, topic)
			o.root.Stop(o.pid)
		}
	})
}

func (o *office) send(m message) { o.root.Send(o.pid, m) }

// poke has the coordinator look at the state again. At most one waits in its mailbox.
func (o *office) poke() {
	if !o.poked.Swap(true) {
		o.send(poke{})
	}
}
