// Package workload keeps a test cluster busy with producers, consumers and
// cancellers, and records all that they see as a history. Until AddFormat2, it uses only
// calls that the first release has.
package workload

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/morrow/morrow/integration/rig/history"
	"github.com/morrow/morrow/integration/rig/testcluster"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

// Workload is a set of running clients.
type Workload struct {
	cluster    atomic.Pointer[testcluster.Cluster]
	pause      time.Duration
	partitions int
	// hire starts a client for each round.
	hire func(*crew, ...round)

	producers, consumers crew
	draining, format2    atomic.Bool
	// giveUp ends even the repeats of calls that are under way.
	giveUp  context.CancelFunc
	givenUp <-chan struct{}

	mu       sync.Mutex
	history  history.History
	coverage coverage
	surprise error
	// doors are the topics of AddDoors, whose calls the history does not have.
	doors         []history.Topic
	firstAttempts map[string]int // by topic
}

// crew is clients that stop together, each between two of its rounds.
type crew struct {
	stopping chan struct{}
	running  sync.WaitGroup
}

func (c *crew) stop() {
	close(c.stopping)
	c.running.Wait()
}

// Options shape the load.
type Options struct {
	Seed uint64
	// Pause is each client's mean rest between its rounds.
	Pause time.Duration
	// Movers are clients that keep moving buckets to other nodes.
	Movers int
	// Partitions, unless 0, is how many each topic gets that can have several.
	Partitions int
}

// Start creates the topics and starts the clients, which run until Finish or the end of ctx.
func Start(ctx context.Context, cluster *testcluster.Cluster, options Options) (*Workload, error) {
	w := &Workload{pause: options.Pause, partitions: options.Partitions, coverage: newCoverage(), firstAttempts: map[string]int{}}
	w.cluster.Store(cluster)
	ctx, w.giveUp = context.WithCancel(ctx)
	w.givenUp = ctx.Done()
	w.producers.stopping, w.consumers.stopping = make(chan struct{}), make(chan struct{})
	hired := uint64(0)
	w.hire = func(crew *crew, rounds ...round) {
		for _, round := range rounds {
			hired++
			c := &client{Workload: w, name: fmt.Sprint("c", hired), rand: rand.New(rand.NewPCG(options.Seed, hired))}
			crew.running.Go(func() { c.run(ctx, crew.stopping, round) })
		}
	}
	if err := w.add(ctx, format1Traffic()); err != nil {
		w.giveUp()
		return nil, err
	}
	for range options.Movers {
		w.hire(&w.producers, (*client).moveBucket)
	}
	return w, nil
}

// AddFormat2 adds topics with series, tags, history, Replay, snooze and SUPERSEDE, and lets
// all consumers ack with their polls. Call it once, on a cluster that writes format 2.
func (w *Workload) AddFormat2(ctx context.Context) error {
	w.format2.Store(true)
	return w.add(ctx, format2Traffic())
}

// SetPartitions is for the topics that AddFormat2 is yet to create.
func (w *Workload) SetPartitions(partitions int) { w.partitions = partitions }

func (w *Workload) add(ctx context.Context, all []traffic) error {
	for i := range all {
		t := &all[i]
		if !t.Tracker && !slices.ContainsFunc(t.Subscriptions, history.Subscription.OneAtATime) {
			t.Partitions = w.partitions
		}
		if err := w.onLeader(ctx, func(ctx context.Context, api testcluster.Client) error { return createTopic(ctx, api, t.Topic) }); err != nil {
			return err
		}
	}
	for _, t := range all {
		w.mu.Lock()
		w.history.Topics = append(w.history.Topics, t.Topic)
		w.coverage.require(t)
		w.mu.Unlock()
		w.hire(&w.producers, t.producers...)
		w.hire(&w.consumers, t.drainers...)
		for _, s := range t.Subscriptions {
			consume := consumer(t.Name, s, t.fates)
			w.hire(&w.consumers, consume, consume)
		}
	}
	return nil
}

// topics leaves out the dead-letter topics.
func (w *Workload) topics() []history.Topic {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.history.Topics
}

func (w *Workload) topic(name string) history.Topic {
	topics := w.topics()
	return topics[slices.IndexFunc(topics, func(t history.Topic) bool { return t.Name == name })]
}

// onLeader repeats some calls until they pass.
func (w *Workload) onLeader(ctx context.Context, do func(context.Context, testcluster.Client) error) error {
	return testcluster.Until(ctx, func(ctx context.Context) error {
		leader, err := w.cluster.Load().Leader(ctx)
		if err != nil {
			return err
		}
		return do(ctx, leader.GRPC())
	})
}

// Calls is how many calls have been recorded.
func (w *Workload) Calls() int {
	w.mu.Lock()
	defer w.mu.Unlock()
	return len(w.history.Calls)
}

// Traffic counts the calls of each kind that a run must have.
func (w *Workload) Traffic() map[string]int {
	w.mu.Lock()
	defer w.mu.Unlock()
	return maps.Clone(w.coverage.counts)
}

// lacks tells whether a topic has yet to have a kind of traffic.
func (w *Workload) lacks(topic, kind string) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.coverage.counts[topic+": "+kind] == 0
}

// awaitTraffic lets a short run go on until it has had each kind, for at most half of the time that ctx has left.
func (w *Workload) awaitTraffic(ctx context.Context) error {
	patience := time.Minute
	if deadline, ok := ctx.Deadline(); ok {
		patience = min(patience, time.Until(deadline)/2)
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	return testcluster.Until(ctx, func(context.Context) error {
		w.mu.Lock()
		defer w.mu.Unlock()
		return w.coverage.complete()
	})
}

// NoteSkew tells the checker of a clock that was off.
func (w *Workload) NoteSkew(skew history.Skew) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.history.Skews = append(w.history.Skews, skew)
}

// MoveTo has the clients go on with a standby that has been promoted. The old cluster must be down.
func (w *Workload) MoveTo(promoted *testcluster.Cluster, shippedAt time.Time) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.history.Loss = history.Loss{ShippedAt: shippedAt.UnixNano(), Promoted: time.Now().UnixNano()}
	w.cluster.Store(promoted)
}

// Finish waits until each kind of traffic has happened, stops the producers, lets the consumers drain a
// healed cluster, and checks the history. The error names what never happened, and the first few
// promises that were broken.
func (w *Workload) Finish(ctx context.Context) (*history.History, error) {
	defer w.giveUp()
	defer context.AfterFunc(ctx, w.giveUp)()
	missing := w.awaitTraffic(ctx)
	w.producers.stop()
	w.draining.Store(true)
	err := w.onLeader(ctx, w.holdsNothing)
	w.consumers.stop()
	if err != nil {
		return &w.history, errors.Join(fmt.Errorf("the cluster did not drain: %w", err), missing, w.surprise)
	}
	err = errors.Join(w.onLeader(ctx, w.holdsNothing), w.readEndings(ctx), missing, w.surprise)
	w.history.Drained = time.Now().UnixNano()

	const most = 8
	violations := history.Check(&w.history)
	for _, v := range violations[:min(most, len(violations))] {
		err = errors.Join(err, v)
	}
	if len(violations) > most {
		err = errors.Join(err, fmt.Errorf("and %d more", len(violations)-most))
	}
	return &w.history, err
}

func (w *Workload) holdsNothing(ctx context.Context, api testcluster.Client) error {
	for _, t := range slices.Concat(w.topics(), w.doors) {
		topic, err := api.GetTopic(ctx, &morrowv1.GetTopicRequest{Topic: t.Name})
		if err != nil {
			return err
		}
		if topic.Held > 0 || slices.ContainsFunc(topic.Subscriptions, func(s *morrowv1.Subscription) bool { return s.DeadLetters > 0 }) {
			return fmt.Errorf("messages are still held or dead: %v", topic)
		}
		if t.Retention < wholeRun && topic.Retained > 0 {
			return fmt.Errorf("messages are still retained: %v", topic)
		}
	}
	return nil
}
