package state

import (
	"bytes"
	"fmt"

	"github.com/morrow/morrow/internal/core/record"
	"github.com/morrow/morrow/internal/core/refusal"
	logv1 "github.com/morrow/morrow/proto/morrow/log/v1"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

// schedule is all or nothing: it checks and plans the whole batch before it stores any of it.
func (s *State) schedule(name string, c *logv1.Schedule) (*logv1.Answer, error) {
	t, exists := s.topics[name]
	if !exists {
		if c.Create == nil {
			return nil, NoTopic(name)
		}
		t = &Topic{Name: name, Settings: c.Create}
	}
	answer := &logv1.Answer{UnixNanos: int64(s.now)}
	records, err := s.checkMessages(t, c, answer)
	if err != nil {
		return nil, err
	}
	plan, err := planConflicts(t, c, records, s.deduplicated(t, c))
	if err != nil {
		return nil, err
	}
	if err := s.checkQuotas(t, plan.growth, c.Room); err != nil {
		return nil, err
	}
	if !exists {
		t = s.createTopic(name, c.Create)
	}

	for i := range records {
		r := &records[i]
		if standing := plan.duplicates[i]; standing != nil {
			answer.Standing = append(answer.Standing, FoundAt(i, standing))
			t.Mutable.deadBytes += int64(len(r.Body)) // it stays in the batch's slab
			continue
		}
		if replaced := plan.replaces[i]; replaced != nil {
			answer.Replaced = append(answer.Replaced, uint32(i))
			for _, old := range replaced {
				s.withdraw(t, logv1.Outcome_OUTCOME_REPLACED, *old)
			}
		}
		if c.Supersede {
			s.withdraw(t, logv1.Outcome_OUTCOME_CANCELLED, plan.cancels[i]...)
		}
		if !t.Settings.CallerIds {
			r.ID = s.assignID(t)
			answer.Assigned = appendID(answer.Assigned, r.ID)
		}
		r.Position = s.store(t, nil, *r)
		if id := deduplicationID(c, i); id != "" {
			s.rememberStored(t, id, r)
		}
	}
	t.Mutable.tidy()
	return answer, nil
}

// CheckSchedule gives the refusal that a batch would get at this time for its content, in a topic of these settings.
func CheckSchedule(name string, settings *logv1.TopicSettings, c *logv1.Schedule, now Instant) error {
	_, err := (&State{now: now}).checkMessages(&Topic{Name: name, Settings: settings}, c, &logv1.Answer{})
	return err
}

// checkMessages returns the batch as records that have yet to get a slot.
func (s *State) checkMessages(t *Topic, c *logv1.Schedule, answer *logv1.Answer) ([]record.Record, error) {
	n := len(c.BodySizes)
	switch {
	case len(c.WhenKinds) != n || len(c.Whens) != n || !absentOr(n, len(c.Ids)) || !absentOr(n, len(c.DeduplicationIds)):
		return nil, errMalformed
	case t.Settings.CallerIds && len(c.Ids) == 0:
		return nil, MissingID(t.Name, 0)
	case !t.Settings.CallerIds && len(c.Ids) > 0:
		return nil, UnwantedID(t.Name, 0, IDOf(c.Ids[0]).String())
	}
	records := make([]record.Record, n)
	slab, lastSeries := bytes.Clone(c.Bodies), int64(0)
	for i, size := range c.BodySizes {
		if size == 0 || int(size) > len(slab) {
			return nil, errMalformed
		}
		r := &records[i]
		r.Body, slab = slab[:size:size], slab[size:]
		if most := int(t.Settings.MaxPayloadBytes); len(r.Body) > most && len(r.Body.Payload()) > most {
			return nil, refusal.New(morrowv1.Reason_REASON_PAYLOAD_TOO_LARGE, fmt.Sprintf("messages[%d].payload", i),
				"has %d bytes, and the topic's maxPayloadBytes is %d", len(r.Body.Payload()), most)
		}
		r.Due = s.now.Due(c.WhenKinds[i], c.Whens[i], t.Settings.DelayLevels)
		if s.tooFar(t.Settings, r.Due) {
			return nil, s.refuseDelay(t.Settings, fmt.Sprintf("messages[%d].", i), c.WhenKinds[i], r.Due)
		}
		if series := LiveSeries(r.Body); series != nil {
			if err := checkSeries(t, i, series, r.Due); err != nil {
				return nil, err
			}
			answer.SeriesDues, lastSeries = append(answer.SeriesDues, r.Due-lastSeries), r.Due
		}
		if c.WhenKinds[i] == logv1.WhenKind_WHEN_KIND_LEVEL && answer.DelayLevels == nil {
			answer.DelayLevels = append(answer.DelayLevels, t.Settings.DelayLevels...)
		}
		if len(c.Ids) > 0 {
			r.ID = IDOf(c.Ids[i])
		}
	}
	return records, nil
}

func appendID(runs []*logv1.IDRun, id record.ID) []*logv1.IDRun {
	if n := len(runs); n > 0 && runs[n-1].First.Ledger == id.Ledger && runs[n-1].First.Entry+runs[n-1].Count == id.Entry {
		runs[n-1].Count++
		return runs
	}
	return append(runs, &logv1.IDRun{First: LogID(id), Count: 1})
}

// MissingID refuses a message for a tracker topic.
func MissingID(topic string, index int) error {
	return refusal.New(morrowv1.Reason_REASON_INVALID_ID, fmt.Sprintf("messages[%d].id", index),
		"is required, because %q is a tracker topic (callerIds)", topic)
}

// UnwantedID refuses a message for any other topic.
func UnwantedID(topic string, index int, id string) error {
	return refusal.New(morrowv1.Reason_REASON_INVALID_ID, fmt.Sprintf("messages[%d].id", index),
		"%s is not allowed, because %q assigns its own ids; give a key, or set callerIds", refusal.Quote(id), topic)
}
