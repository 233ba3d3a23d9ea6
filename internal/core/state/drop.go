package state

import (
	logv1 "github.com/morrow/morrow/proto/morrow/log/v1"
)

// drop counts the records that were still there to be dropped.
func (s *State) drop(t *Topic, c *logv1.Drop) (result Result) {
	if c.Incarnation != t.Incarnation {
		return result
	}
	if c.History {
		s.dropRetained(t, c.Found)
		return result
	}
	occurrences, err := t.waitingOccurrences(c.Successors)
	if err != nil {
		return Result{Err: err}
	}
	var homes slotSet
	for _, found := range c.Found {
		switch r := foundRecord(found); {
		case c.OnlyExpired && t.waiting.has(r.Slot) && t.PastTTL(r.Due, s.now.Floor()):
			t.Expired++
			s.withdraw(t, logv1.Outcome_OUTCOME_EXPIRED, r)
		case c.OnlyExpired || !t.Holds(r.Slot):
			continue
		default:
			if r.Origin != r.Slot {
				homes.put(r.Origin)
			}
			s.discard(t, &r)
		}
		result.Removed++
	}
	s.letGo(t, &homes)
	s.succeed(t, occurrences)
	return result
}
