package history

import (
	"slices"
	"testing"
	"time"
)

func retaining(retention time.Duration) Topic {
	topic := topicWith(Subscription{MaxAttempts: 2})
	topic.Retention = retention
	return topic
}

// tagged makes copies in which every message has the tag "x", and was first due at 50.
func tagged(calls ...Call) []Call {
	calls = slices.Clone(calls)
	for i := range calls {
		calls[i].Messages = slices.Clone(calls[i].Messages)
		for j := range calls[i].Messages {
			m := &calls[i].Messages[j]
			m.Tag, m.ScheduledFor = "x", max(m.ScheduledFor, 50*ms)
		}
	}
	return calls
}

// entry is one of message a.
func entry(result Result, at int64) Message {
	m := Message{Name: "a", ID: "a", Result: result, Entry: Entry{Finished: at * ms}}
	if result == Acked || result == DeadLettered {
		m.Attempt, m.Entry.Subscription = 1, "s"
	}
	return m
}

func endings(entries ...Message) Call {
	c := call(ReadHistory, 990, entries...)
	c.Subscription, c.All = "", true
	return c
}

func read(at int64, tag string, entries ...Message) Call {
	c := call(ReadHistory, at, entries...)
	c.Subscription, c.Select.Tag = "", tag
	return c
}

// death has message a die at 71 under its first lease, and its letter seen.
func death() []Call {
	return afterFirstAttempt(settle(DeadLetter, 70, "a", 1), call(PeekDead, 80, letter()))
}

func letter() Message { return Message{Name: "a", ID: "a", Letter: "l", Due: 71 * ms, Attempt: 1} }

// redriven ends with an Ack at 321.
func redriven() []Call {
	return []Call{with(call(Redrive, 300, letter()), func(c *Call, _ *Message) { c.Moved = 1 }), anew(310, "a", 301, 3, 1), ack(320, "a", 3)}
}

func TestHistoryAgreesWithWhatTheClientsSaw(t *testing.T) {
	done, acked, died := ack(70, "a", 1), entry(Acked, 71), entry(DeadLettered, 71)
	story := func(calls ...Call) []Call { return tagged(afterFirstAttempt(append(calls, done)...)...) }
	changed := func(change func(*Message)) []Call {
		m := acked
		change(&m)
		return story(endings(m))
	}
	dies := func(entries ...Message) []Call {
		return tagged(slices.Concat(death(), redriven(), []Call{endings(append(entries, entry(Acked, 321))...)})...)
	}
	later := Message{Name: "b", ID: "b", Result: Cancelled, ScheduledFor: 900 * ms, Entry: Entry{Finished: 31 * ms}}
	withLater := func(entries ...Message) []Call {
		return story(schedule(20, "b", 900), answer(Cancel, 30, "b", Cancelled), endings(entries...))
	}
	cancelled := func(entries ...Message) []Call {
		return tagged(schedule(10, "a", 50), answer(Cancel, 20, "a", Cancelled), endings(entries...))
	}
	faults{
		"": {
			"an ack":                story(read(100, "x", acked), endings(acked)),
			"a read during the ack": story(read(69, "x"), read(69, "x", acked), endings(acked)),
			"a read of another tag": story(read(100, "y"), endings(acked)),
			"an unknown ack, late":  tagged(afterFirstAttempt(unknown(done), read(100, "x"), endings(entry(Acked, 150)))...),
			"a death and a Redrive": dies(died),
			"a Cancel":              cancelled(entry(Cancelled, 21)),
			"in due order":          withLater(acked, later),
		},
		"no entry tells of ack":       {"a stale read": story(read(100, "x"), endings(acked))},
		"no entry tells of peek-dead": {"a death is left out": dies()},
		"what became of it":           {"a Cancel is left out": cancelled()},
		"no Ack explains it": {
			"an ack is listed twice": story(endings(acked, acked)),
			"another attempt":        changed(func(m *Message) { m.Attempt = 2 }),
			"another consumer":       changed(func(m *Message) { m.Entry.Consumer = "c" }),
			"another subscription":   changed(func(m *Message) { m.Entry.Subscription = "other" }),
			"another time":           changed(func(m *Message) { m.Entry.Finished = 80 * ms }),
		},
		"made two messages":         {"another id": changed(func(m *Message) { m.ID = "z" })},
		"no such message":           {"a message that no one sent": tagged(endings(acked))},
		"the call asked for":        {"a wrong tag": story(read(100, "y", acked), endings(acked))},
		"that was due later":        {"a wrong order": withLater(later, acked)},
		"the last history lacks it": {"an entry that changes": story(read(100, "x", entry(Acked, 70)), endings(acked))},
		"it died twice":             {"deaths too many": dies(died, died, died)},
		"no Nack asked for it":      {"a death with no cause": story(endings(entry(DeadLettered, 200), acked))},
		"it was withdrawn twice":    {"a Cancel is listed twice": cancelled(entry(Cancelled, 21), entry(Cancelled, 21))},
		"no call explains it": {
			"cancelled by no one":       story(endings(acked, entry(Cancelled, 100))),
			"cancelled at another time": cancelled(entry(Cancelled, 30)),
			"replaced by no one":        cancelled(entry(Replaced, 21)),
		},
		"delivered in spite of history": {
			"out after an unknown Cancel that happened": story(unknown(answer(Cancel, 20, "a", "")), endings(entry(Cancelled, 21), acked)),
		},
	}.check(t, retaining(time.Hour))

	faults{
		"":                        {"gone with its retention": story(read(100, "x", acked), read(200, "x"), endings())},
		"no entry tells of ack":   {"gone too soon": story(read(160, "x"), endings())},
		"its retention had ended": {"kept too long": story(read(200, "x", acked), endings())},
	}.check(t, retaining(100*time.Millisecond))
}
