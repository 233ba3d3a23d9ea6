package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"

	"golang.org/x/sync/semaphore"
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
	client *Client
	form   form
	limit  int64
	room   *semaphore.Weighted

	mu     sync.Mutex
	wake   sync.Cond
	queue  []*batch // the last may still grow
	closed bool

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
		client: c, form: scheduleForm(topic, o.Replace, o.Supersede), limit: limit, room: semaphore.NewWeighted(limit),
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
	message.Properties = withTrace(message.Properties, p.client.traceparent(ctx, ""))
	it := item{message: &message}
	weight := min(it.weigh(), p.limit)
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
		p.queue = append(p.queue, newBatch(p.form))
		p.wake.Signal()
	}
	b := p.queue[len(p.queue)-1]
	return Pending{b, b.add(it, weight)}, nil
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
		_ = p.send(ctx, b, b.seal()) // each message has its own error
		for _, err := range b.errs {
			if err != nil {
				failures, first = failures+1, cmp.Or(first, err)
			}
		}
		p.room.Release(b.weight)
		b.finish()
	}
	if failures > 0 {
		p.err = fmt.Errorf("%d of the messages failed, the first with: %w", failures, first)
	}
}

// send halves a part whose refusal names no message, until those at fault stand alone. That keeps
// the order. It returns the refusal of a full quota, which later messages share.
func (p *Producer) send(ctx context.Context, b *batch, part []int) error {
	part, err := b.sift(part, func(part []int) ([]int, error) { return part, b.send(ctx, p.client, part) })
	if len(part) == 0 {
		return nil
	}
	full := errors.Is(err, ErrQuotaExceeded) && !errors.Is(err, ErrOutcomeUnknown)
	if err != nil && (len(part) == 1 || !full && !mayBlameAnItem(err)) {
		if b.fail(err, part...); full {
			return err
		}
		return nil
	}
	middle := len(part) / 2
	if middle > 0 {
		if full := p.send(ctx, b, part[:middle]); full != nil {
			b.fail(full, part[middle:]...)
			return full
		}
	}
	return p.send(ctx, b, part[middle:])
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
	if !p.batch.await(ctx) {
		return Result{}, ctx.Err()
	}
	return p.batch.result(p.index)
}
