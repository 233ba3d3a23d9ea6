package client

import (
	"cmp"
	"context"
	"fmt"
	"sync"

	"golang.org/x/sync/semaphore"

	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

const defaultBufferBytes = 16 << 20

// ProducerOptions may be nil.
type ProducerOptions struct {
	// Replace and Supersede are as in ScheduleOptions.
	Replace, Supersede bool
	// BufferBytes bounds the messages that have no result yet. It is 16 MiB unless
	// positive. A larger message is let in alone.
	BufferBytes int64
}

// Producer schedules messages on one topic in batches. It is safe for concurrent use.
//
// It adds no delay: a message goes out at once, or with all that gather while the batch
// before it is under way. Messages are stored in the order of their Sends, also across
// a failover, except for one that fails with [ErrOutcomeUnknown]. A message that is
// refused fails alone, and those after it go on.
type Producer struct {
	client     *Client
	topic      string
	onConflict morrowv1.OnConflict
	limit      int64
	room       *semaphore.Weighted

	mu      sync.Mutex
	wake    sync.Cond
	queue   []*batch // the last may still grow
	scratch wireNewMessage
	closed  bool

	abort context.CancelFunc
	done  chan struct{}
	err   error // read once done is closed
}

// NewProducer starts a producer, which must be closed.
func (c *Client) NewProducer(topic string, options *ProducerOptions) *Producer {
	o := orZero(options)
	limit := cmp.Or(max(o.BufferBytes, 0), defaultBufferBytes)
	ctx, abort := context.WithCancel(context.Background())
	p := &Producer{
		client: c, topic: topic, onConflict: onConflict(o.Replace, o.Supersede), limit: limit, room: semaphore.NewWeighted(limit),
		abort: abort, done: make(chan struct{}),
	}
	p.wake.L = &p.mu
	go p.run(ctx)
	return p
}

// Send copies a message into the buffer, and waits only while that is full. The context
// limits that wait alone. After an error, which is the context's or [ErrClosed], the
// message is not sent.
func (p *Producer) Send(ctx context.Context, message NewMessage) (Pending, error) {
	weight := min(weigh(&message), p.limit)
	if err := p.room.Acquire(ctx, weight); err != nil {
		return Pending{}, err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		p.room.Release(weight)
		return Pending{}, ErrClosed
	}
	if n := len(p.queue); n == 0 || !p.queue[n-1].fits(weight) {
		p.queue = append(p.queue, &batch{done: make(chan struct{})})
		p.wake.Signal()
	}
	b := p.queue[len(p.queue)-1]
	return Pending{b, b.add(p.scratch.set(&message), weight)}, nil
}

// Close refuses further messages, and waits until each that was sent has its result.
// If the context ends first, the rest fail. It returns an error if any message of this
// producer ever failed, so a caller that waits for no result loses none unnoticed. It can be repeated.
func (p *Producer) Close(ctx context.Context) error {
	p.mu.Lock()
	p.closed = true
	p.wake.Signal()
	p.mu.Unlock()
	defer context.AfterFunc(ctx, p.abort)()
	<-p.done
	return p.err
}

func (p *Producer) run(ctx context.Context) {
	defer close(p.done)
	defer p.abort()
	var failures int
	var first error
	// One batch at a time: a second could overtake the repeat of the first.
	for b := p.next(); b != nil; b = p.next() {
		p.send(ctx, b)
		for _, err := range b.errs {
			if err != nil {
				failures, first = failures+1, cmp.Or(first, err)
			}
		}
		p.room.Release(b.weight)
		close(b.done)
	}
	if failures > 0 {
		p.err = fmt.Errorf("%d of the messages failed, the first with: %w", failures, first)
	}
}

// next waits for a batch. It returns nil once the producer is closed and empty.
func (p *Producer) next() (b *batch) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for len(p.queue) == 0 {
		if p.closed {
			return nil
		}
		p.wake.Wait()
	}
	b, p.queue[0], p.queue = p.queue[0], nil, p.queue[1:]
	return b
}

// Pending is a message that a producer has taken.
type Pending struct {
	batch *batch
	index int
}

// Wait returns what Schedule would have. If the context ends first, the message goes on
// its way, and Wait can be called again.
func (p Pending) Wait(ctx context.Context) (Result, error) {
	if p.batch == nil {
		return Result{}, fmt.Errorf("%w: the message was not sent", ErrInvalidArgument)
	}
	select {
	case <-p.batch.done: // a result that is there wins over a context that has ended
	default:
		select {
		case <-p.batch.done:
		case <-ctx.Done():
			return Result{}, ctx.Err()
		}
	}
	if p.batch.errs != nil && p.batch.errs[p.index] != nil {
		return Result{}, p.batch.errs[p.index]
	}
	return p.batch.results[p.index], nil
}
