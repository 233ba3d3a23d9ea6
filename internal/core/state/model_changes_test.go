package state_test

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/morrow/morrow/internal/core/format"
	"github.com/morrow/morrow/internal/core/record"
	"github.com/morrow/morrow/internal/core/state"
	logv1 "github.com/morrow/morrow/proto/morrow/log/v1"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

// copyOf is the content of a retry, dead letter or replay.
func (m *model) copyOf(it *item) record.Content {
	content := it.Body.Unpack()
	if m.format >= format.V2 && it.Attempts == 0 && content.Extras.GetScheduledFor() == 0 {
		content.Extras = cmp.Or(content.Extras, &logv1.Extras{})
		content.Extras.ScheduledFor = it.Due
	}
	if series := content.Extras.GetSeries(); series != nil {
		series.Spent = true
	}
	return content
}

func (m *model) redrive(t *modelTopic, c *logv1.Redrive, moved int64) state.Result {
	asked, _ := record.DecodeAll(c.Records)
	sub, deadLetters := t.incarnate(c.Subscription), cmp.Or(m.topics[c.DeadLetterTopic], &modelTopic{})
	if sub == nil || len(asked) > 0 && deadLetters.incarnation != c.DeadLetterIncarnation {
		return state.Result{Err: state.ErrStale}
	}
	for _, r := range asked {
		letter := deadLetters.ever[r.Slot-1]
		content := letter.Body.Unpack()
		id, _ := record.ParseID(content.Properties["morrow.origin.id"])
		ours := content.Properties["morrow.origin.topic"] == t.name && content.Properties["morrow.origin.subscription"] == sub.name
		inBacklog := t.settings.CallerIds && slices.ContainsFunc(t.withID(id), func(it *item) bool { return it.waiting || it.owed[sub] })
		home := t.homeOfLetter(letter)
		if letter.waiting && ours && !inBacklog && !t.owesMessage(sub, home) && (c.Max == 0 || moved < c.Max) {
			maps.DeleteFunc(content.Properties, func(name, _ string) bool { return strings.HasPrefix(name, "morrow.") })
			if content.Extras != nil {
				content.Extras.HomeTopic, content.Extras.HomeSlot = 0, 0
			}
			if len(t.outcomesOf(home)) == 0 {
				home = nil
			}
			m.writeCopy(t, sub, record.Record{Position: record.Position{Due: m.now}, ID: id, Body: content.Append(nil)}, home)
			m.remove(deadLetters, letter)
			moved++
		}
	}
	return state.Result{Answer: &logv1.Answer{Moved: moved, Unfinished: !c.Last && (c.Max == 0 || moved < c.Max)}}
}

func (m *model) cancel(t *modelTopic, c *logv1.Cancel, sofar *logv1.Answer) state.Result {
	answer := &logv1.Answer{Met: slices.Clone(sofar.Met), MetWaiting: sofar.MetWaiting, MetOwed: sofar.MetOwed, Unfinished: c.Unfinished}
	cancel := func(from *modelTopic, index int, items []*item) {
		met := logv1.Met_MET_OWED
		if len(items) == 0 {
			met = logv1.Met_MET_UNSPECIFIED
		} else if len(onlyWaiting(items)) == len(items) && c.DeadLetters == nil {
			met = logv1.Met_MET_WAITING
		}
		switch {
		case c.Tag == "":
			answer.Met = append(answer.Met, make([]logv1.Met, max(0, index+1-len(answer.Met)))...)
			answer.Met[index] = max(answer.Met[index], met)
		case met == logv1.Met_MET_WAITING:
			answer.MetWaiting++
		case met == logv1.Met_MET_OWED:
			answer.MetOwed++
		}
		m.withdraw(from, logv1.Outcome_OUTCOME_CANCELLED, items...)
	}
	untagged := func(it *item) bool { return c.Tag != "" && !slices.Contains(it.content.Extras.GetTags(), c.Tag) }
	for i, id := range c.Ids {
		if c.DeadLetters == nil {
			cancel(t, i, slices.DeleteFunc(t.withID(state.IDOf(id)), untagged))
		} else if from := m.topics[c.DeadLetters.Topic]; from != nil && len(from.withID(state.IDOf(id))) > 0 {
			cancel(from, int(c.DeadLetters.Items[i]), from.withID(state.IDOf(id)))
			if slot := c.DeadLetters.Homes[i]; slot > 0 && c.DeadLetters.Incarnation == t.incarnation && t.mayComeBack(t.ever[slot-1]) {
				m.noteWithdrawn(t, logv1.Outcome_OUTCOME_CANCELLED, t.ever[slot-1])
			}
		}
	}
	for i, key := range c.Keys {
		cancel(t, i, t.withKey(key))
	}
	for _, it := range t.ever {
		if c.FromSlot > 0 && it.Slot >= c.FromSlot && it.isHeld() && !untagged(it) {
			cancel(t, 0, slices.DeleteFunc(t.withID(it.ID), func(other *item) bool { return other.Slot < c.FromSlot || untagged(other) }))
		}
	}
	return state.Result{Answer: answer}
}

func (m *model) reschedule(t *modelTopic, c *logv1.Reschedule) state.Result {
	due, ok := m.due(t.settings, c.WhenKind, c.When)
	if !ok {
		return refused(morrowv1.Reason_REASON_DELAY_TOO_LONG)
	}
	items := t.withKey(c.Key)
	if c.Id != nil {
		items = t.withID(state.IDOf(c.Id))
	}
	answer := &logv1.Answer{Met: []logv1.Met{logv1.Met_MET_UNSPECIFIED}}
	if waiting := onlyWaiting(items); len(waiting) > 0 {
		old := waiting[len(waiting)-1]
		moved := old.Record
		content := old.Body.Unpack()
		if series := content.Extras.GetSeries(); series != nil && series.Planned == 0 {
			series.Planned = old.Due
		}
		moved.Due, moved.Body = due, content.Append(nil)
		m.remove(t, old)
		answer.Met[0], answer.Standing = logv1.Met_MET_WAITING, []*logv1.Found{state.FoundAt(0, &m.write(t, nil, moved).Record)}
	} else if len(items) > 0 {
		answer.Met[0], answer.Standing = logv1.Met_MET_OWED, []*logv1.Found{m.anyOf(0, items)}
	}
	return state.Result{Answer: answer}
}

func (m *model) drop(t *modelTopic, c *logv1.Drop) (result state.Result) {
	if c.Incarnation != t.incarnation {
		return result
	}
	defer m.goOn(t, c.Successors)()
	for _, found := range c.Found {
		switch it := t.ever[found.Slot-1]; {
		case c.History:
			t.purgeHistoryOf(it)
		case c.OnlyExpired && t.pastTTL(it, m.now):
			m.withdraw(t, logv1.Outcome_OUTCOME_EXPIRED, it)
			t.expired++
			result.Removed++
		case !c.OnlyExpired && it.isHeld():
			m.remove(t, it)
			result.Removed++
		}
	}
	return result
}

// goOn comes before a command, and what it returns after it. A series goes on if its occurrence stopped waiting in between.
func (m *model) goOn(t *modelTopic, c *logv1.Successors) func() {
	named, _ := record.DecodeAll(c.GetRecords())
	before := onlyWaiting(t.held)
	return func() {
		for i, r := range named {
			it := t.ever[r.Slot-1]
			if it.waiting || !slices.Contains(before, it) {
				continue
			}
			before = slices.DeleteFunc(before, func(other *item) bool { return other == it })
			next := it.Body.Unpack()
			series := next.Extras.Series
			series.First, series.Planned, series.Occurrence = cmp.Or(series.First, series.Planned, it.Due), 0, series.Occurrence+1
			m.write(t, nil, record.Record{Position: record.Position{Due: c.Dues[i]}, ID: m.newID(t), Body: next.Append(nil)})
			m.recurred = true
		}
	}
}
