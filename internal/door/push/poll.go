package push

import (
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/morrow/morrow/internal/base/budget"
	"github.com/morrow/morrow/internal/base/pause"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

const (
	// consumer is the same on every node, so that a new leader need not wait for an EXCLUSIVE subscription.
	consumer = "morrow-push"
	pollWait = time.Minute

	// window bounds the deliveries in a worker's queues, and so a poll.
	window = 1000
	// maxUnsettled stops the polls while verdicts are not taken.
	maxUnsettled = 4 * window
	// prefetch is how much of a host's work is leased ahead, so that it need not wait for a poll.
	prefetch = 100 * time.Millisecond
	// A poll with so many bytes may have been cut short by the limit on a reply.
	fullPollBytes = 512 << 10
)

// wanted is how many messages to poll for now.
//
// While all go to one host, that is what the host can start soon. So its backlog stays where it is,
// unleased and in order. Among several hosts the polls go on, and trim takes out what is in the way.
func (w *worker) wanted(now time.Time) int {
	h, s := w.hosts[w.mix.last], w.settings
	switch {
	case w.unsettled >= maxUnsettled || w.queued > window/2:
		return 0
	case w.releasing > 0:
		return 0 // later messages would overtake these
	case w.mix.several(now):
		return window - w.queued
	case h == nil:
		return s.concurrency
	}
	ahead := 0
	if h.average > 0 {
		ahead = h.starts(prefetch, s.concurrency, now)
	}
	if w.queued > ahead/2 {
		return 0
	}
	return min(window, max(0, s.concurrency-h.open+ahead)) - w.queued
}

func (w *worker) keepPolling() {
	for w.polling.Err() == nil {
		w.mu.Lock()
		most, lease := w.wanted(time.Now()), w.settings.lease
		w.mu.Unlock()
		if most <= 0 {
			w.mayPoll.wait(w.polling)
		} else if err := w.poll(most, lease); err != nil {
			if w.polling.Err() == nil {
				w.report(err)
			}
			pause.For(w.polling, retryPause, nil)
		}
	}
}

func (w *worker) poll(most int, lease time.Duration) error {
	room := w.leased.Reserve(w.incarnation)
	defer room.Close()
	w.mu.Lock()
	w.mix.pollingSince = time.Now()
	w.mu.Unlock()
	response, err := w.config.Queue.Poll(budget.NewContext(w.polling, room), &morrowv1.PollRequest{
		Topic: w.topic, Subscription: w.name, Consumer: consumer, Max: int32(most), Wait: durationpb.New(pollWait), Lease: durationpb.New(lease),
	})
	w.mu.Lock()
	defer w.unlock()
	now := time.Now()
	bytes := w.accept(response.GetMessages(), now, lease)
	w.mix.polled(now, len(response.GetMessages()) == most || bytes >= fullPollBytes)
	return err
}

// accept starts or queues a poll's messages, and returns their size.
func (w *worker) accept(messages []*morrowv1.Message, now time.Time, lease time.Duration) (bytes int) {
	var first []*delivery
	latest := map[string]*delivery{} // by ordering key
	for _, m := range messages {
		d := newDelivery(w.settings, m, now)
		d.leaseEnd, bytes = now.Add(lease), bytes+d.size
		if before := latest[m.OrderingKey]; before != nil {
			before.next = d
		} else {
			first = append(first, d)
		}
		if w.settings.keyShared && m.OrderingKey != "" {
			latest[m.OrderingKey] = d
		}
	}
	for _, d := range first {
		if w.hold(d) {
			w.enqueue(d, now)
		}
	}
	for _, h := range w.hosts {
		w.serve(h, now)
	}
	w.mayTick.send()
	return bytes
}

// hold takes a delivery and those that follow it. It reports false if it has put them off instead, because
// one of them is held already: that lease ran out for all its renewals, and its request may still be open.
func (w *worker) hold(first *delivery) bool {
	repeated := false
	for d := first; d != nil; d = d.next {
		repeated = repeated || w.held[d.id] != nil
	}
	for d := first; d != nil; d = d.next {
		if repeated {
			w.settle(d.receipt, snooze(time.Second))
		} else {
			w.held[d.id], w.unsent = d, w.unsent+d.size
		}
	}
	return !repeated
}
