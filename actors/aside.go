package actors

import (
	"context"

	"github.com/morrow/morrow/internal/core/order"
	"github.com/morrow/morrow/internal/core/record"
)

// One fetch stops at either of these.
const (
	fetchRecords = 1024
	fetchBytes   = 1 << 20
)

// aside is records that a feed has passed and that may yet go out. They are kept
// by position alone, and read again from this node's own ledgers when their turn
// comes, so that payloads never pile up.
type aside struct {
	queue    order.Queue[uint64] // with the lane of each
	queued   map[uint64]bool     // by slot
	fetched  map[uint64]record.Record
	fetching bool
}

func (a *aside) add(at record.Position, lane uint64) {
	if a.queued == nil {
		a.queued = map[uint64]bool{}
	}
	if !a.queued[at.Slot] {
		a.queued[at.Slot] = true
		a.queue.Push(at, lane)
	}
}

func (a *aside) pop() {
	slot := a.queue.Pop().At.Slot
	delete(a.queued, slot)
	delete(a.fetched, slot)
}

func (a *aside) rest() {
	if a.fetched = nil; len(a.queue) == 0 {
		a.queue, a.queued = nil, nil
	}
}

// read returns the first record, or starts to fetch it.
func (a *aside) read(c *coordinator, v *view) (record.Record, supply) {
	at := a.queue.First()
	if at.Due > v.now {
		return record.Record{}, notDue // the clock has stepped back
	}
	if r, ok := v.topic.Mutable.Get(at.Slot); ok {
		return r, ready
	}
	if r, ok := a.fetched[at.Slot]; ok {
		return r, ready
	}
	if !a.fetching {
		a.fetch(c, v.topic.Incarnation)
	}
	return record.Record{}, loading
}

func (a *aside) fetch(c *coordinator, incarnation uint64) {
	first := make([]order.Item[uint64], min(len(a.queue), fetchRecords))
	at := make([]record.Position, len(first))
	for i := range first {
		first[i] = a.queue.Pop()
	}
	for i, item := range first {
		at[i] = item.At
		a.queue.Push(item.At, item.Value)
	}
	a.fetching = true
	c.start(func(ctx context.Context) continuation {
		records, err := c.reign.reader.Fetch(ctx, c.topic, incarnation, at, fetchBytes)
		pauseAfter(ctx, err)
		return func(*view) {
			a.fetching, a.fetched = false, make(map[uint64]record.Record, len(records))
			for _, r := range records {
				a.fetched[r.Slot] = r
			}
		}
	})
}
