package history

import (
	"slices"
	"testing"
)

func TestATrackerHoldsEachIDOnce(t *testing.T) {
	story := func(calls ...Call) []Call {
		calls = append(calls, schedule(10, "a", 50), poll(60, "a", 50, 1), ack(100, "a", 1))
		for i := range calls {
			calls[i] = with(calls[i], func(_ *Call, m *Message) { m.Key, m.ID = "1:7", "1:7" })
		}
		return calls
	}
	duplicate := func(at, stands int64) Call {
		return with(schedule(at, "b", 200), func(_ *Call, m *Message) { m.Result, m.Due = Duplicate, stands*ms })
	}
	again := func(at int64) []Call { return []Call{schedule(at, "b", 200), poll(210, "b", 200, 1), ack(220, "b", 1)} }
	contains := func(at int64, r Result) Call { return answer(Contains, at, "", r) }
	topic := topicWith(Subscription{})
	topic.Tracker = true
	stories{
		"": {
			"duplicates until the ack": story(duplicate(20, 50), duplicate(70, 50)),
			"free after the ack":       story(again(110)...),
			"held until the ack":       story(contains(5, NotFound), contains(20, Held), contains(70, Held), contains(110, NotFound)),
			"a read with no answer":    story(unknown(contains(5, ""))),
		},
		FreshReads: {
			"stored again while it is leased": story(again(70)...),
			"the second time stands":          story(duplicate(20, 200)),
			"a duplicate of nothing":          story(duplicate(110, 50)),
			"not contained while it waits":    story(contains(20, NotFound)),
			"not contained while it is owed":  story(contains(70, NotFound)),
			"contained after the ack":         story(contains(110, Held)),
			"a read of the one that is gone":  story(slices.Concat(again(110), []Call{with(schedule(120, "a", 200), func(c *Call, m *Message) { c.Kind, m.Result = Get, Waiting })})...),
		},
	}.check(t, topic)
}
