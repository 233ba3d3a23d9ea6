package history

import (
	"slices"
	"testing"
	"time"
)

// together is one call with the messages of several.
func together(calls ...Call) Call {
	for _, c := range calls[1:] {
		calls[0].Messages = slices.Concat(calls[0].Messages, c.Messages)
	}
	return calls[0]
}

func TestAnOrderingKeyHasOneHolderAndKeepsItsOrder(t *testing.T) {
	// a is due before b, and each has the ordering key given.
	story := func(keyOfA, keyOfB string, calls ...Call) []Call {
		calls = append(calls, schedule(10, "a", 50), schedule(20, "b", 51))
		for i := range calls {
			calls[i].Messages = slices.Clone(calls[i].Messages)
			for j, m := range calls[i].Messages {
				calls[i].Messages[j].OrderingKey = map[string]string{"a": keyOfA, "b": keyOfB}[m.Name]
			}
		}
		return calls
	}
	a := func(at int64, lease int) Call { return poll(at, "a", 50, lease) }
	b := func(at int64, lease int) Call { return poll(at, "b", 51, lease) }
	both := together(a(60, 1), b(60, 1))
	overlap := []Call{a(60, 1), b(70, 1), ack(80, "a", 1), ack(80, "b", 1)}
	swapped := []Call{b(60, 1), ack(65, "b", 1), a(70, 1), ack(80, "a", 1)}
	missed := []Call{call(Poll, 55), both, ack(80, "a", 1), ack(80, "b", 1)}
	pastRetry := []Call{a(60, 1), nack(70, "a", 1, 50), b(80, 1), ack(90, "b", 1), anew(130, "a", 121, 2, 2), ack(140, "a", 2)}
	stories{
		"": {
			"two keys at once":               story("k", "l", overlap...),
			"no keys":                        story("", "", overlap...),
			"another key passes":             story("k", "l", swapped...),
			"another key passes a retry":     story("k", "l", pastRetry...),
			"keys that may be blocked":       story("k", "l", missed...),
			"one after the other":            story("k", "k", a(60, 1), ack(65, "a", 1), b(70, 1), ack(80, "b", 1)),
			"both again, in order":           story("k", "k", both, a(170, 2), ack(180, "a", 2), b(190, 2), ack(200, "b", 2)),
			"a retry before an earlier time": story("k", "k", a(60, 1), nack(70, "a", 1, 50), anew(130, "a", 121, 2, 2), ack(140, "a", 2), b(150, 1), ack(160, "b", 1)),
		},
		OneHolder: {"two holders of a key": story("k", "k", overlap...)},
		InOrder: {
			"a key out of order":             story("k", "k", swapped...),
			"a message with no key waits":    story("", "k", swapped...),
			"a pending retry is passed":      story("k", "k", pastRetry...),
			"a lease that ran out is passed": story("k", "k", a(60, 1), b(170, 1), ack(180, "b", 1), a(190, 2), ack(200, "a", 2)),
			"both again, swapped":            story("k", "k", both, together(b(170, 2), a(170, 2)), ack(180, "a", 2), ack(180, "b", 2)),
		},
		FreshReads: {"a message with no key is held up": story("", "k", missed...)},
	}.check(t, topicWith(Subscription{Type: KeyShared}))

	// The leader's clock is a second ahead, and goes back before b goes out again.
	ahead := func(c Call) Call { return stampedAhead(c, 1000) }
	again := func(between ...Call) []Call {
		return story("k", "k", append(between, together(ahead(a(60, 1)), ahead(b(60, 1))), b(190, 2), ack(200, "b", 2))...)
	}
	stories{
		"": {"a lease that its key's next holder ended": again(ahead(a(170, 2)), ack(180, "a", 2))},
		OneHolder: {
			"a lease that nothing ended":   again(ack(180, "a", 1)),
			"a lease that had not run out": again(settle(Release, 70, "a", 1), ahead(with(a(80, 2), func(_ *Call, m *Message) { m.Attempt = 1 })), ack(180, "a", 2)),
		},
	}.check(t, topicWith(Subscription{Type: KeyShared}), Skew{To: 185 * ms, Offset: time.Second})
}
