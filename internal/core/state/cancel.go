package state

import (
	"slices"

	"github.com/morrow/morrow/internal/core/record"
	logv1 "github.com/morrow/morrow/proto/morrow/log/v1"
)

// cancel is one step of a call, and adds to what the steps before it met.
func (s *State) cancel(t *Topic, c *logv1.Cancel, sofar *logv1.Answer) (*logv1.Answer, error) {
	answer := &logv1.Answer{Met: sofar.GetMet(), MetWaiting: sofar.GetMetWaiting(), MetOwed: sofar.GetMetOwed(), Unfinished: c.Unfinished}
	if c.DeadLetters != nil {
		return answer, s.cancelLetters(t, c, answer)
	}
	find := newFinder(t, c.Lookup, func(item int) string { return c.Keys[item] })
	if len(c.Ids) > 0 && find.missesIDs || len(c.Keys) > 0 && find.missesKeys || c.FromSlot > 0 && t.keyedSince(c.FromSlot) {
		return nil, ErrStale
	}
	for i, id := range c.Ids {
		note(answer, c, i, s.cancelRecords(t, withTag(find.withID(IDOf(id)), c.Tag)))
	}
	for i, key := range c.Keys {
		note(answer, c, len(c.Ids)+i, s.cancelRecords(t, find.withKey([]byte(key))))
	}
	if c.FromSlot > 0 {
		s.cancelTagged(t, c, answer)
	}
	return answer, nil
}

// withTag allows for a tracker's id that has gone to another message. The leader has
// checked the records that have no body.
func withTag(held []record.Record, tag string) []record.Record {
	return slices.DeleteFunc(held, func(r record.Record) bool { return tag != "" && r.Body != nil && !r.Body.HasTag(tag) })
}

// cancelTagged ends a call by tag with what has been written since the leader looked:
// a retry, a moved message or a series' next occurrence, say.
func (s *State) cancelTagged(t *Topic, c *logv1.Cancel, answer *logv1.Answer) {
	var ids []record.ID
	for r := range t.Mutable.From(c.FromSlot) {
		if r.Body.HasTag(c.Tag) {
			ids = append(ids, r.ID)
		}
	}
	for _, id := range ids {
		note(answer, c, 0, s.cancelRecords(t, withTag(t.Mutable.WithID(nil, id), c.Tag)))
	}
}

func (s *State) cancelLetters(t *Topic, c *logv1.Cancel, answer *logv1.Answer) error {
	letters, n := c.DeadLetters, len(c.Ids)
	if len(letters.Homes) != n || c.Tag == "" && len(letters.Items) != n {
		return errMalformed
	}
	from := s.topics[letters.Topic]
	if from == nil {
		return nil
	}
	find := newFinder(from, c.Lookup, func(int) string { return "" })
	if find.missesIDs {
		return ErrStale
	}
	for i, id := range c.Ids {
		if s.cancelRecords(from, find.withID(IDOf(id))) == logv1.Met_MET_UNSPECIFIED {
			continue
		}
		item := 0
		if c.Tag == "" {
			item = int(letters.Items[i])
		}
		note(answer, c, item, logv1.Met_MET_OWED)
		if home := letters.Homes[i]; letters.Incarnation == t.Incarnation && t.History.Retains(home) && !t.History.withdrawn.has(home) {
			s.markWithdrawn(t, home, logv1.Outcome_OUTCOME_CANCELLED)
		}
	}
	s.touch(from)
	return nil
}

// note keeps the state in which an item of the call was met. A call by tag has only counts.
func note(answer *logv1.Answer, c *logv1.Cancel, item int, met logv1.Met) {
	switch {
	case c.Tag == "":
		for len(answer.Met) <= item {
			answer.Met = append(answer.Met, logv1.Met_MET_UNSPECIFIED)
		}
		answer.Met[item] = max(answer.Met[item], met)
	case met == logv1.Met_MET_WAITING:
		answer.MetWaiting++
	case met == logv1.Met_MET_OWED:
		answer.MetOwed++
	}
}

func (s *State) cancelRecords(t *Topic, held []record.Record) logv1.Met {
	met := logv1.Met_MET_UNSPECIFIED
	for _, r := range held {
		if t.waiting.has(r.Slot) {
			met = max(met, logv1.Met_MET_WAITING)
		} else {
			met = logv1.Met_MET_OWED
		}
	}
	s.withdraw(t, logv1.Outcome_OUTCOME_CANCELLED, held...)
	return met
}
