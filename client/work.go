package client

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

const (
	defaultConcurrency = 10
	defaultGrace       = 10 * time.Second
	// defaultLease is that of a subscription which the first poll creates.
	defaultLease = 30 * time.Second
)

// ErrLeaseLost is the cause (see context.Cause) of a handler's context when its message
// was cancelled or handed out again, or its lease could not be extended in time.
var ErrLeaseLost = errors.New("the lease is lost")

// Handler works on a message that is due. Returning nil acks it. An error or a panic
// nacks it; see [RetryAfter], [Snooze] and [DeadLetter]. A message can come more than once,
// so a handler must be safe to repeat. It should return soon after its context ends.
type Handler func(ctx context.Context, message *Message) error

// WorkOptions may be nil.
type WorkOptions struct {
	// Subscription is `default` if empty.
	Subscription string
	// Concurrency is how many handlers run at once. It is 10 if 0.
	Concurrency int
	// Lease is how long a message is stuck if the worker dies. It does not limit the
	// handler, since it is extended. If 0, it is the subscription's as Work begins.
	Lease time.Duration
	// Timeout, if positive, ends each handler's context after that long.
	Timeout time.Duration
	// Grace is how long handlers may go on once the worker stops, before their contexts
	// end. It is 10 s if 0, and none if negative.
	Grace time.Duration
	// Consumer names the worker to an EXCLUSIVE or FAILOVER subscription. It is random if empty.
	Consumer string
}

// Work runs a handler on each message that comes due, until the context ends.
//
// It polls only as many messages as it has idle handlers for, and extends their leases
// until they are settled. Messages of one poll with the same ordering key run one after
// another, and if one fails, the rest are released.
//
// When the context ends it stops polling. Handlers get the Grace to finish; then their
// contexts end, and the messages of those that fail are released with no attempt used.
// Work returns once every handler has, with nil if all was settled.
//
// It outlasts an outage of any length, and logs it. A refusal that waiting cannot cure,
// such as a missing subscription or right, stops it in the same way and is returned.
func (c *Client) Work(ctx context.Context, topic string, handler Handler, options *WorkOptions) error {
	o := orZero(options)
	switch {
	case handler == nil:
		return fmt.Errorf("%w: the handler is nil", ErrInvalidArgument)
	case o.Concurrency < 0:
		return fmt.Errorf("%w: Concurrency is %d, and must not be negative", ErrInvalidArgument, o.Concurrency)
	}
	o.Subscription = cmp.Or(o.Subscription, "default")
	o.Concurrency = cmp.Or(o.Concurrency, defaultConcurrency)
	o.Grace = cmp.Or(o.Grace, defaultGrace)
	o.Consumer = cmp.Or(o.Consumer, "worker-"+rand.Text())
	log := c.log.With("topic", topic, "subscription", o.Subscription)

	for o.Lease == 0 {
		var err error
		switch o.Lease, err = c.leaseOf(ctx, topic, o.Subscription); {
		case ctx.Err() != nil:
			return nil
		case curable(err):
			log.Warn("the worker cannot start yet", "error", err)
			sleep(ctx, lastPause)
		case err != nil:
			return err
		}
	}
	w := &worker{client: c, topic: topic, handler: c.traced(handler), options: o, log: log}
	return w.run(ctx)
}

// leaseOf asks for the length, since a lease's end is by the leader's clock, which may differ from this one.
func (c *Client) leaseOf(ctx context.Context, topic, subscription string) (time.Duration, error) {
	response, err := c.admin.GetTopic(ctx, &morrowv1.GetTopicRequest{Topic: topic, ConfigOnly: true})
	if e, ok := errors.AsType[*Error](err); ok && e.Reason == morrowv1.Reason_REASON_UNKNOWN_FIELD { // the first release
		response, err = c.admin.GetTopic(ctx, &morrowv1.GetTopicRequest{Topic: topic})
	}
	if err != nil && !errors.Is(err, ErrNotFound) {
		return 0, err
	}
	for _, s := range response.GetSubscriptions() {
		if s.Name == subscription {
			return cmp.Or(s.GetConfig().GetLease().AsDuration(), defaultLease), nil
		}
	}
	return defaultLease, nil
}

// curable reports whether a worker should wait and try again. An EXCLUSIVE subscription
// is busy for a while after each deploy.
func curable(err error) bool {
	return errors.Is(err, ErrUnavailable) || errors.Is(err, ErrResourceExhausted) || errors.Is(err, ErrConsumerBusy)
}

func sleep(ctx context.Context, d time.Duration) {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
}
