package coordinator

import (
	"github.com/morrow/morrow/internal/core/order"
	"github.com/morrow/morrow/internal/core/record"
	"github.com/morrow/morrow/internal/core/state"
)

const (
	// lead is how many milliseconds before it is due a segment is loaded.
	lead = 1000
	// feedBytes is shared out between a feed's buckets, as the size of their pieces.
	feedBytes     = 6 << 20
	minPieceBytes = 4 << 10
	maxPieceBytes = 256 << 10
	// maxReading bounds how far huge records can overshoot the node's budget.
	maxReading = 16
)

// readiness says what stands at the front of an order.
type readiness int

const (
	notDue  readiness = iota // nothing is due
	loading                  // something may be due, and is not known yet
	ready
)

// feed walks once through a topic's records in the order of delivery: a heap of
// bucket heads, with the mutable bucket beside them. It never passes a bucket whose
// head is unknown. After a seal or a merge it may yield a record a second time.
type feed struct {
	c     *Coordinator
	owner *dispatcher // nil for the records that are waiting

	layout   uint64
	sealedTo uint64               // each bucket below this slot has a cursor
	cursors  order.Queue[*cursor] // a position may lag behind its cursor's
	reading  int

	mutable order.Queue[struct{}]
	seen    uint64 // the mutable bucket's slots below this have been queued
	current record.Record
}

// catchUp follows the registry and the mutable bucket.
func (f *feed) catchUp(s *step) {
	t := s.topic
	if f.sealedTo != t.Mutable.FirstSlot || int64(len(f.mutable)) > 2*t.Mutable.Held+1024 {
		f.mutable, f.seen = nil, 0
	}
	if f.layout != t.Layout || f.sealedTo != t.Mutable.FirstSlot {
		f.followRegistry(t)
	}
	for r := range t.Mutable.From(f.seen) {
		f.mutable.Push(r.Position, struct{}{})
		s.spent++
	}
	f.seen = t.NextSlot()
}

func (f *feed) followRegistry(t *state.Topic) {
	old := make(map[*state.Bucket]*cursor, len(f.cursors))
	for _, item := range f.cursors {
		old[item.Value.bucket] = item.Value
	}
	f.cursors = nil
	var sub *state.Subscription
	if f.owner != nil {
		sub = t.Incarnate(f.owner.incarnation)
	}
	var added []*cursor
	for _, b := range t.Buckets {
		if cu := old[b]; cu != nil {
			delete(old, b)
			f.cursors.Push(cu.at(), cu)
		} else {
			added = append(added, &cursor{feed: f, bucket: b, next: record.Position{Due: t.FirstDueIn(sub, b)}})
		}
	}
	for _, cu := range added {
		if cu.bucket.LastSlot < f.sealedTo {
			// It was merged from buckets that have cursors, and starts where the earliest of them stands.
			cu.next = record.End
			for b, input := range old {
				if cu.bucket.FirstSlot <= b.FirstSlot && b.FirstSlot <= cu.bucket.LastSlot && input.at().Less(cu.next) {
					cu.next = input.at()
				}
			}
		}
		f.cursors.Push(cu.next, cu)
	}
	for _, gone := range old {
		gone.unload()
	}
	f.layout, f.sealedTo = t.Layout, t.Mutable.FirstSlot
}

// first returns the cursor that stands earliest, or nil.
func (f *feed) first() *cursor {
	for len(f.cursors) > 0 {
		cu := f.cursors[0].Value
		if cu.at() == f.cursors[0].At {
			return cu
		}
		f.cursors.Postpone(cu.at())
	}
	return nil
}

// peek passes the records that are not wanted, and returns the position of the
// next. If that is ready by the given time, it is in f.current.
func (f *feed) peek(s *step, until int64, wanted func(slot uint64) bool) (record.Position, readiness) {
	for {
		cu := f.first()
		if at := f.mutable.First(); at.Less(f.cursors.First()) {
			switch {
			case !wanted(at.Slot):
				if !s.spend() {
					return at, loading
				}
				f.mutable.Pop()
				continue
			case at.Due > until:
				return at, notDue
			}
			f.current, _ = s.topic.Mutable.Get(at.Slot)
			return at, ready
		}
		switch at := f.cursors.First(); {
		case cu != nil && cu.loaded() && !wanted(at.Slot):
			if !s.spend() {
				return at, loading
			}
			cu.advance()
		case at.Due > until:
			return at, notDue
		case !cu.loaded():
			return at, loading
		default:
			f.current = cu.head
			return at, ready
		}
	}
}

// pop passes the record that peek has just found ready, and returns it.
func (f *feed) pop() record.Record {
	r := f.current
	if f.mutable.First() == r.Position {
		f.mutable.Pop()
	} else {
		f.cursors[0].Value.advance()
	}
	f.current = record.Record{}
	return r
}

// load asks for the pieces that start by a due time, and returns the earliest due
// time of the others. Short of memory, it asks only for the one that is needed next.
func (f *feed) load(s *step, sub *state.Subscription, until int64) (later int64) {
	later = record.End.Due
	first, short := f.first(), f.c.short(s)
	size := min(max(feedBytes/max(len(f.cursors), 1), minPieceBytes), maxPieceBytes)
	if short {
		size = minPieceBytes
	}
	for _, item := range f.cursors {
		switch cu := item.Value; {
		case cu.request != 0, cu == first && !cu.loaded() && cu.next.Due <= until:
			cu.read(s, sub, max(until+lead, cu.next.Due), size)
		case len(cu.pieces) > 1 || len(cu.rest) > size/2:
		case cu.next.Due > until:
			later = min(later, cu.next.Due)
		case !short && !cu.shed && f.reading < maxReading:
			cu.read(s, sub, until+lead, size)
		}
	}
	return later
}

// passAll goes past every record so far, when it is known that none is wanted.
func (f *feed) passAll(t *state.Topic) {
	if f.layout != t.Layout || f.sealedTo != t.Mutable.FirstSlot {
		f.followRegistry(t)
	}
	f.unload()
	for _, item := range f.cursors {
		item.Value.next = record.End
	}
	f.seen = t.NextSlot()
}

// unload gives back the feed's memory. It goes on from where it stands in each immutable bucket.
func (f *feed) unload() {
	for _, item := range f.cursors {
		item.Value.unload()
	}
	f.mutable, f.seen, f.current = nil, 0, record.Record{}
}
