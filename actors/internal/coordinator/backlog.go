package coordinator

import (
	"github.com/morrow/morrow/internal/core/record"
	"github.com/morrow/morrow/internal/core/state"
)

// backlog is a subscription's records in the order in which they go out: the feed,
// merged with what it has passed and was queued again.
type backlog struct {
	d    *dispatcher
	feed feed

	open     requeue // these have an entry in the lease table, or a place in a lane
	returned requeue // these have neither: the log refused them, or their key was blocked
	blocked  blocked

	promised    int  // entries of the lease table that batches have taken
	interrupted bool // the last fill ran out of work, and the next goes on with it
}

func newBacklog(d *dispatcher) *backlog {
	return &backlog{d: d, feed: feed{c: d.c, owner: d}, open: requeue{owner: d}, returned: requeue{owner: d}}
}

func (l *backlog) unload() {
	l.feed.unload()
	l.open.unload()
	l.returned.unload()
}

func (l *backlog) prefetch(s *step, sub *state.Subscription, want int) {
	if l.d.c.short(s) {
		return
	}
	l.open.prefetch(s, sub, want)
	l.returned.prefetch(s, sub, want)
}

// fill takes records for a poll until it has so many, and returns what stands
// at the front then.
func (l *backlog) fill(s *step, sub *state.Subscription, p *Poll, most int) (front readiness) {
	t, b := s.topic, &p.batch
	if len(b.records) == 0 {
		*b = batch{from: l, started: s.mono, admission: sub.Admission(s.now)}
	}
	unleased := func(slot uint64) bool {
		if l.blocked.slots[slot] || l.returned.has[slot] || l.open.has[slot] {
			return false // the feed yields it a second time
		}
		if t.IsWaiting(slot) {
			return true
		}
		_, leased := sub.Lease(slot)
		return !leased && sub.IsOwed(slot)
	}
	free := sub.Room()
	if !l.interrupted {
		l.blocked.review.resume()
	}
	defer func() {
		l.interrupted = front == loading && s.spent >= s.limit
		l.feed.current = record.Record{} // it would keep its piece in memory, uncounted
	}()
	for len(b.records) < most {
		mayGrow := free > l.promised
		if sub.KeyShared() && !l.reviewLanes(s, sub, most) {
			return loading
		}
		at, from := record.End, &l.open
		front = notDue
		if full := l.blocked.full; mayGrow && (!full || len(l.returned.queue) > 0) {
			at, front = l.feed.peek(s, s.now, unleased)
			if full && front == ready && l.stalls(sub, b, at) {
				at, front = record.End, notDue
			} else {
				from = l.earliestRequeue()
			}
		}
		if from.queue.First().Less(at) {
			if !l.keeps(s, sub, from, b) {
				if !s.spend() {
					return loading
				}
				continue
			}
			at = from.queue.First()
			l.feed.current, front = from.read(s, sub, most-len(b.records))
		} else {
			from = nil
		}

		switch {
		case front == notDue && !mayGrow && len(l.d.leasing) > 0:
			return loading // a lease that has been applied counts twice until its result is in
		case front == notDue:
			s.wakeAt(at.Due)
			return notDue
		case front == loading:
			return loading
		case from == nil && l.holdBack(sub, b):
			if !s.spend() {
				return loading
			}
		case !l.take(sub, p, from):
			return ready
		}
	}
	if len(b.records) == 0 {
		return notDue
	}
	return ready
}

// stalls reports whether the feed's ready record stops the backlog, when no more can be
// held back. What was queued again must not pass it: an earlier message of its key may lie between.
func (l *backlog) stalls(sub *state.Subscription, b *batch, at record.Position) bool {
	return at.Less(l.returned.queue.First()) && l.blocked.blocks(sub, b, at, l.feed.current.Body.Lane())
}

func (l *backlog) earliestRequeue() *requeue {
	if l.returned.queue.First().Less(l.open.queue.First()) {
		return &l.returned
	}
	return &l.open
}

// keeps reports whether the first record of a requeue can still go out from
// there. If not, it removes it.
func (l *backlog) keeps(s *step, sub *state.Subscription, from *requeue, b *batch) bool {
	first := from.queue[0]
	lease, leased := sub.Lease(first.At.Slot)
	switch {
	case !s.topic.Counts(sub, first.At.Slot):
		from.pop()
		l.blocked.touch(first.Value)
	case leased && (from != &l.open || lease.Lasts(s.now) || s.topic.IsLast(sub, lease)):
		from.pop()
		l.blocked.touch(first.Value)
		l.d.examine(s, sub, first.At.Slot)
	case sub.KeyShared() && l.blocked.blocks(sub, b, first.At, first.Value):
		from.pop()
		l.blocked.add(sub, first.At, first.Value)
	default:
		return true
	}
	return false
}

// holdBack passes the feed's ready record if its key is blocked, and reports whether it was.
func (l *backlog) holdBack(sub *state.Subscription, b *batch) bool {
	if !sub.KeyShared() {
		return false
	}
	at, lane := l.feed.current.Position, l.feed.current.Body.Lane()
	if !l.blocked.blocks(sub, b, at, lane) {
		return false
	}
	l.feed.pop()
	l.blocked.add(sub, at, lane)
	return true
}

// take moves the ready record from a requeue, or else the feed, into a poll's
// batch. It reports false if the record does not fit.
func (l *backlog) take(sub *state.Subscription, p *Poll, from *requeue) bool {
	b, r := &p.batch, l.feed.current
	size, fits := p.Fits(b.size, &l.feed.current)
	if (!fits || !p.room.admits(size)) && len(b.records) > 0 {
		return false
	}
	if from == nil {
		l.feed.pop()
	} else {
		from.pop()
	}
	if from != &l.open {
		b.fresh++
		l.promised++
	}
	if sub.KeyShared() {
		l.blocked.enter(b, r.Body.Lane())
	}
	if b.records == nil {
		b.records = make([]record.Record, 0, min(p.Max, max(l.d.lastBatch, 8)))
	}
	b.records, b.size = append(b.records, r), size
	return true
}

// putBack ends a batch, and queues again those of its records that were not granted.
func (l *backlog) putBack(b *batch, granted []state.Grant) {
	if b.from == l {
		l.promised, l.interrupted = l.promised-b.fresh, false
		l.blocked.leave(b)
	}
	for i := range b.records {
		if len(granted) > 0 && granted[0].Index == i {
			granted = granted[1:]
			continue
		}
		l.returned.add(b.records[i].Position, b.records[i].Body.Lane())
		l.d.watch.recheck(b.records[i].Slot)
	}
	*b = batch{}
}
