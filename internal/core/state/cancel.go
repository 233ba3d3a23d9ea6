package state

import (
	"bytes"
	"slices"

	"github.com/morrow/morrow/internal/core/record"
	logv1 "github.com/morrow/morrow/proto/morrow/log/v1"
)

func (s *State) cancel(t *Topic, c *logv1.Cancel) (*logv1.Answer, error) {
	find := newFinder(t, c.Lookup, func(item int) string { return c.Keys[item] })
	if len(c.Ids) > 0 && find.missesIDs || len(c.Keys) > 0 && find.missesKeys {
		return nil, ErrStale
	}
	answer := &logv1.Answer{}
	for _, id := range c.Ids {
		answer.Met = append(answer.Met, s.cancelRecords(t, find.withID(IDOf(id))))
	}
	for _, key := range c.Keys {
		answer.Met = append(answer.Met, s.cancelRecords(t, find.withKey([]byte(key))))
	}
	return answer, nil
}

func (s *State) cancelRecords(t *Topic, held []record.Record) logv1.Met {
	met := logv1.Met_MET_UNSPECIFIED
	for _, r := range held {
		if t.waiting.has(r.Slot) {
			met = max(met, logv1.Met_MET_WAITING)
		} else {
			met = logv1.Met_MET_OWED
		}
		s.remove(t, r.Slot, r.ID)
	}
	return met
}

func (s *State) reschedule(t *Topic, c *logv1.Reschedule) (*logv1.Answer, error) {
	due := s.now.Due(c.WhenKind, c.When, t.Settings.DelayLevels)
	if s.tooFar(t.Settings, due) {
		return nil, s.refuseDelay(t.Settings, "", c.WhenKind, due)
	}
	var held []record.Record
	switch find := newFinder(t, c.Lookup, func(int) string { return c.Key }); {
	case c.Id != nil && !find.missesIDs:
		held = find.withID(IDOf(c.Id))
	case c.Id == nil && !find.missesKeys:
		held = find.withKey([]byte(c.Key))
	default:
		return nil, ErrStale
	}
	if len(held) == 0 {
		return &logv1.Answer{Met: []logv1.Met{logv1.Met_MET_UNSPECIFIED}}, nil
	}
	latest := held[len(held)-1]
	waiting := t.onlyWaiting(held)
	if len(waiting) == 0 {
		return &logv1.Answer{Met: []logv1.Met{logv1.Met_MET_OWED}, Standing: []*logv1.Found{FoundAt(0, &latest)}}, nil
	}

	r := waiting[len(waiting)-1]
	if r.Body == nil {
		copies, err := record.DecodeAll(c.Records)
		i := slices.IndexFunc(copies, func(copied record.Record) bool { return copied.Slot == r.Slot })
		if err != nil {
			return nil, errMalformed
		} else if i < 0 {
			return nil, ErrStale // the one that was copied has gone, and left an older one with its key
		}
		r = copies[i]
	}
	s.remove(t, r.Slot, r.ID)
	r.Due, r.Body = due, bytes.Clone(r.Body)
	r.Position = s.store(t, nil, r)
	return &logv1.Answer{Met: []logv1.Met{logv1.Met_MET_WAITING}, Standing: []*logv1.Found{FoundAt(0, &r)}}, nil
}

// drop returns how many of the records were still there to be dropped.
func (s *State) drop(t *Topic, c *logv1.Drop) (dropped int64) {
	if c.Incarnation != t.Incarnation {
		return 0
	}
	for _, r := range c.Found {
		if c.OnlyExpired && t.waiting.has(r.Slot) && t.PastTTL(r.Due, s.now.Floor()) {
			t.Expired++
		} else if c.OnlyExpired || !t.Holds(r.Slot) {
			continue
		}
		s.remove(t, r.Slot, IDOf(r.Id))
		dropped++
	}
	return dropped
}
