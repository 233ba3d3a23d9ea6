package actors

import (
	"context"

	"github.com/morrow/morrow/internal/core/order"
	"github.com/morrow/morrow/internal/core/record"
	"github.com/morrow/morrow/internal/core/state"
	"github.com/morrow/morrow/internal/storage/backlog"
)

const (
	// horizon is how many milliseconds ahead one reading of the lease table looks.
	horizon = 1000
	// rereadAfter bounds the delay that a lost recheck can cause.
	rereadAfter = 5000
)

// leaseWatch notices when leases end. Most are acked long before, so it keeps
// nothing for each: it reads the lease table when the first may have ended, at
// most once in a horizon, and queues only those that are about to.
type leaseWatch struct {
	ending  order.Queue[struct{}] // by end, not due time
	until   int64                 // every lease that ends before this is in ending
	readAt  int64                 // no other ends before this
	doomed  map[uint64]bool       // by slot: last attempts that have run out
	burying bool
}

func (w *leaseWatch) track(slot uint64, end int64) {
	if end < w.until {
		w.ending.Push(record.Position{Due: end, Slot: slot}, struct{}{})
	} else {
		w.readAt = min(w.readAt, end)
	}
}

func (w *leaseWatch) granted(records []record.Record, result state.Result) {
	for _, g := range result.Grants {
		w.track(records[g.Index].Slot, result.End)
	}
}

// doubt has a record's lease looked at in the next step, if it has one.
func (w *leaseWatch) doubt(slot uint64) { w.ending.Push(record.Position{Slot: slot}, struct{}{}) }

func (d *dispatcher) watchLeases(v *view, sub *state.Subscription) {
	w := &d.watch
	if v.now >= w.readAt {
		w.ending, w.until, w.readAt = nil, v.now+horizon, record.End.Due
		for slot := range sub.Leases() {
			d.examine(v, sub, slot)
		}
	}
	for w.ending.First().Due <= v.now {
		d.examine(v, sub, w.ending.Pop().At.Slot)
	}
	if w.readAt != record.End.Due {
		w.readAt = min(w.readAt, v.now+rereadAfter)
	}
	v.wakeAt(min(w.readAt, w.ending.First().Due))
}

// examine sends a record on its way if its lease has ended, and otherwise tracks the lease.
func (d *dispatcher) examine(v *view, sub *state.Subscription, slot uint64) {
	l, ok := sub.Lease(slot)
	switch {
	case !ok:
	case l.Lasts(v.now):
		d.watch.track(slot, l.End)
		v.wakeAt(l.End)
	case v.topic.IsLast(sub, l):
		if d.watch.doomed == nil {
			d.watch.doomed = map[uint64]bool{}
		}
		d.watch.doomed[slot] = true
	default:
		d.line.open.add(record.Position{Due: l.Due, Slot: slot}, l.Lane)
		d.line.parking.touch(l.Lane)
	}
}

// bury dead-letters the messages whose last lease has run out, whether or not anyone polls.
func (d *dispatcher) bury(sub *state.Subscription) {
	w, c := &d.watch, d.c
	if w.burying || len(w.doomed) == 0 {
		return
	}
	var doomed order.Queue[uint32]
	for slot := range w.doomed {
		if l, ok := sub.Lease(slot); ok {
			doomed.Push(record.Position{Due: l.Due, Slot: slot}, l.Number)
		}
	}
	failure := backlog.Failure{Topic: c.topic, Subscription: d.incarnation, Reason: "the lease ran out", OnlyExhausted: true}
	for len(doomed) > 0 {
		first := doomed.Pop()
		failure.Receipts = append(failure.Receipts, state.Receipt{Slot: first.At.Slot, Number: first.Value})
	}
	w.doomed, w.burying = nil, true
	c.start(func(ctx context.Context) continuation {
		_, dead, err := c.reign.reader.Nack(ctx, c.reign.term, failure)
		c.reign.config.Observer.DeadLettered(c.topic, dead)
		pauseAfter(ctx, err)
		return func(*view) {
			w.burying = false
			for _, r := range failure.Receipts {
				w.doubt(r.Slot)
			}
		}
	})
}
