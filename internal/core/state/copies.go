package state

import (
	"bytes"

	"github.com/morrow/morrow/internal/core/format"
	"github.com/morrow/morrow/internal/core/record"
	logv1 "github.com/morrow/morrow/proto/morrow/log/v1"
)

// copyExtras returns the extras for a copy of a record that has gone out.
func (s *State) copyExtras(r *record.Record) *logv1.Extras {
	if s.format < format.V2 {
		return nil
	}
	extras := r.Body.Extras()
	if extras == nil {
		extras = &logv1.Extras{}
	}
	if extras.ScheduledFor == 0 && r.Attempts == 0 {
		extras.ScheduledFor = r.Due
	}
	if extras.Series != nil {
		extras.Series.Spent = true
	}
	return extras
}

// copyBody returns new memory.
func (s *State) copyBody(r *record.Record) record.Body {
	if extras := s.copyExtras(r); extras != nil {
		return r.Body.WithExtras(extras)
	}
	return bytes.Clone(r.Body)
}

// owesMessage reports whether the subscription is owed a home, or a copy of it.
func (sub *Subscription) owesMessage(home uint64) bool {
	return sub.owed.has(home) || sub.copies.has(home)
}

// takesID reports whether the subscription can be given an old message of a tracker
// topic, whose id may have been scheduled again meanwhile.
func (t *Topic) takesID(sub *Subscription, id record.ID) bool {
	return !t.waitingIDs.has(id) && !sub.owedIDs.has(id)
}

// Replayable reports whether Replay would give a record to the subscription.
func (t *Topic) Replayable(sub *Subscription, r *record.Record) bool {
	return t.History.Retains(r.Slot) && !t.History.withdrawn.has(r.Slot) && !sub.owesMessage(r.Slot) && t.takesID(sub, r.ID)
}

// replay passes over what its call has dealt with before, and which may have been acked since.
func (s *State) replay(t *Topic, c *logv1.Replay, sofar *logv1.Answer) (*logv1.Answer, error) {
	homes, err := record.DecodeAll(c.Records)
	if err != nil {
		return nil, errMalformed
	}
	sub := t.Incarnate(c.Subscription)
	if sub == nil {
		return nil, ErrStale
	}
	answer := &logv1.Answer{Moved: sofar.GetMoved(), Unfinished: c.Unfinished}
	reached := record.Position{Due: sofar.GetReached().GetDue(), Slot: sofar.GetReached().GetSlot()}
	for _, r := range homes {
		if !reached.Less(r.Position) {
			continue
		}
		if reached = r.Position; t.Replayable(sub, &r) {
			sub.copies.add(r.Slot)
			r.Body = s.copyBody(&r)
			r.Origin, r.Attempts = r.Slot, 0
			s.store(t, sub, r)
			answer.Moved++
		}
	}
	if c.Unfinished {
		answer.Reached = &logv1.Found{Due: reached.Due, Slot: reached.Slot}
	}
	return answer, nil
}
