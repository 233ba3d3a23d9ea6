package history

import (
	"testing"
	"time"
)

func by(consumer string, c Call) Call {
	c.Consumer = consumer
	return c
}

func busy(c Call) Call {
	c.Busy = true
	return c
}

func in(subscription string, c Call) Call {
	c.Subscription = subscription
	return c
}

func TestEachSubscriptionIsOwedItsOwnCopy(t *testing.T) {
	a, first, other := schedule(10, "a", 50), poll(60, "a", 50, 1), in("other", with(poll(61, "a", 50, 1), func(_ *Call, m *Message) { m.Receipt = "x1" }))
	otherAck := in("other", with(ack(80, "a", 1), func(_ *Call, m *Message) { m.Receipt = "x1" }))
	stories{
		"":         {"both hold it at once": {a, first, other, ack(70, "a", 1), otherAck}},
		NeverLost:  {"one never gets it": {a, first, ack(70, "a", 1)}},
		FreshReads: {"it is gone after one ack": {a, first, other, ack(70, "a", 1), answer(Get, 75, "a", NotFound), otherAck}},
	}.check(t, topicWith(Subscription{}, Subscription{}))
}

func TestOneConsumerAtATime(t *testing.T) {
	// x takes a at 60 for 100, and stays the one for 50 after that lease ends.
	story := func(calls ...Call) []Call {
		return append(calls, schedule(10, "a", 50), schedule(20, "b", 51), by("x", poll(60, "a", 50, 1)), ack(500, "b", 1))
	}
	takesB := func(consumer string, at int64) Call { return by(consumer, poll(at, "b", 51, 1)) }
	late := ack(400, "a", 1)
	for _, kind := range []Type{Exclusive, Failover} {
		t.Run(string(kind), func(t *testing.T) {
			topic := topicWith(Subscription{Type: kind, Lease: 50 * time.Millisecond})
			stories{
				"": {
					"one consumer with two leases":    story(takesB("x", 70), late),
					"a takeover after an ack":         story(ack(70, "a", 1), takesB("y", 120)),
					"a takeover after an unknown ack": story(unknown(ack(70, "a", 1)), takesB("y", 120)),
					"a takeover after a cancel":       story(answer(Cancel, 70, "a", CancelledAfterDelivery), takesB("y", 120)),
					"an empty poll with no sure turn": story(ack(70, "a", 1), by("x", call(Poll, 200)), takesB("y", 300)),
				},
				OneHolder: {
					"two consumers":                 story(takesB("y", 70), late),
					"two consumers at one moment":   story(takesB("y", 60), late),
					"a takeover too soon after ack": story(ack(70, "a", 1), takesB("y", 110)),
				},
				FreshReads: {"the one consumer gets nothing": story(by("x", call(Poll, 65)), takesB("x", 70), late)},
			}.check(t, topic)
			stories{
				"":        {"a takeover that a skew explains": story(ack(70, "a", 1), takesB("y", 110))},
				OneHolder: {"one that it does not": story(takesB("y", 70), late)},
			}.check(t, topic, Skew{To: 1000 * ms, Offset: -20 * time.Millisecond})

			waits, turnedAway := OneHolder, Promise("")
			if kind == Failover {
				waits, turnedAway = turnedAway, waits
			}
			stories{
				waits:      {"another waits": story(by("y", call(Poll, 65)), takesB("x", 70), late)},
				turnedAway: {"another is turned away": story(busy(by("y", call(Poll, 65))), takesB("x", 70), late)},
			}.check(t, topic)
		})
	}
}

func TestALeaseThatATakeoverEndedStaysEndedWhenTheClockGoesBack(t *testing.T) {
	// x takes a and b while the leader's clock is a second ahead. It goes back before b goes out again.
	ahead := func(consumer string, c Call) Call { return by(consumer, stampedAhead(c, 1000)) }
	again := func(consumer string, between ...Call) []Call {
		return append(between, schedule(10, "a", 50), schedule(20, "b", 51),
			together(ahead("x", poll(60, "a", 50, 1)), ahead("x", poll(60, "b", 51, 1))), by(consumer, poll(240, "b", 51, 2)), ack(250, "b", 2))
	}
	unanswered := func(at int64) Call {
		c := by("y", call(Poll, at))
		c.Outcome = Unknown
		return c
	}
	for _, kind := range []Type{Exclusive, Failover} {
		t.Run(string(kind), func(t *testing.T) {
			stories{
				"": {
					"another consumer took over":     again("y", ahead("y", poll(220, "a", 50, 2)), ack(230, "a", 2)),
					"a poll with no answer may have": again("y", unanswered(220), ack(230, "a", 1)),
				},
				OneHolder: {
					"no one polled":                       again("x", ack(230, "a", 1)),
					"the same consumer polled":            again("x", ahead("x", poll(220, "a", 50, 2)), ack(230, "a", 2)),
					"a poll with no answer came too soon": again("x", unanswered(100), ack(230, "a", 1)),
				},
			}.check(t, topicWith(Subscription{Type: kind, Lease: 50 * time.Millisecond}), Skew{To: 235 * ms, Offset: time.Second})
		})
	}
}
