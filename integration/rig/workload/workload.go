// Package workload keeps a test cluster busy with producers, consumers and
// cancellers, and records all that they see as a history.
package workload

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/morrow/morrow/integration/rig/history"
	"github.com/morrow/morrow/integration/rig/testcluster"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

// Orders takes batches, and Keys takes single messages under a few keys that all its producers fight over.
const (
	Orders = "orders"
	Keys   = "keys"
)

// Topics lists the topics that the workload uses.
func Topics() []string { return []string{Orders, Keys} }

// Workload is a set of running clients.
type Workload struct {
	cluster *testcluster.Cluster
	pause   time.Duration

	producers, consumers crew
	// giveUp ends even the repeats of calls that are under way.
	giveUp context.CancelFunc

	mu       sync.Mutex
	history  history.History
	recent   []history.Message // of Orders, for the canceller
	surprise error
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
}

// Start creates the topics and starts the clients, which run until Finish or the end of ctx.
func Start(ctx context.Context, cluster *testcluster.Cluster, options Options) (*Workload, error) {
	w := &Workload{cluster: cluster, pause: options.Pause, history: history.History{Subscriptions: []string{"billing", "mail"}}}
	if err := w.onLeader(ctx, w.createTopics); err != nil {
		return nil, err
	}
	ctx, w.giveUp = context.WithCancel(ctx)
	w.producers.stopping, w.consumers.stopping = make(chan struct{}), make(chan struct{})
	hired := uint64(0)
	hire := func(crew *crew, n int, round func(*client, context.Context)) {
		for range n {
			hired++
			c := &client{Workload: w, name: fmt.Sprint("c", hired), rand: rand.New(rand.NewPCG(options.Seed, hired))}
			crew.running.Go(func() { c.run(ctx, crew.stopping, round) })
		}
	}
	hire(&w.producers, 2, (*client).produce)
	hire(&w.producers, 1, (*client).meddle)
	hire(&w.producers, 3, (*client).useKey)
	hire(&w.producers, options.Movers, (*client).moveBucket)
	for _, topic := range Topics() {
		for _, subscription := range w.history.Subscriptions {
			hire(&w.consumers, 2, func(c *client, ctx context.Context) { c.consume(ctx, topic, subscription) })
		}
	}
	return w, nil
}

// SmallBuckets makes a topic seal every few messages, and merge all the time.
func SmallBuckets() *morrowv1.TopicConfig {
	return &morrowv1.TopicConfig{
		MinIndexCountPerBucket: proto.Int32(8), MaxEntriesPerLedger: proto.Int32(20),
		MaxIndexesPerSegment: proto.Int32(5), MaxNumBuckets: proto.Int32(6),
	}
}

func (w *Workload) createTopics(ctx context.Context, api testcluster.Client) error {
	for _, topic := range Topics() {
		if _, err := api.PutTopic(ctx, &morrowv1.PutTopicRequest{Topic: topic, Config: SmallBuckets()}); err != nil {
			return err
		}
		for _, name := range w.history.Subscriptions {
			config := &morrowv1.SubscriptionConfig{MaxAttempts: proto.Int32(-1), Lease: durationpb.New(time.Second)}
			if _, err := api.PutSubscription(ctx, &morrowv1.PutSubscriptionRequest{Topic: topic, Subscription: name, Config: config}); err != nil {
				return err
			}
		}
	}
	return nil
}

// onLeader repeats some calls until they pass.
func (w *Workload) onLeader(ctx context.Context, do func(context.Context, testcluster.Client) error) error {
	return testcluster.Until(ctx, func(ctx context.Context) error {
		leader, err := w.cluster.Leader(ctx)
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

// NoteSkew tells the checker of a clock that was off.
func (w *Workload) NoteSkew(skew history.Skew) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.history.Skews = append(w.history.Skews, skew)
}

// Finish stops the producers, lets the consumers drain a healed cluster, and checks
// the history. The error names the first few promises that were broken.
func (w *Workload) Finish(ctx context.Context) (*history.History, error) {
	defer w.giveUp()
	defer context.AfterFunc(ctx, w.giveUp)()
	w.producers.stop()
	err := w.onLeader(ctx, holdsNothing)
	w.consumers.stop()
	if err != nil {
		return &w.history, errors.Join(fmt.Errorf("the cluster did not drain: %w", err), w.surprise)
	}
	err = errors.Join(w.onLeader(ctx, holdsNothing), w.surprise)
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

func holdsNothing(ctx context.Context, api testcluster.Client) error {
	for _, name := range Topics() {
		topic, err := api.GetTopic(ctx, &morrowv1.GetTopicRequest{Topic: name})
		if err != nil {
			return err
		}
		if topic.Held > 0 {
			return fmt.Errorf("messages are still held: %v", topic)
		}
	}
	return nil
}
