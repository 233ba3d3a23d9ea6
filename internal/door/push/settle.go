package push

import (
	"context"
	"slices"
	"time"

	"connectrpc.com/connect"
	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/morrow/morrow/internal/base/pause"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

const (
	// settleCalls is how many acks and nacks a worker has open at once.
	settleCalls = 16
	// linger lets the verdicts of a busy worker gather, so that they share writes.
	linger = 15 * time.Millisecond
)

func (w *worker) settle(receipt string, v verdict) {
	w.verdicts[v], w.unsettled = append(w.verdicts[v], receipt), w.unsettled+1
	if v == release {
		w.releasing++
	}
	w.maySettle.send()
}

// keepSettling sends the verdicts in rounds, and a last one when working ends.
func (w *worker) keepSettling(working context.Context) {
	for more := true; more; {
		more = w.maySettle.wait(working)
		w.mu.Lock()
		round, count := w.verdicts, w.unsettled
		w.verdicts = map[verdict][]string{}
		w.mu.Unlock()

		var calls errgroup.Group
		calls.SetLimit(settleCalls)
		for v, receipts := range round {
			for part := range slices.Chunk(receipts, window) {
				calls.Go(func() error { return w.insist(v, part) })
			}
		}
		if err := calls.Wait(); err != nil {
			w.report(err)
		}

		w.mu.Lock()
		w.unsettled, w.releasing = w.unsettled-count, w.releasing-len(round[release])
		busy := w.queued > 0 && w.unsettled < window
		if w.unlock(); busy {
			pause.For(working, linger, nil)
		}
	}
}

// insist repeats a verdict while that may help. If it gives up, the leases run out.
func (w *worker) insist(v verdict, receipts []string) error {
	for w.ctx.Err() == nil {
		err := w.send(v, receipts)
		if code := connect.CodeOf(err); code != connect.CodeUnavailable && code != connect.CodeResourceExhausted && w.ctx.Err() == nil {
			return err
		}
		pause.For(w.ctx, retryPause, nil)
	}
	return nil
}

// send takes no notice of lost receipts: such a message was cancelled, or comes again.
func (w *worker) send(v verdict, receipts []string) (err error) {
	if v.ack {
		_, err = w.config.Queue.Ack(w.ctx, &morrowv1.AckRequest{Topic: w.topic, Subscription: w.name, Receipts: receipts})
		return err
	}
	nack := &morrowv1.NackRequest{Topic: w.topic, Subscription: w.name, Receipts: receipts, Reason: v.reason, Release: v.release, DeadLetter: v.deadLetter}
	if v.delay > 0 {
		nack.Delay = durationpb.New(v.delay)
	}
	_, err = w.config.Queue.Nack(w.ctx, nack)
	return err
}

// renewLeases waits until a lease is a third through, and then extends all in one call.
func (w *worker) renewLeases(now time.Time) {
	lease, due := w.settings.lease, false
	for _, d := range w.held {
		due = due || d.leaseEnd.Sub(now) < lease*2/3
	}
	if !due || w.extending {
		return
	}
	w.extending = true
	var renewed []*delivery
	var receipts []string
	for _, d := range w.held {
		renewed, receipts = append(renewed, d), append(receipts, d.receipt)
	}
	w.chores.Go(func() {
		var err error
		for part := range slices.Chunk(receipts, window) {
			if _, failed := w.config.Queue.Extend(w.ctx, &morrowv1.ExtendRequest{Topic: w.topic, Subscription: w.name, Receipts: part, Lease: durationpb.New(lease)}); failed != nil {
				err = failed
			}
		}
		if err != nil {
			pause.For(w.ctx, retryPause, nil)
		}
		w.mu.Lock()
		defer w.mu.Unlock()
		if w.extending = false; err == nil {
			for _, d := range renewed {
				d.leaseEnd = now.Add(lease)
			}
		}
	})
}
