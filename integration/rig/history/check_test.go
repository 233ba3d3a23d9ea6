package history

import (
	"slices"
	"strings"
	"testing"
	"time"
)

// The tests give times in milliseconds. Every call takes 2, and every lease lasts 100.
const ms = int64(time.Millisecond)

func call(kind Kind, at int64, messages ...Message) Call {
	return Call{Kind: kind, Topic: "t", Subscription: "s", Began: at * ms, Ended: (at + 2) * ms, Outcome: Done, Messages: messages}
}

func schedule(at int64, name string, due int64) Call {
	c := call(Schedule, at, Message{Name: name, ID: name, Due: due * ms, Result: Scheduled})
	c.At = due * ms
	return c
}

func poll(at int64, name string, due int64, lease int) Call {
	c := call(Poll, at, Message{Name: name, ID: name, Due: due * ms, Attempt: lease, Lease: lease, LeaseEnd: (at + 101) * ms, Receipt: receipt(name, lease)})
	c.Span = 100 * time.Millisecond
	return c
}

func receipt(name string, lease int) string { return name + string(rune('0'+lease)) }

func settle(kind Kind, at int64, name string, lease int) Call {
	return call(kind, at, Message{Name: name, Receipt: receipt(name, lease)})
}

func ack(at int64, name string, lease int) Call { return settle(Ack, at, name, lease) }

func answer(kind Kind, at int64, name string, result Result) Call {
	return call(kind, at, Message{Name: name, Result: result})
}

func with(c Call, change func(*Call, *Message)) Call {
	c.Messages = slices.Clone(c.Messages)
	change(&c, &c.Messages[0])
	return c
}

func unknown(c Call) Call {
	return with(c, func(c *Call, m *Message) { c.Outcome, m.Result, m.ID, m.Due = Unknown, "", "", 0 })
}

func keyed(calls ...Call) []Call {
	for _, c := range calls {
		c.Messages[0].Key = "k"
	}
	return calls
}

func stampedAhead(c Call, by int64) Call {
	return with(c, func(_ *Call, m *Message) { m.LeaseEnd += by * ms })
}

func TestTheCheckerNamesTheBrokenPromiseAndExcusesWhatMayHaveHappened(t *testing.T) {
	a := schedule(10, "a", 50)
	skewed := func(by time.Duration) []Skew { return []Skew{{To: 1000 * ms, Offset: by}} }
	for _, test := range []struct {
		name  string
		want  Promise
		skews []Skew
		calls []Call
	}{
		{"a sound run", "", nil, []Call{a, poll(60, "a", 50, 1), poll(170, "a", 50, 2), ack(180, "a", 2)}},

		{"a loss", NeverLost, nil, []Call{a}},
		{"a loss after a delivery", NeverLost, nil, []Call{a, poll(60, "a", 50, 1)}},
		{"a loss that a failed cancel cannot explain", NeverLost, nil, []Call{a, answer(Cancel, 20, "a", NotFound)}},
		{"a message that no one scheduled", NeverLost, nil, []Call{poll(60, "a", 50, 1)}},
		{"half of a batch", NeverLost, nil, []Call{
			with(unknown(schedule(10, "a", 50)), func(c *Call, _ *Message) { c.Messages = append(c.Messages, Message{Name: "b"}) }), poll(60, "a", 50, 1), ack(70, "a", 1)}},
		{"an unknown schedule that never happened", "", nil, []Call{unknown(schedule(10, "a", 50))}},
		{"an unknown schedule that happened late", "", nil, []Call{
			unknown(schedule(10, "a", 50)), answer(Get, 20, "a", NotFound), poll(60, "a", 50, 1), ack(70, "a", 1)}},
		{"an unknown cancel that happened", "", nil, []Call{schedule(10, "a", 50), unknown(answer(Cancel, 20, "a", ""))}},

		{"an early delivery", NeverEarly, nil, []Call{schedule(10, "b", 50), poll(48, "b", 50, 1), ack(70, "b", 1)}},
		{"a due time that is rounded down", NeverEarly, nil, []Call{
			with(schedule(10, "b", 50), func(c *Call, _ *Message) { c.At++ }), poll(60, "b", 50, 1), ack(70, "b", 1)}},
		{"a leader that is ahead within bounds", "", skewed(time.Second), []Call{
			schedule(10, "b", 900), stampedAhead(poll(20, "b", 900, 1), 1000), ack(30, "b", 1)}},
		{"a leader further ahead than any clock", NeverEarly, skewed(500 * time.Millisecond), []Call{
			schedule(10, "b", 900), stampedAhead(poll(20, "b", 900, 1), 1000), ack(30, "b", 1)}},
		{"a leader that acts on a stepped clock", NeverEarly, skewed(time.Hour), []Call{
			schedule(10, "b", 900), stampedAhead(poll(20, "b", 900, 1), 3_600_000), ack(30, "b", 1)}},

		{"a wrong order", InOrder, nil, []Call{
			schedule(10, "b", 50), schedule(20, "c", 51), poll(60, "c", 51, 1), poll(70, "b", 50, 1), ack(80, "b", 1), ack(80, "c", 1)}},
		{"a tie in the wrong order", InOrder, nil, []Call{
			schedule(10, "b", 50), schedule(20, "c", 50), poll(60, "c", 50, 1), poll(70, "b", 50, 1), ack(80, "b", 1), ack(80, "c", 1)}},
		{"a lease that ran out and lost its place", InOrder, nil, []Call{
			schedule(10, "b", 50), schedule(20, "c", 51), poll(60, "b", 50, 1), poll(200, "c", 51, 1), poll(210, "b", 50, 2), ack(220, "b", 2), ack(220, "c", 1)}},
		{"polls that overlap", "", nil, []Call{
			schedule(10, "b", 50), schedule(20, "c", 51), poll(60, "c", 51, 1), poll(61, "b", 50, 1), ack(80, "b", 1), ack(80, "c", 1)}},
		{"a message that was under an unseen lease", "", nil, []Call{
			schedule(10, "b", 50), schedule(20, "c", 51), poll(60, "c", 51, 1), poll(170, "b", 50, 2), ack(180, "b", 2), ack(80, "c", 1)}},

		{"two holders", OneHolder, nil, []Call{schedule(10, "b", 50), poll(60, "b", 50, 1), poll(159, "b", 50, 2), ack(180, "b", 2)}},
		{"two holders under skew", OneHolder, skewed(time.Second), []Call{
			schedule(10, "b", 50), poll(60, "b", 50, 1), poll(159, "b", 50, 2), ack(180, "b", 2)}},
		{"a lease that a failover forgot", OneHolder, nil, []Call{
			schedule(10, "b", 50), poll(60, "b", 50, 1), poll(300, "b", 50, 1), unknown(ack(310, "b", 1))}},
		{"a second holder after an unknown release", "", nil, []Call{
			schedule(10, "b", 50), poll(60, "b", 50, 1), unknown(settle(Release, 70, "b", 1)), poll(80, "b", 50, 2), ack(90, "b", 2)}},

		{"a message back after its ack", DoneIsDone, nil, []Call{schedule(10, "b", 50), poll(60, "b", 50, 1), ack(70, "b", 1), poll(200, "b", 50, 2)}},
		{"both cancelled and delivered", DoneIsDone, nil, []Call{schedule(10, "b", 50), poll(60, "b", 50, 1), answer(Cancel, 60, "b", Cancelled)}},

		{"a read that misses a schedule", FreshReads, nil, []Call{
			schedule(10, "b", 50), answer(Get, 20, "b", NotFound), poll(60, "b", 50, 1), ack(70, "b", 1)}},
		{"a poll that misses what is due", FreshReads, nil, []Call{schedule(10, "b", 50), call(Poll, 55), poll(60, "b", 50, 1), ack(70, "b", 1)}},
		{"a read of a key that was cancelled", FreshReads, nil, keyed(
			schedule(10, "b", 50), answer(Cancel, 20, "", Cancelled), call(Get, 30, Message{Name: "b", ID: "b", Due: 50 * ms, Result: Waiting}))},
		{"a key that two messages wait under", FreshReads, nil, keyed(schedule(10, "b", 50), schedule(20, "c", 50), answer(Cancel, 30, "", Cancelled))},
		{"a key that is free again after an unseen lease", "", nil, keyed(
			schedule(10, "b", 50), schedule(60, "c", 90), answer(Cancel, 70, "", CancelledAfterDelivery))},
	} {
		t.Run(test.name, func(t *testing.T) {
			expect(t, test.want, topicWith(Subscription{}), test.skews, test.calls)
		})
	}
}

// topicWith names the subscriptions "s" and "other".
func topicWith(subscriptions ...Subscription) Topic {
	for i := range subscriptions {
		subscriptions[i].Name = []string{"s", "other"}[i]
	}
	return Topic{Name: "t", Subscriptions: subscriptions}
}

// expect requires that promise to be broken and no other, or none if it is empty.
func expect(t *testing.T, want Promise, topic Topic, skews []Skew, calls []Call) {
	t.Helper()
	violations := Check(&History{Topics: []Topic{topic}, Calls: calls, Skews: skews, Drained: 1000 * ms})
	other := slices.ContainsFunc(violations, func(v Violation) bool { return v.Promise != want })
	if other || want != "" && len(violations) == 0 {
		t.Errorf("want %q, got %v", want, violations)
	}
}

// stories are histories by name, under the promise that they break.
type stories map[Promise]map[string][]Call

func (s stories) check(t *testing.T, topic Topic, skews ...Skew) {
	for want, named := range s {
		for name, calls := range named {
			t.Run(name, func(t *testing.T) { expect(t, want, topic, skews, calls) })
		}
	}
}

// faults are histories by name, under words of the one rule that must reject them. Other rules may
// do so too. Those under no words are sound.
type faults map[string]map[string][]Call

func (f faults) check(t *testing.T, topic Topic) {
	for want, named := range f {
		for name, calls := range named {
			t.Run(name, func(t *testing.T) {
				violations := Check(&History{Topics: []Topic{topic}, Calls: calls, Drained: 1000 * ms})
				found := slices.ContainsFunc(violations, func(v Violation) bool { return strings.Contains(v.Detail, want) })
				if found != (want != "") {
					t.Errorf("want %q, got %v", want, violations)
				}
			})
		}
	}
}

func TestHalfOfABatchMayBeStoredAcrossPartitions(t *testing.T) {
	half := with(unknown(schedule(10, "a", 50)), func(c *Call, _ *Message) { c.Messages = append(c.Messages, Message{Name: "b"}) })
	if violations := Check(&History{
		Topics: []Topic{{Name: "t", Partitions: 2, Subscriptions: []Subscription{{Name: "s", Type: Shared, Lease: 100 * time.Millisecond}}}},
		Calls:  []Call{half, poll(60, "a", 50, 1), ack(70, "a", 1)},
	}); len(violations) > 0 {
		t.Error(violations)
	}
}
