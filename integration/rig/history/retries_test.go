package history

import (
	"testing"
	"time"
)

func nack(at int64, name string, receipt int, delay int64) Call {
	return with(settle(Nack, at, name, receipt), func(c *Call, _ *Message) { c.Span = time.Duration(delay * ms) })
}

// anew is the first lease of a later record, whose number is also its receipt's.
func anew(at int64, name string, due int64, record, attempt int) Call {
	return with(poll(at, name, due, record), func(_ *Call, m *Message) { m.Record, m.Lease, m.Attempt = uint64(record), 1, attempt })
}

func asAttempt(attempt int, c Call) Call {
	return with(c, func(_ *Call, m *Message) { m.Attempt = attempt })
}

// afterFirstAttempt has message a leased from 61 to 161.
func afterFirstAttempt(calls ...Call) []Call {
	return append(calls, schedule(10, "a", 50), poll(60, "a", 50, 1))
}

func TestRetriesAreCountedAndTimed(t *testing.T) {
	story, done := afterFirstAttempt, ack(400, "a", 2)
	backoff := func(at int64, receipt int) Call {
		return with(nack(at, "a", receipt, 0), func(c *Call, _ *Message) { c.Backoff = true })
	}
	release := settle(Release, 70, "a", 1)
	stories{
		"": {
			"a delay of its own":        story(nack(70, "a", 1, 50), anew(130, "a", 121, 2, 2), done),
			"the subscription's delays": story(backoff(70, 1), anew(100, "a", 91, 2, 2), backoff(110, 2), anew(200, "a", 191, 3, 3), ack(210, "a", 3)),
			"an unknown nack, late":     story(unknown(nack(70, "a", 1, 10)), anew(130, "a", 121, 2, 2), done),
			"an unknown nack, never":    story(unknown(nack(70, "a", 1, 10)), poll(170, "a", 50, 2), done),
			"a release":                 story(release, asAttempt(1, poll(80, "a", 50, 2)), done),
			"an unseen release":         story(asAttempt(2, poll(300, "a", 50, 3)), ack(310, "a", 3)),
		},
		NeverEarly: {
			"a retry before its delay":   story(nack(70, "a", 1, 50), anew(130, "a", 119, 2, 2), done),
			"the first delay, once more": story(backoff(70, 1), anew(100, "a", 91, 2, 2), backoff(110, 2), anew(200, "a", 131, 3, 3), ack(210, "a", 3)),
		},
		RetriesAsSet: {
			"the second delay at once":       story(backoff(70, 1), anew(200, "a", 151, 2, 2), done),
			"a nack that uses no attempt":    story(nack(70, "a", 1, 50), anew(130, "a", 121, 2, 1), done),
			"a nack that is forgotten":       story(nack(70, "a", 1, 50), poll(170, "a", 50, 2), done),
			"a release that uses an attempt": story(release, poll(80, "a", 50, 2), done),
			"a lease that runs out for free": story(asAttempt(1, poll(170, "a", 50, 2)), done),
			"an attempt too many":            story(poll(600, "a", 50, 4), ack(610, "a", 4)),
			"a start at attempt 2":           {schedule(10, "a", 50), asAttempt(2, poll(60, "a", 50, 1)), ack(70, "a", 1)},
		},
		DoneIsDone: {"a retry that no one asked for": story(anew(200, "a", 190, 2, 2), done)},
	}.check(t, topicWith(Subscription{MaxAttempts: 3, RetryDelays: []time.Duration{20 * time.Millisecond, 80 * time.Millisecond}}))
}
