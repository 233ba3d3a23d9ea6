package history

import "testing"

func TestASnoozeKeepsItsDelayAndUsesNoAttempt(t *testing.T) {
	snooze := with(nack(70, "a", 1, 50), func(c *Call, _ *Message) { c.Snooze = true })
	story := func(calls ...Call) []Call { return afterFirstAttempt(append(calls, snooze, ack(400, "a", 2))...) }
	dies := func(at int64) []Call {
		letter := Message{Name: "a", ID: "a", Letter: "x", Due: at * ms, Attempt: 1}
		redrive := with(call(Redrive, 300, letter), func(c *Call, _ *Message) { c.Moved = 1 })
		return story(call(PeekDead, 280, letter), redrive, anew(310, "a", 301, 2, 1))
	}
	faults{
		"": {
			"back as the same attempt":   story(anew(130, "a", 121, 2, 1)),
			"dead under an unseen lease": dies(230),
		},
		"it was to be attempt 1": {"an attempt is used": story(anew(130, "a", 121, 2, 2))},
		"due sooner":             {"back early": story(anew(130, "a", 100, 2, 1))},
		"got nothing":            {"not back in time": story(call(Poll, 125), anew(130, "a", 121, 2, 1))},
		"it died in spite of":    {"dead for it": dies(71)},
		"it was scheduled for":   {"its first time is lost": story(dueFirstAt(121, anew(130, "a", 121, 2, 1))...)},
	}.check(t, topicWith(Subscription{MaxAttempts: 1}))
}
