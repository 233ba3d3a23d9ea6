package state

import (
	"slices"

	"github.com/morrow/morrow/internal/core/record"
	logv1 "github.com/morrow/morrow/proto/morrow/log/v1"
)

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
	r.Body = movedBody(&r)
	r.Due = due
	r.Position = s.store(t, nil, r)
	return &logv1.Answer{Met: []logv1.Met{logv1.Met_MET_WAITING}, Standing: []*logv1.Found{FoundAt(0, &r)}}, nil
}
