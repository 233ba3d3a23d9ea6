package coordinator

import (
	"slices"

	"github.com/morrow/morrow/internal/core/record"
	"github.com/morrow/morrow/internal/core/state"
)

// maxCopiedBytes bounds the occurrences of series that one Drop carries.
const maxCopiedBytes = 256 << 10

// expiry drops the messages that are still waiting when their ttl has passed.
type expiry struct {
	feed     *feed
	dropping bool
}

func (e *expiry) close() {
	if e.feed != nil {
		e.feed.unload()
		e.feed = nil
	}
}

func (e *expiry) step(c *Coordinator, s *step) {
	t := s.topic
	if t.Settings.Ttl == 0 {
		e.close()
		return
	}
	if e.dropping {
		return
	}
	if e.feed == nil {
		e.feed = &feed{c: c}
	}
	if t.Waiting() == 0 {
		e.feed.passAll(t)
		return
	}
	e.feed.catchUp(s)
	s.allow()
	var records []record.Record
	until := s.now - t.Settings.Ttl
	for copied := 0; len(records) < state.MaxDrop && copied < maxCopiedBytes; {
		at, front := e.feed.peek(s, until, t.IsWaiting)
		if front == notDue && at != record.End {
			s.wakeAt(at.Due + t.Settings.Ttl)
		}
		if front != ready {
			break
		}
		r := e.feed.pop()
		if records = append(records, r); r.Body.HasExtras() {
			copied += len(r.Body)
		}
	}
	e.feed.load(s, nil, until)
	if len(records) > 0 {
		e.dropping = true
		s.emit(Drop{Records: records, incarnation: t.Incarnation, owner: e, occurrences: mayRecur(t, records), now: s.now})
	}
}

func (e *expiry) dropped(s *step, records []record.Record) {
	e.dropping = false
	if s.topic != nil && slices.ContainsFunc(records, func(r record.Record) bool { return s.topic.IsWaiting(r.Slot) }) {
		e.close() // the feed has passed a record that stays, and must start again
	}
}
