package history

import (
	"testing"
	"time"
)

func TestAReplayGivesWhatWasAckedOnceAndInItsOldPlace(t *testing.T) {
	replay := func(moved int, from int64) Call {
		c := call(Replay, 100)
		c.Moved, c.Select.From = moved, from*ms
		return c
	}
	story := func(calls ...Call) []Call { return tagged(afterFirstAttempt(append(calls, ack(70, "a", 1))...)...) }
	back := func(calls ...Call) []Call { return story(append(calls, anew(130, "a", 50, 2, 1), ack(140, "a", 2))...) }
	unsure, acked := replay(0, 0), entry(Acked, 71)
	unsure.Outcome = Unknown
	faults{
		"": {
			"it comes again":           back(replay(1, 0), endings(acked, entry(Acked, 141))),
			"an unknown call":          back(unsure),
			"it is out of the span":    story(replay(0, 60)),
			"it is owed":               tagged(afterFirstAttempt(replay(0, 0), ack(110, "a", 1))...),
			"its copy is cancelled":    story(replay(1, 0), cancelByTag(110, 0, 1, false), endings(acked, entry(Cancelled, 111))),
			"a cancel did not hold it": back(cancelByTag(80, 0, 0, false), replay(1, 0), endings(acked, entry(Acked, 141))),
		},
		"delivered in spite of ack": {
			"it is not in the span":   back(replay(0, 60)),
			"to another subscription": back(func() Call { c := replay(1, 0); c.Subscription = "other"; return c }()),
			"as attempt 2":            story(replay(1, 0), anew(130, "a", 50, 2, 2), ack(140, "a", 2)),
		},
		"delivered in spite of history": {
			"a cancelled one is revived": tagged(afterFirstAttempt(cancelByTag(80, 0, 1, false), replay(1, 0), anew(200, "a", 50, 2, 1), ack(210, "a", 2),
				endings(entry(Cancelled, 81), entry(Acked, 211)))...),
		},
		"it was stored anew":                      {"a copy of what is owed": tagged(afterFirstAttempt(replay(1, 0), anew(200, "a", 50, 2, 1), ack(210, "a", 2))...)},
		"it never came again":                     {"it is left out": story(replay(0, 0))},
		"was never acked":                         {"its copy is lost": story(replay(1, 0), anew(130, "a", 50, 2, 1))},
		"gave it twice":                           {"a repeat runs again": back(unsure, anew(150, "a", 50, 3, 1), ack(160, "a", 3))},
		"a new due time":                          {"it is due now": story(replay(1, 0), anew(130, "a", 101, 2, 1), ack(140, "a", 2))},
		"it was passed by":                        {"it loses its place": back(replay(1, 0), schedule(20, "b", 90), poll(110, "b", 90, 1), ack(120, "b", 1))},
		"the Replays of its subscription counted": {"too few": back(replay(0, 0)), "too many": back(replay(2, 0))},
	}.check(t, retaining(time.Hour))
}
