package history

import (
	"slices"
	"testing"
	"time"
)

func cancelByTag(at int64, waiting, delivered int, deadLetters bool) Call {
	c := call(CancelByTag, at)
	c.Subscription, c.Select.Tag, c.MetWaiting, c.Met, c.DeadLetters = "", "x", waiting, waiting+delivered, deadLetters
	return c
}

func TestCancelByTagTakesAllThatCameBeforeAndCountsIt(t *testing.T) {
	waits := func(cancel Call, entries ...Message) []Call {
		return tagged(schedule(10, "a", 50), cancel, endings(entries...))
	}
	survives := func(cancel Call) []Call {
		return tagged(afterFirstAttempt(cancel, ack(70, "a", 1), endings(entry(Acked, 71)))...)
	}
	died, gone := entry(DeadLettered, 71), entry(Cancelled, 21)
	dead := func(after ...Call) []Call {
		calls := slices.Concat(death(), after)
		return tagged(calls...)
	}
	comesBack := func(cancel Call) []Call { return dead(append(redriven(), cancel, endings(died, entry(Acked, 321)))...) }
	letterGone := []Call{cancelByTag(100, 0, 1, true), endings(died, entry(Cancelled, 101))}
	unsure, other := cancelByTag(20, 0, 0, false), cancelByTag(20, 0, 0, false)
	unsure.Outcome, other.Select.Tag = Unknown, "y"
	series := func(entries ...Message) []Call {
		calls := tagged(afterFirstAttempt(ack(70, "a", 1), unsure, endings(append([]Message{entry(Acked, 71)}, entries...)...))...)
		i := slices.IndexFunc(calls, func(c Call) bool { return c.Kind == Schedule })
		calls[i].Messages[0].Rule = Rule{Every: time.Second, Count: 3}
		return calls
	}
	faults{
		"": {
			"what waits":                     waits(cancelByTag(20, 1, 0, false), gone),
			"an unknown call that happened":  waits(unsure, gone),
			"an unknown call that did not":   survives(unsure),
			"a message that comes meanwhile": survives(cancelByTag(9, 0, 0, false)),
			"a dead letter":                  dead(letterGone...),
			"its Redrive comes too late":     dead(append(letterGone, call(Redrive, 300, letter()))...),
			"a dead letter that is left":     comesBack(cancelByTag(100, 0, 0, false)),
			"a series":                       series(Message{Name: "a#2", ID: "a#2", Result: Cancelled, Entry: Entry{Finished: 100 * ms}}),
		},
		"in spite of the CancelByTag": {
			"a message slips past":  survives(cancelByTag(20, 0, 0, false)),
			"a dead letter stays":   dead(append(letterGone, call(PeekDead, 200, letter()))...),
			"a Redrive revives one": comesBack(cancelByTag(100, 0, 0, true)),
		},
		"no call explains it": {"another tag is taken": waits(other, gone)},
		"what became of it": {
			"a loss beside an unknown call":       waits(unsure),
			"a lost successor beside such a call": series(),
		},
		"the calls for its tag counted": {
			"too few":                     waits(cancelByTag(20, 0, 0, false), gone),
			"too many":                    waits(cancelByTag(20, 1, 1, false), gone),
			"delivered counts as waiting": tagged(afterFirstAttempt(cancelByTag(100, 1, 0, false), endings(entry(Cancelled, 101)))...),
		},
	}.check(t, retaining(time.Hour))
}
