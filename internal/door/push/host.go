package push

import (
	"time"

	"github.com/morrow/morrow/internal/base/budget"
)

// host is one receiver of one subscription.
type host struct {
	name, owner string
	open        int
	queue       []*delivery
	// queuedSince is since when every request that ended has found the queue waiting.
	queuedSince time.Time

	average  time.Duration // of its latest requests; 0 before the first has ended
	progress time.Time     // when a request last ended, or the host stopped being idle
	backlog  backlog
}

// latency is how long a request takes. For a host that hangs, it grows.
func (h *host) latency(now time.Time) time.Duration {
	return max(h.average, now.Sub(h.progress), time.Microsecond)
}

// starts is about how many requests the host can start within a span, with so many open.
func (h *host) starts(within time.Duration, open int, now time.Time) int {
	return int(min(window, time.Duration(open)*within/h.latency(now)))
}

// enqueue takes a delivery that is held and unsent, and returns its host, if it can be sent.
func (w *worker) enqueue(d *delivery, now time.Time) *host {
	if d.unsendable != nil {
		v := failure(d.unsendable.Error())
		w.record(d, v, 0)
		w.giveUp(d, v)
		return nil
	}
	h := w.hosts[d.host]
	if h == nil {
		h = &host{name: d.host, owner: w.incarnation + d.host}
		w.hosts[d.host] = h
	}
	if h.open == 0 && len(h.queue) == 0 {
		h.progress, h.queuedSince = now, now
	}
	if h.queuedSince.IsZero() {
		h.queuedSince = now
	}
	h.queue, w.queued = append(h.queue, d), w.queued+1
	w.mix.saw(d.host, now)
	return h
}

// request is a delivery that is being posted.
type request struct {
	*delivery
	settings *settings
	room     *budget.Reservation
}

// serve starts the requests that a host may have, and trims the rest of its queue.
func (w *worker) serve(h *host, now time.Time) {
	for r, ok := w.begin(h); ok; r, ok = w.begin(h) {
		w.posts.Go(func() { w.keepPosting(h, r) })
	}
	w.trim(h, now)
}

// begin takes the first of a host's queue, if there is room for its request.
func (w *worker) begin(h *host) (request, bool) {
	if len(h.queue) == 0 || h.open >= w.settings.concurrency || w.polling.Err() != nil {
		return request{}, false
	}
	d, room := h.queue[0], w.requests.Reserve(h.owner)
	if !room.Try(requestBytes+d.size, nil) {
		if room = w.spare.Reserve(w.incarnation); h.open > 0 || !room.Try(requestBytes+d.size, nil) {
			return request{}, false
		}
	}
	h.queue[0], h.queue = nil, h.queue[1:]
	h.open, w.open, w.queued, w.unsent = h.open+1, w.open+1, w.queued-1, w.unsent-d.size
	return request{d, w.settings, room}, true
}

// keepPosting goes on with the host's queue, which saves a new goroutine and the growth of its stack.
func (w *worker) keepPosting(h *host, r request) {
	for more := true; more; {
		began := time.Now()
		v := w.post(r.settings, r.delivery)
		r.room.Close()

		w.mu.Lock()
		now := time.Now()
		took := now.Sub(began)
		if h.average == 0 {
			h.average = took
		}
		h.average, h.progress = max(1, (7*h.average+took)/8), now
		h.open, w.open = h.open-1, w.open-1
		if len(h.queue) == 0 {
			h.queuedSince = time.Time{}
		}
		w.record(r.delivery, v, took)
		following := w.finish(r.delivery, v, now)
		if r, more = w.begin(h); following != nil {
			w.serve(following, now)
		}
		w.unlock()
	}
}

// finish settles a delivery that was posted. It returns the host of the next with its ordering key, if that may go now.
func (w *worker) finish(d *delivery, v verdict, now time.Time) *host {
	delete(w.held, d.id)
	w.settle(d.receipt, v)
	if d.next != nil && v.ack && w.polling.Err() == nil {
		return w.enqueue(d.next, now)
	}
	w.giveUp(d.next, release)
	return nil
}

// giveUp settles a delivery that is unsent and in no queue, and releases those that follow it.
func (w *worker) giveUp(d *delivery, v verdict) {
	for ; d != nil; d, v = d.next, release {
		delete(w.held, d.id)
		w.unsent -= d.size
		w.settle(d.receipt, v)
	}
}
