package coordinator

import (
	"github.com/morrow/morrow/internal/core/order"
	"github.com/morrow/morrow/internal/core/record"
	"github.com/morrow/morrow/internal/core/state"
)

// One fetch stops at either of these, and so does reading ahead.
const (
	fetchRecords = 1024
	fetchBytes   = 1 << 20
)

// positions is a set of records in the order of delivery. The zero value is empty.
type positions struct {
	queue order.Queue[uint64] // with the lane of each
	has   map[uint64]bool     // by slot
}

func (p *positions) add(at record.Position, lane uint64) {
	if p.has == nil {
		p.has = map[uint64]bool{}
	}
	if !p.has[at.Slot] {
		p.has[at.Slot] = true
		p.queue.Push(at, lane)
	}
}

func (p *positions) pop() (slot uint64) {
	slot = p.queue.Pop().At.Slot
	delete(p.has, slot)
	return slot
}

// first returns the first n, which stay in the set.
func (p *positions) first(n int) []order.Item[uint64] {
	items := make([]order.Item[uint64], min(n, len(p.queue)))
	for i := range items {
		items[i] = p.queue.Pop()
	}
	for _, item := range items {
		p.queue.Push(item.At, item.Value)
	}
	return items
}

// requeue is records that a feed has passed and that may yet go out. They are kept
// by position alone, and fetched from the leader's own ledgers when their turn is
// near, so that payloads never pile up.
type requeue struct {
	positions
	owner *dispatcher

	fetched  map[uint64]record.Record // by slot
	bytes    int                      // of their bodies
	used     int                      // how many have left since the last fetch began
	fetching bool
}

func (q *requeue) pop() {
	slot := q.positions.pop()
	if r, ok := q.fetched[slot]; ok {
		delete(q.fetched, slot)
		q.count(-len(r.Body))
		q.used++
	}
}

func (q *requeue) unload() {
	q.count(-q.bytes)
	if q.fetched = nil; len(q.queue) == 0 {
		q.positions = positions{}
	}
}

func (q *requeue) count(bytes int) {
	q.bytes += bytes
	q.owner.c.loaded.Bytes += int64(bytes)
}

func (q *requeue) full() bool { return len(q.fetched) >= fetchRecords || q.bytes >= fetchBytes }

// read returns the first record, or starts to fetch it for a poll that wants so many more.
func (q *requeue) read(s *step, sub *state.Subscription, want int) (record.Record, readiness) {
	at := q.queue.First()
	if at.Due > s.now {
		return record.Record{}, notDue // the clock has stepped back
	}
	if r, ok := s.topic.Mutable.Get(at.Slot); ok {
		return r, ready
	}
	if r, ok := q.fetched[at.Slot]; ok {
		return r, ready
	}
	if !q.fetching {
		if q.full() {
			q.unload()
		}
		q.fetch(s, sub, want)
	}
	return record.Record{}, loading
}

// prefetch gets ready for a poll that will want so many.
func (q *requeue) prefetch(s *step, sub *state.Subscription, want int) {
	if !q.fetching && !q.full() && len(q.fetched) < min(want, len(q.queue)) && q.queue.First().Slot < s.topic.Mutable.FirstSlot {
		q.fetch(s, sub, want)
	}
}

// fetch asks for those of the first records that are not in memory. It looks further
// than what is wanted only as far as the last fetch has proved useful.
func (q *requeue) fetch(s *step, sub *state.Subscription, want int) {
	var at []record.Position
	for _, item := range q.first(min(max(want, 2*q.used), fetchRecords)) {
		slot := item.At.Slot
		if _, ok := q.fetched[slot]; !ok && slot < s.topic.Mutable.FirstSlot && s.topic.Counts(sub, slot) {
			at = append(at, item.At)
		}
	}
	if len(at) > 0 {
		q.fetching, q.used = true, 0
		s.emit(Fetch{Incarnation: s.topic.Incarnation, At: at, MaxBytes: fetchBytes, into: q})
	}
}

func (q *requeue) receive(records []record.Record) {
	q.fetching = false
	if d := q.owner; d.closed || d.idleAt.IsZero() || q != &d.backlog.open && q != &d.backlog.returned {
		return // nothing would unload them
	}
	if q.fetched == nil {
		q.fetched = make(map[uint64]record.Record, len(records))
	}
	for _, r := range records {
		if q.has[r.Slot] {
			q.fetched[r.Slot] = r
			q.count(len(r.Body))
		}
	}
}
