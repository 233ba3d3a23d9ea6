package state

import (
	"slices"

	"github.com/morrow/morrow/internal/core/record"
	logv1 "github.com/morrow/morrow/proto/morrow/log/v1"
)

// conflicts is what a batch runs into, by the index of each message. A pointer
// may lead to an earlier record of the same batch, which has its id and slot by
// the time that they are needed.
type conflicts struct {
	duplicates map[int]*record.Record
	replaces   map[int][]*record.Record
	cancels    map[int][]record.Record // what has gone out, under SUPERSEDE
	growth     int64                   // how many more records will be held
}

// planConflicts plays a batch through in order, and changes nothing but deduplicated.
func planConflicts(t *Topic, c *logv1.Schedule, records []record.Record, deduplicated map[string]*record.Record) (conflicts, error) {
	plan := conflicts{duplicates: map[int]*record.Record{}, replaces: map[int][]*record.Record{}, cancels: map[int][]record.Record{}}
	find := newFinder(t, c.Lookup, func(item int) string { return string(records[item].Body.Key()) })
	// The batch's own doings so far. A nil record is an id that a replacement has freed.
	var keys map[string]*record.Record
	ids := map[record.ID]*record.Record{}

	for i := range records {
		r, once := &records[i], deduplicationID(c, i)
		if first := deduplicated[once]; first != nil {
			plan.duplicates[i] = first
			continue
		}
		if t.Settings.CallerIds {
			standing, known := ids[r.ID]
			if !known && t.HoldsID(r.ID) {
				held := find.withID(r.ID)
				if len(held) == 0 {
					return conflicts{}, ErrStale
				}
				standing = &held[0]
			}
			if standing != nil {
				plan.duplicates[i] = standing
				continue
			}
		}
		if key := r.Body.Key(); len(key) > 0 {
			if find.missesKeys {
				return conflicts{}, ErrStale
			}
			if keys == nil {
				keys = make(map[string]*record.Record, len(records)-i)
			}
			if c.Supersede && keys[string(key)] == nil {
				owed := slices.DeleteFunc(find.withKey(key), func(old record.Record) bool { return t.waiting.has(old.Slot) })
				for _, old := range owed {
					plan.cancels[i] = append(plan.cancels[i], old)
					plan.growth--
					ids[old.ID] = nil
				}
			}
			rivals := waitingWithKey(&find, keys, key)
			if len(rivals) > 0 && !c.Replace {
				plan.duplicates[i], keys[string(key)] = rivals[len(rivals)-1], rivals[len(rivals)-1]
				continue
			}
			for _, old := range rivals {
				plan.replaces[i] = append(plan.replaces[i], old)
				plan.growth--
				ids[old.ID] = nil
			}
			keys[string(key)] = r
		}
		if t.Settings.CallerIds {
			ids[r.ID] = r
		}
		if once != "" {
			deduplicated[once] = r
		}
		plan.growth++
	}
	return plan, nil
}

// waitingWithKey returns one record at most, except in a dead-letter topic.
func waitingWithKey(find *finder, planned map[string]*record.Record, key []byte) []*record.Record {
	if r := planned[string(key)]; r != nil {
		return []*record.Record{r}
	}
	var rivals []*record.Record
	waiting := find.topic.onlyWaiting(find.withKey(key))
	for i := range waiting {
		rivals = append(rivals, &waiting[i])
	}
	return rivals
}
