package history

import "testing"

func TestADeadLetterHasACauseAndComesBackOnlyByRedrive(t *testing.T) {
	dead := func(at int64, letter string, died int64, attempts int) Call {
		return call(PeekDead, at, Message{Name: "a", ID: "a", Letter: letter, Due: died * ms, Attempt: attempts})
	}
	redrive := func(moved int) Call {
		return with(call(Redrive, 300, Message{Name: "a", Letter: "x"}), func(c *Call, _ *Message) { c.Moved = moved })
	}
	all := with(redrive(1), func(c *Call, _ *Message) { c.All, c.Messages = true, nil })
	story := afterFirstAttempt
	back := func(calls ...Call) []Call {
		return story(append(calls, anew(310, "a", 301, 3, 1), ack(320, "a", 3))...)
	}
	kill, letter, last := settle(DeadLetter, 70, "a", 1), dead(280, "x", 71, 1), poll(170, "a", 50, 2)
	stories{
		"": {
			"a nack that asks for it":   back(kill, letter, redrive(1)),
			"the last lease runs out":   back(last, dead(280, "x", 271, 2), redrive(1)),
			"the last lease is unseen":  back(dead(280, "x", 271, 2), redrive(1)),
			"an unknown redrive":        back(kill, letter, unknown(redrive(0))),
			"an unseen letter, and all": back(kill, all),
		},
		NeverLost: {
			"no dead letter":            story(kill),
			"a redrive that drops it":   story(kill, letter, redrive(1)),
			"a letter that no one sent": {letter},
		},
		DoneIsDone: {
			"back with no redrive":  back(kill, letter),
			"redriven to another":   back(kill, letter, in("other", redrive(1))),
			"two letters":           back(kill, letter, dead(290, "y", 71, 1), redrive(1)),
			"both acked and dead":   back(last, ack(180, "a", 2), dead(280, "x", 271, 2), redrive(1)),
			"back under another id": back(kill, with(letter, func(_ *Call, m *Message) { m.ID = "z" }), redrive(1)),
			"back as attempt 2":     story(kill, letter, redrive(1), anew(310, "a", 301, 3, 2), ack(320, "a", 3)),
		},
		RetriesAsSet: {"dead with an attempt left": back(dead(280, "x", 171, 1), redrive(1))},
		OneHolder:    {"dead under its last lease": back(last, dead(280, "x", 200, 2), redrive(1))},
		FreshReads: {
			"still dead after its redrive": back(kill, letter, redrive(1), dead(305, "x", 71, 1)),
			"a count that is too low":      back(kill, letter, redrive(0)),
			"a count that is too high":     back(kill, letter, redrive(2)),
			"not there after its redrive":  back(kill, letter, redrive(1), call(Poll, 305)),
		},
	}.check(t, topicWith(Subscription{MaxAttempts: 2}))
}
