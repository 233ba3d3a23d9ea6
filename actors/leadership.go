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
	// trimEvery is how soon history goes once its retention has ended.
	trimEvery = 500 * time.Millisecond
	// clockStep is a gap between the wall clock and the timers that is worth setting them again for.
	clockStep = 5 * time.Millisecond
)

// leadership is the coordinators of one term of leadership.
type leadership struct {
	*Supervisor
	term   *raftstore.Term
	ctx    context.Context
	cancel context.CancelFunc
	tasks  sync.WaitGroup // coordinators, and the goroutines that they start

	loadedBytes atomic.Int64 // pieces in memory or on their way, over all topics
	grown       atomic.Bool  // entries were applied since memory was last checked
	fallbacks   fallbacks

	mu        sync.RWMutex // taken before the store's lock, never after
	mailboxes map[string]*mailbox
}

func deposed() error {
	return refusal.New(morrowv1.Reason_REASON_LEADERSHIP_LOST, "", "leadership changed under the call; repeat it")
}

func newLeadership(ctx context.Context, s *Supervisor, term *raftstore.Term) *leadership {
	l := &leadership{Supervisor: s, term: term, mailboxes: map[string]*mailbox{}}
	l.ctx, l.cancel = context.WithCancel(ctx)
	return l
}

func (l *leadership) run() {
	defer context.AfterFunc(l.term.Context(), l.cancel)()
	l.term.Watch(l.changed)
	var topics []string
	l.config.Store.View(func(s *state.State) {
		for t := range s.Topics() {
			topics = append(topics, t.Name)
		}
	})
	l.changed(topics)
	l.tasks.Go(func() { l.every(watchEvery, l.relieveMemory) })
	l.tasks.Go(func() { l.reader.Reclaim(l.ctx, l.term, l.config.Disks) })
	for _, round := range []func(context.Context, int64){l.reader.Trimmer(l.term).Run, l.reader.FloorRaiser(l.term).Run} {
		l.tasks.Go(func() { l.every(trimEvery, func() { round(l.ctx, l.config.Now().UnixMilli()) }) })
	}
	l.watchClock()

	l.mu.Lock()
	for _, m := range l.mailboxes {
		m.root.Stop(m.pid)
	}
	l.mailboxes = nil
	l.mu.Unlock()
	l.tasks.Wait()
}

func (l *leadership) every(period time.Duration, f func()) {
	for l.config.Store.Pause(l.ctx, period, nil) {
		f()
	}
}

// watchClock spares every coordinator from waking often: their timers run on the
// monotonic clock, and need setting again only when the wall clock has left it.
func (l *leadership) watchClock() {
	start, wall := time.Now(), l.config.Now().Round(0)
	l.every(watchEvery, func() {
		if (l.config.Now().Round(0).Sub(wall) - time.Since(start)).Abs() < clockStep {
			return
		}
		start, wall = time.Now(), l.config.Now().Round(0)
		l.mu.RLock()
		defer l.mu.RUnlock()
		for _, m := range l.mailboxes {
			m.wake()
		}
	})
}

// relieveMemory seals the largest mutable buckets once all together pass their budget.
func (l *leadership) relieveMemory() {
	if !l.grown.Swap(false) {
		return
	}
	type use struct {
		topic string
		bytes int64
	}
	var uses []use
	budget, total := l.config.Store.Share(l.config.MemoryBytes)*2/3, int64(0)
	l.config.Store.View(func(s *state.State) {
		for t := range s.Topics() {
			total += t.UnsealedBytes()
		}
		if total > budget {
			for t := range s.Topics() {
				uses = append(uses, use{t.Name, t.UnsealedBytes()})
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
			if _, err := l.term.Propose(l.ctx, &logv1.Command{Topic: u.topic, Op: &logv1.Command_Seal{Seal: &logv1.Seal{}}}); err != nil {
				l.grown.Store(true)
			}
		})
	}
	seals.Wait()
}

func (l *leadership) changed(topics []string) {
	l.grown.Store(true)
	for _, topic := range topics {
		m := l.find(topic)
		if m == nil {
			m = l.open(topic, 0)
		}
		if m != nil {
			m.wake()
		}
	}
}

func (l *leadership) find(topic string) *mailbox {
	l.mu.RLock()
	defer l.mu.RUnlock()
	return l.mailboxes[topic]
}

// open returns a topic's mailbox, with so many more polls counted in it, or nil once the leadership is over.
func (l *leadership) open(topic string, polls int32) *mailbox {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.mailboxes == nil {
		return nil
	}
	m := l.mailboxes[topic]
	if m == nil {
		m = &mailbox{root: l.config.Cluster.System().Root}
		a := newTopicActor(l, m, topic)
		l.tasks.Add(1)
		// A random name, so that a late answer cannot reach an actor of a later term or process.
		m.pid = m.root.SpawnPrefix(actor.PropsFromProducer(func() actor.Actor { return a }), "coordinator-"+rand.Text())
		l.mailboxes[topic] = m
	}
	m.polls.Add(polls)
	return m
}

// close stops the coordinator of a topic that is gone, unless it has come back or a poll is on its way.
func (l *leadership) close(topic string, m *mailbox) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.config.Store.View(func(s *state.State) {
		if s.Topic(topic) == nil && m.polls.Load() == 0 && l.mailboxes[topic] == m {
			delete(l.mailboxes, topic)
			m.root.Stop(m.pid)
		}
	})
}
