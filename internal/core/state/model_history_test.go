package state_test

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/morrow/morrow/internal/core/record"
	"github.com/morrow/morrow/internal/core/state"
	logv1 "github.com/morrow/morrow/proto/morrow/log/v1"
)

// modelOutcome is one line of a topic's history.
type modelOutcome struct {
	of            *item
	at            int64
	kind          logv1.Outcome
	sub, consumer string
	attempt       uint32
	purged        bool
}

func (o *modelOutcome) String() string {
	return fmt.Sprintf("slot %d at %d: %v %s %s %d", o.of.Slot, o.at, o.kind, o.sub, o.consumer, o.attempt)
}

func (it *item) home() *item { return cmp.Or(it.copyOf, it) }

func (m *model) writeCopy(t *modelTopic, sub *modelSub, r record.Record, home *item) *item {
	if t.settings.Retention == 0 || home == nil {
		return m.write(t, sub, r)
	}
	r.Origin = home.Slot
	it := m.write(t, sub, r)
	it.copyOf = home
	return it
}

func (m *model) note(t *modelTopic, it *item, o modelOutcome) {
	if o.of, o.at = it.home(), m.now; t.settings.Retention > 0 {
		t.outcomes = append(t.outcomes, &o)
	}
}

func (m *model) noteWithdrawn(t *modelTopic, kind logv1.Outcome, items ...*item) {
	for i, it := range items {
		if !slices.ContainsFunc(items[:i], func(other *item) bool { return other.home() == it.home() }) {
			m.note(t, it, modelOutcome{kind: kind})
		}
	}
}

func (m *model) withdraw(t *modelTopic, kind logv1.Outcome, items ...*item) {
	m.noteWithdrawn(t, kind, items...)
	m.remove(t, items...)
}

func (t *modelTopic) outcomesOf(home *item) []*modelOutcome {
	return slices.DeleteFunc(slices.Clone(t.outcomes), func(o *modelOutcome) bool { return o.of != home || o.purged })
}

func (t *modelTopic) mayComeBack(home *item) bool {
	outcomes := t.outcomesOf(home)
	return len(outcomes) > 0 && !home.withdrawn(outcomes)
}

// withdrawn stays true for as long as the message has any outcome.
func (it *item) withdrawn(outcomes []*modelOutcome) bool {
	it.wasWithdrawn = len(outcomes) > 0 && (it.wasWithdrawn || slices.ContainsFunc(outcomes, func(o *modelOutcome) bool { return o.sub == "" }))
	return it.wasWithdrawn
}

func (t *modelTopic) owesMessage(sub *modelSub, home *item) bool {
	return slices.ContainsFunc(t.held, func(it *item) bool { return it.owed[sub] && (it == home || it.home() == home) })
}

func (t *modelTopic) homeOfLetter(letter *item) *item {
	if extras := letter.content.Extras; extras.GetHomeTopic() == t.incarnation {
		return t.ever[extras.HomeSlot-1]
	}
	return nil
}

func (t *modelTopic) forgetHistory() {
	t.outcomes = nil
	for _, it := range t.ever {
		it.copyOf, it.wasWithdrawn = nil, false
	}
}

func (t *modelTopic) purgeHistoryOf(home *item) {
	if home.isHeld() {
		return
	}
	for _, o := range t.outcomesOf(home) {
		o.purged = true
	}
	for _, it := range t.ever {
		if it.copyOf == home {
			it.copyOf = nil
		}
	}
}

// trim is told which outcomes by the records that the command carries, if those were still there.
func (m *model) trim(t *modelTopic, c *logv1.Trim) {
	records, _ := record.DecodeAll(c.Records)
	for _, r := range records {
		if c.Incarnation != t.incarnation || m.now-r.Due < t.settings.Retention || !m.untrimmed[r.Slot] {
			continue
		}
		delete(m.untrimmed, r.Slot)
		for _, line := range linesOf(r) {
			i := slices.IndexFunc(t.outcomes, func(o *modelOutcome) bool { return o.String() == line })
			home := t.outcomes[i].of
			home.withdrawn(t.outcomesOf(home))
			t.outcomes = slices.Delete(t.outcomes, i, i+1)
			home.withdrawn(t.outcomesOf(home))
		}
	}
}

func linesOf(r record.Record) (lines []string) {
	o := r.Body.Extras().GetOutcomes()
	for slot := range record.Slots(o) {
		home := &item{Record: record.Record{Position: record.Position{Slot: slot}}}
		lines = append(lines, (&modelOutcome{home, r.Due, o.Outcome, o.Subscription, o.Consumer, o.Attempt, false}).String())
	}
	return lines
}

func (m *model) replay(t *modelTopic, c *logv1.Replay, sofar *logv1.Answer) state.Result {
	sub := t.incarnate(c.Subscription)
	if sub == nil {
		return state.Result{Err: state.ErrStale}
	}
	answer := &logv1.Answer{Moved: sofar.Moved, Unfinished: c.Unfinished, Reached: cmp.Or(sofar.Reached, &logv1.Found{})}
	asked, _ := record.DecodeAll(c.Records)
	for _, r := range asked {
		if r.Compare(record.Position{Due: answer.Reached.Due, Slot: answer.Reached.Slot}) <= 0 {
			continue
		}
		answer.Reached = &logv1.Found{Due: r.Due, Slot: r.Slot}
		home := t.ever[r.Slot-1]
		idTaken := t.settings.CallerIds && slices.ContainsFunc(t.withID(r.ID), func(it *item) bool { return it.waiting || it.owed[sub] })
		if t.mayComeBack(home) && !t.owesMessage(sub, home) && !idTaken {
			m.writeCopy(t, sub, record.Record{Position: home.Position, ID: home.ID, Body: new(m.copyOf(home)).Append(nil)}, home)
			answer.Moved++
		}
	}
	if !c.Unfinished {
		answer.Reached = nil
	}
	return state.Result{Answer: answer}
}
