package actors

import (
	"github.com/morrow/morrow/internal/core/record"
	"github.com/morrow/morrow/internal/core/state"
)

// line is a subscription's backlog in the order in which it goes out: the feed,
// merged with what was set aside.
type line struct {
	d    *dispatcher
	feed feed

	open    aside // these need no room in the lease table: they have a lease, or a place in a lane
	again   aside
	parking parking

	promised int // room in the lease table that batches have taken
}

func newLine(d *dispatcher) *line {
	return &line{d: d, feed: feed{c: d.c, subscription: d.incarnation}}
}

func (l *line) rest() {
	l.feed.rest()
	l.open.rest()
	l.again.rest()
}

// fill takes records for a poll until it has so many, and returns what stands
// at the front then.
func (l *line) fill(v *view, sub *state.Subscription, p *poll, most int) supply {
	t, b := v.topic, &p.batch
	if len(b.records) == 0 {
		*b = batch{line: l, started: v.mono, gate: sub.Admission(v.now)}
	}
	unleased := func(slot uint64) bool {
		if l.parking.slots[slot] || l.again.queued[slot] || l.open.queued[slot] {
			return false // the feed yields it a second time
		}
		if t.IsWaiting(slot) {
			return true
		}
		_, leased := sub.Lease(slot)
		return !leased && sub.IsOwed(slot)
	}
	room := sub.Room()
	l.parking.review.resume()
	for len(b.records) < most {
		hasRoom := room > l.promised
		if sub.KeyShared() {
			l.reviewLanes(v, sub, most)
		}
		at, front, from := record.End, notDue, &l.open
		if full := l.parking.full(sub); hasRoom && (!full || len(l.again.queue) > 0) {
			at, front = l.feed.peek(t, v.now, unleased)
			if full && front == ready && l.jams(sub, b, at) {
				at, front = record.End, notDue
			} else {
				from = l.earliestAside()
			}
		}
		if from.queue.First().Less(at) {
			if !l.keeps(v, sub, from, b) {
				continue
			}
			at = from.queue.First()
			l.feed.current, front = from.read(l.d.c, v)
		} else {
			from = nil
		}

		switch {
		case front == notDue && !hasRoom && len(l.d.leasing) > 0:
			return loading // a lease that has been applied counts twice until its result is in
		case front == notDue:
			v.wakeAt(at.Due)
			return notDue
		case front == loading:
			return loading
		case !l.take(sub, p, from):
			return ready
		}
	}
	if len(b.records) == 0 {
		return notDue
	}
	return ready
}

// jams reports whether the feed's ready record stops the line, when there is no room to
// park it. What was set aside must not pass it: an earlier message of its key may lie between.
func (l *line) jams(sub *state.Subscription, b *batch, at record.Position) bool {
	return at.Less(l.again.queue.First()) && l.parking.blocks(sub, b, at, l.feed.current.Body.Lane())
}

func (l *line) earliestAside() *aside {
	if l.again.queue.First().Less(l.open.queue.First()) {
		return &l.again
	}
	return &l.open
}

// keeps reports whether the first record of an aside can still go out from
// there. If not, it removes it.
func (l *line) keeps(v *view, sub *state.Subscription, from *aside, b *batch) bool {
	first := from.queue[0]
	lease, leased := sub.Lease(first.At.Slot)
	switch {
	case !v.topic.Counts(sub, first.At.Slot):
		from.pop()
		l.parking.touch(first.Value)
	case leased && (from != &l.open || lease.Lasts(v.now) || v.topic.IsLast(sub, lease)):
		from.pop()
		l.parking.touch(first.Value)
		l.d.examine(v, sub, first.At.Slot)
	case sub.KeyShared() && l.parking.blocks(sub, b, first.At, first.Value):
		from.pop()
		l.parking.park(sub, first.At, first.Value)
	default:
		return true
	}
	return false
}

// take moves the ready record from an aside, or else the feed, into a poll's
// batch or into parking. It reports false if the batch has no space for it.
func (l *line) take(sub *state.Subscription, p *poll, from *aside) bool {
	b, r := &p.batch, l.feed.current
	var lane uint64
	if sub.KeyShared() {
		lane = r.Body.Lane()
	}
	if from == nil && l.parking.blocks(sub, b, r.Position, lane) {
		l.feed.pop()
		l.parking.park(sub, r.Position, lane)
		return true
	}
	size, fits := p.Fits(b.size, &l.feed.current)
	if !fits && len(b.records) > 0 {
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
	l.parking.enter(b, lane)
	if b.records == nil {
		b.records = make([]record.Record, 0, min(p.Max, max(l.d.lastBatch, 8)))
	}
	b.records, b.size = append(b.records, r), size
	return true
}

// putBack ends a batch, and sets aside those of its records that were not granted.
func (l *line) putBack(b *batch, granted []state.Grant) {
	if b.line == l {
		l.promised -= b.fresh
		l.parking.leave(b)
	}
	for i := range b.records {
		if len(granted) > 0 && granted[0].Index == i {
			granted = granted[1:]
			continue
		}
		l.again.add(b.records[i].Position, b.records[i].Body.Lane())
		l.d.watch.doubt(b.records[i].Slot)
	}
	*b = batch{}
}
