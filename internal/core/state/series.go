package state

import (
	"cmp"
	"fmt"
	"time"

	"github.com/morrow/morrow/internal/core/record"
	"github.com/morrow/morrow/internal/core/refusal"
	logv1 "github.com/morrow/morrow/proto/morrow/log/v1"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

// Place returns the due time of a series' first occurrence, and the one that the
// rule gave the occurrence that is due at the given time.
func Place(series *logv1.Series, due int64) (first, planned int64) {
	planned = cmp.Or(series.Planned, due)
	return cmp.Or(series.First, planned), planned
}

// LiveSeries returns nil unless the record is an occurrence, and no copy of one.
func LiveSeries(body record.Body) *logv1.Series {
	if series := body.Extras().GetSeries(); series != nil && !series.Spent {
		return series
	}
	return nil
}

// successor is a waiting occurrence, and the due time of the next.
type successor struct {
	record.Record
	next int64
}

// waitingOccurrences comes before a command that may take them, and succeed after it.
func (t *Topic) waitingOccurrences(c *logv1.Successors) (waiting []successor, err error) {
	if c == nil {
		return nil, nil
	}
	records, err := record.DecodeAll(c.Records)
	if err != nil || len(records) != len(c.Dues) {
		return nil, errMalformed
	}
	var seen slotSet
	for i, r := range records {
		if t.waiting.has(r.Slot) && !seen.has(r.Slot) {
			seen.add(r.Slot)
			waiting = append(waiting, successor{r, c.Dues[i]})
		}
	}
	return waiting, nil
}

// succeed makes the next occurrence wait for each that has stopped waiting.
func (s *State) succeed(t *Topic, occurrences []successor) {
	for i := range occurrences {
		r := &occurrences[i]
		extras := r.Body.Extras()
		series := extras.GetSeries()
		if series == nil || t.waiting.has(r.Slot) {
			continue
		}
		series.First, _ = Place(series, r.Due)
		series.Occurrence, series.Planned = series.Occurrence+1, 0
		s.store(t, nil, record.Record{Position: record.Position{Due: r.next}, ID: s.assignID(t), Body: r.Body.WithExtras(extras)})
	}
}

// movedBody returns new memory for a record that is being rescheduled. A series keeps its rhythm.
func movedBody(r *record.Record) record.Body {
	extras := r.Body.Extras()
	if series := extras.GetSeries(); series != nil {
		_, series.Planned = Place(series, r.Due)
	}
	return r.Body.WithExtras(extras)
}

func checkSeries(t *Topic, index int, series *logv1.Series, due int64) error {
	switch _, planned := Place(series, due); {
	case t.Settings.CallerIds:
		return refusal.New(morrowv1.Reason_REASON_WRONG_TOPIC_KIND, fmt.Sprintf("messages[%d].repeat", index),
			"is not allowed, because %q is a tracker topic (callerIds), and each occurrence needs a new id", t.Name)
	case series.Until > 0 && planned > series.Until:
		return refusal.New(morrowv1.Reason_REASON_OUT_OF_RANGE, fmt.Sprintf("messages[%d].repeat.until", index),
			"is before the first occurrence, at %s, so the series would never fire", time.UnixMilli(planned).UTC().Format(time.RFC3339Nano))
	}
	return nil
}
