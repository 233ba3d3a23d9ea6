package state

import (
	"github.com/morrow/morrow/internal/core/record"
	logv1 "github.com/morrow/morrow/proto/morrow/log/v1"
)

// A deduplication id is remembered among its topic's request ids, with its message as the answer.

// asRequest gives an id that no request has, since those are UTF-8.
func asRequest(deduplicationID string) *logv1.Request {
	return &logv1.Request{Id: "\xff" + deduplicationID}
}

func deduplicationID(c *logv1.Schedule, i int) string {
	if len(c.DeduplicationIds) == 0 {
		return ""
	}
	return c.DeduplicationIds[i]
}

// deduplicated returns the messages that were lately stored under a batch's deduplication ids.
func (s *State) deduplicated(t *Topic, c *logv1.Schedule) map[string]*record.Record {
	if len(c.DeduplicationIds) == 0 {
		return nil
	}
	stored := map[string]*record.Record{}
	for _, id := range c.DeduplicationIds {
		// A refusal means that another id has the same hash.
		first, _ := s.requests.recall(t.Name, t, asRequest(id))
		if first != nil && s.now.Floor()-Instant(first.UnixNanos).Floor() < c.DeduplicateFor {
			stored[id] = new(foundRecord(first.Standing[0]))
		}
	}
	return stored
}

func (s *State) rememberStored(t *Topic, deduplicationID string, r *record.Record) {
	s.requests.remember(t, asRequest(deduplicationID), s.now, &logv1.Answer{UnixNanos: int64(s.now), Standing: []*logv1.Found{FoundAt(0, r)}})
}
