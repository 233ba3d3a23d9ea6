package client

import (
	"cmp"
	"context"
	"log/slog"
	"time"
)

const (
	// A worker that stops lets its poll end by itself. A cancelled one may have taken
	// messages all the same, and each would lose an attempt.
	pollWait = time.Second
	// lastCalls is how long a stopped worker with no handler left waits for the cluster.
	lastCalls = 10 * time.Second
	// acksApart is how long polls carry no acks after one that did has failed, as at format 1.
	acksApart = time.Minute
	// ackPatience is how long acks may hold polling up. Their partition may be down while others are not.
	ackPatience = 5 * time.Second
)

// worker is one run of Work. Its fields belong to the goroutine of run. Others do the
// calls and the handling, and send back what is to be done with the result.
type worker struct {
	client  *Client
	topic   string
	handler Handler
	options WorkOptions
	log     *slog.Logger

	// In the order in which they end.
	taking, handling, calling context.Context
	stop                      context.CancelFunc
	events                    chan func()

	held      map[*Message]*delivery // from the poll until it is settled
	unhandled int                    // of those, the ones with no verdict yet
	verdicts  map[lot][]*Message     // not yet sent

	// Each group has calls of its own, so that one without a leader holds up no other.
	settling  map[string]time.Time // since when
	extending map[string]bool
	polling   bool
	// acksWait keeps acks for the next poll, while one that does not wait is under way.
	acksWait       bool
	acksApartUntil time.Time
	err            error
}

// lot is verdicts that can share a call.
type lot struct {
	verdict
	group string
}

func (w *worker) queue(v verdict, messages ...*Message) {
	for _, m := range messages {
		l := lot{v, groupOfReceipt(m.receipt)}
		w.verdicts[l] = append(w.verdicts[l], m)
	}
}

func (w *worker) run(ctx context.Context) error {
	var interrupt, hangUp context.CancelFunc
	w.taking, w.stop = context.WithCancel(ctx)
	w.handling, interrupt = context.WithCancel(context.WithoutCancel(ctx))
	w.calling, hangUp = context.WithCancel(context.Background())
	defer w.stop()
	defer interrupt()
	defer hangUp()
	w.events = make(chan func(), min(w.options.Concurrency, maxItems))
	w.held, w.verdicts = map[*Message]*delivery{}, map[lot][]*Message{}
	w.settling, w.extending = map[string]time.Time{}, map[string]bool{}

	ticker := time.NewTicker(w.tick())
	defer ticker.Stop()
	stopped := w.taking.Done()
	var graceOver, callsOver <-chan time.Time
	for {
		w.poll()
		w.settle()
		if w.taking.Err() != nil && w.unhandled == 0 {
			if len(w.held) == 0 && !w.polling && len(w.extending) == 0 {
				return w.err
			}
			if callsOver == nil {
				callsOver = time.After(lastCalls)
			}
		}
		select {
		case event := <-w.events:
			event()
			for range len(w.events) { // so that what happened together shares a call
				(<-w.events)()
			}
		case <-ticker.C:
			w.acksWait = false // the poll may be stuck
			w.keepLeases()
		case <-stopped:
			stopped, graceOver = nil, time.After(w.options.Grace)
		case <-graceOver:
			interrupt()
		case <-callsOver:
			hangUp()
		}
	}
}

// poll asks for as many messages as can start. It runs ahead of the acks, by one round at most.
//
// It carries the acks that are ready, and then does not wait for messages: its answer ends their
// leases here, and later acks are kept for the poll after it.
func (w *worker) poll() {
	if w.polling || w.taking.Err() != nil || w.unhandled >= w.options.Concurrency {
		return
	}
	o, acks := w.options, w.takeAcks()
	idle := min(o.Concurrency-max(w.unhandled, len(w.held)-len(acks)-o.Concurrency), maxItems)
	if idle <= 0 {
		w.queue(acked, acks...)
		return
	}
	options := PollOptions{Subscription: o.Subscription, Max: idle, Wait: pollWait, Lease: o.Lease, Consumer: o.Consumer}
	if w.polling, w.acksWait = true, len(acks) > 0; w.acksWait {
		options.Wait = 0
	}
	go func() {
		ctx := w.calling
		if len(acks) > 0 {
			var cancel context.CancelFunc
			ctx, cancel = context.WithTimeout(ctx, ackPatience)
			defer cancel()
		}
		messages, lost, err := w.client.poll(ctx, w.topic, options, acks)
		received := time.Now()
		w.warnOfLostAcks(lost)
		if len(acks) > 0 {
			w.events <- func() { w.polledWith(acks, messages, received, err) }
			return
		}
		if curable(err) {
			w.log.Warn("the worker cannot poll", "error", err)
			sleep(w.taking, lastPause)
		}
		w.events <- func() {
			w.polling = false
			if err != nil && !curable(err) && w.taking.Err() == nil {
				w.fail(err)
			}
			w.start(messages, received)
		}
	}()
}

// takeAcks returns those that a poll is to carry.
func (w *worker) takeAcks() (acks []*Message) {
	now := time.Now()
	if now.Before(w.acksApartUntil) {
		return nil
	}
	for l, messages := range w.verdicts {
		if since, busy := w.settling[l.group]; l.ack && (!busy || now.Sub(since) < ackPatience) {
			n := min(len(messages), maxItems-len(acks))
			acks, w.verdicts[l] = append(acks, messages[:n]...), messages[n:]
		}
	}
	return acks
}

// polledWith does not judge an error. The acks and the poll go again apart, and each meets its own.
func (w *worker) polledWith(acks, messages []*Message, received time.Time, err error) {
	w.polling, w.acksWait = false, false
	if err != nil {
		w.queue(acked, acks...)
		w.acksApartUntil = received.Add(acksApart)
		return
	}
	for _, m := range acks {
		delete(w.held, m)
	}
	w.start(messages, received)
}

// start runs the messages of one poll, those with one ordering key in a row.
func (w *worker) start(messages []*Message, received time.Time) {
	rows := map[string][]*delivery{}
	for _, m := range messages {
		d := &delivery{message: m, expires: received.Add(w.options.Lease)}
		d.ctx, d.cancel = context.WithCancelCause(w.handling)
		w.held[m] = d
		w.unhandled++
		if m.OrderingKey == "" {
			go w.handleRow([]*delivery{d})
		} else {
			rows[m.OrderingKey] = append(rows[m.OrderingKey], d)
		}
	}
	for _, row := range rows {
		go w.handleRow(row)
	}
}

func (w *worker) fail(err error) {
	w.err = cmp.Or(w.err, err)
	w.stop()
}
