package state_test

import (
	"maps"
	"slices"

	"github.com/morrow/morrow/internal/core/record"
	"github.com/morrow/morrow/internal/core/state"
	logv1 "github.com/morrow/morrow/proto/morrow/log/v1"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

// schedule stores one message after another, and undoes them all if one is refused.
func (m *model) schedule(name string, c *logv1.Schedule) state.Result {
	if m.topics[name] == nil && c.Create == nil {
		return refused(morrowv1.Reason_REASON_TOPIC_NOT_FOUND)
	}
	before := *m
	m.topics, m.written = maps.Clone(m.topics), maps.Clone(m.written)
	t := m.ensure(name, c.Create)
	topicBefore, waiting := *t, onlyWaiting(t.held)
	t.held, m.superseded = slices.Clone(t.held), nil
	m.requests.list = slices.Clone(m.requests.list)
	result := m.scheduleEach(t, c)
	all := t.held
	t.held = slices.DeleteFunc(slices.Clone(all), func(it *item) bool { return slices.Contains(m.superseded, it) })
	if result.Err == nil && len(t.held) > len(topicBefore.held) && m.overQuota(t) {
		result = refused(morrowv1.Reason_REASON_QUOTA_EXCEEDED)
	}
	if result.Err != nil {
		*m, *t = before, topicBefore
		for _, it := range waiting {
			it.waiting = true
		}
		return result
	}
	t.held = all
	m.remove(t, m.superseded...)
	return result
}

func (m *model) scheduleEach(t *modelTopic, c *logv1.Schedule) state.Result {
	if t.settings.CallerIds != (len(c.Ids) > 0) {
		return refused(morrowv1.Reason_REASON_INVALID_ID)
	}
	answer := &logv1.Answer{UnixNanos: m.nanos}
	if slices.Contains(c.WhenKinds, logv1.WhenKind_WHEN_KIND_LEVEL) {
		answer.DelayLevels = t.settings.DelayLevels
	}
	lastSeries := int64(0)
	for i, body := range bodiesOf(c) {
		if len(body.Payload()) > int(t.settings.MaxPayloadBytes) {
			return refused(morrowv1.Reason_REASON_PAYLOAD_TOO_LARGE)
		}
		r := record.Record{Body: body}
		var ok bool
		if r.Due, ok = m.due(t.settings, c.WhenKinds[i], c.Whens[i]); !ok {
			return refused(morrowv1.Reason_REASON_DELAY_TOO_LONG)
		}
		if series := body.Extras().GetSeries(); series != nil {
			if t.settings.CallerIds {
				return refused(morrowv1.Reason_REASON_WRONG_TOPIC_KIND)
			} else if series.Until > 0 && r.Due > series.Until {
				return refused(morrowv1.Reason_REASON_OUT_OF_RANGE)
			}
			answer.SeriesDues, lastSeries = append(answer.SeriesDues, r.Due-lastSeries), r.Due
		}
		var once string
		if len(c.DeduplicationIds) > 0 {
			once = c.DeduplicationIds[i]
		}
		if j := m.storedOnce(t, once); j >= 0 && m.now-m.requests.list[j].at < c.DeduplicateFor {
			first := m.requests.list[j].answer.Standing[0]
			answer.Standing = append(answer.Standing, &logv1.Found{Item: uint32(i), Slot: first.Slot, Due: first.Due, Id: first.Id})
			continue
		}
		if t.settings.CallerIds {
			r.ID = state.IDOf(c.Ids[i])
			if same := m.standing(t.withID(r.ID)); len(same) > 0 {
				answer.Standing = append(answer.Standing, m.anyOf(i, same))
				continue
			}
		}
		if rivals := onlyWaiting(t.withKey(string(body.Key()))); len(rivals) > 0 && c.Replace {
			m.withdraw(t, logv1.Outcome_OUTCOME_REPLACED, rivals...)
			answer.Replaced = append(answer.Replaced, uint32(i))
		} else if len(rivals) > 0 {
			answer.Standing = append(answer.Standing, state.FoundAt(i, &rivals[len(rivals)-1].Record))
			continue
		}
		if owed := m.standing(t.withKey(string(body.Key()))); c.Supersede {
			m.noteWithdrawn(t, logv1.Outcome_OUTCOME_CANCELLED, owed...)
			m.superseded = append(m.superseded, owed...)
		}
		if !t.settings.CallerIds {
			r.ID = m.newID(t)
			if n := len(answer.Assigned); n == 0 || r.ID.Entry == 0 {
				answer.Assigned = append(answer.Assigned, &logv1.IDRun{First: state.LogID(r.ID)})
			}
			answer.Assigned[len(answer.Assigned)-1].Count++
		}
		if it := m.write(t, nil, r); once != "" {
			m.storeOnce(t, once, &it.Record)
		}
	}
	return state.Result{Answer: answer}
}

// storedOnce finds a deduplication id among the request ids, with which it ages.
func (m *model) storedOnce(t *modelTopic, id string) int {
	return slices.IndexFunc(m.requests.list, func(r *modelRequest) bool { return r.topic == t && r.request.GetId() == "once "+id })
}

func (m *model) storeOnce(t *modelTopic, id string, r *record.Record) {
	q := &m.requests
	if i := m.storedOnce(t, id); i >= 0 {
		q.list[i] = &modelRequest{topic: t, at: q.list[i].at}
	}
	q.list = append(q.list, &modelRequest{t, &logv1.Request{Id: "once " + id}, m.now, &logv1.Answer{Standing: []*logv1.Found{state.FoundAt(0, r)}}})
}

// anyOf lets any record of a message that is being retried stand for it.
func (m *model) anyOf(index int, records []*item) *logv1.Found {
	for _, standing := range m.got.Answer.GetStanding() {
		for _, it := range records {
			if int(standing.Item) == index && standing.Slot == it.Slot {
				return state.FoundAt(index, &it.Record)
			}
		}
	}
	return state.FoundAt(index, &records[0].Record)
}

// standing leaves out what the batch has superseded.
func (m *model) standing(items []*item) []*item {
	return slices.DeleteFunc(items, func(it *item) bool { return slices.Contains(m.superseded, it) })
}
