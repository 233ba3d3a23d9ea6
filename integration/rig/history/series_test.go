package history

import (
	"slices"
	"testing"
	"time"
)

// dueFirstAt makes copies that tell when their messages were first due.
func dueFirstAt(due int64, calls ...Call) (all []Call) {
	for _, c := range calls {
		all = append(all, with(c, func(_ *Call, m *Message) { m.ScheduledFor = due * ms }))
	}
	return all
}

// underKey is keyed for calls that other stories share.
func underKey(parts ...[]Call) (all []Call) {
	for _, c := range slices.Concat(parts...) {
		if len(c.Messages) > 0 {
			c = with(c, func(_ *Call, m *Message) { m.Key = "k" })
		}
		all = append(all, c)
	}
	return all
}

func TestASeriesKeepsItsTimesAndNoOccurrenceIsLostDoubledOrRevived(t *testing.T) {
	// The series is due at 50, 150, 250 and so on.
	declare := func(count int, all bool) []Call {
		return []Call{with(schedule(10, "a", 50), func(_ *Call, m *Message) { m.Rule = Rule{100 * time.Millisecond, count, all} })}
	}
	take := func(number int, at, due int64) []Call {
		name := Occurrence("a", number)
		return dueFirstAt(due, poll(at, name, due, 1), ack(at+5, name, 1))
	}
	under := func(id string, calls []Call) []Call {
		return []Call{with(calls[0], func(_ *Call, m *Message) { m.ID, m.Record, m.Receipt = id, 9, "other" })}
	}
	all, skip, first, late := declare(2, true), declare(2, false), take(1, 60, 50), take(1, 260, 50)
	cancel := func(result Result) []Call { return []Call{answer(Cancel, 100, "", result)} }
	again := func(m Message) []Call { return []Call{call(Schedule, 100, m)} }
	move := []Call{call(Reschedule, 100, Message{ID: "a#2", Due: 120 * ms, Result: Rescheduled})}
	unseen := dueFirstAt(50, poll(260, "a", 50, 2), ack(265, "a", 2))
	faults{
		"": {
			"on time":                      underKey(skip, first, take(2, 160, 150)),
			"each missed time":             underKey(all, late, take(2, 270, 150)),
			"the first time ahead":         underKey(skip, late, take(2, 360, 350)),
			"after a lease that is unseen": underKey(skip, unseen, take(2, 270, 150)),
			"one that is moved":            underKey(declare(3, true), first, move, take(2, 130, 120), take(3, 260, 250)),
			"cancelled":                    underKey(all, first, cancel(Cancelled)),
			"cancelled as it goes out":     underKey(declare(3, true), cancel(CancelledAfterDelivery)),
			"declared again":               underKey(all, first, again(Message{Name: "b", ID: "a#2", Due: 150 * ms, Result: Duplicate}), take(2, 160, 150)),
		},
		"never acked it":        {"a lost occurrence": underKey(all, first)},
		"made two messages":     {"a doubled occurrence": underKey(all, first, take(2, 160, 150), under("twin", take(2, 170, 150)))},
		"no such message":       {"one past the count": underKey(all, first, take(2, 160, 150), take(3, 260, 250))},
		"delivered in spite of": {"revived": underKey(all, first, cancel(Cancelled), take(2, 160, 150))},
		"it has the id of":      {"two under one id": underKey(all, first, under("a", take(2, 160, 150)))},
		"its time had passed":   {"a missed time that is not skipped": underKey(skip, late, take(2, 270, 250))},
		"that was still ahead":  {"a time too many skipped": underKey(skip, late, take(2, 460, 450))},
		"a poll on  from":       {"the next is not waiting": underKey(all, first, []Call{call(Poll, 155)}, take(2, 160, 150))},
		"that is no time for it": {
			"drift":                  underKey(skip, first, take(2, 170, 161)),
			"one time twice":         underKey(all, first, take(2, 170, 50)),
			"a skip that is not set": underKey(all, late, take(2, 360, 350)),
		},
		"no order was found": {
			"it ended before its Cancel": underKey(all, first, cancel(NotFound), []Call{unknown(answer(Cancel, 900, "", ""))}),
			"a second series of one key": underKey(all, first, again(Message{Name: "b", ID: "b", Due: 900 * ms, Result: Scheduled}),
				[]Call{answer(Cancel, 110, "", Cancelled)}),
		},
	}.check(t, topicWith(Subscription{}))
}

func TestSupersedeLeavesNoOlderMessage(t *testing.T) {
	next := func(supersede bool, result Result) []Call {
		return []Call{
			with(schedule(80, "b", 200), func(c *Call, m *Message) { c.Replace, c.Supersede, m.Result = true, supersede, result }),
			poll(210, "b", 200, 1), ack(220, "b", 1),
		}
	}
	failed, retry := afterFirstAttempt(nack(70, "a", 1, 50)), []Call{anew(130, "a", 121, 2, 2), ack(140, "a", 2)}
	faults{
		"": {
			"the retry is gone":      underKey(failed, next(true, Scheduled)),
			"REPLACE leaves it":      underKey(failed, next(false, Scheduled), retry),
			"what waits is replaced": underKey([]Call{schedule(10, "a", 500)}, next(true, Replaced)),
		},
		"delivered in spite of": {"the retry follows": underKey(failed, next(true, Scheduled), retry)},
		"never acked it":        {"REPLACE takes the retry": underKey(failed, next(false, Scheduled))},
		"no order was found": {
			"the old one is still held": underKey(failed, next(true, Scheduled), []Call{call(Get, 300, Message{Name: "a", ID: "a", Result: Owed})}),
		},
	}.check(t, topicWith(Subscription{}))
}
