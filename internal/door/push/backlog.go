package push

import (
	"math/rand/v2"
	"slices"
	"time"
)

const (
	// maxUnsentFor bounds how long a message is leased without a request. Meanwhile it cannot
	// be moved, a Cancel does not stop it, and the leader's death would cost it an attempt.
	maxUnsentFor = time.Second
	// patience is how long a host's queue may stand in the way of other hosts.
	patience = 250 * time.Millisecond

	// A backlog that its host will not reach in time is put off by twice its age, within these bounds.
	minHorizon, maxHorizon = 30 * time.Second, time.Hour
	// snoozeTogether is how many messages may get one delay, and so share a call.
	snoozeTogether = 250

	// A host that is idle is remembered for its backlog, unless there are more than maxHosts.
	maxHosts    = 4096
	backlogGone = time.Minute
)

// backlog chooses when a host's snoozed messages come back. They do so at twice the pace at which the host
// takes them, so that it seldom idles, and each is rewritten about twice. If that would take too long,
// as for a host that hangs, they are spread up to a horizon that grows with the backlog's age. Then
// a message is rewritten a few times in the first hour, and about once in each further one.
type backlog struct {
	since time.Time
	tail  time.Time     // when the last of those that are paced comes back
	until time.Time     // when the last of all does
	gap   time.Duration // between two that are paced
}

// place returns how many of the messages that are left get the next delay.
func (b *backlog) place(left int, latency time.Duration, open int, now time.Time) (messages int, delay time.Duration) {
	gap := latency / time.Duration(2*open)
	if recovered := gap < b.gap/8; recovered || b.over(now) {
		*b = backlog{since: now}
	}
	horizon := min(max(2*now.Sub(b.since), minHorizon), maxHorizon)
	messages, delay = min(left, snoozeTogether), max(b.tail.Sub(now), latency/2, patience)
	if delay < horizon {
		// Of more that came back at once, most would only be snoozed again.
		messages = min(messages, max(open, int(time.Duration(open)*patience/latency)))
		b.tail = now.Add(delay + time.Duration(messages)*gap)
	} else {
		delay = horizon/2 + rand.N(horizon/2)
	}
	if b.gap = gap; now.Add(delay).After(b.until) {
		b.until = now.Add(delay)
	}
	return messages, delay.Round(tick) // so that hosts share calls
}

func (b *backlog) over(now time.Time) bool { return now.After(b.until.Add(backlogGone)) }

// trim gives back what a host will not start soon. Alone, the host gets it again in its old place. Among several, it is snoozed.
func (w *worker) trim(h *host, now time.Time) {
	if len(h.queue) == 0 {
		return
	}
	keep, inTheWay := len(h.queue), w.mix.several(now) && now.Sub(h.queuedSince) >= patience
	switch {
	case now.Sub(h.queue[0].leasedAt) >= maxUnsentFor:
		keep = 0
	case inTheWay:
		// Its share of the queues keeps them short enough for the polls to go on.
		share := window / 4 * len(h.queue) / w.queued
		keep = min(keep, share, h.starts(patience, h.open, now))
	}
	for rest := h.queue[keep:]; len(rest) > 0; {
		n, v := len(rest), release
		if inTheWay {
			n, v.delay = h.backlog.place(n, h.latency(now), max(h.open, 1), now)
			w.config.Observer.PushDeferred(w.topic, n)
		}
		for _, d := range rest[:n] {
			w.giveUp(d, v)
		}
		rest = rest[n:]
	}
	w.queued -= len(h.queue) - keep
	h.queue = slices.Delete(h.queue, keep, len(h.queue))
}

// reviewHosts also starts what found no room in the node's budget before.
func (w *worker) reviewHosts(now time.Time) {
	for name, h := range w.hosts {
		w.serve(h, now)
		if h.open == 0 && len(h.queue) == 0 && name != w.mix.last && (h.backlog.over(now) || len(w.hosts) > maxHosts) {
			delete(w.hosts, name)
		}
	}
}

// releaseFollowers gives back what has waited too long behind its ordering key.
func (w *worker) releaseFollowers(now time.Time) {
	for _, d := range w.held {
		if now.Sub(d.leasedAt) >= maxUnsentFor {
			w.releaseBehind(d)
		}
	}
}

func (w *worker) releaseBehind(first *delivery) {
	w.giveUp(first.next, release)
	first.next = nil
}

// releaseUnsent leaves only the open requests.
func (w *worker) releaseUnsent() {
	for _, h := range w.hosts {
		for _, d := range h.queue {
			w.giveUp(d, release)
		}
		h.queue = nil
	}
	w.queued = 0
	for _, d := range w.held {
		w.releaseBehind(d)
	}
}
